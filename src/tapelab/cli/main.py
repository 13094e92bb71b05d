"""The `tapelab` command. Bad input or parameters exit with status 2, a message and no traceback."""

import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter
from pydantic import ValidationError

from tapelab.cli.terminal import log_to_terminal
from tapelab.errors import InputError, explain

INTERRUPTED = 130  # the status after Ctrl-C
COMMANDS = {
    "demo": ("studies:demo", "Run the studies on simulated data. Start here."),
    "run": ("studies:run", "Run a study on your files."),
    "score": ("studies:score", "Apply a finished run's model to new data."),
    "sweep": (
        "sweeps:sweep",
        "Run a study for a grid of parameters or a list of markets, and judge the runs together.",
    ),
    "compare": ("sweeps:compare", "Set finished runs side by side, on one page."),
    "simulate": ("studies:simulate", "Write simulated input, with a planted signal or none."),
    "inspect": ("inspect:inspect", "Show how files are read."),
    "fetch": ("fetch:fetch", "Download public data into a folder."),
    "serve": ("operate:serve", "Start a Prefect server, workers and all deployments on this machine."),
    "deploy": ("operate:deploy", "Register the pools and deployments on an existing Prefect server."),
    "worker": ("operate:worker", "Run the deployments of the cpu or the gpu pool, for an existing Prefect server."),
    "reports": ("operate:reports", "Serve the overview, and the reports that the Prefect UI links to."),
    "models": ("models:models", "List, promote, pin and roll back the models that schedules use."),
    "record": ("record:record", "Show how saved models' predictions have done, or withdraw a scoring."),
    "store": ("store:store", "Show what the store (TAPELAB_HOME, or ~/.tapelab) holds, and remove cached data."),
}

app = App(
    name="tapelab",
    help="Three published market studies, with the controls that their papers lack.",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)
for place, (name, (target, summary)) in enumerate(COMMANDS.items()):
    app.command(f"tapelab.cli.{target}", name=name, help=summary, sort_key=place)


def main(tokens: Sequence[str] | None = None) -> int:
    log_to_terminal()
    try:
        app(tokens, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        return _fail(_cause(error), 2)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        return _fail(str(error), 1)
    return 0


def _cause(error: CycloptsError) -> str:
    if isinstance(invalid := error.__cause__ or error.__context__, ValidationError):
        return explain(invalid)
    if isinstance(error, MissingArgumentError) and error.argument and not error.keyword:
        return f"{error.argument.name} is required; see `tapelab {' '.join(error.command_chain or ())} --help`"
    return str(error)


def _fail(message: str, status: int) -> int:
    print(f"tapelab: {message}", file=sys.stderr)
    return status


def script() -> int:
    """Prefect's own console would repeat every line, and print a traceback for bad input."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    try:
        status = main()
    except SystemExit as ended:
        if ended.code == INTERRUPTED:  # Python would wait for the threads of any steps that are still at work
            os._exit(INTERRUPTED)
        raise
    gc.freeze()  # or Python would spend half a second on collecting, only to exit
    return status
