"""Knowing a user's function, class or estimator by all that it uses.

The digest covers its source, less comments and layout, and in turn the helpers, constants, closures and defaults that
it names. So an edit to a helper changes it, while an edit to an unrelated function in the same file does not. A library
counts by name alone, so that a saved model outlives an upgrade.
"""

import ast
import dis
import hashlib
import inspect
import io
import linecache
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import polars as pl

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_LONGEST_PATH = 4096


class Fingerprint(NamedTuple):
    digest: str
    context: str  # a digest of what else its result may depend on: libraries' versions, and the files that it names


def fingerprint(target: object, own_packages: Collection[str] = ()) -> Fingerprint:
    """`own_packages` count as the user's code even though they are installed."""
    walk = _Walk(own_packages)
    return Fingerprint(walk.digest(target)[:16], hashlib.sha256(repr(sorted(walk.context)).encode()).hexdigest()[:16])


class _Walk:
    """pickle's traversal reaches every part of any object. Its bytes are only hashed, and never kept or loaded."""

    def __init__(self, own_packages: Collection[str]) -> None:
        self.own_packages = own_packages
        self.context: set[str] = set()
        self.visited: dict[object, int] = {}  # functions and classes, which may refer to each other

    def digest(self, value: object) -> str:
        walk, buffer = self, io.BytesIO()

        class Describer(pickle.Pickler):
            def persistent_id(self, part: object) -> str | None:
                return walk.describe(part)

        describer = Describer(buffer, protocol=4)
        describer.fast = True  # with no memo, equal values give equal bytes whether or not they are one object
        try:
            describer.dump(value)
        except Exception:  # a connection, a lock or a cycle has no value to compare, so the parts around it must do
            parts = getattr(value, "__dict__", {})
            plain = {name: part for name, part in parts.items() if isinstance(part, str | int | float | FunctionType)}
            return self._of_parts(type(value), *plain, *plain.values())
        return hashlib.sha256(buffer.getvalue()).hexdigest()

    def describe(self, value: Any) -> str | None:
        """None leaves the value to pickle."""
        if isinstance(value, str | PurePath):
            self._note_file(value)
        elif isinstance(value, set | frozenset):
            return repr(sorted(map(self.digest, value)))
        elif isinstance(value, pl.DataFrame | pl.Series):  # their pickles depend on how they lie in memory
            return hashlib.sha256(pl.DataFrame(value).write_ndjson().encode()).hexdigest()
        elif isinstance(value, ModuleType):
            return "a module of the user's" if self._is_own(value.__name__) else value.__name__
        elif isinstance(value, FunctionType | type):
            return self._definition(value)
        elif isinstance(value, property):
            return self._of_parts(value.fget, value.fset)
        elif callable(value) and inspect.getattr_static(value, "__wrapped__", None):  # such as a cache, or Numba's
            return self.digest(value.__wrapped__)
        return None

    def _definition(self, value: FunctionType | type) -> str:
        # A decorator's wrapper takes the name and module of what it wraps, but keeps its own globals.
        module = value.__module__ if isinstance(value, type) else value.__globals__.get("__name__", "")
        if not self._is_own(module):
            wrapped = vars(value).get("__wrapped__") if isinstance(value, FunctionType) else None
            return self._of_parts(module.partition(".")[0], value.__qualname__, wrapped)
        if value in self.visited:
            return f"definition {self.visited[value]}"
        self.visited[value] = len(self.visited)
        if isinstance(value, type):
            members = {name: part for name, part in vars(value).items() if inspect.isroutine(part) or name[:2] != "__"}
            members.pop("_abc_impl", None)
            return self._of_parts(value.__name__, *value.__bases__, *members, *members.values())
        for code in _nested(value.__code__):
            for constant in code.co_consts:
                if isinstance(constant, str):
                    self._note_file(constant)
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # it is still empty
                cells.append(cell.cell_contents)
        text = _source(value.__code__) or _instructions(value.__code__)
        return self._of_parts(text, value.__defaults__, value.__kwdefaults__, *cells, *self._named_by(value))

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
        opened = set()
        for value in values:  # which grows
            yield value
            if isinstance(value, ModuleType) and value not in opened and self._is_own(value.__name__):
                opened.add(value)
                values += [vars(value)[name] for name in sorted(attributes & vars(value).keys())]

    def _is_own(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package == "__main__" or package in self.own_packages:
            return True
        file = getattr(sys.modules.get(module), "__file__", None)
        if package == "tapelab" or (file.startswith(_INSTALLED) if file else package in sys.stdlib_module_names):
            self.context.add(f"{package} {getattr(sys.modules.get(package), '__version__', '')}")
            return False
        return True

    def _note_file(self, name: str | PurePath) -> None:
        if len(str(name)) < _LONGEST_PATH and os.path.isfile(path := os.path.expanduser(name)):  # noqa: PTH111, PTH113
            status = Path(path).stat()
            self.context.add(f"{Path(path).absolute()} {status.st_size} {status.st_mtime_ns}")

    def _of_parts(self, *parts: object) -> str:
        return hashlib.sha256(" ".join(map(self.digest, parts)).encode()).hexdigest()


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
