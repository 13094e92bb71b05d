"""The error that a user can mend."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(Exception):
    """Bad input or parameters. The message names the file or option and the cause; the command exits with 2."""


def explain(error: "ValidationError") -> str:
    """Each bad parameter by its option's name, without its value, which may be a secret."""
    lines = []
    for fault in error.errors():
        option = f"--{str(fault['loc'][0]).replace('_', '-')}: " if fault["loc"] else ""
        lines.append(option + fault["msg"].removeprefix("Value error, "))
    return "; ".join(lines)
