"""Three published market studies, with the controls that their papers lack.

`read` gives files as a frame, `simulate` writes some, `run` and `score` run a study, and `load_run` opens its results.
`sweep` runs a grid, and `compare` judges runs together. `read_record` gives what a market's models have predicted.
"""

import os
from typing import TYPE_CHECKING, Any

from tapelab.imports import resolve

if TYPE_CHECKING:
    from tapelab.notebook import read_record, run, score, simulate, sweep
    from tapelab.readers.frames import read
    from tapelab.results import load_run
    from tapelab.sweeps.comparison import compare

__all__ = ["compare", "load_run", "read", "read_record", "run", "score", "simulate", "sweep"]

# Each is imported on first use. No step may use them by these names, or its cache key would cover all of them.
_MODULES = {"compare": "sweeps.comparison", "load_run": "results", "read": "readers.frames"}
_MODULES |= dict.fromkeys(["read_record", "run", "score", "simulate", "sweep"], "notebook")

# Prefect reads these as it is imported. Its analytics are on by default, and its embedded server
# can need longer to start than the 20 s that it allows itself.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "300")
os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "tapelab")
os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tapelab' has no attribute {name!r}")
    return resolve(f"tapelab.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
