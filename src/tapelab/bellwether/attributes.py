"""The attributes of a trade that a network sees: the paper's 14 numbers and the venue, its side and its conditions."""

from typing import Literal

Label = Literal["mean", "midpoint", "vwap"]
VENUE_QUOTE = ("bid", "bid_size", "ask", "ask_size")
NBBO = tuple(f"national_{name}" for name in VENUE_QUOTE)

PAPER_INPUTS = (  # its Table 1
    "time_of_day",
    "log_gap",
    "log_size",
    "price_offset",
    "bid_offset",
    "ask_offset",
    "log_bid_size",
    "log_ask_size",
    "national_bid_offset",
    "national_ask_offset",
    "log_national_bid_size",
    "log_national_ask_size",
    "etf",
    "year",
)

# Daily TAQ's sale conditions, by kind. A kind's bit is its place here, and saved models depend on it: only append.
CONDITIONS = {
    "sweep": "F",  # an intermarket sweep order
    "odd_lot": "I",
    "auction": "O56X",  # opening, reopening and closing prints, and crosses
    "reported_late": "GLUZ",  # sold last, or out of sequence
    "derived_price": "4BHPVW7",  # an average, earlier or contingent price, which is not the market's at the time
    "special_settlement": "CNR",  # cash, next day, and seller's option
}

INPUTS = (*PAPER_INPUTS, "side", *CONDITIONS)  # the paper's come first, so its network reads the first columns

# The US market's, by TAQ letter. A venue's code is its place here, and saved models depend on it: only ever append.
VENUES = {
    "A": "NYSE American",
    "B": "Nasdaq BX",
    "C": "NYSE National",
    "D": "FINRA",
    "H": "MIAX",
    "I": "ISE",
    "J": "Cboe EDGA",
    "K": "Cboe EDGX",
    "L": "LTSE",
    "M": "NYSE Chicago",
    "N": "NYSE",
    "P": "NYSE Arca",
    "Q": "Nasdaq",
    "S": "CTS",
    "T": "Nasdaq",
    "U": "MEMX",
    "V": "IEX",
    "W": "CBSX",
    "X": "Nasdaq PSX",
    "Y": "Cboe BYX",
    "Z": "Cboe BZX",
    "G": "24X",
    "F": "TXSE",
    "E": "Market independent",
    "O": "Unassigned",
    "R": "Unassigned",
    "?": "Unknown",
}
PAPER_VENUES = 21  # the first so many always have a channel; a later one adds channels when it trades

MEAN_GAPS = {f"mean_gap_{trades}": trades for trades in (4, 16, 64, 256)}  # for the baselines
RECENT_TRADES = (4, 16, 64)  # the spans of a window's totals, beside the whole window
HORIZONS = (0.1, 1.0, 10.0, 60.0, 300.0)  # of the markouts, in seconds
WINDOW_SIZES = (289, 529, 900, 1369, 1936)  # trades: the squares of 17, 23, 30, 37 and 44
