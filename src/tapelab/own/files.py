"""Running a user's Python file as it is now, with its helpers, in a process that may have run an older one."""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import invalidate_caches, util
from pathlib import Path
from types import ModuleType

from tapelab.imports import STARTED_NS

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_folders: set[Path] = set()  # of the files that have been run
_added: list[str] = []  # to `sys.path`, for the last of them


def is_library(module: str) -> bool:
    package, file = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None)
    installed = file.startswith(_INSTALLED) if isinstance(file, str) else package in sys.stdlib_module_names
    return package != "__main__" and (package == "tapelab" or installed)


def run_afresh(file: Path) -> ModuleType:
    """As a module of its own name, which may import those beside it."""
    _folders.add(file.parent)
    _forget_helpers()
    sys.path[:] = [entry for entry in sys.path if entry not in _added]
    _added[:] = [] if str(file.parent) in sys.path else [str(file.parent)]
    sys.path += _added
    invalidate_caches()
    module = ModuleType(_module_name(file))
    module.__file__ = str(file)
    module.__spec__ = util.spec_from_file_location(module.__name__, file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def modules_beside(folder: Path) -> dict[str, ModuleType]:
    """The loaded modules and packages that are imported from the folder."""
    return {name: sys.modules[name] for name, file in _own_modules().items() if _root(name, file) == folder}


@contextmanager
def no_cached_bytecode() -> Iterator[None]:
    """Python would trust it after an edit that keeps a file's size, within the same second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def _forget_helpers() -> None:
    """Those beside any file that has been run, and the user's packages elsewhere that have been edited."""
    loaded = _own_modules()
    stale = {
        name.partition(".")[0]
        for name, file in loaded.items()
        if _root(name, file) in _folders or (file.exists() and file.stat().st_ctime_ns > STARTED_NS)
    }
    for name in (name for name in list(sys.modules) if name.partition(".")[0] in stale):
        del sys.modules[name]
        if name in loaded:
            with suppress(OSError):
                Path(util.cache_from_source(str(loaded[name]))).unlink()


def _own_modules() -> dict[str, Path]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return {
        name: Path(file).absolute()
        for name, file in files.items()
        if isinstance(file, str) and file.endswith(".py") and not name.endswith("main__") and not is_library(name)
    }


def _root(module: str, file: Path) -> Path | None:
    """The folder from which the module is imported."""
    depth = module.count(".") + (file.name == "__init__.py")
    return file.parents[depth] if depth < len(file.parents) else None


def _module_name(file: Path) -> str:
    """As `import` would name it, unless that would hide another module, as a file called signal.py would."""
    if file.stem.isidentifier() and file.stem != "__main__":
        other = util.find_spec(file.stem)
        if other is None or Path(other.origin or "") == file:
            return file.stem
    return f"own_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
