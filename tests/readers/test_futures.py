from datetime import date
from types import SimpleNamespace

import databento_dbn as dbn
import pytest

from tapelab.errors import InputError
from tests.readers.files import read, table, utc, write

POINT = 10**9
NOON = int(utc(2024, 7, 1, 12).timestamp()) * 10**9


def dbn_file(path, records, symbols, schema="mbp-1", stype="parent"):
    mappings = [
        SimpleNamespace(
            raw_symbol=symbol,
            intervals=[SimpleNamespace(start_date=date(2024, 7, 1), end_date=date(2024, 7, 2), symbol=str(number))],
        )
        for number, symbol in symbols.items()
    ]
    metadata = dbn.Metadata(
        "GLBX.MDP3", NOON, dbn.SType(stype), dbn.SType.INSTRUMENT_ID, dbn.Schema(schema), mappings=mappings
    )
    path.write_bytes(metadata.encode() + b"".join(map(bytes, records)))
    return path


def event(instrument=1, action="T", side="B", bid=5000 * POINT, sequence=7):
    book = dbn.BidAskPair(bid_px=bid, ask_px=5001 * POINT, bid_sz=0 if bid == dbn.UNDEF_PRICE else 3, ask_sz=4)
    fields = {"publisher_id": 1, "instrument_id": instrument, "ts_event": NOON, "ts_recv": NOON, "depth": 0}
    fields |= {"price": 5001 * POINT, "size": 2, "action": dbn.Action(action), "side": dbn.Side(side)}
    return dbn.MBP1Msg(**fields, sequence=sequence, levels=book)


def test_dbn_sides_books_spreads_and_fills_that_share_a_sequence_number(tmp_path):
    records = [event(), event(), event(side="A"), event(action="C", bid=dbn.UNDEF_PRICE), event(instrument=2)]
    parts, outcomes = read("ticks", dbn_file(tmp_path / "a.dbn", records, {1: "ESU4", 2: "ESU4-ESZ4"}))
    assert outcomes == {"kept": 4, "spread": 1}
    bought = (5001 * POINT, 2, 1, 5000 * POINT, 5001 * POINT, 3, 4)
    assert parts["ESU4/2024-07-01"].drop("time", "sequence").rows() == [
        bought,
        bought,
        (*bought[:2], -1, *bought[3:]),
        (None, None, 0, None, 5001 * POINT, 0, 4),
    ]


def test_overlapping_dbn_files_count_each_fill_once(tmp_path):
    first = dbn_file(tmp_path / "a.dbn", [event(), event()], {1: "ESU4"})
    second = dbn_file(tmp_path / "b.dbn", [event(), event(), event(sequence=8)], {1: "ESU4"})
    assert read("ticks", [first, second])[1] == {"kept": 3, "repeated sequence number": 2}


def test_a_continuous_symbol_does_not_mix_its_contracts(tmp_path):
    path = dbn_file(tmp_path / "a.dbn", [event(1), event(2)], {1: "ES.c.0"}, stype="continuous")
    assert list(read("ticks", path)[0]) == ["#2/2024-07-01", "ES.C.0 #1/2024-07-01"]


def test_dbn_that_is_cut_off_or_of_another_schema(tmp_path):
    path = dbn_file(tmp_path / "a.dbn", [event()], {1: "ESU4"})
    for length in (-5, 50):
        (tmp_path / "cut.dbn").write_bytes(path.read_bytes()[:length])
        with pytest.raises(InputError, match=r"cut\.dbn: .*cut off"):
            read("ticks", tmp_path / "cut.dbn")
    with pytest.raises(InputError, match="ohlcv-1m; request one of trades"):
        read("ticks", dbn_file(path, [], {}, schema="ohlcv-1m"))


@pytest.mark.parametrize("pretty", [True, False])
def test_databentos_own_text_export_reads_as_its_dbn(tmp_path, pretty):
    path = dbn_file(tmp_path / "a.dbn", [event(), event(action="A", bid=dbn.UNDEF_PRICE)], {1: "ESU4"})
    with (tmp_path / "a.csv").open("wb") as file:
        transcoder = dbn.Transcoder(file, dbn.Encoding.CSV, dbn.Compression.NONE, pretty_px=pretty, pretty_ts=pretty)
        transcoder.write(path.read_bytes())
        transcoder.flush()
    (name, exported), *_ = read("ticks", tmp_path / "a.csv")[0].items()
    assert name == "ESU4/2024-07-01"
    assert exported.equals(table("ticks", path))


def datamine(time, size, price, side=" ", product="F", cancel=" ", entered="180107"):
    return f"20180108{time}00000010EES {product}1803{size:05}00000000{price:07}2{side}      {cancel}    {entered}"


def test_cme_datamine_carries_each_side_forward_and_dates_the_evening(tmp_path):
    rows = [datamine("170000", 10, 274200, "B"), datamine("170000", 20, 274225, "A"), datamine("170001", 3, 274225)]
    rows += [datamine("170001", 1, 1000, product="O"), datamine("170002", 1, 274225, cancel="X")]
    rows += [datamine("170003", 4, 274200, entered="")]
    parts, outcomes = read("ticks", write(tmp_path / "bbo", *rows))
    assert outcomes == {"kept": 4, "option": 1, "cancelled trade": 1}
    events = parts["ESH18/2018-01-07"]
    assert events.row(2) == (
        utc(2018, 1, 7, 23, 0, 1),
        10,
        2742.25 * POINT,
        3,
        0,
        2742 * POINT,
        2742.25 * POINT,
        10,
        20,
    )
    assert events["size"].to_list() == [None, None, 3, 4]


SIERRA = "Date, Time, Open, High, Low, Last, Volume, NumberOfTrades, BidVolume, AskVolume"


def test_sierra_chart_has_the_ask_in_high_and_refuses_bars(tmp_path):
    path = write(tmp_path / "ESH24-CME.txt", SIERRA, "2024/1/2, 08:30:00.001, 0, 4800.25, 4800, 4800, 5, 1, 5, 0")
    parts, _ = read("ticks", path, timezone="America/Chicago")
    expected = (utc(2024, 1, 2, 14, 30, 0, 1000), None, 4800 * POINT, 5, -1, 4800 * POINT, 4800.25 * POINT, None, None)
    assert parts["ESH24/2024-01-02"].rows() == [expected]
    with pytest.raises(InputError, match="bars"):
        read("ticks", write(path, SIERRA, "2024/1/2, 08:30:00, 1, 3, 1, 2, 50, 9, 20, 30"), timezone="UTC")


def test_a_depth_recording_counts_microseconds_without_leading_zeros(tmp_path):
    header = "Date;Time;Sequence;DepthSequence;Price;Volume;TradeType"
    path = write(
        tmp_path / "a.txt", header, "2022-01-24;13:30:00.5000;1;1;10;1;2", "2022-01-24;13:30:00.107000;2;1;10;1;1"
    )
    events = table("ticks", path, timezone="UTC")
    assert events["time"].dt.microsecond().to_list() == [5000, 107_000]
    assert events["side"].to_list() == [1, -1]


@pytest.mark.parametrize(
    ("row", "microsecond", "bid"),
    [("20240102 143000;4800.25;2", 0, None), ("20240102 143000 0960000;4800.25;4800;4800.25;2", 96_000, 4800 * POINT)],
)
def test_ninjatrader_is_in_utc_whatever_the_option_says(tmp_path, row, microsecond, bid):
    files = [write(tmp_path / f"ES 03-24.{series}.txt", row) for series in ("Last", "Bid")]
    parts, outcomes = read("ticks", files, timezone="America/Chicago")
    assert outcomes == {"kept": 1, "bid or ask series": 1}
    assert parts["ES 03-24/2024-01-02"].select("time", "price", "size", "bid").rows() == [
        (utc(2024, 1, 2, 14, 30, 0, microsecond), 4800.25 * POINT, 2, bid)
    ]


@pytest.mark.parametrize(
    "header", [[], ["agg_trade_id,price,quantity,first_trade_id,last_trade_id,transact_time,is_buyer_maker"]]
)
@pytest.mark.parametrize("unit", ["", "000"])
def test_binance_with_or_without_a_header_in_either_unit_and_out_of_order(tmp_path, header, unit):
    rows = [
        f"{n},3300.1{n},0.5,1,1,173568960000{n}{unit},{maker}" for n, maker in ((2, "True"), (1, "false"), (3, "true"))
    ]
    parts, _ = read("ticks", write(tmp_path / "ETHUSDT-aggTrades-2025-01-01.csv", *header, *rows))
    events = parts["ETHUSDT/2025-01-01"]
    assert events.select("sequence", "side").rows() == [(1, 1), (2, -1), (3, -1)]
    assert events.select("time", "price").row(0) == (utc(2025, 1, 1, 0, 0, 0, 1000), 3_300_110_000_000)


def test_rows_that_look_alike_all_count_and_keep_their_order_even_newest_first(tmp_path):
    rows = ["2024-01-02,10:00:00,5,1", "2024-01-02,10:00:00,5,1", "2024-01-02,10:00:00,4,2", "2024-01-02,10:00:01,6,3"]
    for name, order in (("a.csv", rows), ("b.csv", rows[::-1])):
        path = write(tmp_path / name, "Date,Time,Price,Volume", *order)
        assert table("ticks", path, timezone="UTC")["size"].to_list() == [1, 1, 2, 3]


def test_sides_that_vendors_mean_differently_need_the_option(tmp_path):
    path = write(
        tmp_path / "a.csv", "time,price,size,side", "1704189600,5,1,ASK", "1704189601,5,1,Bid", "1704189602,5,1,"
    )
    with pytest.raises(InputError, match=r"--sides\.ASK buy\|sell"):
        read("ticks", path)
    assert table("ticks", path, sides={"ask": "buy", "BID": "sell"})["side"].to_list() == [1, -1, 0]


def test_files_named_for_their_contracts_are_not_mixed(tmp_path):
    files = [
        write(tmp_path / f"{name}.csv", "time,price,size", f"1704189600,5,{len(name)}")
        for name in ("ESH24", "x_ESM4", "JUN24")
    ]
    assert list(read("ticks", files)[0]) == ["ESH24/2024-01-02", "ESM4/2024-01-02", "unnamed/2024-01-02"]


def test_ten_levels_of_dbn_give_their_best(tmp_path):
    one = event()
    names = (
        "publisher_id",
        "instrument_id",
        "ts_event",
        "ts_recv",
        "price",
        "size",
        "action",
        "side",
        "depth",
        "sequence",
    )
    ten = dbn.MBP10Msg(**{name: getattr(one, name) for name in names}, levels=[*one.levels, *[dbn.BidAskPair()] * 9])
    deep = table("ticks", dbn_file(tmp_path / "ten.dbn", [ten], {1: "ESU4"}, schema="mbp-10"))
    assert deep.equals(table("ticks", dbn_file(tmp_path / "one.dbn", [one], {1: "ESU4"})))


def test_unnamed_files_may_follow_each_other_but_never_interleave(tmp_path):
    header = "time,price,size"
    write(tmp_path / "march.csv", header, "2024-01-02 10:00:00,4700,1", "2024-01-02 10:00:02,4700,1")
    write(tmp_path / "more.csv", header, "2024-01-02 10:00:02,4700,1", "2024-01-02 10:00:03,4700,1")
    assert table("ticks", tmp_path, timezone="UTC").height == 4
    write(tmp_path / "june.csv", header, "2024-01-02 10:00:01,4750,1")
    with pytest.raises(InputError, match=r"march\.csv and june\.csv hold different trades of the same time"):
        table("ticks", tmp_path, timezone="UTC")


def as_csv(path, pretty):
    with path.with_suffix(".csv").open("wb") as file:
        transcoder = dbn.Transcoder(file, dbn.Encoding.CSV, dbn.Compression.NONE, pretty_px=pretty)
        transcoder.write(path.read_bytes())
        transcoder.flush()
    return path.with_suffix(".csv")


def test_a_continuous_symbol_in_text_is_split_at_its_roll(tmp_path):
    path = dbn_file(tmp_path / "a.dbn", [event(1), event(2)], {1: "CL.n.0"}, stype="continuous")
    as_csv(path, True).write_text(path.with_suffix(".csv").read_text().replace(",\n", ",CL.n.0\n"))
    parts, _ = read("ticks", tmp_path / "a.csv", symbols=["CL.n.0"])
    assert list(parts) == ["CL.N.0 #1/2024-07-01", "CL.N.0 #2/2024-07-01"]


@pytest.mark.parametrize("price", [731_500, 6_400_000, 5 * POINT, 104_000 * POINT, 2_500_000 * POINT])
def test_databentos_prices_of_any_size_in_each_encoding(tmp_path, price):
    trade = dbn.TradeMsg(1, 1, NOON, price, 2, dbn.Action("T"), dbn.Side("B"), 0, NOON)
    path = dbn_file(tmp_path / "a.dbn", [trade], {1: "XU4"}, schema="trades")
    assert table("ticks", path)["price"].item() == price
    for pretty in (True, False):
        assert table("ticks", as_csv(path, pretty))["price"].item() == price


@pytest.mark.parametrize(
    ("written", "points"),
    [
        (["109'085", "109'310", "110'002"], [109 + 8.5 / 32, 109 + 31 / 32, 110 + 0.25 / 32]),
        (["109-08+", "109-31", "110"], [109 + 8.5 / 32, 109 + 31 / 32, 110]),
        (["1050'6", "1051'0", "1050'2"], [1050.75, 1051, 1050.25]),
        (["11'085", "11'310", "11'480"], [11_085, 11_310, 11_480]),
    ],
)
def test_32nds_and_eighths_are_told_from_swiss_thousands(tmp_path, written, points):
    path = write(tmp_path / "a.csv", "time,price,size", *(f"170418960{n},{price},1" for n, price in enumerate(written)))
    assert table("ticks", path)["price"].to_list() == [price * POINT for price in points]


@pytest.mark.parametrize(
    "lines",
    [
        [
            "time,bid,ask,last,volume,time_msc,flags,volume_real",
            "1719835200,70,71,69,9,1719835200001,6,9.0",
            "1719835200,70,71,71,3,1719835200250,56,3.0",
            "1719835200,70,72,71,3,1719835200500,4,3.0",
            "1719835201,70,72,70,4,1719835201750,88,4.0",
        ],
        [
            "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<VOLUME>\t<FLAGS>",
            "2024.07.01\t12:00:00.001\t70\t71\t\t\t6",
            "2024.07.01\t12:00:00.250\t\t\t71\t3.00000000\t56",
            "2024.07.01\t12:00:00.500\t\t72\t\t\t4",
            "2024.07.01\t12:00:01.750\t\t\t70\t4.00000000\t88",
        ],
    ],
)
def test_metatraders_flags_say_which_rows_are_trades(tmp_path, lines):
    trades = table("ticks", write(tmp_path / "a.csv", *lines), timezone="UTC").drop_nulls("price")
    assert trades["time", "size", "side", "bid", "ask"].rows() == [
        (utc(2024, 7, 1, 12, 0, 0, 250_000), 3, 1, 70 * POINT, 71 * POINT),
        (utc(2024, 7, 1, 12, 0, 1, 750_000), 4, -1, 70 * POINT, 72 * POINT),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["id,price,qty,quote_qty,time,is_buyer_maker", "8,140.5,2,281,1719835200000,true"],
        ["8,140.5,2,281,1719835200000000,True,True"],
        ["8,140.5,2,281,1719835200000,true"],
        [
            "exchange,symbol,timestamp,local_timestamp,id,side,price,amount",
            "okex,SOLUSDT,1719835200000000,1719835200009000,e-8,sell,140.5,2",
        ],
    ],
)
def test_binance_and_tardis_trades(tmp_path, lines):
    path = write(tmp_path / "SOLUSDT-trades-2024-07-01.csv", *lines)
    trades = read("ticks", path)[0]["SOLUSDT/2024-07-01"]
    assert trades["time", "price", "size", "side"].rows() == [(utc(2024, 7, 1, 12), 140.5 * POINT, 2, -1)]
    with pytest.raises(InputError, match="it holds ticks, not prices"):
        read("prices", path)


def test_a_column_of_expiries_tells_a_products_contracts_apart(tmp_path):
    rows = [f"1704189600,{name},{month},5,1" for name, month in (("TX", 202401), ("TX", 202402), ("ESH4", 202403))]
    parts, _ = read("ticks", write(tmp_path / "a.csv", "time,symbol,expiry,price,size", *rows))
    assert [name[:-11] for name in parts] == ["ESH4", "TX 202401", "TX 202402"]
