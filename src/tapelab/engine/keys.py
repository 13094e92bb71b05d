"""The cache key: everything that a step's result can depend on."""

import ctypes
import json
import sys
import threading
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import grimp

from tapelab.errors import InputError
from tapelab.imports import STARTED_NS, resolve
from tapelab.sources import SourceFile
from tapelab.store.files import digest_of
from tapelab.store.refs import Fields, Ref

CACHE_FORMAT = 2
_first_digests: dict[str, str | None] = {}  # of each module's source; None if an older one may have been imported
_reading = threading.Lock()


def key(code: str, device: str, arguments: dict[str, Any]) -> str:
    """Data counts by what it holds, wherever it lies."""
    return digest_of(json.dumps([CACHE_FORMAT, code, device, sorted(arguments.items())], default=_content).encode())[
        :40
    ]


def code_digest(module: str, function: str) -> str:
    """Of a function's name, the source of all that its module imports from our packages, and libraries' versions."""
    with _reading:
        ours = [name for name in sorted(_imported(module)) if _package(name) in ("tapelab", _package(module))]
        return digest_of(json.dumps([module, function, list(map(_source_digest, ours)), versions(module)]).encode())


@cache
def versions(module: str) -> dict[str, str]:
    libraries = {"polars", *map(_package, _imported(module))} - {"tapelab", _package(module)}
    return {name: metadata.version(name) for one in sorted(libraries) for name in _distributions().get(one, [])}


@cache
def device_kind() -> str:
    """Where PyTorch trains in this process. It is slow to import, so it is asked only if NVIDIA's driver is there."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "cpu"
    return "cuda" if resolve("torch").cuda.is_available() else "cpu"


def _content(value: Ref | Fields | SourceFile) -> Any:
    if isinstance(value, Ref):
        return {"$ref": value.digest}
    return value.by_name if isinstance(value, Fields) else {"$file": value.identity}


def _source_digest(module: str) -> str:
    """The file is found by its path, since asking Python for it would import its parents."""
    package, *inner = module.split(".")
    path = Path(__import__(package).__path__[0], *inner)
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    digest = digest_of(path.read_bytes())
    edited_since_import = module in sys.modules and path.stat().st_ctime_ns > STARTED_NS
    if _first_digests.setdefault(module, None if edited_since_import else digest) != digest:
        raise InputError(f"{path} has changed since this process started, so it may be running older code; restart it")
    return digest


@cache
def _imported(module: str) -> set[str]:
    return {module, *_graph(_package(module)).find_upstream_modules(module)}


@cache
def _graph(package: str) -> grimp.ImportGraph:
    return grimp.build_graph(*sorted({"tapelab", package}), include_external_packages=True, cache_dir=None)


def _package(module: str) -> str:
    return module.partition(".")[0]


_distributions = cache(metadata.packages_distributions)
