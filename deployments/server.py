"""The Prefect server that a command talks to. Prefect is imported only once one is needed."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import httpx

from tapelab.deployments import embedded, history
from tapelab.errors import InputError
from tapelab.params import FlowParams, ScoreParams
from tapelab.store.files import Store
from tapelab.sweeps.grid import Sweep

_embedded: embedded.Embedded | None = None  # one for the process


def run_tracked(import_flow: Callable[[], Any], params: FlowParams | Sweep) -> Any:
    """Run a flow on the configured server, or else on an embedded one, which does not depend on `tapelab serve`.

    The flow is imported only once the embedded server is on its way, since both take seconds.
    """
    from prefect import settings
    from prefect.exceptions import PrefectHTTPStatusError

    if settings.PREFECT_API_URL.value():
        require_reachable()
        return _named(import_flow())(params)
    try:
        home = history.open_history(store := Store())
    except (InputError, OSError):  # TAPELAB_HOME cannot be written, which a run with a store of its own does not need
        (store := Store(params.store)).open()
        home = history.open_history(store)
    with suppress(FileNotFoundError):
        if answers(reports := (home / history.REPORTS_FILE).read_text()):
            os.environ.setdefault("TAPELAB_REPORTS_URL", reports)
    global _embedded
    server = _embedded = _embedded or embedded.start(home)
    flow = _named(import_flow()).with_options(on_running=[lambda flow, flow_run, state: server.watch(flow_run.id)])
    own: dict[Any, Any] = {
        settings.PREFECT_API_URL: server.api_url,
        settings.PREFECT_API_AUTH_STRING: server.auth_string,
    }
    try:
        server.wait_until_ready()
        with settings.temporary_settings(own):
            return flow(params)
    except (embedded.NotStartedError, PrefectHTTPStatusError) as error:
        history.open_history(store, read_whole=True)
        raise OSError(f"the Prefect server for this command failed; see {server.log_file}, or run again") from error


def _named(flow: Any) -> Any:
    """The same flow, whose run is named and ends with its verdict, as a deployed one does."""
    from prefect import Flow
    from prefect.states import Completed

    from tapelab.deployments import tracking
    from tapelab.deployments.outcomes import Outcome, Trigger, outcome_of, subject_of
    from tapelab.results import Summary

    def run(params: Any) -> Any:
        scored = isinstance(params, ScoreParams)
        now = Trigger("", datetime.now(UTC), scheduled=False)
        subject = subject_of(flow.name, flow.fn.__name__, params.model_dump(mode="json"), now)
        with tracking.tracked(subject) as finish:
            result = flow.fn(params)
            outcome = (
                outcome_of(result, params.out, scored)
                if isinstance(result, Summary)
                else Outcome(result.summary.message, out=result.folder)
            )
            return Completed(message=finish(outcome).message, data=result)

    return Flow(run, name=flow.name, description=flow.description, persist_result=False, validate_parameters=False)


def answers(address: str) -> bool:
    try:
        return httpx.get(f"{address}/health", trust_env=False).is_success
    except (httpx.TransportError, httpx.InvalidURL):
        return False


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
