"""Every layout that is read without a mapping. The first that fits is taken, so vendors come before plain tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from tapelab.readers.layout import Layout

NEW_YORK = "America/New_York"
N = r"\d[\d.,+e -]*"  # a number in a row's pattern
DAY_IN_NAME = r"(?<!\d)(?P<date>(?:19|20)\d{6})(?!\d)"
# `20131007_bac_Trade_Tick.csv`, as Lean's zips name their member; or else `bac/20131007_trade.csv`.
LEAN_NAME = rf"(?i)^(?=.*{DAY_IN_NAME})(?:.*/\d{{8}}_(?=[^/]+_tick\.)|(?=[^/]+/\d{{8}}_(?:trade|quote)\.))"
LEAN_NAME += r"(?P<symbol>[^/]+?)(?:_(?:trade|quote)_tick\.|/)"
CONTRACT_IN_NAME = (
    r"(?<![A-Za-z\d])(?!JAN|JUN|AUG|NOV|RUN)(?P<contract>[A-Z\d]{2,3}[FGHJKMNQUVXZ]\d{1,2})(?![A-Za-z\d])[^/]*$"
)

WHEN = {"time": "timestamp datetime dt ts time date", "date": "date day"}
BOOK = {
    "bid": "bid bid_price bid_px best_bid",
    "ask": "ask ask_price ask_px best_ask offer offer_price ofr",
    "bid_size": "bid_size bidsiz bid_sz bid_qty",
    "ask_size": "ask_size asksiz ask_sz ask_qty offer_size ofrsiz",
}
PRINT = {
    "price": "price trade_price last last_price",
    "size": "size trade_volume trade_size last_size last_qty quantity qty volume",
}
STOCK = WHEN | {
    "time": f"time_m {WHEN['time']}",
    "symbol": "sym_root symbol ticker sym",
    "suffix": "sym_suffix",
    "venue": "ex exchange venue",
    "sequence": "tr_seqnum qu_seqnum sequence_number sequence",
    "conditions": "tr_scond qu_cond sale_condition quote_condition conditions cond",
}
TRADES = STOCK | PRINT | {"correction": "tr_corr trade_correction_indicator correction corr"}
QUOTES = STOCK | BOOK | {"cancel": "qu_cancel quote_cancel_correction"}
TICKS = (
    WHEN
    | PRINT
    | BOOK
    | {"contract": "contract local_symbol symbol ticker sym", "sequence": "sequence trade_id", "side": "side aggressor"}
)
TRANSFERS = {
    "sender": "from_address from sender",
    "receiver": "to_address to receiver recipient",
    "time": "block_timestamp unix_timestamp timestamp block_time datetime_utc datetime time date",
    "block": "block_number",
    "hash": "transaction_hash txhash hash",
    "log_index": "log_index",
}
CANDLES = {
    "date": "date datetime open_time time_open timestamp time day",
    "close": "close price close_last last adj_close",
    "volume": "volume vol total_volume",
} | {role: role for role in ("open", "high", "low")}

DAILY_TAQ = Layout("", "", zone=NEW_YORK, clock="digits", round_lots=True, trailer=True, file_name=f".*{DAY_IN_NAME}")
WRDS = Layout("", "", zone=NEW_YORK, clock="seconds", round_lots=True)
LEAN = Layout("", "", zone=NEW_YORK, clock="milliseconds", price_unit=1e-4, hex_conditions=True, file_name=LEAN_NAME)
BINANCE = Layout(
    "Binance aggTrades",
    "ticks",
    sides={"TRUE": -1, "FALSE": 1},
    file_name=r".*/(?P<contract>\w+)-aggTrades",
    zone="UTC",
)
DATABENTO = Layout(
    "Databento",
    "ticks",
    {"time": "ts_event", "contract": "symbol", "instrument": "instrument_id"}
    | {"bid": "bid_px_00", "ask": "ask_px_00", "bid_size": "bid_sz_00", "ask_size": "ask_sz_00"}
    | {role: role for role in ("price", "size", "side", "action", "sequence")},
    marks="ts_event action side",
    zone="UTC",
    shared_sequence=True,
    sides={"B": 1, "A": -1},
)

LAYOUTS = [
    replace(DAILY_TAQ, name="Daily TAQ trades", kind="trades", columns=TRADES, marks="sale_condition trade_volume"),
    replace(DAILY_TAQ, name="Daily TAQ quotes", kind="quotes", columns=QUOTES, marks="quote_condition offer_price"),
    Layout(
        "Daily TAQ master",
        "master",
        {"symbol": "symbol symbol_15", "security_type": "security_type sec_type", "test": "test_symbol_flag"},
        marks="test_symbol_flag",
        trailer=True,
    ),
    replace(WRDS, name="WRDS trades", kind="trades", columns=TRADES, marks="tr_scond"),
    replace(WRDS, name="WRDS quotes", kind="quotes", columns=QUOTES, marks="bidsiz"),
    replace(WRDS, name="WRDS trades", kind="trades", columns=TRADES, marks="ex size"),
    replace(
        LEAN,
        name="Lean trades",
        kind="trades",
        pattern=rf"({N}\t){{3}}[a-z]?\t[^\t]*\t[01](\.0)?",
        fields="time price size venue conditions suspicious",
    ),
    replace(
        LEAN,
        name="Lean quotes",
        kind="quotes",
        pattern=rf"({N}\t){{5}}[a-z]?\t[^\t]*\t[01](\.0)?",
        fields="time bid bid_size ask ask_size venue conditions suspicious",
        one_sided=True,
    ),
    DATABENTO,
    Layout(
        "CME DataMine top-of-book",
        "ticks",
        pattern=r"\d{22}[RE].{3}[FO]\d{9}.{8}\d{8}.*",
        spans={"date": (1, 8), "time": (9, 14), "sequence": (15, 22), "contract": (24, 26), "product": (27, 27)}
        | {"delivery": (28, 31), "size": (32, 36), "price": (45, 51), "decimals": (52, 52), "quote_side": (53, 53)}
        | {"indicative": (54, 54), "cancel": (60, 60), "entry_date": (65, 70)},
        zone="America/Chicago",
        clock="digits",
        one_sided=True,
        shared_sequence=True,
    ),
    Layout(
        "Sierra Chart",
        "ticks",
        WHEN
        | {"price": "last close", "size": "volume", "ask": "high", "bid": "low", "trades": "number_of_trades"}
        | {"sold": "bid_volume", "bought": "ask_volume"},
        marks="high low bid_volume ask_volume",
        file_name=CONTRACT_IN_NAME,
    ),
    Layout(
        "Sierra Chart depth recording",
        "ticks",
        TICKS | {"side": "trade_type"},
        marks="depth_sequence trade_type",
        file_name=CONTRACT_IN_NAME,
        clock="unpadded",
        sides={"1": -1, "2": 1},
    ),
    *(
        Layout(
            "NinjaTrader",
            "ticks",
            pattern=rf"\d{{8}} \d{{6}}( \d{{7}})?(\t{N}){{{len(fields.split()) - 1}}}",
            fields=fields,
            file_name=r"(?i).*/(?P<contract>[^/]+ \d\d-\d\d)?[^/]*?(?P<quotes>\.(?:bid|ask)\.[^/]*)?$",
            zone="UTC",
        )
        for fields in ("time price size", "time price bid ask size")
    ),
    replace(
        BINANCE,
        columns={"sequence": "agg_trade_id", "time": "transact_time", "side": "is_buyer_maker"} | PRINT,
        marks="agg_trade_id",
    ),
    replace(BINANCE, pattern=rf"({N}\t){{6}}(true|false)(\t(true|false))?", fields="sequence price size - - time side"),
    Layout("cryo", "transactions", TRANSFERS, marks="from_address to_address chain_id transaction_hash", zone="UTC"),
    Layout("ethereum-etl", "transactions", TRANSFERS, marks="from_address to_address", zone="UTC"),
    Layout("JSON-RPC block", "transactions", TRANSFERS, marks="from to hash v r s", zone="UTC"),
    *(
        Layout("Etherscan", "transactions", TRANSFERS, marks=f"from to {mark}", zone="UTC")
        for mark in ("txhash", "transaction_hash", "hash")
    ),
    *(
        Layout("blocks", "blocks", {"block": "number block_number", "time": "timestamp"}, marks=marks, zone="UTC")
        for marks in ("number timestamp", "block_number block_hash timestamp gas_used")
    ),
    Layout("Binance klines", "prices", pattern=rf"\d{{13,16}}(\t{N}){{11}}", fields="date open high low close volume"),
    Layout(
        "edge list",
        "transactions",
        pattern=rf"\w[\w.]*\t[\w.]*\t\d{{9,13}}(\.\d+)?(\t{N})?",
        fields="sender receiver time",
    ),
    Layout("CoinGecko", "prices", CANDLES | {"date": "snapped_at"}, marks="snapped_at", stamped_at_close=True),
    Layout("yfinance", "prices", CANDLES | {"date": "price"}, pattern=r"price\t(adj close\t)?close\t.*"),
    Layout("Google Trends", "social", {"date": "1", "google_trends": "2"}, pattern=r"[^\t]+\t[^\t]+: ?\([^\t]+\)"),
    Layout("a table of stock trades", "trades", TRADES),
    Layout("a table of futures trades", "ticks", TICKS, file_name=CONTRACT_IN_NAME),
    Layout("a table of stock quotes", "quotes", QUOTES),
    Layout("a table of securities", "master", {"symbol": STOCK["symbol"], "security_type": "security_type type"}),
    Layout("a table of transactions", "transactions", TRANSFERS),
    Layout("daily prices", "prices", CANDLES),
    Layout(
        "daily social series",
        "social",
        {
            "date": f"{CANDLES['date']} week month",
            "tweets": "tweets tweet_count",
            "google_trends": "google_trends trends",
        },
    ),
]


def recognise(cells: Sequence[str], kind: str | None, mapping: Mapping[str, str]) -> Layout | None:
    """The layout whose first line this is: one of `kind` if any fits, else a vendor's of another kind."""
    claimed = _claiming(tuple(cells), tuple(mapping.items()))
    wanted = [layout for layout in claimed if kind in (None, layout.kind)]
    if wanted and not wanted[0].vendor:
        return max(wanted, key=lambda layout: len(set(layout.positions(cells, mapping).values())))
    return next(iter(wanted or [layout for layout in claimed if layout.vendor]), None)


@lru_cache(64)  # thousands of files share one header
def _claiming(cells: tuple[str, ...], mapping: tuple[tuple[str, str], ...]) -> list[Layout]:
    return [layout for layout in LAYOUTS if layout.claims(cells) and not layout.missing(cells, dict(mapping))]


def nearest(cells: Sequence[str], kind: str | None, mapping: Mapping[str, str]) -> Layout:
    """The layout that a header which fits none comes closest to."""
    candidates = [layout for layout in LAYOUTS if kind in (None, layout.kind) and layout.claims(cells)]
    candidates = [layout for layout in candidates if not layout.headerless]
    return min(
        candidates,
        key=lambda layout: (
            not layout.vendor,
            len(layout.missing(cells, mapping)) - len(layout.positions(cells, mapping)),
        ),
    )
