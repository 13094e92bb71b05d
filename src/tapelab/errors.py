"""The kinds of error that are handled in different ways: bad input, a lost cache and a lost connection."""

import sys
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


class CacheLostError(OSError):
    """A cached file is missing or damaged. The run starts over, and makes it again."""


def is_transient(error: BaseException | None) -> bool:
    """Whether a connection failed or timed out, and so may come back.

    s3fs passes on botocore's and aiohttp's own errors, or raises another error from them.
    """
    kinds: list[type] = [ConnectionError, TimeoutError]
    if botocore := sys.modules.get("botocore.exceptions"):
        kinds += [botocore.ConnectionError, botocore.HTTPClientError, botocore.IncompleteReadError]
    if aiohttp := sys.modules.get("aiohttp.client_exceptions"):
        kinds += [aiohttp.ClientConnectionError, aiohttp.ClientPayloadError]
    return error is not None and (isinstance(error, tuple(kinds)) or is_transient(error.__cause__))


def explain(error: "ValidationError") -> str:
    """Each bad parameter by its option's name, without its value, which may be a secret."""
    causes: dict[str, str] = {}
    for fault in error.errors():
        cause = _PLAIN.get(fault["type"], fault["msg"]).removeprefix("Value error, ").removeprefix("Input ")
        causes.setdefault(f"--{str(fault['loc'][0]).replace('_', '-')}: " if fault["loc"] else "", cause)
    return "; ".join(option + cause for option, cause in causes.items())
