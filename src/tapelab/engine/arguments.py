"""A step's arguments on their way through JSON, so that the function sees nothing that its key does not."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import polars as pl
from pydantic_core import to_jsonable_python

from tapelab.engine.promises import Promise, reference
from tapelab.schemas.table import DataFrame
from tapelab.sources import SourceFile
from tapelab.store.files import Store, shape_of
from tapelab.store.refs import Fields, Ref

T = TypeVar("T")
WORKSPACE = Path("$workspace")  # as an argument, it becomes a local folder that outlives a killed step


class Parts(Mapping[Any, Any]):
    """Partitions by name. Each access reads one, so a pass over them holds one at a time."""

    def __init__(self, stored: Mapping[Any, Any], read: Callable[[Any], Any]) -> None:
        self._stored, self._read = stored, read

    def __getitem__(self, name: Any) -> Any:
        return self._read(self._stored[name])

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[Any]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


def load(promise: T, kind: type[T] | None = None) -> T:
    """Wait for a small result that the flow must decide on. A value that is kept as JSON is rebuilt as `kind`."""
    assert isinstance(promise, Promise), "only a step's result can be loaded"
    return decode(reference(promise), kind or Any, promise._producer.store, [])


def encode(value: Any, promised: Callable[[Promise], Any]) -> Any:
    """A copy made of plain values and users' files, in which each promise is replaced by `promised(promise)`."""
    if isinstance(value, Promise):
        return promised(value)
    if isinstance(value, SourceFile):
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(name): encode(item, promised) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item, promised) for item in value]
    return to_jsonable_python(sorted(value) if isinstance(value, set | frozenset) else value)


def decode(value: Any, hint: Any, store: Store, files: list[SourceFile]) -> Any:
    """Rebuild an argument as its annotation says. The users' files in it are added to `files`."""
    if value is None:
        return None
    if len(kinds := alternatives(hint)) == 1:
        (hint,) = kinds
    if get_origin(hint) is Callable:
        return partial(decode, value, get_args(hint)[-1], store, files)
    if isinstance(value, Ref):
        return store.load(value, hint)
    if isinstance(value, SourceFile):
        files.append(value)
        return value
    if isinstance(value, Fields):
        value = value.by_name
    if hasattr(hint, "_fields") and isinstance(value, dict):
        hints = get_type_hints(hint)
        return hint(**{name: decode(item, hints[name], store, files) for name, item in value.items()})
    if not (_holds_data(value) or _names_table(hint)):
        return shape_of(hint).validate_python(value)
    inner = get_args(hint)
    if isinstance(value, list):
        return [decode(item, inner[0] if inner else Any, store, files) for item in value]
    name_hint, item_hint = (str, *inner)[-2:] if inner else (str, Any)
    names = shape_of(list[name_hint]).validate_python(list(value))  # type: ignore[valid-type]
    read = partial(decode, hint=item_hint, store=store, files=files)
    parts = Parts(dict(zip(names, value.values(), strict=True)), read)
    return dict(parts) if get_origin(hint) is dict else parts


def alternatives(hint: Any) -> list[Any]:
    """The members of a union other than None, or else the hint itself."""
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return [member for member in members if member is not NoneType]


@cache
def _names_table(hint: Any) -> bool:
    """Whether a table is anywhere within the annotation, which pydantic then cannot rebuild."""
    inner = get_type_hints(hint).values() if hasattr(hint, "_fields") else get_args(hint)
    return hint is pl.DataFrame or get_origin(hint) is DataFrame or any(map(_names_table, inner))


def _holds_data(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_data, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Ref | Fields | SourceFile)
