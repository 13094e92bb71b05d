"""The page of a sweep or a comparison: a row for each run, and a chart of each finding's effect."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from tapelab.markets.names import title_of
from tapelab.report.charts import legend_above
from tapelab.report.model import MISSING, Figure
from tapelab.report.page import HEADINGS
from tapelab.report.style import COLOURS, GREY, new_figure, styled

if TYPE_CHECKING:
    from tapelab.sweeps.comparison import ComparedFinding, ComparedRun, ComparisonSummary

MOST_CHARTED = 100  # runs
LONGEST_VALUE = 48
LOOKS = {
    "holds": {"color": COLOURS[2], "marker": "o", "label": "found, allowing for all the runs"},
    "alone": {"color": COLOURS[4], "marker": "D", "label": "found only in the run alone"},
    "absent": {"color": GREY, "marker": "o", "markerfacecolor": "white", "label": "not found"},
}


@styled
def render(summary: "ComparisonSummary", folder: Path) -> str:
    runs = summary.runs
    main_first = sorted(
        ((name, one) for run in runs for name, one in run.findings.items()), key=lambda it: not it[1].alone.main
    )
    names = list(dict.fromkeys(name for name, one in main_first if one.found is not None))
    titles = {title_of(run.study, run.market, run.simulated) for run in runs}
    rows = [
        {
            "name": run.name,
            "link": quote(Path(os.path.relpath(Path(run.folder, "report.html"), folder)).as_posix()),
            "differs": [(value, _shortened(value)) for value in run.differs.values()],
            "findings": [_result(run.findings.get(name)) for name in names],
        }
        for run in runs
    ]
    templates = Environment(loader=PackageLoader("tapelab.report", "."), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("comparison.html").render(
        summary=summary,
        heading=HEADINGS[summary.verdict],
        subject=titles.pop() if len(titles) == 1 else ", ".join(sorted({run.study for run in runs})),
        parameters=list(runs[0].differs),
        names=names,
        untested=[name for name in dict(main_first) if name not in names],
        rows=rows,
        charts=[chart for name in names for chart in _charts(runs[:MOST_CHARTED], name)],
        uncharted=max(len(runs) - MOST_CHARTED, 0),
    )


def _shortened(value: str) -> str:
    """Paths keep their last two parts."""
    short = re.sub(r"(?:[^\s,]*/)([^/\s,]+/[^/\s,]+)", r"…/\1", value)
    return (short if len(short) <= LONGEST_VALUE else f"…{short[-LONGEST_VALUE:]}") or MISSING


def _look(finding: "ComparedFinding") -> str:
    return "holds" if finding.found else "alone" if finding.alone.found else "absent"


def _result(finding: "ComparedFinding | None") -> dict[str, str]:
    if finding is None or finding.p is None:
        return {"look": "absent", "word": "not tested" if finding else MISSING, "p": ""}
    word = {"holds": "found", "alone": "only alone", "absent": "not found"}[_look(finding)]
    winner = f": {finding.alone.winner}" if finding.found and finding.alone.winner else ""
    return {"look": _look(finding), "word": word + winner, "p": f"p = {finding.p:.2g} ({finding.alone.p:.2g})"}


def _charts(runs: list["ComparedRun"], name: str) -> list[Figure]:
    """One for each unit of the effect, since markets may differ in their currency."""
    findings = {run.name: one for run in runs if (one := run.findings.get(name)) and one.found is not None}
    charts = []
    for unit in dict.fromkeys(one.alone.unit for one in findings.values() if one.alone.effect is not None):
        shown = {run: one for run, one in findings.items() if one.alone.unit == unit}
        figure, axes = new_figure(height=1.1 + 0.22 * len(shown))
        for place, one in enumerate(shown.values()):
            look = LOOKS[_look(one)]
            if one.alone.effect is None:
                axes.annotate(
                    "no effect to measure", (0, place), (4, 0), textcoords="offset points", va="center", color=GREY
                )
                continue
            axes.plot([one.alone.low, one.alone.high], [place, place], "-", color=look["color"])
            axes.plot(one.alone.effect, place, linestyle="", markersize=6, **look)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(shown)), list(shown), parse_math=False)
        axes.set_ylim(len(shown) - 0.5, -0.5)
        legend_above(figure)
        caption = f"{name}: the effect{f', in {unit}' * bool(unit)}, with each run’s own 95% interval."
        charts.append(Figure.of(figure, caption))
    return charts
