"""python -m benchmarks.orders.agreement: the rebuilt book and the exact fills, against the data and hftbacktest.

It needs TAPELAB_REAL_DATA and HFTBACKTEST_PYTHON: see docs/order-books.md.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.orders import probes, samples
from benchmarks.orders.probes import Case
from benchmarks.orders.samples import CENT, Sample
from tapelab.readers.futures import BOOK
from tapelab.readers.orders import ACTION
from tapelab.schemas.orders import OrderEvents
from tests.extrema import exchange

PROBES = 5000


def with_fills(sample: Sample) -> Sample:
    """Bitstamp's orders with the fills of its own file of trades, and without the takers, which never rest."""
    ((name, day),) = sample.days.items()
    trades = pl.read_csv(samples.folder() / "bitstamp-2026/trades.csv").select(
        time=(pl.col("exchange_timestamp") * 10**6).cast(day["time"].dtype),
        order=pl.when(side="buy").then("sell_order_id").otherwise("buy_order_id"),
        taker=pl.when(side="buy").then("buy_order_id").otherwise("sell_order_id"),
        size="amount",
    )
    moment = ["time", "order"]
    arrives, ends = ((pl.col("action") == action).any().over(moment) for action in ("add", "delete"))
    takes, last = pl.col("order").is_in(trades["taker"].implode()) & arrives, pl.struct(moment).is_last_distinct()
    day = day.with_row_index().filter(~(arrives & ends) & (~takes | last))
    day = day.with_columns(action=pl.when(takes | arrives & last).then(pl.lit("add", ACTION)).otherwise("action"))
    fills = (
        day.unique(moment, keep="first").drop("size").join(trades, moment).with_columns(action=pl.lit("fill", ACTION))
    )
    events = pl.concat([fills.select(day.columns), day]).sort("index", maintain_order=True)
    return sample._replace(days={name: OrderEvents.build(events)})


def with_lost_ends(sample: Sample) -> Sample:
    """LOBSTER's messages, with a deletion for each order that its book shows to have gone beyond its levels."""
    ((name, day),) = sample.days.items()
    rows, resting = [], {}
    for row in day.with_columns(pl.col("time").to_physical()).iter_rows(named=True):
        if row["action"] == "add":
            resting[row["order"]] = row
        gone = [
            one
            for one in resting.values()
            if one["side"] * (one["price"] - row["bid" if one["side"] > 0 else "ask"]) > 0
        ]
        rows += [row, *(resting.pop(one["order"]) | {"time": row["time"], "action": "delete"} for one in gone)]
        if row["action"] == "delete":
            resting.pop(row["order"], None)
    return sample._replace(days={name: OrderEvents.build(rows)})


def against_hftbacktest(pairs: list[tuple[Sample, Sample]]) -> Iterator[dict[str, object]]:
    """Each pair is a sample as the reader gives it, and as it is prepared for hftbacktest."""
    cases, books = [], []
    for _, (_, events, step) in pairs:
        ticks = probes.ticks_of(days := probes.complete(events))
        placed = probes.random_probes(ticks, step, PROBES)
        cases += [Case(days, placed, step), Case(probes.with_takers(days, step), placed, step)]
        books.append(probes.quotes_at(ticks, placed[:, 0]).select(pl.col("bid", "ask") // step, *BOOK[2:]).to_numpy())
    answers = probes.theirs(cases)
    for (as_read, _), case, book, plain, shown in zip(
        pairs, cases[::2], books, answers[::2], answers[1::2], strict=True
    ):
        ours, from_file = probes.ours(*case), probes.ours(as_read.days, case.probes, case.step)
        yield {
            "sample": as_read.name,
            "filled": np.count_nonzero(ours),
            "same book": (np.isclose(book, plain.book, rtol=1e-9, atol=1e-7) | np.isnan(book)).all(axis=1).sum(),
            "same fill": (ours == plain.filled_at).sum(),
            "same fill, takers shown": (ours == shown.filled_at).sum(),
            "from the whole file: earlier": probes.earlier(from_file, ours).sum(),
            "later": probes.earlier(ours, from_file).sum(),
        }


def against_lobsters_book(sample: Sample) -> str:
    """Its best quotes come from its own file, so this only checks that they are joined to the right events."""
    (day,) = sample.days.values()
    shown = day.unique("time", keep="last", maintain_order=True)
    ours = probes.quotes_at(probes.ticks_of(sample.days), shown["time"].to_physical().to_numpy())
    equal = (ours.select(BOOK).to_numpy() == shown.select(BOOK).to_numpy()).all(axis=1).sum()
    return f"{sample.name}: the best quotes are equal at {equal:,} of {shown.height:,} moments."


def against_bitstamps_snapshots() -> str:
    """A snapshot is stamped when it was received, some time after it was taken, so a book of just before counts."""
    log = samples.bitstamp_log()
    sample = samples.old_bitstamp(log)
    ticks = probes.ticks_of(sample.days)
    changes = ticks.filter(pl.col("price").is_null())
    times, prices = changes["time"].dt.epoch("ms").to_numpy(), changes.select(pl.col("bid", "ask") / 1e9).to_numpy()
    sizes, books = changes.select("bid_size", "ask_size").to_numpy(), [one for one in log if one[1] == "order_book"]
    same_prices = same_sizes = 0
    for time, _, book in books:
        first, last = np.searchsorted(times, [time - 3000, time + 1000], "right")
        recent, best = slice(max(first - 1, 0), last), np.array([book["bids"][0], book["asks"][0]], float)
        alike = (abs(prices[recent] - best[:, 0]) < CENT / 2e9).all(axis=1)
        same_prices += alike.any()
        same_sizes += (alike & (abs(sizes[recent] - best[:, 1]) < 1e-7).all(axis=1)).any()
    trades = [content["amount"] for _, kind, content in log if kind == "trade"]
    return (
        f"{sample.name}: of {len(books):,} snapshots, {same_prices:,} have our best prices and {same_sizes:,} their "
        f"sizes too. We infer {ticks['price'].count():,} trades of {ticks['size'].sum():,.0f} BTC; "
        f"it lists {len(trades):,} of {sum(trades):,.0f}."
    )


def main() -> None:
    arca, nasdaq, bitstamp = samples.arca(), samples.nasdaq(), samples.bitstamp()
    simulated = Sample("simulated", {"": exchange.order_events(1_000_000)}, exchange.STEP)
    pairs = [(arca, arca), (nasdaq, with_lost_ends(nasdaq)), (bitstamp, with_fills(bitstamp)), (simulated, simulated)]
    print(f"Of {PROBES:,} probes:")
    with pl.Config(tbl_formatting="MARKDOWN", tbl_width_chars=200, tbl_hide_column_data_types=True):
        print(pl.DataFrame(list(against_hftbacktest(pairs))))
    print(against_lobsters_book(nasdaq), against_bitstamps_snapshots(), sep="\n")


if __name__ == "__main__":
    main()
