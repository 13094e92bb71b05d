"""The store's memory of the variants of a study that have been judged on each market's test days."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from typing import Any, Self

from pydantic import BaseModel

from tapelab.formats import require_known_format
from tapelab.markets.landmarks import Landmarks
from tapelab.params import FlowParams
from tapelab.readers.options import ReadOptions
from tapelab.results import Summary
from tapelab.statistics.findings import Finding
from tapelab.statistics.multiplicity import Variants
from tapelab.store.files import Store, digest_of
from tapelab.store.state import Journal

FORMAT = 1
# They say where things lie, how files are spelt and how far the data has got, and so try nothing new.
NO_CHOICE = {"out", "store", "market", "end", *ReadOptions.model_fields} - {"symbols"}

_planned: ContextVar[int] = ContextVar("planned", default=1)


class Judgement(BaseModel):
    """One variant's result on one span of test days."""

    format: int = FORMAT
    market: str
    simulated: bool
    landmarks: Landmarks
    first: date
    last: date
    settings: str  # a digest of the choices that were made
    result: str  # and one of the figures that came of them

    def shares_test_days(self, other: Self) -> bool:
        """Whether they are of one market, and share half of the shorter span of test days."""
        shared = (min(self.last, other.last) - max(self.first, other.first)).days + 1
        shorter = min((one.last - one.first).days + 1 for one in (self, other))
        same_market = (self.market, self.simulated) == (other.market, other.simulated)
        return same_market and 2 * shared >= shorter and not self.landmarks.conflict(other.landmarks)


@contextmanager
def among_variants(planned: int) -> Iterator[None]:
    """A sweep's first run is one of all its variants, though the others have not been judged yet."""
    token = _planned.set(planned)
    try:
        yield
    finally:
        _planned.reset(token)


def with_variants(store: Store, summary: Summary, params: FlowParams, test_days: tuple[date, date] | None) -> Summary:
    """Remember a study's run, and give its summary the count. Its reason tells of a finding that the count undoes."""
    findings = summary.findings
    if test_days is None or all(finding.found is None for finding in findings.values()):
        return summary
    judgement = Judgement(
        **summary.model_dump(include={"market", "simulated", "landmarks"}),
        first=test_days[0],
        last=test_days[1],
        settings=settings_digest(params),
        result=result_digest(findings),
    )
    variants = Variants.of(findings, count_variants(store, summary.study, judgement))
    reason = f"{summary.reason} {variants.sentence(findings)}" if variants.undone(findings) else summary.reason
    return summary.model_copy(update={"variants": variants, "reason": reason})


def settings_digest(params: FlowParams) -> str:
    """Own code counts by its digest, and an input by whether it is given. A default counts as not given."""
    choices: dict[str, Any] = params.model_dump(mode="json", exclude=NO_CHOICE, exclude_defaults=True)
    for name in choices:
        choices[name] = name in params.input_names() or getattr(getattr(params, name), "digest", choices[name])
    return digest_of(json.dumps(choices, sort_keys=True).encode())[:16]


def result_digest(findings: Mapping[str, Finding]) -> str:
    figures = [
        [one.claim, f"{one.effect or 0:.4g}", *(f"{c.p or 0:.3g}" for c in one.checks)] for one in findings.values()
    ]
    return digest_of(json.dumps(figures).encode())[:16]


def count_variants(store: Store, study: str, judgement: Judgement) -> int:
    """Remember the judgement, and count the variants that share its test days, itself included.

    The same settings on more days are a retraining, and count once. The same settings with another result on the very
    same days have been given other input, and count again.
    """
    journal = Journal(store, f"variants/{study}")
    if judgement not in (known := _read(journal)):
        journal.add(judgement.model_dump(mode="json"))
        known = _read(journal)  # with any that were added meanwhile
    distinct = {(one.settings, one.first, one.last, one.result) for one in known if judgement.shares_test_days(one)}
    most: Counter[str] = Counter()
    for (settings, *_), results in Counter(key[:3] for key in distinct).items():
        most[settings] = max(most[settings], results)
    return max(most.total(), _planned.get())


def _read(journal: Journal) -> list[Judgement]:
    facts = [entry.facts for entry in journal]
    for one in facts:
        require_known_format(one.get("format"), FORMAT, f"{journal.store.root}/{journal.folder}")
    return list(map(Judgement.model_validate, facts))
