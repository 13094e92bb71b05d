"""The error that a user can mend."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# By the type of pydantic's error.
_PLAIN = {
    "missing": "required",
    "too_short": "needs a value",
    "extra_forbidden": "no such option",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number",
    "date_from_datetime_parsing": "should be a date such as 2024-01-31",
    "date_from_datetime_inexact": "should be a date such as 2024-01-31",
}


class InputError(Exception):
    """Bad input or parameters. The message names the file or option and the cause; the command exits with 2."""


def explain(error: "ValidationError") -> str:
    """Each bad parameter by its option's name, without its value, which may be a secret."""
    causes: dict[str, str] = {}
    for fault in error.errors():
        cause = _PLAIN.get(fault["type"], fault["msg"]).removeprefix("Value error, ").removeprefix("Input ")
        causes.setdefault(f"--{str(fault['loc'][0]).replace('_', '-')}: " if fault["loc"] else "", cause)
    return "; ".join(option + cause for option, cause in causes.items())
