"""The whole report: the verdict, the paper's numbers beside this run's, the sections and what was left out."""

import polars as pl

from tapelab.bellwether.accuracy import PREDICTORS
from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.learning.architecture import Fit
from tapelab.bellwether.regression.agreement import Agreement
from tapelab.bellwether.report.prediction import baseline_tables
from tapelab.bellwether.stock_days import day_of
from tapelab.bellwether.verdict import influence_passed
from tapelab.report.model import Comparison, Report, Section, Table, cell
from tapelab.schemas.bellwether import Coefficients, InfluenceSummary, Sample
from tapelab.schemas.bellwether_impact import CallEarnings
from tapelab.schemas.bellwether_learning import Accuracy, Spans
from tapelab.schemas.table import DataFrame
from tapelab.statistics.bootstrap import Estimate
from tapelab.statistics.findings import Verdict

TITLE = "Which trades carry the information about the next price move?"
PAPER_COEFFICIENTS = {"ETF": -11.76, "Over 10,000": -20.28, "FINRA (D)": -15.73}  # Tables 13, 14
PAPER_ACCURACY = 0.566
PAPER_MEAN, PAPER_MEDIAN = 52.90, 27.69  # Table 7
NEEDED_FINDINGS = {"Over 10,000": "size", "FINRA (D)": "venue"}  # or the top would name a kind of trade on no evidence


def write_report(
    verdict: Verdict,
    sample: DataFrame[Sample],
    spans: DataFrame[Spans],
    labelled: dict[str, int],
    quotes: bool,
    sections: list[Section],
    card: BellwetherCard | None = None,
    fit: Fit | None = None,
    accuracy: DataFrame[Accuracy] | None = None,
    summary: DataFrame[InfluenceSummary] | None = None,
    coefficients: DataFrame[Coefficients] | None = None,
    deletion: Estimate | None = None,
    agreement: Agreement | None = None,
    earnings: DataFrame[CallEarnings] | None = None,
) -> Report:
    """The arguments from `card` on are missing when no network was trained, or no trade was scored."""
    metrics, tested = _forecast_metrics(accuracy)
    metrics["influence_passed"] = influence_passed(verdict)
    metrics |= _earnings_metrics(earnings)
    headline = _forecast_lines(metrics) + _winner_lines(verdict)
    if summary is not None and coefficients is not None and deletion and agreement:
        headline += _influence_lines(summary, coefficients, verdict)
        metrics |= {
            "deletion_excess": deletion.value,
            "seed_rank_correlation": agreement.across_seeds,
            "untrained_rank_correlation": agreement.with_untrained,
        }
    counts = _counts(sample) | labelled | {"test_windows": tested}
    counts |= {"window_size": card.window_size} if card else {}
    test_days = list(map(day_of, spans.filter(split="test")["stock_day"]))
    return Report(
        title=TITLE,
        verdict=verdict.model_copy(update={"remarks": verdict.remarks + _quote_remarks(sample, quotes)}),
        counts=counts,
        metrics=metrics,
        headline=[
            *headline,
            Comparison(measure="Trades in the sample", paper="33 billion", here=cell(counts["trades"])),
        ],
        sections=[_sample_section(counts, spans), *sections],
        left_out=_left_out(sample),
        test_days=(min(test_days), max(test_days)) if test_days else None,
        data_end=max(map(day_of, sample.filter(outcome="kept")["stock_day"]), default=None),
        device=fit.device if fit else "cpu",
    )


def write_score_report(
    sample: DataFrame[Sample],
    card: BellwetherCard,
    accuracy: DataFrame[Accuracy],
    windows: int,
    sections: list[Section],
) -> Report:
    metrics, tested = _forecast_metrics(accuracy)
    counts = _counts(sample) | {"windows": windows, "test_windows": tested}
    text = (
        f"{windows:,} windows of {card.window_size:,} trades were scored. The model was fitted on days up to "
        f"{card.baselines.fitted_until}, and accuracy counts only the {tested:,} labelled windows of later days."
    )
    days = sorted(map(day_of, sample.filter(outcome="kept")["stock_day"]))
    return Report(
        title=TITLE,
        scored_days=(days[0], days[-1]) if days else None,
        counts=counts,
        metrics=metrics,
        headline=[
            Comparison(measure="Trades scored", here=cell(windows * card.window_size)),
            *_forecast_lines(metrics),
        ],
        sections=[Section(title="Prediction", text=text, items=[*baseline_tables(accuracy)]), *sections],
        left_out=_left_out(sample),
    )


def _quote_remarks(sample: pl.DataFrame, quotes: bool) -> list[str]:
    if not quotes:
        return ["No quotes were given, so the network and the baselines saw trades alone."]
    if days := sample.filter("one_venue", outcome="kept").height:
        return [f"On {days:,} stock-day{'s' * (days > 1)} all quotes are one venue’s, so their best is not the NBBO."]
    return []


def _counts(sample: pl.DataFrame) -> dict[str, int]:
    kept = sample.filter(outcome="kept")
    return {"stock_days": kept.height, "trades": int(kept["trades"].sum())}


def _forecast_metrics(accuracy: pl.DataFrame | None) -> tuple[dict[str, float | None], int]:
    """On the test windows after all training, and their number."""
    rows = [] if accuracy is None else accuracy.filter(split="verdict", year="all", symbol="all").to_dicts()
    by_predictor = {row["predictor"]: row for row in rows}
    metrics = {
        f"{name}_{measure}".removeprefix("network_"): by_predictor.get(name, {}).get(measure)
        for measure in ("accuracy", "log_loss")
        for name in PREDICTORS
    }
    return metrics, rows[0]["windows"] if rows else 0


def _earnings_metrics(earnings: pl.DataFrame | None) -> dict[str, float | None]:
    """For a share traded on each test call. Without quotes the spread is not known; only US stocks have cents."""
    cents = {} if earnings is None else dict(earnings.filter(unit="cents")["measure", "mean"].iter_rows())
    points = {} if earnings is None else dict(earnings.filter(unit="basis points")["measure", "mean"].iter_rows())
    return {
        f"{metric}_{unit}": means.get(measure)
        for unit, means in {"cents": cents, "basis_points": points}.items()
        for metric, measure in {"call_gain": "before_costs", "call_net": "after_round_trip"}.items()
    }


def _forecast_lines(metrics: dict[str, float | None]) -> list[Comparison]:
    lines = {
        "accuracy": ("Accuracy of the network on test windows", ".1%"),
        "paper_network_accuracy": ("Accuracy of the paper’s own architecture", ".1%"),
        "trees_accuracy": ("Accuracy of the boosted trees", ".1%"),
        "logistic_accuracy": ("Accuracy of the logistic baseline", ".1%"),
        "bounce_accuracy": ("Accuracy of the bounce rule", ".1%"),
        "log_loss": ("Log loss of the network (a coin’s is 0.6931)", ".4f"),
        "trees_log_loss": ("Log loss of the boosted trees", ".4f"),
        "call_gain_cents": ("Cents a share from trading a call, before costs", "+.2f"),
        "call_net_cents": ("The same, after paying the spread", "+.2f"),
    }
    if metrics.get("call_gain_cents") is None:
        lines["call_gain_basis_points"] = ("Basis points from trading a call, before costs", "+.2f")
        lines["call_net_basis_points"] = lines["call_net_cents"]
    paper = dict.fromkeys(["accuracy", "paper_network_accuracy"], PAPER_ACCURACY)
    return [
        Comparison(measure=measure, paper=cell(paper.get(name), spec), here=cell(metrics[name], spec))
        for name, (measure, spec) in lines.items()
        if metrics.get(name) is not None
    ]


def _winner_lines(verdict: Verdict) -> list[Comparison]:
    return [
        Comparison(
            measure=f"Price impact of “{finding.winner}” above the other trades, in basis points",
            here=cell(finding.effect, "+.2f"),
        )
        for finding in verdict.findings.values()
        if finding.winner
    ]


def _influence_lines(summary: pl.DataFrame, coefficients: pl.DataFrame, verdict: Verdict) -> list[Comparison]:
    """Scores have no common scale between networks, so each is shown against its own mean."""
    overall = summary.row(0, named=True)
    if not overall["mean"]:
        return []
    terms = coefficients.filter(model="full", sample="all")
    # A collinear size or venue stands in for a reference with no trade, and its group is then not the paper's.
    rebased = pl.col("dropped").eq_missing("collinear").any().over("group") & pl.col("group").is_in(["size", "venue"])
    full = dict(terms.filter(~rebased).select("term", "coefficient").drop_nulls().iter_rows())
    lines = [("Median influence, as a share of the mean", PAPER_MEDIAN, overall["median"], ".0%")]
    lines += [
        (f"Coefficient of “{term}”, as a share of mean influence", paper, full[term], "+z.0%")
        for term, paper in PAPER_COEFFICIENTS.items()
        if term in full and (term not in NEEDED_FINDINGS or verdict.findings[NEEDED_FINDINGS[term]].found)
    ]
    return [
        Comparison(measure=measure, paper=format(paper / PAPER_MEAN, spec), here=format(here / overall["mean"], spec))
        for measure, paper, here, spec in lines
    ]


def _sample_section(counts: dict[str, int], spans: pl.DataFrame) -> Section:
    day = pl.col("stock_day").str.tail(len("YYYY-MM-DD"))
    splits = spans.group_by(day.str.head(4).alias("year"), "split", maintain_order=True).agg(
        first_day=day.min(), last_day=day.max(), stock_days=pl.len(), windows=pl.sum("windows")
    )
    text = (
        f"Stock-days: {counts['stock_days']:,}. Trades: {counts['trades']:,}. Labelled windows: {counts['windows']:,}, "
        f"of which {counts['windows_up']:,} went up."
    )
    return Section(title="Sample", text=text, items=[Table.of(splits, "The splits, in time order.")])


def _left_out(sample: pl.DataFrame) -> list[Table]:
    totals = sample.group_by("outcome").agg(stock_days=pl.len(), trades=pl.sum("trades"))
    refused = sample.filter((pl.col("outcome") != "kept").all().over("stock_day"))
    return [
        Table.of(totals.sort(pl.col("outcome") != "kept", "outcome"), "What the sample’s rules made of the trades."),
        Table.of(
            refused.select("stock_day", "outcome", "trades"),
            "Stock-days that were left out whole. tables/sample.parquet has every stock-day.",
        ),
    ]
