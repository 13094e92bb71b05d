"""The cache key: everything that a step's result can depend on."""

import json
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

import grimp

from tapelab.store.files import digest_of

CACHE_FORMAT = 1


def key(name: str, modules: tuple[str, ...], arguments: dict[str, str]) -> str:
    """`modules` hold the step's function and schemas; `arguments` are digests."""
    return digest_of(json.dumps([CACHE_FORMAT, name, code_digest(modules), arguments], sort_keys=True).encode())[:40]


@cache
def code_digest(modules: tuple[str, ...]) -> str:
    """Of these modules' source, all that they import from their own packages, and other libraries' versions."""
    sources = {name: digest_of(_source(name)) for name in _imported(modules) if _package(name) in _packages(modules)}
    return digest_of(json.dumps([sources, versions(modules)], sort_keys=True).encode())


def versions(modules: tuple[str, ...]) -> dict[str, str]:
    libraries = {"polars", *map(_package, _imported(modules))} - set(_packages(modules))
    return {name: _version(name) for library in sorted(libraries) for name in _distributions().get(library, [])}


@cache
def _imported(modules: tuple[str, ...]) -> set[str]:
    graph = _graph(_packages(modules))
    return set(modules).union(*map(graph.find_upstream_modules, modules))


@cache
def _graph(packages: tuple[str, ...]) -> grimp.ImportGraph:
    return grimp.build_graph(*packages, include_external_packages=True, cache_dir=None)


def _source(module: str) -> bytes:
    """Found by its path, since asking Python for it would import its parents."""
    package, *inner = module.split(".")
    path = Path(__import__(package).__path__[0], *inner)
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()


def _package(module: str) -> str:
    return module.partition(".")[0]


def _packages(modules: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({"tapelab", *map(_package, modules)}))


_distributions = cache(metadata.packages_distributions)
_version = cache(metadata.version)
