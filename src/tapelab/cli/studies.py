"""The commands that each study has."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from tapelab import folders, sources
from tapelab.cli.options import FLAT, Config, GroupedHelp, StudyName, from_config
from tapelab.cli.terminal import live_line
from tapelab.flows.catalogue import STUDIES, Study
from tapelab.params import FlowParams, ScoreParams, SimulationParams
from tapelab.progress import log

run, score, simulate = App(name="run"), App(name="score"), App(name="simulate")


def demo(study: StudyName | None = None, /, *, out: Path = Path("out/demo")) -> None:
    """Run the studies on simulated data, which holds a planted signal.

    Parameters
    ----------
    study
        One study alone. Default: all of them.
    out
        The folder for each study's input and results.
    """
    for one in [STUDIES[study]] if study else STUDIES.values():
        with live_line(one.name):
            log.info("%s.simulate", one.name)
            inputs = one.simulate(one.simulation(), out / f"{one.name}-input")
        _run_flow(one, "study", one.params(**inputs, out=out / one.name))


def _run_flow(study: Study, flow: Literal["study", "score"], params: FlowParams) -> None:
    # What can be refused at once is refused before a server starts.
    sources.find(params.input_paths())
    folders.require_writable(params.out, params.result_of(study.name))
    if isinstance(params, ScoreParams):
        from tapelab.results import read_model

        read_model(params.model, study.name)
    from tapelab.deployments.server import run_tracked

    with live_line(study.name):
        summary = run_tracked(lambda: study.flow(flow), params)
    whose = "its model's verdict is " if flow == "score" else ""
    print(f"{study.name}{' (simulated)' * summary.simulated}: {whose}{summary.verdict}. {summary.reason}")
    if flow == "study":
        from tapelab.report.page import evidence

        for name, finding in summary.findings.items():
            print(f"  {name}: {finding.outcome}.", finding.shortfall if finding.found is None else evidence(finding))
    print(params.out.absolute() / "report.html", flush=True)


def _add_flow(group: App, study: Study, flow: Literal["study", "score"], model: type[FlowParams]) -> None:
    def command(*, params: FlowParams, config: Config = None) -> None:
        _run_flow(study, flow, params)

    command.__annotations__["params"] = Annotated[model, FLAT]
    group.command(command, name=study.name, help=study.question, config=from_config, help_formatter=GroupedHelp(model))


def _add_simulation(study: Study) -> None:
    def command(
        *, out: Annotated[Path, Parameter(help="The folder for the files.")], params: SimulationParams | None = None
    ) -> None:
        options = _options(study.simulate(params or study.simulation(), out))
        print(f"Wrote {out}. To run the study on it:\ntapelab run {study.name} {shlex.join(options)} --out DIR")

    command.__annotations__["params"] = Annotated[study.simulation | None, FLAT]
    simulate.command(command, name=study.name, help=study.question)


def _options(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        for one in value if isinstance(value, list | tuple) else [value]:
            yield from (f"--{name.replace('_', '-')}", str(one))


for _study in STUDIES.values():
    _add_flow(run, _study, "study", _study.params)
    _add_flow(score, _study, "score", _study.score_params)
    _add_simulation(_study)
