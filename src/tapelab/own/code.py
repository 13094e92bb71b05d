"""A user's own code: finding it, handing it to steps, and knowing it again when a saved model needs it."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from tapelab.errors import InputError
from tapelab.imports import importing
from tapelab.own import files
from tapelab.progress import log

ENTRY_POINTS = "tapelab.ideas"

_opened: dict[tuple[str, str], Any] = {}  # by a `Code`'s digest and context
_modules: dict[tuple[str, str], dict[str, ModuleType]] = {}  # beside its file, whose names another folder's may share


class Stamp(BaseModel):
    """What a model's card keeps of the code that it needs. It holds no code, and no path from which any is loaded."""

    model_config = ConfigDict(frozen=True)

    name: str
    digest: str
    installed: bool = False  # whether `name` is an entry point's


class Code(BaseModel):
    """A reference to a function, class or estimator, which a step takes as an argument and so has in its cache key."""

    model_config = ConfigDict(frozen=True)

    name: str
    origin: Literal["file", "installed", "memory"]
    file: str | None = None
    digest: str  # this and the next are a `Fingerprint`
    context: str

    @classmethod
    def of(cls, option: Any) -> "Code | None":
        """From an option's value: `FILE.py:name`, an entry point's name, or the object itself. A file is run."""
        if option is None or isinstance(option, Code):
            return option
        with importing(), files.no_cached_bytecode():
            return cls._open(option)

    @classmethod
    def _open(cls, option: Any) -> "Code":
        from tapelab.own.fingerprint import fingerprint

        fields: dict[str, Any]
        if not isinstance(option, str):
            target, fields = option, {"origin": "memory", "name": getattr(option, "__name__", type(option).__name__)}
        elif is_file_reference(option):
            path, _, name = option.rpartition(":")
            file = Path(path).expanduser().absolute()
            target, fields = _from_file(file, name), {"origin": "file", "name": name, "file": str(file)}
        else:
            target, fields = _from_entry_point(option), {"origin": "installed", "name": option}
        modules = [point.module for point in metadata.entry_points(group=ENTRY_POINTS)]
        modules += [target.__module__ or ""] if isinstance(target, FunctionType) else []
        code = cls(**fields, **fingerprint(target, {module.partition(".")[0] for module in modules})._asdict())
        _opened[code.digest, code.context] = target
        _modules[code.digest, code.context] = files.modules_beside(Path(code.file).parent) if code.file else {}
        return code

    def load(self) -> Any:
        """The object itself. Another process finds it again by its file or entry point."""
        if (self.digest, self.context) in _opened:
            sys.modules.update(_modules.get((self.digest, self.context), {}))
            return _opened[self.digest, self.context]
        if self.origin == "memory":
            raise InputError(f"a worker cannot see {self.name}; put it in a file, and name it as FILE.py:{self.name}")
        here = Code.of(f"{self.file}:{self.name}" if self.file else self.name)
        if here is None or here.digest != self.digest:
            raise InputError(f"a worker has other code for {self.name} than its run; install the same on all")
        return _opened.setdefault((self.digest, self.context), here.load())

    @contextmanager
    def blamed(self, doing: str = "") -> Iterator[None]:
        """An error within is the user's code's, and so is bad input. `doing` is words such as "on BAC/2013-10-07"."""
        with _blaming(f"{self.name} {doing}".strip()):
            yield

    @property
    def stamp(self) -> Stamp:
        return Stamp(name=self.name, digest=self.digest, installed=self.origin == "installed")

    def __str__(self) -> str:
        return f"{f'{self.file}:' if self.file else ''}{self.name} ({self.digest})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A child process that is sent the reference is sent a notebook's object with it."""
        return _arrived, (self.model_dump(), self.load() if self.origin == "memory" else None)


def is_file_reference(option: str) -> bool:
    return option.rpartition(":")[0].endswith(".py")


def code_for(needed: Stamp | None, option: Any, name: str) -> Code | None:
    """The code that a saved model needs, from the value of the option `name`. An entry point need not be named again.

    Only what the user names, or has installed for tapelab, is ever run.
    """
    if needed is None:
        if option is not None:
            log.warning("the model needs no --%s, so that option is not used", name)
        return None
    if option is None and not needed.installed:
        raise InputError(f"the model was trained with your own {needed.name}; give it again, with --{name}")
    code = Code.of(_require_installed(needed.name).name if option is None else option)
    if code is None or code.digest != needed.digest:
        raise InputError(
            f"--{name}: {code} is not what the model was trained with, {needed.name} ({needed.digest}): its source, or "
            "that of something it uses, has changed. Restore it, or run the study again"
        )
    return code


def _arrived(fields: dict[str, Any], target: Any) -> Code:
    code = Code(**fields)
    if target is not None:
        _opened[code.digest, code.context] = target
    return code


def _require_installed(name: str) -> metadata.EntryPoint:
    points = metadata.entry_points(group=ENTRY_POINTS)
    if name not in points.names:
        installed = ", ".join(sorted(points.names)) or "none"
        raise InputError(f"no installed package has the {ENTRY_POINTS} entry point {name!r} (installed: {installed})")
    return points[name]


def _from_entry_point(name: str) -> Any:
    point = _require_installed(name)
    with _blaming(f"the entry point {name}"):
        return point.load()


def _from_file(file: Path, name: str) -> Any:
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    with _blaming(file.name):
        module = files.run_afresh(file)
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name!r}")
    return getattr(module, name)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        library = ("site-packages", "tapelab/own/", "contextlib.py", "<frozen")
        own = [frame for frame in frames if not any(part in frame.filename for part in library)]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise InputError(f"{what} raised {type(error).__name__}{where}: {error}") from error
