"""Vendors' codes and tables of the best quotes, down to the NBBO that a trade gets."""

import json

import databento_dbn as dbn
import polars as pl
import pytest

import tapelab
from tapelab.bellwether.matching import match_quotes
from tapelab.errors import InputError
from tests.readers.files import WRDS_QUOTES, WRDS_TRADES, checks, read, table, utc, write
from tests.readers.test_futures import NOON, POINT, dbn_file

TEN = int(utc(2023, 3, 1, 15).timestamp()) * 10**9  # in New York
POLYGON_TRADES = (
    "ticker,conditions,correction,exchange,id,participant_timestamp,price,sequence_number,sip_timestamp,size"
)
POLYGON_QUOTES = "ticker,ask_exchange,ask_price,ask_size,bid_exchange,bid_price,bid_size,conditions,sip_timestamp"


def nbbo(trades, quotes):
    """Each trade's national bid, its size and the national ask, with prices in cents."""
    matched = match_quotes(table("trades", trades), table("quotes", quotes), units=100).before
    return matched.select("national_bid", "national_bid_size", "national_ask").rows()


def test_polygons_numbers_become_taqs_letters(tmp_path):
    codes = [("", 10), ('"14,41"', 19), ('"12,37"', 4), ("29", 15), ("38", 21)]
    rows = [f"KO,{c},0,{venue},{n},1,60.1,{n},{TEN + 2 * n + 1},9" for n, (c, venue) in enumerate(codes)]
    trades = write(tmp_path / "t.csv", POLYGON_TRADES, *rows)
    assert table("trades", trades)["venue", "conditions"].rows() == [
        ("N", ""),
        ("Z", "F"),
        ("D", "TI"),
        ("V", "R"),
        ("U", "9"),
    ]
    rows = [f"KO,8,60.2{n},4,11,60.0{n},3,{c},{TEN + 2 * n}" for n, c in enumerate(["1", '"1,81"', "15", "", "0"])]
    quotes = write(tmp_path / "q.csv", POLYGON_QUOTES, *rows)
    assert nbbo(trades, quotes) == [
        (6000, 300, 6020),
        (6001, 300, 6021),
        (0, 0, 0),
        (6003, 300, 6023),
        (6004, 300, 6024),
    ]
    assert table("quotes", write(quotes, POLYGON_QUOTES, f"KO,8,61,400,11,60,300,1,{TEN}"))["bid_size"].item() == 300


def test_polygons_replies_and_typed_lists_read_as_its_flat_files(tmp_path):
    record = {"conditions": [14, 37], "exchange": 11, "id": "7", "price": 60.1, "sip_timestamp": TEN, "size": 9}
    write(tmp_path / "KO_trades.json", json.dumps({"results": [record], "status": "OK"}))
    write(tmp_path / "KO_trades.jsonl", json.dumps(record))
    pl.DataFrame([record | {"ticker": "KO"}]).write_parquet(tmp_path / "a.parquet")
    for path in list(tmp_path.iterdir()):
        assert read("trades", path)[0]["KO/2023-03-01"]["venue", "conditions"].rows() == [("P", "FI")]
    with pytest.raises(InputError, match="its name must give the symbol"):
        read("trades", write(tmp_path / "page.json", json.dumps({"results": [record]})))


@pytest.mark.parametrize(
    ("kind", "header", "row"),
    [
        ("quotes", POLYGON_QUOTES, f"KO,8,61,400,11,60,300,999,{TEN}"),
        ("trades", "time,symbol,venue,price,size,conditions", f"{TEN},KO,N,60.1,9,29"),
        ("trades", "time,symbol,venue,price,size,conditions", f"{TEN},KO,N,60.1,9,regular"),
        ("quotes", "time,symbol,bid,bid_size,ask,ask_size,conditions", f"{TEN},KO,60,100,61,100,1"),
    ],
)
def test_an_unknown_condition_decides_nothing(tmp_path, kind, header, row):
    path = write(tmp_path / "a.csv", header, row)
    with pytest.raises(InputError, match=r"'conditions' holds.*--columns\.conditions none"):
        read(kind, path)
    assert table(kind, path, columns={"conditions": "none"}).height == 1


def test_alpacas_replies_and_its_clients_tables(tmp_path):
    trade = {"t": "2023-03-01T15:00:01.000000002Z", "x": "V", "p": 60.1, "s": 9, "c": [" ", "I"], "i": 1, "z": "A"}
    quote = {"t": "2023-03-01T15:00:00Z", "ax": "P", "ap": 60.2, "as": 4, "bx": "N", "bp": 60, "bs": 3, "c": ["R"]}
    trades = write(tmp_path / "t.json", json.dumps({"trades": {"KO": [trade, trade | {"i": 2, "u": "canceled"}]}}))
    quotes = write(tmp_path / "q.json", json.dumps({"quotes": [quote], "symbol": "KO", "next_page_token": None}))
    assert table("trades", trades)["conditions", "correction"].rows() == [("I", 0), ("I", 8)]
    assert nbbo(trades, quotes)[0] == (6000, 300, 6020)
    header = "symbol,timestamp,bid_price,bid_size,bid_exchange,ask_price,ask_size,ask_exchange,conditions,tape"
    saved = write(tmp_path / "q.csv", header, "KO,2023-03-01 15:00:00+00:00,60.0,3.0,N,60.2,4.0,P,['R'],A")
    assert table("quotes", saved).equals(table("quotes", quotes))
    header = "symbol,timestamp,exchange,price,size,id,conditions,tape"
    saved = write(tmp_path / "t.csv", header, f"KO,{trade['t']},V,60.1,9.0,1,\"[' ', 'I']\",A")
    assert table("trades", saved).equals(table("trades", trades).head(1))


def test_databentos_stock_trades_get_the_book_from_before_them(tmp_path):
    def record(at, action, bid, publisher=2):
        book = dbn.BidAskPair(bid_px=bid * POINT, ask_px=62 * POINT, bid_sz=30, ask_sz=40)
        fields = {
            "publisher_id": publisher,
            "instrument_id": 1,
            "ts_event": NOON + at,
            "ts_recv": NOON + at,
            "depth": 0,
        }
        fields |= {"price": 61 * POINT, "size": 5, "action": dbn.Action(action), "side": dbn.Side("A")}
        return dbn.MBP1Msg(**fields, sequence=at, levels=book)

    tbbo = dbn_file(
        tmp_path / "a.dbn", [record(10, "T", 61), record(10, "T", 60), record(20, "T", 59)], {1: "KO"}, "tbbo"
    )
    assert nbbo(tbbo, tbbo) == [(6100, 30, 6200), (6100, 30, 6200), (5900, 30, 6200)]
    book = dbn_file(tmp_path / "b.dbn", [record(5, "A", 61, 43), record(10, "T", 61, 43)], {1: "KO"})
    parts, outcomes = read("trades", book)
    assert (parts["KO/2024-07-01"]["venue", "price"].rows(), outcomes["change of the book"]) == ([("P", 61)], 1)
    assert table("quotes", dbn_file(book, [record(5, "A", 61, 95)], {1: "KO"}))["best_only"].item()
    with pytest.raises(InputError, match="futures are read with --ticks"):
        read("trades", dbn_file(book, [record(5, "T", 61, 1)], {1: "ESU4"}))


NBBO_TABLES = {
    "EQY_US_ALL_NBBO_20230301": [
        "Time|Exchange|Symbol|Bid_Price|Bid_Size|Offer_Price|Offer_Size|Quote_Condition|Best_Bid_Price|Best_Bid_Size"
        "|Best_Offer_Price|Best_Offer_Size",
        "100000000000000|K|KO|59|1|63|1|L|60.05|3|60.15|2",
    ],
    "nbbom.csv": [
        "DATE,TIME_M,EX,SYM_ROOT,BID,BIDSIZ,ASK,ASKSIZ,QU_COND,BEST_BID,BEST_BIDSIZ,BEST_ASK,BEST_ASKSIZ",
        "20230301,10:00:00,K,KO,59,1,63,1,L,60.05,3,60.15,2",
    ],
    "complete.csv": [
        "date,time_m,sym_root,best_bid,best_bidsizeshares,best_ask,best_asksizeshares",
        "2023-03-01,10:00:00,KO,60.05,300,60.15,200",
    ],
}


@pytest.mark.parametrize("name", NBBO_TABLES)
def test_a_table_of_the_nbbo_gives_its_best_prices(tmp_path, caplog, name):
    trades = write(tmp_path / "t.csv", WRDS_TRADES, "20230301,10:00:02,N,KO,,@,9,60.1,00,1")
    assert nbbo(trades, write(tmp_path / name, *NBBO_TABLES[name])) == [(6005, 300, 6015)]
    assert ("is itself the NBBO" in caplog.text) == (name != "complete.csv")


def test_taqs_nbbo_does_not_hide_a_quote_that_is_itself_the_nbbo(tmp_path):
    trades = write(tmp_path / "t.csv", WRDS_TRADES, "20230301,10:00:02,N,KO,,@,9,60.1,00,1")
    write(tmp_path / "q/nbbom.csv", *NBBO_TABLES["nbbom.csv"])
    write(tmp_path / "q/cqm.csv", WRDS_QUOTES, "20230301,10:00:01,N,KO,60.08,5,60.12,1,R,,2")
    assert nbbo(trades, tmp_path / "q") == [(6008, 500, 6012)]


def test_monthly_taqs_quotes_are_refused_by_name(tmp_path):
    path = write(
        tmp_path / "q.csv", "SYMBOL,DATE,TIME,BID,OFR,BIDSIZ,OFRSIZ,MODE,EX", "KO,19990104,9:31:00,60,61,1,1,4,N"
    )
    with pytest.raises(InputError, match=r"Monthly TAQ.*MODE"):
        read("quotes", path)


def test_venues_by_name_or_mic(tmp_path):
    rows = [
        f"3420000{n},601000,100,{venue},1,0" for n, venue in enumerate(["IEX", "MM", "MIAX_PEARL", "XNYS", "ISLAND"])
    ]
    assert "".join(table("trades", write(tmp_path / "ko/20230301_trade.csv", *rows))["venue"]) == "VUHNQ"


def test_wrds_nanoseconds_put_a_quote_before_its_trade(tmp_path):
    trades = write(tmp_path / "t.csv", f"{WRDS_TRADES},TIME_M_NANO", "20230301,10:00:00.000007,N,KO,,@,9,60,00,1,40")
    rows = [f"20230301,10:00:00.000007,N,KO,{bid},1,62,1,R,,{nano},{nano}" for bid, nano in ((60, 39), (61, 41))]
    assert nbbo(trades, write(tmp_path / "q.csv", f"{WRDS_QUOTES},TIME_M_NANO", *rows)) == [(6000, 100, 6200)]


def test_symbols_that_differ_stay_apart_and_those_that_match_nothing_are_named(tmp_path, caplog):
    names = [("TpC", ""), ("TPC", ""), ("CMCS", "A"), ("BF", "B")]
    rows = [f"20230301,10:00:00,N,{root},{suffix},@,9,60,00,1" for root, suffix in names]
    path = write(tmp_path / "t.csv", WRDS_TRADES, *rows)

    def symbols(*asked):
        return sorted(tapelab.read("trades", path, symbols=list(asked))["symbol"])

    assert symbols() == ["BF B", "CMCSA", "TPC", "TpC"]
    assert symbols("cmcsa", "BF.B", "T PRC", "NOPE") == ["BF B", "CMCSA", "TpC"]
    assert "no row of trades has the symbol NOPE\n" in caplog.text
    with pytest.raises(InputError, match="has the symbol BFB"):
        symbols("BFB")


def test_the_master_of_the_time_gives_each_stocks_round_lot(tmp_path):
    rows = [f"20230301,10:00:00,N,{symbol},3000,2,3010,3,R,,1" for symbol in ("KO", "SEB")]
    quotes, header = write(tmp_path / "q.csv", WRDS_QUOTES, *rows), "Symbol|Security_Type|Test_Symbol_Flag|Round_Lot"
    write(tmp_path / "m/MASTER_20230301", header, "KO|A|N|100", "SEB|A|N|1")
    write(tmp_path / "m/MASTER_20260302", header, "KO|A|N|40", "SEB|A|N|10")
    assert tapelab.read("quotes", quotes, master=tmp_path / "m")["bid_size"].to_list() == [200, 2]


def test_a_trade_outlives_a_condition_that_is_not_known(tmp_path, caplog):
    codes = ['"16,999"', "999", '"[14.0, 37.0]"']
    rows = [f"KO,{code},0,10,{n},1,60.1,{n},{TEN + n},9" for n, code in enumerate(codes)]
    assert list(table("trades", write(tmp_path / "p.csv", POLYGON_TRADES, *rows))["conditions"]) == ["Q", "", "FI"]
    assert "'999' is not known" in caplog.text
    rows = [f"{TEN + n},KO,N,60.1,9,{'F' if n else '#?'}" for n in range(9)]
    path = write(tmp_path / "t.csv", "time,symbol,venue,price,size,conditions", *rows)
    assert list(table("trades", path)["conditions"]) == ["", *"F" * 8]
    assert "conditions" in [figure.detail for figure in checks("trades", path).values() if figure.rows == 1]


@pytest.mark.parametrize(
    ("header", "when"),
    [
        ("DATE,TIME_M,SYM_ROOT,EX,BID,BIDSIZ,ASK,ASKSIZ,BEST_BID,BEST_ASK", "20230301,10:00:00"),
        ("time,symbol,venue,bid,bid_size,ask,ask_size,nbb,nbo", TEN),
    ],
)
def test_a_table_with_a_venues_quote_and_the_best_is_asked_which_it_holds(tmp_path, header, when):
    path = write(tmp_path / "q.csv", header, f"{when},KO,K,59,1,63,1,60.05,60.15")
    with pytest.raises(InputError, match=r"a venue's bid.*--columns\.bid"):
        read("quotes", path)
    assert table("quotes", path, columns={"bid": "bid"})["bid"].item() == 59


def test_databentos_sampled_quotes_are_refused_by_name(tmp_path):
    header = "ts_event,rtype,publisher_id,side,price,size,bid_px_00,ask_px_00,bid_sz_00,ask_sz_00,symbol"
    with pytest.raises(InputError, match="once a second or minute"):
        read("quotes", write(tmp_path / "q.csv", header, f"{TEN},195,2,N,60.0,1,60.0,60.1,5,5,KO"))
