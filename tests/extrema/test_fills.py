import numpy as np
import polars as pl
import pytest

from tapelab.errors import InputError
from tapelab.extrema.fills import LADDER, one_position, simulate_orders
from tapelab.extrema.levels import find_levels
from tapelab.extrema.rules import LevelRules, default_fills
from tests.extrema.tapes import ES, simulated_events, ticks, to_ticks

pytestmark = pytest.mark.parametrize("kind", [1, -1], ids=["peak", "trough"])


def fate(kind, fills, later, milliseconds=None, latency_ms=50, **fields):
    """An order at a peak of 100, approached at 98, with its stop at 103 and its target at 95; or the mirror image.

    Returns how it left, its entry and exit ticks, and its profit in price steps before the fee.
    """
    if kind < 0:
        other = {"bid": "ask", "ask": "bid"}
        fields = {
            other[name[:3]] + name[3:]: [value and -value for value in values] if name in other else values
            for name, values in fields.items()
        }
    series = ticks(kind * np.array([100, 97, 98, *later]), milliseconds, **fields)
    level = pl.DataFrame({"contract": "", "peak": 0, "approached": 2, "kind": kind, "rebound_size": 5})
    order = simulate_orders(series, level, ES, 3, latency_ms, [fills]).row(0, named=True)
    if order["exit"] == "none":
        return None
    assert order["direction"] == -kind
    return order["exit"], order["entry_tick"], order["exit_tick"], round((order["profit"] + 4.2) / 12.5, 6)


def test_a_touch_fills_only_on_paper(kind):
    path = [99, 100, 99, 98, 97, 96, 95, 96]
    assert fate(kind, "paper", path) == ("target", 4, 10, 4)  # the print after the signal is a step worse
    assert fate(kind, "touch", path) == ("target", 4, 9, 5)
    assert fate(kind, "through", path) is None


def test_paper_leaves_a_stop_at_the_next_print(kind):
    path = [100, 101, 102, 103, 102]
    assert fate(kind, "paper", path) == ("stop", 3, 7, -2)
    assert fate(kind, "through", path) == ("stop", 4, 7, -3)


def test_a_real_stop_gets_the_next_print_only_if_it_is_worse(kind):
    assert fate(kind, "latency", [101, 103, 105]) == ("stop", 3, 4, -3)
    assert fate(kind, "through", [101, 103, 105]) == ("stop", 3, 5, -5)
    assert fate(kind, "through", [101, 103]) == ("end", 3, 4, -3)  # its price is not known yet


def test_the_target_needs_a_trade_through_too(kind):
    assert fate(kind, "through", [101, 95, 96, 94]) == ("target", 3, 6, 5)
    assert fate(kind, "through", [101, 95, 103, 102]) == ("stop", 3, 6, -3)
    assert fate(kind, "through entry", [101, 95, 103]) == ("target", 3, 4, 5)


def test_a_gap_never_improves_a_resting_limit_and_worsens_a_stop(kind):
    assert fate(kind, "through", [102, 90, 91]) == ("target", 3, 4, 5)
    assert fate(kind, "through", [101, 108, 107]) == ("stop", 3, 5, -8)
    assert fate(kind, "through", [106, 105]) == ("stop", 3, 4, -6)


def test_an_order_misses_what_happens_before_it_arrives(kind):
    path, times = [101, 99, 95, 94], [0, 1000, 2000, 2020, 2040, 3000, 4000]
    assert fate(kind, "through", path, times) is None
    assert fate(kind, "through", path, times, latency_ms=10) == ("target", 3, 6, 5)


def test_a_late_order_cannot_dodge_a_crossing(kind):
    # It arrives with price at 104, sells at the bid of 103, and is stopped when its stop arrives.
    assert fate(kind, "through", [101, 104, 105, 104], [0, 1000, 2000, 2010, 2020, 2060, 3000]) == ("stop", 4, 6, -2)


def test_a_marketable_order_takes_the_books_far_quote_or_else_rests(kind):
    def entered(bid):
        # It arrives with price at 102; then price falls to the target.
        return fate(kind, "through", [102, 99, 94], [0, 1000, 2000, 2010, 3000, 4000], bid=[90, 90, 90, bid, 90, 90])

    assert [entered(bid)[-1] for bid in (100, 101, 102, 103)] == [5, 6, 7, 7]
    assert entered(None)[-1] == 6  # no book: a spread of one step
    assert entered(99) is None


def test_the_queue_fills_once_the_size_ahead_has_traded(kind):
    path = [99, 100, 99, 100, 99, 95, 96, 95, 96]
    book = {
        "ask": [None, None, None, 100, 100, 100, 100, 100, 96, 96, 96, 96],
        "ask_size": [None, None, None, 30, 500, 500, 500, 500, 9, 9, 9, 9],  # those who come later stand behind
        "bid": [None, None, None, 99, 99, 99, 99, 99, 95, 95, 95, 95],
        "bid_size": [None, None, None, 9, 9, 9, 9, 9, 10, 10, 10, 10],
        "bid_volume": [0, 0, 0, 0, 900, 0, 0, 0, 6, 0, 5, 0],  # sellers at 100 use up no offers
    }
    bought = [0, 0, 0, 900, 20, 0, 11, 0, 0, 0, 0, 0]
    assert fate(kind, "queue", path, ask_volume=bought, **book) == ("target", 7, 11, 5)
    bought[6] = 10  # exactly the 30 ahead
    assert fate(kind, "queue", path, ask_volume=bought, **book) is None


def test_the_queue_fills_on_a_trade_through_and_its_stop_pays_the_far_quote(kind):
    book = {"ask": [None, None, None, 100, 104, 105], "ask_size": [None, None, None, 999, 1, 1]}
    assert fate(kind, "queue", [101, 103, 104], **book) == ("stop", 3, 5, -5)
    assert fate(kind, "queue limits", [101, 103, 104], **book) == ("stop", 3, 5, -4)


def test_an_open_position_closes_at_the_contracts_last_price(kind):
    assert fate(kind, "through", [101, 99, 98]) == ("end", 3, 5, 2)


def test_no_order_is_sent_when_price_has_jumped_past_the_level(kind):
    level = pl.DataFrame({"contract": "", "peak": 0, "approached": 2, "kind": kind, "rebound_size": 5})
    orders = simulate_orders(ticks(kind * np.array([100, 97, 140, 90])), level, ES, 3, 50, list(LADDER))
    assert orders["exit"].unique().to_list() == ["none"]


def test_real_fills_lose_on_a_random_walk_one_position_at_a_time(kind):
    series = to_ticks(simulated_events(days=20, ticks_per_day=15_000, signal=0, seed=1))
    levels = find_levels(series, "", LevelRules(rebound_sizes=(5,)), 0.25).filter(kind=kind)
    for _, orders in simulate_orders(series, levels, ES, 3, 50, ["through", "queue"]).group_by("fills"):
        trades = one_position(orders)
        assert (trades["entry_time"][1:] >= trades["exit_time"][:-1]).all()
        assert trades["profit"].mean() < -2 * trades["profit"].std() / np.sqrt(trades.height)
    with pytest.raises(InputError, match="needs the book"):
        default_fills(book=False, asked="queue")


def sized(kind, fills, later, quantity, **fields):
    """As `fate`, in a market that looks alike from both sides. Returns how it left, the contracts
    filled, and their profit in price steps.
    """
    count = 3 + len(later)
    both = {f"{side}_{name}": [value] * count for name, value in fields.items() for side in ("bid", "ask")}
    series, terms = ticks(kind * np.array([100, 97, 98, *later]), **both), {"order_size": quantity, "fee": 0}
    level = pl.DataFrame({"contract": "", "peak": 0, "approached": 2, "kind": kind, "rebound_size": 5})
    order = simulate_orders(series, level, ES.model_copy(update=terms), 3, 50, [fills]).row(0, named=True)
    return order["exit"], order["quantity"], round(order["profit"] / 12.5, 6)


def test_a_large_order_gets_only_what_trades_through_it_and_its_stop_moves_through_the_book(kind):
    won, lost = [101, 100, 94, 93, 94], [101, 102, 103, 102]
    assert sized(kind, "paper", won, 50, volume=2) == ("target", 50, 50 * 7)
    assert sized(kind, "through", won, 3, volume=2) == ("target", 3, 3 * 5)
    assert sized(kind, "through", won, 50, volume=2) == ("target", 4, 4 * 5)  # each tick trades 4
    assert sized(kind, "through", lost, 50, volume=2) == ("stop", 12, -4 * (3 + 4 + 5))
    assert sized(kind, "through", lost, 50, volume=2, size=10) == ("stop", 12, -10 * 3 - 2 * 4)
    # Its target fills 4 of 8, and the others are stopped.
    assert sized(kind, "through", [101, 102, 94, 103, 102], 50, volume=2) == ("stop", 8, 4 * 5 - 4 * 3)
