"""Whether a record beats its study's baselines, and whether a model keeps what its test promised."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from scipy.stats import binomtest

from tapelab.markets.currencies import money
from tapelab.record.daily import LEAD
from tapelab.record.history import Standard
from tapelab.statistics.bootstrap import Estimate, estimate
from tapelab.statistics.findings import Check, Claim, Finding, decide

RIGHT = "right"
BLOCK_HORIZONS = 3


@dataclass(frozen=True)
class Judgement:
    """Of the days that their models had not seen, each series by the model that scored it first."""

    days: pl.DataFrame  # their sums
    currency: str | None  # None if the leads are in log loss
    right: Estimate  # the share of settled predictions
    leads: dict[str, Estimate]  # by baseline: in money a day, or in nats a prediction
    finding: Finding
    model: str | None  # whose promises were checked
    broken_promises: list[str]  # a sentence each
    unjudged: int  # predictions of days that their models had seen, or may have

    def sentences(self) -> list[str]:
        verdicts = {
            True: "So far the record beats every baseline.",
            False: "So far the record does not show a lead over every baseline.",
            None: f"The record cannot be judged yet. {self.finding.shortfall}".strip(),
        }
        return [verdicts[self.finding.found], *self.broken_promises]


def judge(daily: pl.DataFrame, standards: Mapping[str, Standard], model: str | None = None) -> Judgement:
    """`model` is the one in use. By default it is the one that scored the latest day."""
    seen_until = {name: standard.seen_until for name, standard in standards.items()}
    after_training = pl.col("day") > pl.col("model").replace_strict(seen_until, default=None, return_dtype=pl.Date)
    unseen = daily.filter(after_training.fill_null(pl.col("live") == pl.col("predictions")))
    counted = unseen.filter(~pl.col("repeat") | pl.col("day").is_first_distinct())
    numbers = pl.exclude("day", "model", "repeat")
    days = counted.group_by("day", maintain_order=True).agg(
        pl.last("model"), pl.when(numbers.count() > 0).then(numbers.sum())
    )
    model = model or (days["model"][-1] if len(days) else None)
    standard = standards.get(model or "") or next(reversed(list(standards.values())), None)
    currency = standard.currency if standard and "profit" in daily.columns else None

    horizon = max((one.horizon for one in standards.values()), default=1)
    leads = {name: _estimate(days, name, horizon) for name in _baselines(days)}
    judged = max((days[LEAD + name].count() for name in leads), default=0)
    checks = [
        Check.above_zero(f"it beats {words(name)}", lead, with_interval(name, lead, currency))
        for name, lead in leads.items()
    ]
    least = standard.least_days if standard else 1
    lacking = f"That needs {least:,} days that their models had not seen, and it has {judged:,}." * (judged < least)
    claim = Claim("the record beats every baseline", checks, shortfall=lacking)
    own = unseen.filter(model=model or "")
    return Judgement(
        days=days,
        currency=currency,
        right=_estimate(days, RIGHT, horizon),
        leads=leads,
        finding=decide({"record": claim})["record"],
        model=model,
        broken_promises=_broken_promises(own, standards[model], model, currency)
        if model and model in standards
        else [],
        unjudged=int(daily["predictions"].sum()) - int(unseen["predictions"].sum()),
    )


def words(baseline: str) -> str:
    return baseline.replace("_", " ")


def _baselines(days: pl.DataFrame) -> list[str]:
    return [name.removeprefix(LEAD) for name in days.columns if name.startswith(LEAD) and days[name].count()]


def _estimate(days: pl.DataFrame, measure: str, horizon: int) -> Estimate:
    """Days are resampled in blocks, which are several horizons long where outcomes overlap."""
    block = max(BLOCK_HORIZONS * horizon, int(len(days) ** (1 / 3))) if horizon > 1 else None
    if measure == RIGHT:
        right = estimate(days[RIGHT], days["settled"], block=block)
        if right.low is None or right.high is None:
            return right
        # A few days that all went one way would resample to an interval of no width.
        exact = binomtest(int(days[RIGHT].sum()), int(days["settled"].sum())).proportion_ci()
        return right.model_copy(
            update={"low": max(min(right.low, exact.low), 0), "high": min(max(right.high, exact.high), 1)}
        )
    days = days.drop_nulls(LEAD + measure)
    return estimate(days[LEAD + measure], None if "profit" in days.columns else days["cases"], block=block)


def _broken_promises(days: pl.DataFrame, standard: Standard, model: str, currency: str | None) -> list[str]:
    """The test's own days are left out, since they gave the promise. One is broken when the interval lies below it."""
    days = days.filter(pl.col("day") > (standard.tested_until or standard.seen_until))
    sentences = []
    for measure in filter(standard.promises.__contains__, [RIGHT, *_baselines(days)]):
        kept, promised = _estimate(days, measure, standard.horizon), standard.promises[measure]
        if kept.high is not None and kept.high < promised:
            what = "share of right calls" if measure == RIGHT else f"lead over {words(measure)}"
            sentences.append(
                f"The model {model} has fallen below what its test promised. Over the {len(days):,} days since, its "
                f"{what} is {with_interval(measure, kept, currency)}, against {_amount(measure, promised, currency)}."
            )
    return sentences


def with_interval(measure: str, mean: Estimate, currency: str | None) -> str:
    if mean.value is None:
        return "not known yet"
    if mean.low is None or mean.high is None:
        return f"{_amount(measure, mean.value, currency)} (too few days for an interval)"
    value, low, high = (_amount(measure, one, currency) for one in (mean.value, mean.low, mean.high))
    unit = "" if measure == RIGHT else " a day" if currency else " nats a prediction"
    return f"{value}{unit} (95% interval {low} to {high})"


def _amount(measure: str, value: float, currency: str | None) -> str:
    return f"{value:.1%}" if measure == RIGHT else money(value, currency, 2) if currency else f"{value:+.4f}"
