"""Knowing a user's function, class or estimator by all that it uses.

The digest covers its source, less comments and layout, and in turn the helpers, constants, closures and defaults that
it names. So an edit to a helper changes it, while an edit to an unrelated function in the same file does not. A library
counts by name alone, so that a saved model outlives an upgrade.
"""

import ast
import copyreg
import dis
import hashlib
import inspect
import linecache
import os
import re
import sys
import uuid
from collections.abc import Collection, Iterable, Iterator, MappingView
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import polars as pl

from tapelab.own.files import is_library

_LONGEST_PATH = 4096


class Fingerprint(NamedTuple):
    digest: str
    # A digest of what else its result may depend on: libraries' versions, and the files that it names. It is new every
    # time if the code holds something that cannot be seen into, such as a connection, so that nothing stale is reused.
    context: str


def fingerprint(target: object, own_packages: Collection[str] = ()) -> Fingerprint:
    """`own_packages` count as the user's code even though they are installed."""
    walk = _Walk(own_packages)
    return Fingerprint(walk.digest(target)[:16], hashlib.sha256(repr(sorted(walk.context)).encode()).hexdigest()[:16])


class _Walk:
    """Every value is taken apart, down to text and numbers. One that cannot be hides nothing that lies beside it."""

    def __init__(self, own_packages: Collection[str]) -> None:
        self.own_packages = own_packages
        self.context: set[str] = set()
        self.visited: dict[object, int] = {}  # functions, classes and modules, which may refer to each other
        self.within: set[int] = set()  # the values that are being taken apart, one of which may hold itself

    def digest(self, value: Any) -> str:
        if isinstance(value, str | PurePath):
            self._note_file(value)
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return hashlib.sha256(b"b" + value if isinstance(value, bytes) else ascii(value).encode()).hexdigest()
        if id(value) in self.within:
            return "itself"
        self.within.add(id(value))
        try:
            return hashlib.sha256(" ".join(map(self.digest, self._parts(value))).encode()).hexdigest()
        finally:
            self.within.remove(id(value))

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition(value)
        if kind in (list, tuple) or isinstance(value, MappingView):
            return [kind.__name__, *value]
        if kind in (dict, MappingProxyType):
            return ["dict", *value, *value.values()]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if isinstance(value, pl.DataFrame | pl.Series):  # their own state depends on how they lie in memory
            return [pl.DataFrame(value).write_ndjson().encode()]
        if isinstance(value, pl.LazyFrame):
            return self._plan(value)
        if isinstance(value, pl.Expr) and "python_udf" in str(value):
            return self._unseen(str(value))
        if isinstance(value, property):
            return [value.fget, value.fset]
        if kind.__module__ in ("_thread", "weakref", "_weakrefset"):  # locks and caches change no result
            return [kind]
        if inspect.getattr_static(value, "__wrapped__", None) and not self._is_own(kind.__module__):
            return [kind, value.__wrapped__]  # such as a class method, a cached function, or Numba's
        try:
            reduced = copyreg.dispatch_table.get(kind, lambda one: one.__reduce_ex__(4))(value)
        except Exception:  # whatever its class raises to say that it cannot be copied
            return self._unseen(kind, getattr(value, "__dict__", None))
        return [reduced] if isinstance(reduced, str) else [*reduced[:3], *(list(more or ()) for more in reduced[3:5])]

    def _plan(self, frame: pl.LazyFrame) -> Iterable[object]:
        """A query of files counts by its plan, so that they may grow, and one of data in memory by its result."""
        plan = frame.explain(optimized=False)
        return self._unseen(re.sub(r".*ESTIMATED ROWS.*", "", plan)) if " SCAN" in plan else [frame.collect()]

    def _unseen(self, *parts: object) -> Iterable[object]:
        self.context.add(uuid.uuid4().hex)
        return parts

    def _definition(self, value: FunctionType | type | ModuleType) -> Iterable[object]:
        if isinstance(value, FunctionType):
            # A decorator's wrapper takes the name and module of what it wraps, but keeps its own globals.
            own, name = self._is_own(value.__globals__.get("__name__", "")), value.__code__.co_qualname
            made_for_user = "<locals>" in value.__qualname__ or self._is_own(value.__module__ or "")
        else:
            name = value.__name__
            own = made_for_user = self._is_own(name if isinstance(value, ModuleType) else value.__module__)
        if not (own or made_for_user):
            return [(getattr(value, "__module__", None) or "").partition(".")[0], getattr(value, "__qualname__", name)]
        if value in self.visited:
            return ["definition", self.visited[value]]
        self.visited[value] = len(self.visited)
        if not isinstance(value, FunctionType):
            members = {key: part for key, part in vars(value).items() if inspect.isroutine(part) or key[:2] != "__"}
            members.pop("_abc_impl", None)
            return [name, type(value), *value.__bases__, members] if isinstance(value, type) else [members]
        held = [value.__defaults__, value.__kwdefaults__, vars(value)]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # it is still empty
                held.append(cell.cell_contents)
        if not own:
            return [name, *held]
        for code in _nested(value.__code__):
            for constant in code.co_consts:
                if isinstance(constant, str):
                    self._note_file(constant)
        return [_source(value.__code__) or _instructions(value.__code__), *held, *self._named_by(value)]

    def _named_by(self, function: FunctionType) -> Iterator[object]:
        """The globals that it reads, and whatever it may take from the user's other modules."""
        values, attributes = [], set[str]()
        for code in _nested(function.__code__):
            attributes |= set(code.co_names)
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for place, step in enumerate(steps):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                    values.append(function.__globals__[step.argval])
                elif step.opname == "IMPORT_NAME":
                    level, names = steps[place - 2].argval, steps[place - 1].argval
                    with suppress(ImportError):
                        values.append(__import__(step.argval, function.__globals__, None, names, level))
        if attributes & {"globals", "eval", "exec", "import_module"}:
            self._unseen()
        opened = set()
        for value in values:  # which grows
            own_module = isinstance(value, ModuleType) and self._is_own(value.__name__)
            if not (own_module and "getattr" not in attributes and (taken := attributes & vars(value).keys())):
                yield value
            elif value not in opened:
                opened.add(value)
                values += [vars(value)[name] for name in sorted(taken)]

    def _is_own(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package in self.own_packages or not is_library(module):
            return True
        self.context.add(f"{package} {getattr(sys.modules.get(package), '__version__', '')}")
        return False

    def _note_file(self, name: str | PurePath) -> None:
        if len(str(name)) < _LONGEST_PATH and os.path.isfile(path := os.path.expanduser(name)):  # noqa: PTH111, PTH113
            status = Path(path).stat()
            self.context.add(f"{Path(path).absolute()} {status.st_size} {status.st_mtime_ns}")


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _source(code: CodeType) -> str | None:
    """None if there is none, or if its file was edited after Python had read it. A notebook's cell never is."""
    linecache.checkcache(code.co_filename)
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        if Path(code.co_filename).is_file() and code not in _nested(compile(tree, "", "exec", dont_inherit=True)):
            return None
    except SyntaxError:
        return None
    definitions = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) == code.co_firstlineno
    ]
    return ast.unparse(definitions[0]) if len(definitions) == 1 else None


def _instructions(code: CodeType) -> list[object]:
    """What stands in for source. It differs between versions of Python."""
    return [
        (part.co_code, part.co_names, part.co_varnames, [one for one in part.co_consts if type(one) is not CodeType])
        for part in _nested(code)
    ]
