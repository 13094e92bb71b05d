"""Folders that tapelab writes for its users. Only files that it wrote itself are ever replaced."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError
from upath import UPath

from tapelab.errors import InputError

MARKER = ".tapelab.json"
STAGING = ".tapelab-staging-"
SIMULATED = "simulated input"


class Marker(BaseModel):
    format: int = 1
    holds: str  # in words, such as "a chain run"
    files: list[str]


def marker_of(folder: Path) -> Marker | None:
    try:
        return Marker.model_validate_json((folder / MARKER).read_bytes())
    except (OSError, ValidationError):
        return None


def simulation_of(study: str) -> str:
    return f"{study}'s {SIMULATED}"


def is_simulated(file: Path) -> bool:
    return any(
        (marker := marker_of(folder)) is not None
        and marker.holds.endswith(SIMULATED)
        and file.relative_to(folder).as_posix() in marker.files
        for folder in file.parents
    )


def without_results(files: list[UPath], named: UPath) -> list[UPath]:
    """Leave out the files that runs wrote into folders below the path or glob that the user `named`."""
    below = {folder for file in files for folder in file.parents} - {named, *named.parents}
    markers = {folder: marker_of(Path(str(folder))) for folder in below}
    results = {
        str(folder / name)
        for folder, marker in markers.items()
        if marker and not marker.holds.endswith(SIMULATED)
        for name in marker.files
    }
    return [file for file in files if str(file) not in results]


def require_writable(folder: Path, holds: str) -> None:
    """Refuse a folder that holds anything but an earlier result of the same kind."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with tempfile.TemporaryFile(dir=nearest):
            taken = nearest == folder and any(not path.name.startswith(STAGING) for path in folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be written as a folder: {error.strerror}") from error
    marker = marker_of(folder)
    if marker is None and taken:
        raise InputError(f"{folder} holds files that tapelab did not write; give --out a new or empty folder")
    if marker is not None and marker.holds != holds:
        raise InputError(f"{folder} holds {marker.holds}, which {holds} would replace; give --out another folder")


@contextmanager
def replacing(folder: Path, holds: str) -> Iterator[Path]:
    """A folder to write in. Its files replace the earlier result only once all of them are whole."""
    require_writable(folder, holds)
    folder.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=folder)).absolute()
    try:
        yield staging
        _move_in(staging, folder, holds)
    finally:
        shutil.rmtree(staging)


def _move_in(staging: Path, folder: Path, holds: str) -> None:
    new = {path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()}
    old = set(marker.files) if (marker := marker_of(folder)) else set()
    for name in sorted(new - old):
        if (folder / name).is_file():
            raise InputError(f"{folder / name} is in the way, and tapelab did not write it; move it and run again")

    def mark(files: set[str]) -> None:
        (staging / MARKER).write_text(Marker(holds=holds, files=sorted(files)).model_dump_json())
        (staging / MARKER).replace(folder / MARKER)

    def summary_first(name: str) -> bool:
        return name != "summary.json"

    # summary.json goes first and comes back last, so a folder that has one is whole.
    mark(old | new)
    for name in sorted(old, key=summary_first):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
            for emptied in Path(name).parents[:-1]:
                with suppress(OSError):
                    (folder / emptied).rmdir()
    for name in sorted(new, key=summary_first, reverse=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    mark(new)
