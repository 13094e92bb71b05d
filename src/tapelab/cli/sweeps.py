"""The commands that set runs side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App

from tapelab import folders, sources
from tapelab.cli.options import FLAT, Config, GroupedHelp, from_config
from tapelab.cli.terminal import live_line
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.imports import resolve
from tapelab.sweeps.grid import COMPARISON, plan, sweep_options

if TYPE_CHECKING:
    from tapelab.sweeps.comparison import Comparison

sweep = App(name="sweep")


def compare(*runs: Path, out: Path = Path("out/compare")) -> None:
    """Write one page on finished runs, with a verdict that allows for all of them.

    Parameters
    ----------
    runs
        The runs' folders.
    out
        The folder for the page.
    """
    _show(resolve("tapelab.sweeps.comparison:compare")(runs, out))


def _show(comparison: "Comparison") -> None:
    summary = comparison.summary
    print(f"{len(summary.runs):,} runs{' (simulated)' * summary.simulated}: {summary.verdict}. {summary.reason}")
    print(comparison.report, flush=True)


def _add_sweep(study: Study) -> None:
    def command(*, params: Any, config: Config = None) -> None:
        options = params.model_dump(exclude_unset=True, exclude={"vary", "markets"})
        planned = plan(study.name, study.params, options, params.vary, params.markets)
        # What can be refused at once is refused before a server starts.
        sources.find({path for run in planned.runs.values() for path in run.input_paths()})
        folders.require_writable(planned.out, COMPARISON)
        from tapelab.deployments.server import run_tracked

        with live_line(study.name):
            comparison = run_tracked(
                lambda: resolve("tapelab.flows.sweep:sweep").with_options(name=study.name), planned
            )
        _show(comparison)

    command.__annotations__["params"] = Annotated[sweep_options(study.params), FLAT]
    formatter = GroupedHelp(study.params)
    sweep.command(command, name=study.name, help=study.question, config=from_config, help_formatter=formatter)


for _study in STUDIES.values():
    _add_sweep(_study)
