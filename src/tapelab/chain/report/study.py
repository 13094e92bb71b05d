"""The study's report."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from tapelab.chain.features import FAMILY_OF
from tapelab.chain.report import paper, sections
from tapelab.chain.report.sections import Tables
from tapelab.chain.search import Choice
from tapelab.chain.spans import DAY, ChainDays
from tapelab.report.model import MISSING, Comparison, Report, Table, cell
from tapelab.report.style import styled
from tapelab.verdict import Verdict

MODELS = ("base", "full")


@styled
def study_report(
    tables: Mapping[str, pl.DataFrame],
    choices: Mapping[str, Choice],
    transactions: dict[date, int],
    days: ChainDays,
    verdict: Verdict,
    metrics: dict[str, float | None],
) -> Report:
    """`transactions` counts those of each day in the input."""
    tables, choices = dict(tables), dict(choices)
    metrics = _metrics(tables) | metrics
    return Report(
        title="Does the transaction graph help to forecast the next day’s price?",
        verdict=verdict,
        counts={
            "transactions": sum(transactions[day] for day in days.whole + days.unfinished),
            "days_with_graph": len(days.whole),
            "days_train": len(tables["train"]),
            "days_test": len(tables["test"]),
            "slices": len(tables["slices"]),
        },
        metrics=metrics,
        headline=_accuracies(metrics) + _details(tables, choices) + _slicing(tables, metrics),
        sections=[
            *sections.days_section(tables),
            *sections.models_section(tables, choices),
            *sections.importance_section(tables, choices),
            *sections.correlations_section(tables, choices),
            *sections.slices_section(tables),
            *sections.indicators_section(tables, choices),
        ],
        left_out=_left_out(tables, transactions, days),
        data_end=tables["test"]["date"][-1] + DAY if len(tables["test"]) else None,
    )


def _value(table: pl.DataFrame, column: str, **where: str) -> float | None:
    return next(iter(table.filter(**where)[column]), None)


def _metrics(tables: Tables) -> dict[str, float | None]:
    scores = tables["scores"]
    metrics: dict[str, float | None] = {}
    for model in MODELS:
        metrics |= {
            f"{model}_accuracy": _value(scores, "accuracy", model=model),
            f"{model}_log_loss": _value(scores, "log_loss", model=model),
            f"{model}_walk_forward_accuracy": _value(scores, "accuracy", model=f"{model}_walk_forward"),
            f"{model}_table_1_accuracy": _value(scores, "seed_mean", model=f"{model}_table_1"),
        }
    return metrics | {
        "always_up_accuracy": _value(scores, "accuracy", model="always_up"),
        "training_majority_accuracy": _value(scores, "accuracy", model="training_majority"),
        "frequencies_log_loss": _value(scores, "log_loss", model="training_majority"),
        "slice_price_r": _value(tables["slice_correlations"], "r", first="jaccard", of="levels"),
    }


def _both(values: Mapping[str, float | None], spec: str) -> str:
    return " → ".join(cell(values[model], spec) for model in MODELS)


def _accuracies(metrics: Mapping[str, float | None]) -> list[Comparison]:
    published = _both({model: paper.SCORES[model]["accuracy"] for model in MODELS}, ".0%")

    def ours(name: str, spec: str = ".1%") -> str:
        return _both({model: metrics[f"{model}_{name}"] for model in MODELS}, spec)

    return [
        Comparison(measure="Accuracy, base → full", paper=published, here=ours("accuracy")),
        Comparison(
            measure="With Table 1’s parameters, mean over seeds", paper=published, here=ours("table_1_accuracy")
        ),
        Comparison(measure="With walk-forward refits", here=ours("walk_forward_accuracy")),
        Comparison(measure="Accuracy of “always up”", here=cell(metrics["always_up_accuracy"], ".1%")),
        Comparison(
            measure="Accuracy of the training majority", here=cell(metrics["training_majority_accuracy"], ".1%")
        ),
        Comparison(measure="Log loss, base → full", here=ours("log_loss", ".3f")),
        Comparison(measure="Log loss of the training frequencies", here=cell(metrics["frequencies_log_loss"], ".3f")),
    ]


def _details(tables: Tables, choices: Mapping[str, Choice]) -> list[Comparison]:
    rows = []
    for measure, by_trend in (("precision", paper.PRECISION), ("recall", paper.RECALL)):
        published = {model: paper.SCORES[model][measure] for model in MODELS}
        here = {model: _value(tables["scores"], measure, model=model) for model in MODELS}
        rows.append((f"{measure.title()}, base → full", published, here))
        for trend, published in by_trend.items():
            here = {model: _value(tables["class_scores"], measure, model=model, outcome=trend) for model in MODELS}
            rows.append((f"{measure.title()} of “{trend}”", published, here))
    families = [FAMILY_OF[feature] for feature in choices["full"].features] if "full" in choices else []
    kept = f"{families.count('network')} of {len(families)}" if families else MISSING
    days = f"{len(tables['train']):,} and {len(tables['test']):,}"
    return [
        *(Comparison(measure=name, paper=_both(theirs, ".0%"), here=_both(ours, ".0%")) for name, theirs, ours in rows),
        Comparison(measure="Network features among those selected", paper=paper.NETWORK_FEATURES, here=kept),
        Comparison(measure="Training and test days", paper=paper.DAYS, here=days),
    ]


def _slicing(tables: Tables, metrics: Mapping[str, float | None]) -> list[Comparison]:
    width = (tables["slices"]["end_day"] - tables["slices"]["start_day"]).median()
    correlation = cell(metrics["slice_price_r"], "+.2f")
    return [
        Comparison(measure="Days in a slice (median)", paper=paper.SLICE_DAYS, here=cell(width)),
        Comparison(measure="Slices’ similarity against price, r", paper=paper.SLICE_PRICE_R, here=correlation),
    ]


def _left_out(tables: Tables, transactions: dict[date, int], days: ChainDays) -> list[Table]:
    network, indicators = tables["network_daily"], tables["indicators"]
    unfinished, whole = (sum(transactions[day] for day in part) for part in (days.unfinished, days.whole))
    counts = {
        "self-transfers, in no graph": network["self_transfers"].sum(),
        "contract creations, in no graph": network["contract_creations"].sum(),
        "transactions of the last day, taken as unfinished unless --end names it": unfinished,
        "transactions outside --start and --end": sum(transactions.values()) - whole - unfinished,
        "days with no transactions in the input, modelled with null network features": network["nodes"].null_count(),
        "days with a graph but no price, not modelled": len(set(days.whole) - set(indicators["date"])),
        "days with no close on the next day, not modelled": indicators["outcome"].null_count(),
    }
    table = pl.DataFrame({"what": list(counts), "count": list(counts.values())}).filter(pl.col("count") > 0)
    return [Table.of(table, "Left out by the study’s own rules.")] if len(table) else []
