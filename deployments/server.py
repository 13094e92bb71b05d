"""Reaching the Prefect server that is configured."""

from prefect import get_client
from prefect.exceptions import PrefectHTTPStatusError
from prefect.settings import get_current_settings

from tapelab.errors import InputError


def require_reachable() -> None:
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
