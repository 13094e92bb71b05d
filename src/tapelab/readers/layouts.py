"""Every layout that is read without a mapping. Of two vendors' layouts that fit, the earlier is the more exact."""

from dataclasses import replace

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
TICKER_IN_NAME = r".*/(?P<symbol>[A-Z]{1,5}(?:\.[A-Z](?=[_.-]))?)[_.-][^/]*$"
CURRENCY = r"[\W_]*(usd[tc]?|eur|gbp|jpy|chf|btc|eth)\W*"

IN_UTC = "timestamp_utc datetime_utc time_utc utc_time gmt_time date_utc"
WHEN = {"time": f"timestamp datetime dt ts time trade_time {IN_UTC} date created_time", "date": "date day"}
WHEN |= {"milliseconds": "milliseconds millisecond millis msec ms", "nanoseconds": "time_m_nano"}
BAR = {
    "open": "open",
    "high": "high",
    "low": "low",
    "trades": "number_of_trades of_trades trades trade_count bar_count",
}
BOOK = {
    "bid": "bid bid_price bid_px best_bid",
    "ask": "ask ask_price ask_px best_ask offer offer_price ofr",
    "bid_size": "bid_size bidsiz bid_sz bid_qty",
    "ask_size": "ask_size asksiz ask_sz ask_qty offer_size ofrsiz",
}
PRINT = {
    "price": "price trade_price last last_price",
    "size": "size trade_volume trade_size last_size last_qty last_volume quantity qty volume amount",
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
TRADES_WITH_IDS = TRADES | {"id": "id trade_id"}
QUOTES = STOCK | BOOK | {"cancel": "qu_cancel quote_cancel_correction"}
# In a table of the NBBO, the venue and the condition are those of the quote that changed it.
NBBO = {role: names for role, names in QUOTES.items() if role not in ("venue", "conditions")} | {
    "bid": "best_bid_price best_bid",
    "ask": "best_offer_price best_ask",
    "bid_size": "best_bidsizeshares best_bid_size best_bidsiz",
    "ask_size": "best_asksizeshares best_offer_size best_asksiz",
}
MASTER = {"symbol": f"symbol_15 {STOCK['symbol']}", "suffix": "sym_suffix", "round_lot": "round_lot", "date": "date"}
TICKS = WHEN | PRINT | BOOK | BAR
TICKS |= {"contract": "contract local_symbol symbol ticker sym instrument instrument_name inst_id ric product_id pair"}
TICKS |= {"sequence": "sequence trade_id", "id": "trade_id id"}
TICKS |= {
    "side": "side aggressor aggressor_side taker_side",
    "buyer_is_maker": "is_buyer_maker buyer_is_maker buyer_maker",
}
TICKS |= {"event": "action event event_type tick_type type", "expiry": "expiry expiration maturity contract_month"}
ORDERS = {role: TICKS[role] for role in (*WHEN, "contract", "expiry")} | {
    "time": f"exchange_timestamp exchange_time {WHEN['time']}",
    "order": "order_id order_ref order_reference order_number",
    "action": "action event event_type message_type",
    "side": "side direction",
    "price": "price px",
    "size": "size quantity qty volume amount shares",
    "sequence": "sequence seq",
}
TRANSACTIONS = {
    "sender": "from_address from sender",
    "receiver": "to_address to tx_to receiver recipient",
    "time": "block_timestamp unix_timestamp timestamp block_time evt_block_time datetime_utc datetime time date",
    "block": "block_number evt_block_number",
    "hash": "transaction_hash txhash evt_tx_hash hash",
    "log_index": "log_index evt_index event_index",
    "token": "token_address erc20 token",
}
# A transaction can hold several transfers. With no log index, their places in it, their amounts or the items that
# they move tell them apart.
TRANSFERS = Layout(
    "",
    "transactions",
    TRANSACTIONS | {"id": "trace_address trace_id trace_index unique_id", "item": "token_id nft_token_id"},
    alike={"amount": r"(token|raw)?.?(quantity|value|amount)(.?raw|.?in\b.*|.?in.eth)?", "sent": r"value.?out.*"},
    unless=dict.fromkeys(["amount", "sent", "item"], "log_index"),
    zone="UTC",
)
# Beside a token's symbol, an item or a log's index, the contract is the token. Elsewhere it is one that was created.
TOKEN_TRANSFERS = replace(
    TRANSFERS, columns={**TRANSFERS.columns, "token": f"{TRANSACTIONS['token']} contract_address"}
)
DAYS = f"date datetime open_time time_open timestamp time day {IN_UTC} local_time window_start unix"
CANDLES = Layout(
    "daily prices",
    "prices",
    {"date": DAYS, "time": "time", "symbol": "symbol ticker", "volume": "volume vol total_volume"}
    | {"close": "close price close_last last adj_close", "open": "open", "high": "high", "low": "low"},
    alike={role: rf"({role}(ing)?([\W_]*price)?|price[\W_]*{role})({CURRENCY})?" for role in ("open", "high", "low")}
    | {"close": rf"(clos(e|ing)[\W_]*price|price[\W_]*close)({CURRENCY})?|(close|price){CURRENCY}"}
    | {"volume": r"(?!.*(change|pct|%|ma\b|avg|average|ratio|buy|sell|weighted))(.*volume.*|vol\.? ?\(.*)"},
)
COINGECKO = replace(CANDLES, name="CoinGecko", zone="UTC")
TRENDS = Layout("Google Trends", "social", {"date": "1"})

DAILY_TAQ = Layout("", "", zone=NEW_YORK, clock="digits", round_lots="yes", trailer=True, file_name=f".*{DAY_IN_NAME}")
WRDS = Layout("", "", zone=NEW_YORK, clock="seconds", round_lots="yes")
LEAN = Layout("", "", zone=NEW_YORK, clock="milliseconds", price_unit=1e-4, codes="lean", file_name=LEAN_NAME)
POLYGON = Layout(
    "", "", zone="UTC", round_lots="unless rewritten", best="yes", codes="polygon", file_name=TICKER_IN_NAME
)
ALPACA = replace(POLYGON, codes="alpaca")
BINANCE = Layout("", "ticks", file_name=r".*/(?P<contract>\w+)-(?:aggT|t)rades", zone="UTC")
METATRADER = Layout(
    "MetaTrader 5",
    "ticks",
    {"time": "time_msc time", "date": "date", "price": "last", "size": "volume_real volume", "flags": "flags"}
    | {"bid": "bid", "ask": "ask", "contract": "symbol"},
    file_name=CONTRACT_IN_NAME,
    local_counts=True,
    one_sided=True,
)
DATABENTO = Layout(
    "Databento",
    "ticks",
    {"time": "ts_event", "contract": "symbol", "instrument": "instrument_id"}
    | {"bid": "bid_px_00", "ask": "ask_px_00", "bid_size": "bid_sz_00", "ask_size": "ask_sz_00"}
    | {role: role for role in ("price", "size", "side", "action", "sequence")},
    marks="ts_event action side",
    zone="UTC",
    codes="databento",
    shared_sequence=True,
    sides={"B": 1, "A": -1},
)
DATABENTO_STOCK = {"time": "ts_event", "symbol": "symbol", "instrument": "instrument_id", "venue": "publisher_id"}
DATABENTO_STOCK |= {"action": "action", "sequence": "sequence"}
WHOLE = r"([.,]0+(e\+00)?)?"  # the end of a whole number that was saved as a float
LOBSTER_PRICE = r"-?(\d[\d,. ]{1,9}(00|99)(\.0)?|\d\.\d+e\+0[4-9])"  # whole cents, or the nines of an empty side
LOBSTER = Layout(
    "",
    "orders",
    file_name=r".*/(?P<contract>[^/_]+)_(?P<date>\d{4}-\d\d-\d\d)_[^/]*$",
    zone=NEW_YORK,
    clock="seconds",
    codes="lobster",
)
YFINANCE = replace(CANDLES, name="yfinance")  # its header of three lines is made one by `yfinance.py`

LAYOUTS = [
    replace(DAILY_TAQ, name="Daily TAQ trades", kind="trades", columns=TRADES, marks="sale_condition trade_volume"),
    replace(
        DAILY_TAQ,
        name="Daily TAQ NBBO",
        kind="quotes",
        columns=NBBO,
        marks="quote_condition best_bid_price",
        best="in part",
    ),
    replace(DAILY_TAQ, name="Daily TAQ quotes", kind="quotes", columns=QUOTES, marks="quote_condition offer_price"),
    Layout(
        "Daily TAQ master",
        "master",
        MASTER
        | {
            "symbol": "symbol symbol_15",
            "suffix": "",
            "security_type": "security_type sec_type",
            "test": "test_symbol_flag",
        },
        marks="test_symbol_flag",
        file_name=f".*{DAY_IN_NAME}",
        trailer=True,
    ),
    replace(WRDS, name="WRDS trades", kind="trades", columns=TRADES, marks="tr_scond"),
    replace(
        WRDS,
        name="WRDS complete NBBO",
        kind="quotes",
        columns=NBBO,
        marks="best_bidsizeshares",
        best="yes",
        round_lots="no",
    ),
    replace(WRDS, name="WRDS NBBO", kind="quotes", columns=NBBO, marks="best_bidsiz", best="in part"),
    *(
        replace(
            WRDS,
            name="Monthly TAQ quotes",
            kind="quotes",
            columns=QUOTES,
            marks=f"bidsiz {mark}",
            refusal="their NBBO depends on each market maker (MMID) and on the codes in MODE, which tapelab does not "
            "know. Give the NBBO of those days instead, as a table of time, symbol, bid, bid_size, ask and ask_size",
        )
        for mark in ("mode", "mmid")
    ),
    replace(WRDS, name="WRDS quotes", kind="quotes", columns=QUOTES, marks="bidsiz"),
    replace(WRDS, name="WRDS trades", kind="trades", columns=TRADES_WITH_IDS, marks="ex size"),
    replace(
        POLYGON,
        name="Polygon trades",
        kind="trades",
        columns=TRADES_WITH_IDS | {"time": "sip_timestamp"},
        marks="sip_timestamp",
    ),
    replace(
        POLYGON, name="Polygon quotes", kind="quotes", columns=QUOTES | {"time": "sip_timestamp"}, marks="sip_timestamp"
    ),
    replace(
        ALPACA,
        name="Alpaca trades",
        kind="trades",
        columns={"time": "t", "symbol": "symbol", "venue": "x", "price": "p", "size": "s", "id": "i"}
        | {"conditions": "c", "correction": "u"},
        marks="t x p s",
    ),
    replace(
        ALPACA,
        name="Alpaca trades",
        kind="trades",
        columns=TRADES_WITH_IDS | {"correction": "update"},
        marks="timestamp id conditions tape",
    ),
    replace(
        ALPACA,
        name="Alpaca quotes",
        kind="quotes",
        columns={"time": "t", "symbol": "symbol", "conditions": "c"}
        | {"bid": "bp", "bid_size": "bs", "ask": "ap", "ask_size": "as"},
        marks="t bx ax",
    ),
    replace(
        ALPACA, name="Alpaca quotes", kind="quotes", columns=QUOTES, marks="timestamp bid_exchange conditions tape"
    ),
    replace(
        LEAN,
        name="Lean trades",
        kind="trades",
        pattern=rf"({N}\t){{3}}[a-z_]*\t[^\t]*\t[01](\.0)?",
        fields="time price size venue conditions suspicious",
    ),
    replace(
        LEAN,
        name="Lean quotes",
        kind="quotes",
        pattern=rf"({N}\t){{5}}[a-z_]*\t[^\t]*\t[01](\.0)?",
        fields="time bid bid_size ask ask_size venue conditions suspicious",
        one_sided=True,
        best="yes",
    ),
    replace(
        DATABENTO,
        name="Databento orders",
        kind="orders",
        columns={role: DATABENTO.columns[role] for role in ("time", "contract", "instrument", "action", "side")}
        | {"order": "order_id", "price": "price", "size": "size", "flags": "flags", "received": "ts_recv"},
    ),
    replace(
        LOBSTER,
        name="LOBSTER messages",
        pattern=rf"{N}\t[1-7]{WHOLE}\t-?{N}\t{N}\t-?{N}\t-?1{WHOLE}(\t[a-z]*)?",
        fields="time action order size price side",
    ),
    replace(
        LOBSTER,
        name="LOBSTER order book",
        pattern=rf"(({LOBSTER_PRICE}\t{N}(\t|$)){{2}})+",
        fields="ask ask_size bid bid_size",
    ),
    Layout(
        "Bitstamp orders",
        "orders",
        ORDERS | {"order": "id"},
        marks="id exchange_timestamp action direction",
        zone="UTC",
    ),
    DATABENTO,
    replace(
        DATABENTO,
        name="Databento stock trades",
        kind="trades",
        columns=DATABENTO_STOCK | {"price": "price", "size": "size"},
    ),
    replace(
        DATABENTO,
        name="Databento stock quotes",
        kind="quotes",
        columns=DATABENTO_STOCK | {role: DATABENTO.columns[role] for role in BOOK} | {"consolidated": "bid_pb_00"},
    ),
    Layout(
        "Databento's sampled quotes",
        "quotes",
        DATABENTO_STOCK | {role: DATABENTO.columns[role] for role in BOOK},
        marks="ts_event rtype bid_px_00",
        refusal="with no column `action`, they are the book once a second or minute. Give `mbp-1`, `tbbo` or their "
        "consolidated forms, with that column",
    ),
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
        | BAR
        | {"price": "last close", "size": "volume", "ask": "high", "bid": "low"}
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
    *(replace(METATRADER, marks=marks) for marks in ("time_msc flags", "bid ask last flags")),
    replace(METATRADER, pattern=r"<date>\t<time>\t<bid>\t<ask>\t<last>\t<volume>.*"),
    Layout(
        "Tardis's changes of the book",
        "ticks",
        TICKS,
        marks="local_timestamp is_snapshot",
        refusal="their sizes are those of resting orders. Give the `trades` of those days",
    ),
    Layout(
        "Tardis trades",
        "ticks",
        {"time": "timestamp", "contract": "symbol", "id": "id", "side": "side", "price": "price", "size": "amount"},
        marks="local_timestamp id amount",
        zone="UTC",
    ),
    replace(
        BINANCE,
        name="Binance aggTrades",
        columns={"sequence": "agg_trade_id", "time": "transact_time", "buyer_is_maker": "is_buyer_maker"} | PRINT,
        marks="agg_trade_id",
    ),
    replace(
        BINANCE,
        name="Binance trades",
        columns={"sequence": "id", "time": "time", "buyer_is_maker": "is_buyer_maker"} | PRINT,
        marks="id qty is_buyer_maker",
    ),
    *(
        replace(
            BINANCE,
            name=name,
            pattern=rf"({N}\t){{{len(numbers.split())}}}(true|false)(\t(true|false))?",
            fields=f"{numbers} buyer_is_maker",
        )
        for name, numbers in (
            ("Binance aggTrades", "sequence price size - - time"),
            ("Binance trades", "sequence price size - time"),
        )
    ),
    Layout("cryo", "transactions", TRANSACTIONS, marks="from_address to_address chain_id transaction_hash", zone="UTC"),
    Layout("ethereum-etl", "transactions", TRANSACTIONS, marks="from_address to_address hash", zone="UTC"),
    replace(TOKEN_TRANSFERS, name="Etherscan", marks="from to token_symbol"),
    *(
        replace(TOKEN_TRANSFERS, name="token transfers", marks=f"contract_address {mark}")
        for mark in (*TRANSACTIONS["log_index"].split(), "token_id")
    ),
    replace(TRANSFERS, name="ethereum-etl", marks="from_address to_address"),
    Layout("JSON-RPC block", "transactions", TRANSACTIONS, marks="from to hash v r s", zone="UTC"),
    *(replace(TRANSFERS, name="Etherscan", marks=f"from to {mark}") for mark in ("txhash", "transaction_hash", "hash")),
    *(
        Layout("blocks", "blocks", {"block": "number block_number", "time": "timestamp"}, marks=marks, zone="UTC")
        for marks in ("number timestamp", "block_number block_hash timestamp gas_used")
    ),
    Layout("Binance klines", "prices", pattern=rf"\d{{13,16}}(\t{N}){{11}}", fields="date open high low close volume"),
    Layout(
        "edge list",
        "transactions",
        pattern=rf"(?!\d+\.\d*[1-9]\d*\t)\w[\w.]*\t[\w.]*\t\d{{9,13}}(\.\d+)?(\t{N})?",
        fields="sender receiver time",
    ),
    replace(COINGECKO, columns={**CANDLES.columns, "date": "snapped_at"}, marks="snapped_at", stamped_at_close=True),
    replace(
        COINGECKO,
        columns={**CANDLES.columns, "date": "event_date"},
        marks="event_date close_price_usd",
        volume_lags=True,
    ),
    replace(TRENDS, alike={"google_trends": r".+: ?\(.+\)"}, pattern=r"[^\t]+(\t[^\t]+: ?\([^\t]+\))+"),
    replace(
        TRENDS, columns={"date": "date"}, alike={"google_trends": r"(?!(date|is.?partial)$).+"}, marks="is_partial"
    ),
    Layout("a table of stock trades", "trades", TRADES_WITH_IDS | BAR),
    Layout("a table of futures trades", "ticks", TICKS, file_name=CONTRACT_IN_NAME),
    Layout("a table of order events", "orders", ORDERS, file_name=CONTRACT_IN_NAME),
    Layout("a table of stock quotes", "quotes", QUOTES),
    Layout("a table of securities", "master", MASTER | {"security_type": "security_type type"}),
    replace(TRANSFERS, name="a table of transactions", zone=None),
    CANDLES,
    Layout(
        "daily social series",
        "social",
        {"date": f"{DAYS} week month", "tweets": "tweets tweet_count", "google_trends": "google_trends trends"},
    ),
    # The header of the current export is only `Time` and the terms, so it is taken where nothing else fits.
    replace(
        TRENDS,
        alike={"google_trends": r"(?!time$).+"},
        pattern=r"time(\t[^\t]+)+",
        first_row=r"[^\t]*\d\d[^\t]*(\t(< ?1|\d\d?|100))+",
    ),
]
