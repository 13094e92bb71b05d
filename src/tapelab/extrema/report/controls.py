"""The model beside its controls and baselines."""

import polars as pl
from matplotlib.axes import Axes

from tapelab.extrema.performance import deflated_sharpe, sharpe
from tapelab.extrema.placebos import NEIGHBOURS
from tapelab.extrema.report.money import money_table
from tapelab.extrema.rules import Terms
from tapelab.extrema.strategies import EVERY, HOLD, LESS_DRIFT, MODEL, SHUFFLED, daily_profit
from tapelab.report.model import Figure, Section, Table
from tapelab.report.style import COLOURS, GREY, new_figure
from tapelab.statistics.bootstrap import estimate

FORMATS = {"net_profit_($)": "+,.0f", "every_approach_($)": "+,.0f", "paper’s_fills_($)": "+,.0f"}
FORMATS |= {"Sharpe": "+.2f", "deflated_Sharpe": ".0%"}
MOST_BARS = 40


def controls_section(
    profits: pl.DataFrame, placebos: pl.DataFrame, trades: pl.DataFrame, terms: Terms, seed: int
) -> Section:
    """What the finding rests on. `trades` are the headline's, under the verdict's fills."""
    money = terms.instrument.money
    model, less_drift, held = (daily_profit(profits, name, terms.fills) for name in (MODEL, LESS_DRIFT, HOLD))
    mean = placebos.select(pl.mean("trades", "profit")).row(0, named=True)
    rows = [
        _row("The model", model, seed),
        _row("The model, less the drift", less_drift, seed),
        {
            "strategy": f"Placebos, mean of {placebos.height:,}",
            "trades": round(mean["trades"]),
            "net_profit_($)": mean["profit"],
            "Sharpe": None,
            "$_a_day": f"{mean['profit'] / model.height:+,.0f}",
        },
        _row("Buy and hold", held, seed),
    ]
    figure, (left, right) = new_figure(1, 2)
    label = f"Net profit ({terms.instrument.sign})"
    _draw_placebos(left, placebos["profit"], float(model["profit"].sum()), label)
    _draw_curves(right, {"The model": model, "Less the drift": less_drift, "Buy and hold": held}, label)
    long, short = (trades.filter(direction=direction)["profit"] for direction in (1, -1))
    text = (
        f"All on the {model.height:,} test days, under {terms.fills} fills and after fees. The model’s {len(long):,} "
        f"long trades net {money(float(long.sum()))} and its {len(short):,} short ones {money(float(short.sum()))}."
        f"\n\nA placebo deals the model’s decisions out again at random, among each {NEIGHBOURS} approaches of one "
        "side that are nearest in time of day. It trades with the same fills and one position at a time. Beating the "
        "placebos shows a choice that is better than chance, which may still lose money.\n\n"
        "Less the drift, each trade is charged what the market’s drift gave it: the other days’ mean move at that time "
        "of day, and its share of the rest of its own day’s move. Buy and hold keeps one contract all the time, so it "
        "takes another risk and decides nothing."
    )
    items: list[Figure | Table] = [
        money_table(pl.DataFrame(rows), "The headline model and its controls.", terms.instrument, FORMATS),
        Figure.of(figure, "The model’s net profit among its placebos’, and over the test days."),
    ]
    return Section(title="Controls", text=text, items=items)


def baselines_section(profits: pl.DataFrame, terms: Terms, seed: int) -> Section:
    model, money = daily_profit(profits, MODEL, terms.fills), terms.instrument.money
    by_size = {size: daily_profit(profits, MODEL, terms.fills, size) for size in terms.rebound_sizes}
    tried = [ratio for daily in by_size.values() if (ratio := sharpe(daily["profit"])) is not None]
    shuffled = profits.filter(pl.col("strategy").str.starts_with(SHUFFLED))
    by_shuffle = shuffled.group_by("strategy").agg(pl.col("profit").sum())["profit"].to_list()
    mean_shuffle = shuffled.group_by("day").agg(pl.mean("trades", "profit")).sort("day")
    rows = [
        _row("The model", model, seed),
        _row("Every approach", daily_profit(profits, EVERY, terms.fills), seed),
        _row(f"Shuffled labels, mean of {len(by_shuffle)}", mean_shuffle, seed),
    ]
    sizes = [
        {
            terms.strategy: str(size or "headline"),
            **_totals(daily),
            "deflated_Sharpe": deflated_sharpe(daily["profit"], tried),
            "every_approach_($)": daily_profit(profits, EVERY, terms.fills, size)["profit"].sum(),
            "paper’s_fills_($)": daily_profit(profits, MODEL, "paper", size)["profit"].sum(),
        }
        for size, daily in [(None, model), *by_size.items()]
    ]
    text = (
        "These decide nothing. Where every approach loses, any model loses less just by trading less. Models trained "
        f"on shuffled labels take as many approaches as the real one, and net {money(min(by_shuffle))} to "
        f"{money(max(by_shuffle))}.\n\n"
        "A size that is picked on test results, as the paper’s is, flatters. The deflated Sharpe ratio is the "
        "confidence that the true ratio is above zero, allowing for the sizes tried."
    )
    items = [
        money_table(pl.DataFrame(rows), "The headline model and its baselines.", terms.instrument, FORMATS),
        money_table(pl.DataFrame(sizes), f"The model at each {terms.strategy} size.", terms.instrument, FORMATS),
    ]
    return Section(title="Baselines", text=text, items=items)


def _row(strategy: str, daily: pl.DataFrame, seed: int) -> dict[str, object]:
    return {"strategy": strategy, **_totals(daily), "$_a_day": estimate(daily["profit"], seed=seed).text("+,.0f")}


def _totals(daily: pl.DataFrame) -> dict[str, float | None]:
    return {
        "trades": round(daily["trades"].sum()),
        "net_profit_($)": float(daily["profit"].sum()),
        "Sharpe": sharpe(daily["profit"]),
    }


def _draw_placebos(axes: Axes, placebos: pl.Series, model: float, label: str) -> None:
    axes.hist(placebos.to_numpy(), min(placebos.n_unique(), MOST_BARS), color=GREY, label="Placebos")
    axes.axvline(model, color=COLOURS[0], linewidth=2, label="The model")
    axes.axvline(0, color="black", linewidth=0.8, linestyle=":")
    axes.set(xlabel=label, ylabel="Placebos")
    axes.locator_params(axis="x", nbins=5)
    axes.legend()


def _draw_curves(axes: Axes, strategies: dict[str, pl.DataFrame], label: str) -> None:
    for name, daily in strategies.items():
        axes.plot([0, *daily["profit"].cum_sum()], label=name)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(xlabel="Test days", ylabel=label)
    axes.locator_params(axis="x", integer=True)
    axes.legend()
