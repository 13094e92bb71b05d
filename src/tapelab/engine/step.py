"""A plain function as a step, which a flow calls without importing it."""

import ast
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

current_graph: ContextVar[Any] = ContextVar("current_graph")  # the `Graph` of the run that is going on


@dataclass(frozen=True)
class Step:
    module: str
    function: str
    gpu: bool = False

    @property
    def name(self) -> str:
        """As the cache and the summary know it, such as `chain.describe_day`."""
        return f"{self.module.removeprefix('tapelab.').partition('.')[0]}.{self.function}"

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        """Add this call to the run's graph, and return the promise of its result."""
        if (graph := current_graph.get(None)) is None:
            raise RuntimeError(f"{self.name} is a step only within a run; elsewhere, import it from {self.module}")
        return graph.call(self, {str(place): value for place, value in enumerate(positional)} | keywords)


def declare_steps(namespace: dict[str, Any], gpu: bool = False) -> None:
    """Make a step of each function that a module imports under `if TYPE_CHECKING`.

    mypy and editors follow those imports to the functions. Python does not, until a step has work to do.
    """
    source = ast.parse(Path(namespace["__file__"]).read_bytes())
    for line in (line for block in source.body if isinstance(block, ast.If) for line in block.body):
        if isinstance(line, ast.ImportFrom):
            namespace |= {one.asname or one.name: Step(str(line.module), one.name, gpu) for one in line.names}
