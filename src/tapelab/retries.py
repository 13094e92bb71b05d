"""Trying again after a lost connection."""

from collections.abc import Callable
from typing import Any, TypeVar

import tenacity

from tapelab.errors import is_transient
from tapelab.progress import log

T = TypeVar("T")
RETRY_SECONDS = [5.0, 30.0]


def retrying(work: Callable[..., T], *arguments: Any) -> T:
    """A lost connection may come back. Bad input, a bug or a full disk would only fail again."""

    def give_up(attempts: tenacity.RetryCallState) -> None:
        """The error has no transient cause, so a retry around this one does not begin again."""
        error = attempts.outcome.exception() if attempts.outcome else None
        raise OSError(f"the connection failed {attempts.attempt_number} times: {error}") from None

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_transient),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, RETRY_SECONDS)),
        stop=tenacity.stop_after_attempt(len(RETRY_SECONDS) + 1),
        before_sleep=lambda attempts: log.warning("a connection failed; trying again in %g s", attempts.upcoming_sleep),
        retry_error_callback=give_up,
    )(work, *arguments)
