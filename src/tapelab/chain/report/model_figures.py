"""Figures of the models: the paper's 2 and 5 to 9, the controls and SHAP."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tapelab.chain.features import FAMILIES, OFFERED
from tapelab.report.charts import legend_above, numbered_grid
from tapelab.report.style import COLOURS, GREY, HATCHES, new_figure
from tapelab.schemas.chain import TRENDS

RULES = {"always_up": ("always up", "--"), "training_majority": ("training majority", ":")}
MEASURES = {
    "gain": "Gain: mean fall in loss a split",
    "cover": "Cover: mean Hessian sum a split",
    "weight": "Weight: splits",
    "impurity": "Impurity: share of the decrease",
    "permutation": "Permutation: accuracy lost",
    "shap": "SHAP: mean |log-odds|",
}


def model_name(model: str) -> str:
    for suffix, words in {"_table_1": "Table 1", "_walk_forward": "walk-forward", "_xgboost": "XGBoost"}.items():
        model = model.replace(suffix, f", {words}")
    return model.replace("_", " ")


def confusion_matrices(class_scores: pl.DataFrame, accuracy: Mapping[str, float], models: Sequence[str]) -> Figure:
    figure, panels = new_figure(1, len(models), height=3, squeeze=False)
    for axes, model in zip(panels[0], models, strict=True):
        days = class_scores.filter(model=model).select(f"said_{trend}" for trend in TRENDS).to_numpy()
        numbered_grid(axes, days, TRENDS, cmap="Blues", vmin=0)
        axes.set(xlabel="Forecast", ylabel="Outcome", title=f"{model.title()}: {accuracy[model]:.1%} right")
    figure.suptitle("; ".join(f"{name}: {accuracy[rule]:.1%}" for rule, (name, _) in RULES.items()), fontsize=9)
    return figure


def class_bars(class_scores: pl.DataFrame, models: Sequence[str]) -> Figure:
    figure, panels = new_figure(1, 3, height=2.8, sharey=True)
    for axes, measure in zip(panels, ("precision", "recall", "f1"), strict=True):
        by_trend = {model: class_scores.filter(model=model)[measure].to_numpy() for model in models}
        _grouped_bars(axes, ["all", *TRENDS], {model: [one.mean(), *one] for model, one in by_trend.items()})
        axes.set(title=measure.title(), xlabel="Trend", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set(ylabel="Score")
    legend_above(figure)
    return figure


def controls(scores: pl.DataFrame, seed_scores: pl.DataFrame, placebos: pl.DataFrame) -> Figure:
    figure, (hits, losses) = new_figure(1, 2, height=max(3.4, 1 + 0.27 * len(scores)), sharey=True)
    groups = {model_name(model): rows for (model,), rows in seed_scores.partition_by("model", as_dict=True).items()}
    groups |= {"placebos": placebos} if len(placebos) else {}
    for place, (name, rows) in enumerate(groups.items()):
        look = {"marker": "x", "color": GREY} if name == "placebos" else {"marker": "o", "color": COLOURS[0]}
        for axes, measure in ((hits, "accuracy"), (losses, "log_loss")):
            axes.plot(rows[measure], [place] * len(rows), linestyle="", alpha=0.7, **look)
    for rule, (name, dashes) in RULES.items():
        hits.axvline(scores.filter(model=rule)["accuracy"].item(), color="black", linestyle=dashes, label=name)
    constant = scores.filter(model="training_majority")["log_loss"].item()
    losses.axvline(constant, color="black", linestyle="-.", label="training class frequencies")
    hits.set_yticks(range(len(groups)), list(groups))
    hits.set(xlabel="Test days forecast right", ylim=(len(groups) - 0.5, -0.5))
    hits.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    losses.set(xlabel="Log loss, nats a day (lower is better)")
    losses.xaxis.set_major_locator(MaxNLocator(5))
    legend_above(figure)
    return figure


def against_placebos(t_statistics: Mapping[str, float], placebos: pl.DataFrame, label: str) -> Figure:
    figure, axes = new_figure(height=1.9)
    for place, (question, t) in enumerate(t_statistics.items()):
        others = placebos[f"{question}_t"]
        axes.plot(others, [place] * len(others), "x", color=GREY, alpha=0.7, label="a placebo")
        axes.plot(t, place, "o", color=COLOURS[0], label=label)
    axes.set_yticks(range(len(t_statistics)), list(t_statistics))
    axes.set(xlabel="t statistic of the effect (higher is better)", ylim=(len(t_statistics) - 0.5, -0.5))
    legend_above(figure)
    return figure


def importance_bars(importance: pl.DataFrame) -> Figure:
    figure, panels = new_figure(3, 2, height=3 * (0.8 + 0.125 * len(importance)))
    for axes, (measure, label) in zip(panels.flat, MEASURES.items(), strict=True):
        ranked = importance.sort(measure, maintain_order=True)
        for bar, family in zip(axes.barh(range(len(ranked)), ranked[measure]), ranked["family"], strict=True):
            bar.set(label=family, **_look(family))
        axes.set(xlabel=label, ylim=(-0.7, len(ranked) - 0.3))
        axes.set_yticks(range(len(ranked)), ranked["feature"], fontsize=7.5, parse_math=False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
    legend_above(figure)
    return figure


def family_bars(family_shap: pl.DataFrame) -> Figure:
    figure, axes = new_figure(height=2.6)
    sizes = {family: family_shap.filter(family=family)["shap"].to_list() for family in (*FAMILIES, "own")}
    _grouped_bars(axes, TRENDS, {family: heights for family, heights in sizes.items() if heights})
    axes.set(xlabel="Trend whose log-odds are explained", ylabel="Mean |sum of SHAP|, log-odds")
    legend_above(figure)
    return figure


def _look(name: str) -> dict[str, Any]:
    """Of a model's bars, or a family's."""
    number = [*(OFFERED if name in OFFERED else FAMILIES), "own"].index(name)
    return {"facecolor": COLOURS[number], "hatch": HATCHES[number]}


def _grouped_bars(axes: Axes, groups: Sequence[str], series: Mapping[str, Sequence[float]]) -> None:
    width = 0.8 / len(series)
    for number, (name, heights) in enumerate(series.items()):
        places = np.arange(len(groups)) + (number + 0.5) * width - 0.4
        axes.bar(places, heights, width, label=name, **_look(name))
    axes.set_xticks(range(len(groups)), groups)
