"""The Prefect server that a command talks to. Prefect is imported only once one is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from tapelab.deployments import embedded
from tapelab.errors import InputError

_embedded: embedded.Embedded | None = None  # one for the process


@contextmanager
def prefect_server(store: str | None = None) -> Iterator[None]:
    """The configured server, or else an embedded one."""
    from prefect import settings

    if settings.PREFECT_API_URL.value():
        require_reachable()
        yield
        return
    global _embedded
    server = _embedded = _embedded or embedded.start(_workspace(store))
    own: dict[Any, Any] = {
        settings.PREFECT_API_URL: server.api_url,
        settings.PREFECT_API_AUTH_STRING: server.auth_string,
        settings.PREFECT_LOCAL_STORAGE_PATH: server.folder,
        settings.PREFECT_LOGGING_TO_API_ENABLED: False,
    }
    with settings.temporary_settings(own):
        yield


def _workspace(root: str | None) -> Path:
    from tapelab.store.files import Store, digest_of

    store = Store(root)
    store.open()
    return store.workspace(f"cache/prefect/{digest_of(metadata.version('prefect').encode())}")


def require_reachable() -> None:
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError
    from prefect.settings import get_current_settings

    address = get_current_settings().api.url
    if not address:
        raise InputError("no Prefect server is configured; set PREFECT_API_URL, or start one with `tapelab serve`")
    with get_client(sync_client=True) as client:
        server = f"the Prefect server at {address.rpartition('@')[2]}"
        if client.api_healthcheck() is not None:
            raise InputError(f"{server} does not answer; start it, or unset PREFECT_API_URL")
        try:
            client.read_flows(limit=1)
        except PrefectHTTPStatusError as error:
            raise InputError(
                f"{server} answers {error.response.status_code}; check PREFECT_API_URL and PREFECT_API_AUTH_STRING"
            ) from None
