"""How the studies' parameter models appear as options."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, ArgumentCollection, Parameter
from cyclopts.config import Toml
from cyclopts.help import DefaultFormatter, HelpEntry, HelpPanel

from tapelab.errors import InputError
from tapelab.flows.catalogue import STUDIES
from tapelab.params import FlowParams, RunParams
from tapelab.readers.options import ReadOptions

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions

_TITLES = "Input and output", "Every study", "This study", "Reading files"
FLAT = Parameter(name="*", consume_multiple=True)
StudyName = Annotated[str, Parameter(choices=tuple(STUDIES))]
StoreOption = Annotated[str | None, Parameter(help=FlowParams.model_fields["store"].description)]
Config = Annotated[Path | None, Parameter(help="A TOML file of these options, which the command line overrides.")]


def from_config(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    for token in arguments["--config"].tokens:
        if not Path(token.value).expanduser().is_file():
            raise InputError(f"--config: {token.value}: no such file")
        # With use_commands_as_keys=False, cyclopts would drop the key `store`, which is also a command's name.
        Toml(token.value)(app, (), arguments)


class GroupedHelp(DefaultFormatter):
    """A study has dozens of options, so its help starts with the few that every run needs."""

    def __init__(self, model: type[FlowParams]) -> None:
        super().__init__()
        self.inputs = model.input_names()

    def __call__(self, console: "Console", options: "ConsoleOptions", panel: HelpPanel) -> None:
        groups: dict[str, list[HelpEntry]] = {title: [] for title in _TITLES}
        for entry in panel.entries:
            name = entry.names[0].removeprefix("--").replace("-", "_")
            metavar = "PATH..." if name in self.inputs else entry.metavar
            default = None if entry.default in ("[]", "{}") else entry.default
            groups[self._title(name)].append(entry.copy(metavar=metavar, default=default))
        for title in filter(groups.get, groups):
            super().__call__(console, options, panel.copy(title=title, entries=groups[title]))

    def _title(self, name: str) -> str:
        needed, shared, own, reading = _TITLES
        if name in (*self.inputs, "out", "model", "vary", "markets"):
            return needed
        if name in ReadOptions.model_fields:
            return reading
        return shared if name in (*RunParams.model_fields, "config") else own
