"""A patient HTTP client: it keeps to a rate, retries what may pass, and waits as long as it is told to."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import httpx
import tenacity

from tapelab.fetch.params import Fetch
from tapelab.progress import log

T = TypeVar("T")
LONGEST_PAUSE = 60.0  # seconds, of our own choosing
LONGEST_WAIT = 900.0  # seconds, at the server's request


class FetchError(ConnectionError):
    """The service failed or refused. What was fetched before is kept."""


class Refused(FetchError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Passing(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, wait: float = 0.0, body: bytes = b"") -> None:
        super().__init__(message)
        self.wait, self.body = wait, body


class Client:
    def __init__(self, url: str, params: Fetch) -> None:
        self.url, self._params = url.rstrip("/"), params
        self.host = httpx.URL(url).host  # all that messages show, since a node's address can hold a key
        self._http = httpx.Client(timeout=60)
        self._next_request = 0.0

    def close(self) -> None:
        self._http.close()

    def persist(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it raises no passing failure."""
        backoff = tenacity.wait_exponential(self._params.pause, LONGEST_PAUSE)

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            seconds = max(backoff(state), getattr(error, "wait", 0.0))
            log.info("%s: %s; trying again in %.0f s", self.host, error, seconds)
            return seconds

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Passing),
            stop=tenacity.stop_after_attempt(self._params.attempts),
            wait=wait,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except Passing as error:
            raise FetchError(
                f"{self.host}: {error}, after {self._params.attempts} attempts. Run again to go on from here"
            ) from None

    @contextmanager
    def stream(self, path: str, method: str = "GET", **options: Any) -> Iterator[httpx.Response]:
        """One attempt."""
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + 1 / self._params.rate
        try:
            with self._http.stream(method, self.url + path, **options) as response:
                self._check(response, path)
                yield response
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise Passing(str(error) or type(error).__name__) from None

    def request(self, path: str, method: str = "GET", **options: Any) -> httpx.Response:
        """One attempt, with the whole body."""
        with self.stream(path, method, **options) as response:
            response.read()
        return response

    def json(self, path: str, method: str = "GET", **options: Any) -> Any:
        """One attempt."""
        try:
            return self.request(path, method, **options).json()
        except ValueError:
            raise Passing("the reply is not JSON") from None

    def _check(self, response: httpx.Response, path: str) -> None:
        if response.is_success:
            return
        status, wait = response.status_code, 0.0
        with suppress(ValueError):
            wait = float(response.headers.get("Retry-After", 0))
        if status == 418 or wait > LONGEST_WAIT:  # asking again during Binance's ban lengthens it
            raise Refused(f"{self.host} has blocked this machine for {wait:g} s (HTTP {status}); lower --rate", status)
        if status in (408, 429) or response.is_server_error:
            raise Passing(f"HTTP {status}", wait, response.read() if status == 500 else b"")
        reason = " ".join(response.read()[:200].decode(errors="replace").split())
        raise Refused(f"{self.host}{path} answered HTTP {status}: {reason}", status)
