"""The models and their precision: the paper's Table 3 and Figures 6 and 7."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tapelab.extrema.card import ReboundFit, headline
from tapelab.extrema.report.panels import panel_for_each
from tapelab.extrema.rules import Terms
from tapelab.extrema.walk import TOUCHED
from tapelab.report.charts import legend_above, name_ticks
from tapelab.report.model import Figure, Section, Table
from tapelab.report.style import COLOURS, GREY
from tapelab.schemas.extrema import Predictions

BASE_RATE = pl.col("won").mean()
PRECISION = pl.col("won").filter("take").mean()
THRESHOLDS = np.arange(0.2, 0.91, 0.025)
FEWEST_DRAWN = 5  # touches taken, behind a point of the threshold curve
FEATURES_NAMED = 5


def settled_touches(predictions: Mapping[str, pl.DataFrame], terms: Terms) -> pl.DataFrame:
    """The out-of-sample predictions that ended in a rebound or a crossing, and whether the strategy `won` there."""
    touches = Predictions.concat(part.filter(TOUCHED) for part in predictions.values())
    return touches.with_columns(won=pl.col("outcome") == terms.strategy)


def model_section(fits: Mapping[str, Sequence[ReboundFit]], touches: pl.DataFrame, terms: Terms) -> Section:
    text = (
        "Each model’s features, parameters and threshold come from forward folds within its training data, and so does "
        f"the size that the headline trades. Precision is the share of {terms.strategy}s among the touches that it "
        "takes. It must beat the base rate to show skill, and the break-even line to pay even if every touch fills."
    )
    if not fits:
        return Section(title="Models", text="There are too few touches to train a model on.")
    rows = [_row(name, fit, fit is headline(group)) for name, group in fits.items() for fit in group]
    chosen = pl.DataFrame(rows, infer_schema_length=None).rename({"size": terms.strategy})
    if not any(fit.own for group in fits.values() for fit in group):
        chosen = chosen.drop("model")
    formats = {"fold_precision": ".1%"}
    items: list[Figure | Table] = [
        Table.of(
            chosen.filter("headline").select("trained_on", terms.strategy, "touches", "features", "strongest_features"),
            "The headline model of each training span.",
        ),
        Table.of(
            chosen.drop("strongest_features", "touches"),
            f"The parameters chosen for every {terms.strategy} size (the paper’s Table 3). With no categorical "
            "feature, has_time does not change a model.",
            formats,
        ),
    ]
    if touches.height:
        items += [_by_threshold(touches, terms), _by_test(touches, terms)]
    return Section(title="Models and precision", text=text, items=items)


def _row(name: str, fit: ReboundFit, is_headline: bool) -> dict[str, object]:
    strongest = [feature for _, feature in sorted(zip(fit.importance, fit.features, strict=False), reverse=True)]
    trees = dict(zip(["depth", "trees", "L2", "rate"], [None] * 4 if fit.own else fit.candidate[:4], strict=True))
    return {
        "trained_on": name,
        "size": fit.rebound_size,
        "touches": fit.examples,
        "features": len(fit.features),
        "model": fit.own.name if fit.own else "CatBoost",
        **trees,
        "threshold": fit.threshold,
        "fold_precision": fit.precision,
        "headline": is_headline,
        "strongest_features": ", ".join(strongest[:FEATURES_NAMED]) or None,
    }


def _by_threshold(touches: pl.DataFrame, terms: Terms) -> Figure:
    figure, panels = panel_for_each(terms, "Confidence threshold", "Precision, and share of touches taken")
    for size, axes in panels.items():
        own = touches.filter(rebound_size=size)
        if own.height:
            won = own["won"].to_numpy()
            taken = own["probability"].to_numpy() > THRESHOLDS[:, None]
            count = taken.sum(axis=1)
            precision = np.where(count >= FEWEST_DRAWN, (taken & won).sum(axis=1) / np.maximum(count, 1), np.nan)
            axes.fill_between(THRESHOLDS, count / own.height, color=GREY, alpha=0.15, linewidth=0, label="Share taken")
            axes.plot(THRESHOLDS, precision, "-", color=COLOURS[0], marker=".", label="Precision")
            axes.axhline(won.mean(), color=COLOURS[2], linestyle="-.", label="Base rate")
        _reference_lines(axes, size, terms)
    legend_above(figure)
    return Figure.of(figure, f"Test precision against the threshold, on {FEWEST_DRAWN} or more touches (Figure 6).")


def _by_test(touches: pl.DataFrame, terms: Terms) -> Figure:
    tests = touches.group_by("model", maintain_order=True).agg(pl.col("contract").first(), pl.col("day").min())
    whole = tests["contract"].is_unique().all()
    names = tests["contract"].to_list() if whole else [f"from {day}" for day in tests["day"]]
    figure, panels = panel_for_each(terms, "Test contract" if whole else "Test block", "Precision")
    for size, axes in panels.items():
        by_test = touches.filter(rebound_size=size).group_by("model").agg(precision=PRECISION, base=BASE_RATE)
        by_test = tests.join(by_test, on="model", how="left", maintain_order="left")
        axes.plot(by_test["precision"].to_numpy(), "o-", color=COLOURS[0], label="Precision")
        axes.plot(by_test["base"].to_numpy(), "s-.", color=COLOURS[2], fillstyle="none", label="Base rate")
        _reference_lines(axes, size, terms)
        name_ticks(axes, names, most=8)
    legend_above(figure)
    return Figure.of(figure, "Precision of each model on its own test, at the threshold that it chose (Figure 7).")


def _reference_lines(axes: Axes, size: int, terms: Terms) -> None:
    axes.axhline(terms.random_walk(size), color="black", linestyle=":", label="Random walk")
    axes.axhline(terms.break_even(size), color=COLOURS[1], linestyle="--", label="Break-even")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_ylim(0, 1.02)
