"""The one check of a stored format's version."""

from tapelab.errors import InputError


def require_known_format(found: object, newest: int, what: object) -> None:
    """Every format up to the `newest` opens. `what` is the file, or words for it."""
    if isinstance(found, int) and found > newest:
        raise InputError(f"{what} has format {found}, from a newer tapelab; upgrade to read it")
