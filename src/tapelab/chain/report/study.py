"""The study's report."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from tapelab.chain.contest import Contest
from tapelab.chain.evidence import Evidence
from tapelab.chain.features import FAMILY_OF
from tapelab.chain.report import finding_sections, paper, sections
from tapelab.chain.report.sections import Tables
from tapelab.chain.search import Choice
from tapelab.chain.spans import ChainDays
from tapelab.chain.target import Target
from tapelab.report.model import MISSING, Comparison, Report, Table, cell
from tapelab.report.style import styled
from tapelab.statistics.findings import Verdict

MODELS = ("base", "full")


@styled
def write_report(
    tables: Mapping[str, pl.DataFrame],
    choices: Mapping[str, Choice],
    contests: Mapping[str, Contest],
    evidence: Mapping[str, Evidence | None],
    transactions: dict[date, int],
    days: ChainDays,
    target: Target,
    verdict: Verdict,
    metrics: dict[str, float | None],
) -> Report:
    """`evidence` is by model. `transactions` counts those of each day in the input."""
    tables, choices, contests = dict(tables), dict(choices), dict(contests)
    metrics = _metrics(tables) | metrics
    asked = "Does the transaction graph"
    if "own_placebos" in tables:
        asked = "Do the transaction graph and your own features" if days.whole else "Do your own features"
    price = "the next day’s price" if target.horizon == 1 else f"the price in {target.horizon} days"
    return Report(
        title=f"{asked} help to forecast {price}?",
        verdict=verdict,
        counts={
            "transactions": sum(transactions[day] for day in days.whole + days.unfinished),
            "days_with_graph": len(days.whole),
            "days_train": len(tables["train"]),
            "days_test": len(tables["test"]),
            "slices": len(tables["slices"]),
        },
        metrics=metrics,
        headline=_headline(tables, choices, metrics),
        sections=[
            *sections.days_section(tables, target),
            *finding_sections.evidence_section(evidence["full"], tables["placebos"]),
            *finding_sections.own_section(evidence["own"], tables, contests),
            *finding_sections.contest_section(contests),
            *sections.models_section(tables, choices),
            *sections.xgboost_section(tables, choices),
            *sections.importance_section(tables, choices),
            *sections.correlations_section(tables, choices),
            *sections.slices_section(tables),
            *sections.indicators_section(tables, choices),
        ],
        left_out=_left_out(tables, transactions, days),
        test_days=(tables["test"]["date"][0], tables["test"]["date"][-1]) if len(tables["test"]) else None,
        data_end=tables["test"]["outcome_date"][-1] if len(tables["test"]) else None,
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
            f"{model}_xgboost_accuracy": _value(scores, "accuracy", model=f"{model}_xgboost"),
            f"{model}_xgboost_log_loss": _value(scores, "log_loss", model=f"{model}_xgboost"),
            f"{model}_walk_forward_accuracy": _value(scores, "accuracy", model=f"{model}_walk_forward"),
            f"{model}_table_1_accuracy": _value(scores, "seed_mean", model=f"{model}_table_1"),
        }
    if "own_placebos" in tables:
        metrics |= {f"own_{measure}": _value(scores, measure, model="own") for measure in ("accuracy", "log_loss")}
    return metrics | {
        "always_up_accuracy": _value(scores, "accuracy", model="always_up"),
        "training_majority_accuracy": _value(scores, "accuracy", model="training_majority"),
        "frequencies_log_loss": _value(scores, "log_loss", model="training_majority"),
        "slice_price_r": _value(tables["slice_correlations"], "r", first="jaccard", of="levels"),
    }


def _headline(tables: Tables, choices: Mapping[str, Choice], metrics: Mapping[str, float | None]) -> list[Comparison]:
    """Less the rows that this run has no value for."""

    def both(name: str, spec: str = ".1%") -> str:
        return sections.base_to_full({model: metrics[f"{model}_{name}"] for model in MODELS}, spec)

    published = sections.base_to_full(paper.ACCURACY, ".0%")
    families = [FAMILY_OF[feature] for feature in choices["full"].features] if "full" in choices else []
    kept = f"{families.count('network')} of {len(families)}" if families else MISSING
    width = (tables["slices"]["end_day"] - tables["slices"]["start_day"]).median()
    rows = [
        ("XGBoost’s accuracy without → with the graph (base → full model)", published, both("xgboost_accuracy")),
        ("The same with Table 1’s parameters, mean over seeds", published, both("table_1_accuracy")),
        ("Accuracy of the models chosen in training, linear or XGBoost", MISSING, both("accuracy")),
        ("The same with walk-forward refits", MISSING, both("walk_forward_accuracy")),
        ("Accuracy of the model with your own features", MISSING, cell(metrics.get("own_accuracy"), ".1%")),
        ("Accuracy of “always up”", MISSING, cell(metrics["always_up_accuracy"], ".1%")),
        ("Accuracy of the training majority", MISSING, cell(metrics["training_majority_accuracy"], ".1%")),
        ("McNemar’s test of the chosen base against full, p", MISSING, cell(metrics.get("mcnemar_p"), ".2g")),
        ("The chosen models’ log loss, base → full (lower is better)", MISSING, both("log_loss", ".3f")),
        ("Log loss of the model with your own features", MISSING, cell(metrics.get("own_log_loss"), ".3f")),
        ("Log loss of constant class frequencies", MISSING, cell(metrics["frequencies_log_loss"], ".3f")),
        ("Network features among those that XGBoost selected", paper.NETWORK_FEATURES, kept),
        ("Training and test days", paper.DAYS, f"{len(tables['train']):,} and {len(tables['test']):,}"),
        ("Days in a slice (median)", paper.SLICE_DAYS, cell(width)),
        ("Slices’ similarity against price, r", paper.SLICE_PRICE_R, cell(metrics["slice_price_r"], "+.2f")),
    ]
    return [Comparison(measure=name, paper=theirs, here=ours) for name, theirs, ours in rows if ours != MISSING]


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
        "days with no close at the end of their move, not modelled": indicators["outcome"].null_count(),
        "training days whose moves run into the test span, not modelled": (
            indicators["outcome"].count() - len(tables["train"]) - len(tables["test"])
        ),
    }
    table = pl.DataFrame({"count": list(counts.values()), "what": list(counts)}).filter(pl.col("count") > 0)
    return [Table.of(table, "Left out by the study’s own rules.")] if len(table) else []
