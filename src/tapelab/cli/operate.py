"""The commands that operate tapelab through Prefect."""

import os
from contextlib import suppress
from typing import Annotated, Literal

from cyclopts import Parameter, validators

CONSOLE_LEVEL = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"
Port = Annotated[int, Parameter(validator=validators.Number(gte=1, lt=65535))]
Limit = Annotated[int, Parameter(validator=validators.Number(gte=1))]


def serve(*, port: Port = 4200) -> None:
    """Start a Prefect server, a cpu and a gpu worker and all deployments, on loopback. Ctrl-C stops them.

    Parameters
    ----------
    port
        The UI's and the API's. The overview and the reports take the next one.
    """
    from tapelab.deployments import local

    local.serve(port)


def deploy(*, notify: str | None = None) -> None:
    """Register the pools and deployments on the server at PREFECT_API_URL. Parameters and schedules are kept.

    Parameters
    ----------
    notify
        A notification block, as TYPE/NAME, to be told of failed, crashed and missed runs.
    """
    from tapelab.deployments.register import register
    from tapelab.deployments.server import require_reachable

    require_reachable()
    print("Deployments:", ", ".join(register(notify)))


def worker(pool: Literal["cpu", "gpu"], /, *, limit: Limit | None = None, with_healthcheck: bool = False) -> None:
    """Run the deployments of one pool, from the server at PREFECT_API_URL.

    Parameters
    ----------
    pool
        The work pool, which `tapelab deploy` has made.
    limit
        The most runs at once. Default: 1 for gpu, and no limit for cpu.
    with_healthcheck
        Answer Prefect's health check, on port 8080.
    """
    if os.environ.get(CONSOLE_LEVEL) == "CRITICAL":  # the other commands silence Prefect, but this is a worker's log
        del os.environ[CONSOLE_LEVEL]
    from tapelab.deployments.server import require_reachable
    from tapelab.deployments.worker import work

    require_reachable()
    work(pool, limit or (1 if pool == "gpu" else None), with_healthcheck)


def reports(*, host: str = "127.0.0.1", port: Port = 4201) -> None:
    """Serve the overview and the runs' reports. Give the workers this address as TAPELAB_REPORTS_URL.

    Parameters
    ----------
    host
        The address to listen on. Beyond loopback the overview needs PREFECT_API_AUTH_STRING, which is then its
        password. Whoever has a report's link can read that report.
    port
        The port to listen on.
    """
    from tapelab.deployments.reports import prefect_access, report_server
    from tapelab.store.files import Store

    with suppress(KeyboardInterrupt), report_server(Store(), host, port, *prefect_access()) as server:
        server.serve_forever()
