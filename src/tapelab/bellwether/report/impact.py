"""The report's section on what the market did: spreads, price impact and markouts, and what the calls would earn."""

import polars as pl
from matplotlib.axes import Axes

from tapelab.bellwether.attributes import HORIZONS
from tapelab.bellwether.impact.markouts import SCORES
from tapelab.bellwether.impact.prices import MEAN_TRADES, MOST_OUTSIDE
from tapelab.report.charts import legend_above
from tapelab.report.model import Figure, Section, Table, cell
from tapelab.report.style import COLOURS, GREY, MARKERS, new_figure, styled
from tapelab.schemas.bellwether_impact import CallEarnings, Markouts, TraitImpact
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate

SHOWN_SECONDS = 60.0  # the horizon of the spreads and of the deciles
HORIZON_NAMES = {seconds: f"{seconds:g} s" if seconds < 60 else f"{seconds / 60:g} min" for seconds in HORIZONS}
EARNINGS = {
    "before_costs": "From midpoint to midpoint, before costs",
    "after_entry": "After crossing the spread to enter",
    "after_round_trip": "After crossing it to enter and to leave",
    "spread": "The quoted spread at entry",
}
DECILE_SERIES = {
    "From the trade": ("price_impact", "impact_low", "impact_high"),
    "From the end of its window": ("impact_after_window", "after_window_low", "after_window_high"),
}
_BASIS_POINTS = "z,.2f"


@styled
def impact_section(
    markouts: DataFrame[Markouts],
    earnings: DataFrame[CallEarnings],
    quotes: bool,
    trait_impact: DataFrame[TraitImpact] | None = None,
) -> Section:
    items: list[Figure | Table] = []
    if earnings.height:
        items.append(_earnings_table(earnings))
    if trait_impact is not None and trait_impact["excess_impact"].count():
        items.append(_excess_impact(trait_impact.drop_nulls()))
    if (shown := markouts.filter(seconds=SHOWN_SECONDS)).height:
        items += [_deciles(shown), _spreads_table(shown)]
    if markouts.height:
        items.append(_markouts_table(markouts))
    paragraphs = [_earnings_text(earnings), _definitions(markouts, quotes)]
    return Section(
        title="Price impact and trading costs", text="\n\n".join(filter(None, paragraphs)), items=list(items)
    )


def _earnings_text(earnings: pl.DataFrame) -> str:
    if earnings.is_empty():
        return ""
    unit = earnings["unit"][0]  # of money
    means = {
        row["measure"]: Estimate(value=row["mean"], low=row["low"], high=row["high"])
        for row in earnings.filter(unit=unit).to_dicts()
    }
    text = (
        f"Trading one share on each of the network’s {earnings['calls'][0]:,} test calls, and holding it for a window, "
        f"would earn {_gain(means['before_costs'], unit)} a call before costs. "
    )
    if "spread" not in means:
        return text + "Without quotes, the spread that it would pay is unknown."
    return text + (
        f"The spread is {means['spread'].value:{_figures(unit)}} {unit}, and crossing it both ways leaves "
        f"{_gain(means['after_round_trip'], unit)}. That assumes fills at once at the NBBO, and no fee."
    )


def _figures(unit: str) -> str:
    """How to write a number of this unit. One of a currency may be anything from a coin's 1e-08 to a stock's 100."""
    return _BASIS_POINTS if unit in ("cents", "basis points") else "z,.4g"


def _gain(mean: Estimate, unit: str) -> str:
    return mean.text(f"+{_figures(unit)}").replace(" (", f" {unit} (", 1)


def _definitions(markouts: pl.DataFrame, quotes: bool) -> str:
    text = (
        "With D = 1 for a buy and −1 for a sale, P the price and M the midpoint, the effective spread is 2D(P − M), "
        "the price impact 2D(M later − M), and the realised spread their difference. The markout, D(M later − P), is "
        "what the side that took liquidity gains. All are means over trades, in basis points, and need no model. "
    )
    if not quotes:
        return text + (
            f"There are no quotes, so the side comes from the tick rule, and the mean price of the next {MEAN_TRADES} "
            "trades stands in for each midpoint. Impact within those trades is missed."
        )
    text += "The side comes from the quote rule, and at the midpoint from the tick rule."
    outside = markouts.filter(group="all")["outside_quotes"].first()
    if isinstance(outside, float) and outside > MOST_OUTSIDE:
        text += (
            f" {outside:.0%} of the trades printed outside the NBBO, so the quotes are probably late. Catching up, "
            "they swell the spreads, the impact and the calls’ earnings, which nobody could have had at those quotes."
        )
    return text


def _earnings_table(earnings: pl.DataFrame) -> Table:
    by_unit = earnings.group_by("unit", maintain_order=True)
    rows = earnings.with_columns(
        pl.col("measure").replace(EARNINGS),
        mean=pl.concat(_with_interval(rows, "mean", "low", "high", spec=_figures(unit)) for (unit,), rows in by_unit),
    )
    table = rows.pivot("unit", index="measure", values="mean")
    return Table.of(table, "What a share traded on each test call would earn, with 95% intervals.")


def _with_interval(table: pl.DataFrame, *columns: str, spec: str = _BASIS_POINTS) -> pl.Series:
    rows = ([cell(value, spec) for value in row] + [row[1]] for row in table[list(columns)].iter_rows())
    return pl.Series([mean if known is None else f"{mean} ({low} to {high})" for mean, low, high, known in rows])


def _excess_impact(levels: pl.DataFrame) -> Figure:
    places = levels.select(pl.row_index() + 0.7 * pl.col("trait").rle_id()).to_series().to_numpy()
    figure, axes = new_figure(height=0.9 + 0.2 * levels.height)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, levels["low"].to_numpy(), levels["high"].to_numpy(), COLOURS[0])
    axes.scatter(levels["excess_impact"], places, 14, COLOURS[0], zorder=3)
    axes.set_yticks(
        places, [f"{trait.capitalize()}: {level}" for trait, level in levels["trait", "level"].rows()], parse_math=False
    )
    axes.set(xlabel="Price impact above the trait’s other levels (basis points)", ylim=(places[-1] + 0.8, -0.8))
    caption = (
        "Price impact over one window on the test days, among trades of the same window and with the other traits held "
        "fixed. The intervals are widened for the number of a trait’s levels. A trait is found only if the network "
        "also relies on it."
    )
    return Figure.of(figure, caption)


def _deciles(shown: pl.DataFrame) -> Figure:
    figure, panels = new_figure(1, len(SCORES), height=2.8, sharey=True)
    for axes, group in zip(panels, SCORES, strict=True):
        _impact_by_decile(axes, shown.filter(group=group))
        axes.set(xlabel=group.capitalize(), xticks=range(1, 11))
    panels[0].set_ylabel("Price impact (basis points)")
    legend_above(figure)
    caption = (
        f"Price impact after {HORIZON_NAMES[SHOWN_SECONDS]}, by each score’s decile within the stock-day; 10 is the "
        "highest. A score has seen the rest of its window, so only a rise in the impact from the window’s end shows "
        "that it finds informed trades. The 95% intervals are clustered by stock-day."
    )
    return Figure.of(figure, caption)


def _impact_by_decile(axes: Axes, rows: pl.DataFrame) -> None:
    axes.axhline(0, color=GREY, linewidth=0.8)
    for number, (label, columns) in enumerate(DECILE_SERIES.items()):
        decile = rows["level"].cast(pl.Int8).to_numpy() + 0.24 * number - 0.12
        mean, low, high = (rows[column].to_numpy() for column in columns)
        axes.vlines(decile, low, high, COLOURS[number], linewidth=1)
        axes.plot(decile, mean, MARKERS[number], markersize=4, color=COLOURS[number], label=label)


def _spreads_table(shown: pl.DataFrame) -> Table:
    impact = _with_interval(shown, "price_impact", "impact_low", "impact_high")
    table = shown.select("group", "level", "trades", "effective_spread", "realised_spread", price_impact=impact)
    caption = (
        f"Spreads and price impact after {HORIZON_NAMES[SHOWN_SECONDS]}, in basis points, with 95% intervals. Nothing "
        "is held fixed here."
    )
    return Table.of(table, caption, dict.fromkeys(["effective_spread", "realised_spread"], _BASIS_POINTS))


def _markouts_table(markouts: pl.DataFrame) -> Table:
    named = markouts.with_columns(pl.col("seconds").replace_strict(HORIZON_NAMES, return_dtype=pl.String))
    table = named.pivot("seconds", index=["group", "level"], values="markout")
    caption = "Markouts in basis points, by horizon. Below zero, those who took liquidity lost to those who gave it."
    return Table.of(table, caption, dict.fromkeys(HORIZON_NAMES.values(), _BASIS_POINTS))
