"""A step's arguments on their way through JSON, so that the function sees nothing that its key does not."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from tapelab.sources import SourceFile
from tapelab.store.files import Store, digest_of
from tapelab.store.refs import Ref

REF, FILE = "$ref", "$file"


class Parts(Mapping[Any, Any]):
    """Partitions by name. Each access reads one, so a pass over them holds one at a time."""

    def __init__(self, store: Store, refs: Mapping[Any, Ref], kind: Any = Any) -> None:
        self._store, self._refs, self._kind = store, refs, kind

    def __getitem__(self, name: Any) -> Any:
        return self._store.load(self._refs[name], self._kind)

    def __contains__(self, name: object) -> bool:
        return name in self._refs

    def __iter__(self) -> Iterator[Any]:
        return iter(self._refs)

    def __len__(self) -> int:
        return len(self._refs)


def digests(given: Mapping[str, Any]) -> dict[str, str]:
    """For the key: data counts by what it holds, wherever it lies."""
    return {
        name: digest_of(json.dumps(_to_json(value, lambda ref: ref.digest, lambda file: file.identity)).encode())
        for name, value in given.items()
    }


def encode(value: Any) -> Any:
    return _to_json(value, to_jsonable_python, SourceFile.model_dump)


def decode(value: Any, hint: Any, store: Store, files: list[SourceFile]) -> Any:
    """Rebuild an argument as its annotation says. The users' files in it are added to `files`."""
    if value is None:
        return None
    if get_origin(hint) in (Union, UnionType) and len(kinds := set(get_args(hint)) - {NoneType}) == 1:
        (hint,) = kinds
    if _is(REF, value):
        return store.load(Ref(**value[REF]), hint)
    if _is(FILE, value):
        files.append(SourceFile(**value[FILE]))
        return files[-1]
    if not _holds_data(value):
        return _validate(value, hint)
    inner = get_args(hint)
    if isinstance(value, list):
        return [decode(item, inner[0] if inner else Any, store, files) for item in value]
    name_hint, item_hint = inner or (Any, Any)
    names = _validate(list(value), list[name_hint])  # type: ignore[valid-type]
    if all(_is(REF, item) for item in value.values()):
        return Parts(
            store, {name: Ref(**item[REF]) for name, item in zip(names, value.values(), strict=True)}, item_hint
        )
    return {name: decode(item, item_hint, store, files) for name, item in zip(names, value.values(), strict=True)}


def _validate(value: Any, hint: Any) -> Any:
    return _holder_of(hint).validate_python([value])[0]


@cache
def _holder_of(hint: Any) -> TypeAdapter[tuple[Any]]:
    return TypeAdapter(tuple[hint], config={"arbitrary_types_allowed": True})


def _to_json(value: Any, ref: Callable[[Ref], Any], file: Callable[[SourceFile], Any]) -> Any:
    if isinstance(value, Ref):
        return {REF: ref(value)}
    if isinstance(value, SourceFile):
        return {FILE: file(value)}
    if isinstance(value, Mapping):
        return {str(name): _to_json(item, ref, file) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item, ref, file) for item in value]
    return to_jsonable_python(sorted(value) if isinstance(value, set | frozenset) else value)


def _is(tag: str, value: Any) -> bool:
    return isinstance(value, dict) and tag in value


def _holds_data(value: Any) -> bool:
    if isinstance(value, dict):
        return REF in value or FILE in value or any(map(_holds_data, value.values()))
    return isinstance(value, list) and any(map(_holds_data, value))
