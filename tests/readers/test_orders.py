"""Order-by-order files, and the book that they are replayed into."""

from datetime import date
from types import SimpleNamespace

import databento_dbn as dbn
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tapelab
from tapelab.errors import InputError
from tapelab.readers import replay
from tapelab.readers.frames import read_frames
from tapelab.readers.replay import replay_orders
from tapelab.schemas.orders import DEPTH, QueueLog, RestingOrders
from tests.extrema import exchange
from tests.readers.files import write

HEADER = "time,order_id,action,side,price,size"
QUOTES = ["bid", "bid_size", "ask", "ask_size"]
MIDNIGHT = 1_709_596_800  # 2024-03-05, UTC
POINT = 10**9
BOOK = ["1,a,add,buy,100,5", "2,b,add,sell,101,7", "3,c,add,sell,101,2"]


def table(path, *rows, header=HEADER):
    """Each row starts with its second since midnight."""
    return write(path, header, *(f"{MIDNIGHT + int(row.split(',')[0])},{row.partition(',')[2]}" for row in rows))


def trades(paths, **options):
    return tapelab.read("ticks", paths, **options).drop_nulls("price").select("price", "size", "side", *QUOTES).rows()


def replayed(paths, **options):
    """The days, and the counts of the checks by their first two words."""
    result = replay_orders(read_frames("orders", paths, **options).parts, "")
    days = list(dict(result.days).values())
    return days, {" ".join(check.split()[:2]): rows for check, rows in result.account().checks["check", "rows"].rows()}


def test_the_book_equals_a_plain_one_whatever_the_blocks_and_days(monkeypatch):
    events = exchange.order_events(6000, seed=1, resting=3000, volatility=0.2)  # the table of orders has to grow
    plain, books = exchange.PlainBook(), {}
    for time, *event in events.with_columns(pl.col("time").to_physical()).rows():
        plain.apply(*event)
        if time % 20 == 0 or (event[0] == "cancel" and time % 4 == 0):
            books[time] = [plain.depth(side)[:DEPTH] for side in (1, -1)]
    (whole,) = dict(replay_orders({"": events}, "").days).values()
    QueueLog.validate(whole.log), RestingOrders.validate(whole.book)
    assert {row[0]: row[1:4] for row in whole.book.rows()} == plain.orders

    compared = 0
    for row in whole.log.with_columns(pl.col("time").to_physical()).iter_rows(named=True):
        for side, expected in zip(("bid", "ask"), books.get(row["time"], ()), strict=False):
            assert [level for level in zip(row[f"{side}s"], row[f"{side}_sizes"], strict=True) if level[1]] == expected
            compared += 1
    assert compared > 100
    changes = whole.events.filter(pl.col("price").is_null())
    shown = changes[np.searchsorted(changes["time"].to_physical(), list(books), "right") - 1].select(QUOTES).rows()
    assert shown[5:] == [(*bids[0], *asks[0]) for bids, asks in list(books.values())[5:]]

    monkeypatch.setattr(replay, "BLOCK_EVENTS", 97)
    cut = events["time"].search_sorted(events["time"][4000])
    (first,) = dict(replay_orders({"": events[:cut]}, "").days).values()
    (second,) = dict(replay_orders({"": events[cut:]}, "", first.book).days).values()
    assert_frame_equal(second.book, whole.book)
    assert_frame_equal(pl.concat([first.log, second.log]).drop_nulls("price"), whole.log.drop_nulls("price"))


@pytest.mark.parametrize(
    "match",
    [
        ["4,b,execute,sell,101,3"],
        ["4,b,execute,,,3"],
        ["4,b,fill,sell,101,3"],
        ["4,b,trade,buy,101,3"],
        ["4,,trade,buy,101,3", "4,b,fill,sell,101,3", "4,b,cancel,sell,101,3"],
        ["4,,trade,buy,101,3", "4,b,modify,sell,101,4"],
        ["4,x,add,buy,105,3", "4,x,delete,buy,101,0", "4,b,changed,sell,101,4"],  # no row is a trade
    ],
)
def test_every_way_to_write_a_match_gives_one_trade_and_one_fill(tmp_path, match):
    path = table(tmp_path / "a.csv", *BOOK, *match, "5,c,cancel,sell,101,")
    assert trades(path) == [(101, 3, 1, 100, 5, 101, 9)]
    (day,), _ = replayed(path)
    fills = day.log.filter(pl.col("filled") > 0).select("filled", "side", pl.col("since").dt.epoch("s") - MIDNIGHT)
    assert fills.rows() == [(3, -1, 2)]
    assert day.book.select("price", "size").sort("price").rows() == [(100 * POINT, 5), (101 * POINT, 4)]


@pytest.mark.parametrize(("change", "since"), [("101,6", 2), ("101,7", 2), ("101,8", 9), ("102,6", 9)])
def test_an_order_keeps_its_place_only_if_it_shrinks_at_its_price(tmp_path, change, since):
    (day,), _ = replayed(table(tmp_path / "a.csv", *BOOK[1:2], f"9,b,modify,sell,{change}"))
    assert day.book["since"].dt.epoch("s").item() - MIDNIGHT == since


def test_an_order_whose_end_was_lost_goes_when_the_market_trades_past_it(tmp_path):
    path = table(tmp_path / "a.csv", *BOOK, "4,d,add,sell,103,9", "5,d,execute,sell,103,1", "6,d,execute,sell,103,1")
    assert trades(path)[-1] == (103, 1, 1, 100, 5, 103, 8)
    assert replayed(path)[1]["order dropped"] == 2


def test_a_midpoint_print_is_no_tick_and_is_counted(tmp_path):
    path = table(tmp_path / "a.csv", *BOOK, "4,,trade,,100.5,1", "5,b,execute,sell,101,1")
    assert [trade[0] for trade in trades(path)] == [101]
    assert replayed(path)[1]["print inside"] == 1


def test_long_ids_stay_apart_when_they_are_saved_with_a_point(tmp_path):
    rows = [f"{second},{2**55 + second}.0,add,sell,101,1" for second in (1, 2)]
    assert tapelab.read("orders", table(tmp_path / "a.csv", *rows))["order"].to_list() == [2**55 + 1, 2**55 + 2]


def test_a_mapping_names_columns_actions_and_sides_and_none_is_guessed(tmp_path):
    rows = ["1,7,0,0,100,5", "2,8,0,1,101,7", "3,8,2,1,101,3"]
    path = table(tmp_path / "a.csv", *rows, header="time,ref,what,way,price,size")
    options = {"columns": {"order": "ref", "action": "what", "side": "way"}}
    with pytest.raises(InputError, match=r"holds 0, 2\. Say what each does to an order, as in --actions\.0"):
        trades(path, **options)
    options["actions"] = {"0": "add", "2": "execute"}
    with pytest.raises(InputError, match=r"--sides\.0 buy\|sell"):
        trades(path, **options)
    assert trades(path, **options, sides={"0": "buy", "1": "sell"}) == [(101, 3, 1, 100, 5, 101, 7)]
    with pytest.raises(InputError, match="As a table of order events, it has no column for action"):
        trades(table(tmp_path / "b.csv", *rows, header="time,ref,what,way,px,shares"), columns={"order": "ref"})


def test_swapped_sides_and_rounded_ids_are_refused(tmp_path):
    events = exchange.order_events(2000).with_columns(pl.col("price") / POINT).rename({"order": "order_id"})
    events.with_columns(-pl.col("side")).write_csv(tmp_path / "swapped.csv")
    events.with_columns(pl.col("order_id") // 10).write_csv(tmp_path / "rounded.csv")
    with pytest.raises(InputError, match="sides may be swapped"):
        trades(tmp_path / "swapped.csv")
    with pytest.raises(InputError, match="may have rounded them"):
        trades(tmp_path / "rounded.csv")


def test_files_that_overlap_give_each_event_once_and_those_that_differ_are_refused(tmp_path):
    rows = [*BOOK, *(f"{second},b,execute,sell,101,1" for second in (4, 5, 5, 6, 7))]
    whole = trades(table(tmp_path / "whole.csv", *rows))
    assert trades([table(tmp_path / "z.csv", *rows[:5]), table(tmp_path / "a.csv", *rows[2:])]) == whole
    assert trades([table(tmp_path / "z.csv", *rows[:5]), table(tmp_path / "a.csv", *rows[5:])]) == whole
    assert trades(table(tmp_path / "newest-first.csv", *rows[::-1])) == whole
    with pytest.raises(InputError, match="different order events of the same time"):
        trades([tmp_path / "whole.csv", table(tmp_path / "other.csv", *rows[:2], *rows[3:])])
    with pytest.raises(InputError, match=r"whole\.csv holds order events, and t\.csv holds trades"):
        trades([tmp_path / "whole.csv", table(tmp_path / "t.csv", "1,100,1", header="time,price,size")])


def test_databentos_midnight_snapshot_keeps_the_places_in_the_queue(tmp_path):
    def record(second, action, order=0, price=0, size=0, side="A", snapshot=False):
        sent = (MIDNIGHT + second) * POINT
        fields = {"publisher_id": 1, "instrument_id": 1, "order_id": order, "price": price * POINT, "size": size}
        times = {"ts_event": sent, "ts_recv": MIDNIGHT * POINT if snapshot else sent, "flags": 40 * snapshot}
        return dbn.MBOMsg(**fields, **times, action=dbn.Action(action), side=dbn.Side(side))

    records = [record(-9, "A", 1, 101, 5), record(-8, "A", 2, 101, 6), record(-7, "A", 3, 102, 1)]
    records += [record(-9, "R", side="N", snapshot=True), record(-99, "A", 9, 101, 1, snapshot=True)]
    records += [record(-9, "A", 1, 101, 5, snapshot=True), record(-8, "A", 2, 101, 6, snapshot=True)]
    records += [record(5, "T", 0, 101, 2, "B"), record(5, "F", 2, 101, 2), record(5, "M", 2, 101, 4)]
    span = SimpleNamespace(start_date=date(2024, 3, 4), end_date=date(2024, 3, 6), symbol="1")
    names = [SimpleNamespace(raw_symbol="ESH4", intervals=[span])]
    about = dbn.Metadata("GLBX.MDP3", 0, dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID, dbn.Schema.MBO, mappings=names)
    (path := tmp_path / "a.dbn").write_bytes(about.encode() + b"".join(map(bytes, records)))
    assert trades(path) == [(101, 2, 1, None, None, 101, 12)]
    (_, day), _ = replayed(path)
    places = day.book.select("order", "size", pl.col("since").dt.epoch("s")).rows()
    assert places == [(1, 5, MIDNIGHT - 9), (2, 4, MIDNIGHT - 8), (9, 1, 0)]


def test_lobster_takes_its_best_quotes_from_its_second_file(tmp_path):
    name = "KO_2012-06-21_34200000_57600000_{}_1.csv"
    rows = ["34200.1,1,11,5,600000,1", "34200.2,4,7,30,600100,-1", "34200.3,7,0,0,-1,-1", "34200.4,5,0,2,600000,1"]
    messages = write(tmp_path / name.format("message"), *rows)
    with pytest.raises(InputError, match="need the `orderbook` file"):
        trades(messages)
    book = write(tmp_path / name.format("orderbook"), "600100,80,600000,5", *["600100,50,600000,5"] * 3)
    assert trades(tmp_path) == [(60.01, 30, 1, 60, 5, 60.01, 80), (60, 2, -1, 60, 5, 60.01, 50)]
    first = tapelab.read("ticks", tmp_path).row(0, named=True)
    assert (first["contract"], f"{first['time']:%F %T.%f}") == ("KO", "2012-06-21 13:30:00.100000")
    write(book, "600100,80,600000,5")
    with pytest.raises(InputError, match="4 messages and 1 books"):
        trades(tmp_path)


def test_real_files(real_data):
    """Bitstamp's trades are inferred from its orders, and held to its own list of them."""
    folder = real_data / "orders"
    days, checks = replayed(folder / "arcx-pillar-20240102-post.mbo.dbn.zst")
    assert (checks["trade that"], checks["order dropped"], sum(day.events["price"].count() for day in days)) == (
        0,
        0,
        2226,
    )
    assert len(trades(folder / "AMZN_*")) == 8974 + 2445 - 63  # executions, hidden ones, and those at half a cent
    listed = pl.read_csv(folder / "bitstamp-2026/trades.csv")
    inferred = [(price, round(size, 8), side) for price, size, side, *_ in trades(folder / "bitstamp-2026/orders*")]
    expected = listed.select("price", "amount", pl.col("side").replace_strict({"buy": 1, "sell": -1})).rows()
    assert len(inferred) == 283
    assert set(inferred) <= set(expected)
