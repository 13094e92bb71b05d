"""What a flow holds in place of a step's result.

To mypy a step is its plain function, so a promise has the type of the value that it stands for. A flow may pick a
field or a partition from it and hand it to another step without waiting. To look at the value, it calls `load`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from tapelab.store.files import Store
from tapelab.store.refs import Fields, Ref


class Producer(Protocol):
    @property
    def store(self) -> Store: ...

    def outputs(self) -> Any:
        """Wait until the work is done, and return the references to its results."""


@dataclass(frozen=True)
class Stored:
    """A result that no step of this run made."""

    store: Store
    ref: Ref

    def outputs(self) -> Ref:
        return self.ref


class Promise(Mapping[str, Any]):
    """`len` and iteration wait for the step, and give a table's number of rows or the names of its partitions."""

    __slots__ = ("_path", "_producer")  # a flow holds millions

    def __init__(self, producer: Producer, *path: Any) -> None:
        self._producer, self._path = producer, path

    def __getattr__(self, field: str) -> "Promise":
        if field.startswith("_"):
            raise AttributeError(field)
        return self[field]

    def __getitem__(self, name: Any) -> "Promise":
        return Promise(self._producer, *self._path, name)

    def __call__(self) -> "Promise":
        """An output that the function gives as a function is stored as its value."""
        return self

    def __iter__(self) -> Iterator[Any]:
        if isinstance(stored := reference(self), list):  # within a JSON value; its items are promises too
            return map(self.__getitem__, range(len(stored)))
        return map(self.__getitem__, stored.by_name) if isinstance(stored, Fields) else iter(self._partitions())

    def __len__(self) -> int:
        stored = reference(self)
        return stored.rows if isinstance(stored, Ref) and stored.rows is not None else len(self._partitions())

    def __bool__(self) -> bool:
        return bool(self._partitions())

    def __contains__(self, name: object) -> bool:
        return name in self._partitions()

    def __eq__(self, other: object) -> bool:
        raise TypeError("a step's result cannot be compared until the flow has load()ed it")

    def _asdict(self) -> dict[str, "Promise"]:
        return {field: self[field] for field in reference(self).by_name}

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def _partitions(self) -> dict[str, Any]:
        if not isinstance(stored := reference(self), dict):
            raise TypeError("this result of a step has no partitions; the flow must load() it to look at it")
        return stored


def reference(promise: Any) -> Any:
    """Wait for a promised result, and return what the store has of it: a `Ref`, its partitions or its `Fields`."""
    stored = promise._producer.outputs()
    for name in promise._path:
        if isinstance(stored, Ref) and stored.rows is not None and name == "height":
            return stored.rows
        if isinstance(stored, Ref):  # a field within a JSON value
            stored = promise._producer.store.load(stored)
        stored = (stored.by_name if isinstance(stored, Fields) else stored)[name]
    return stored
