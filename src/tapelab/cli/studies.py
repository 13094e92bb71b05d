"""The commands that each study has."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, ArgumentCollection, Parameter
from cyclopts.config import Toml

from tapelab import folders, sources
from tapelab.deployments.server import prefect_server
from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES, Study, StudyName
from tapelab.params import FlowParams, SimulationParams
from tapelab.progress import log

FLAT = Parameter(name="*", consume_multiple=True)
Config = Annotated[Path | None, Parameter(help="A TOML file of these options, which the command line overrides.")]


def _from_config(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    for token in arguments["--config"].tokens:
        if not Path(token.value).expanduser().is_file():
            raise InputError(f"--config: {token.value}: no such file")
        Toml(token.value, use_commands_as_keys=False)(app, commands, arguments)


run, score, simulate = App(name="run"), App(name="score"), App(name="simulate")


def demo(study: StudyName | None = None, /, *, out: Path = Path("out/demo")) -> None:
    """Run the studies on simulated data.

    Parameters
    ----------
    study
        One study alone. Default: all three.
    out
        The folder for each study's input and results.
    """
    chosen = [STUDIES[study]] if study else list(STUDIES.values())
    with prefect_server():
        for one in chosen:
            log.info("%s: simulating", one.name)
            inputs = one.simulate(one.simulation(), out / f"{one.name}-input")
            _run_flow(one, "study", one.params(**inputs, out=out / one.name))


def _add_commands(study: Study) -> None:
    def add_flow(group: App, flow: Literal["study", "score"], model: type[FlowParams]) -> None:
        def command(*, params: FlowParams, config: Config = None) -> None:
            # What can be refused at once is refused before a server starts.
            sources.find(params.input_paths())
            folders.require_writable(params.out, params.result_of(study.name))
            with prefect_server():
                _run_flow(study, flow, params)

        command.__annotations__["params"] = Annotated[model, FLAT]
        group.command(command, name=study.name, help=study.question, config=_from_config)

    def write_input(
        *, out: Annotated[Path, Parameter(help="A folder.")], params: SimulationParams | None = None
    ) -> None:
        command = ["tapelab", "run", study.name, *_options(study.simulate(params or study.simulation(), out))]
        print(f"Wrote {out}. To run the study on it:\n{shlex.join(command)} --out DIR")

    add_flow(run, "study", study.params)
    add_flow(score, "score", study.score_params)
    write_input.__annotations__["params"] = Annotated[study.simulation | None, FLAT]
    simulate.command(write_input, name=study.name, help=study.question)


def _options(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        for one in value if isinstance(value, list | tuple) else [value]:
            yield from (f"--{name.replace('_', '-')}", str(one))


def _run_flow(study: Study, flow: Literal["study", "score"], params: FlowParams) -> None:
    summary = study.flow(flow)(params)
    whose = "its model's verdict is " if flow == "score" else ""
    print(
        f"{study.name}: {whose}{summary.verdict}. {summary.reason}\n{params.out.absolute() / 'report.html'}", flush=True
    )


for _study in STUDIES.values():
    _add_commands(_study)
