"""The commands that operate tapelab through Prefect."""

from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter, validators

Port = Annotated[int, Parameter(validator=validators.Number(gte=1, lt=65535))]


def serve(*, port: Port = 4200) -> None:
    """Start a Prefect server, a cpu and a gpu worker and all deployments, on loopback. Ctrl-C stops them.

    Parameters
    ----------
    port
        The UI's and the API's. The reports take the next one.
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


def reports(*, host: str = "127.0.0.1", port: Port = 4201) -> None:
    """Serve the store's published reports. Give the workers this address as TAPELAB_REPORTS_URL.

    Parameters
    ----------
    host
        The address to listen on. Whoever has a report's link can read it.
    port
        The port to listen on.
    """
    from tapelab.deployments.reports import report_server
    from tapelab.store.files import Store

    with suppress(KeyboardInterrupt), report_server(Store(), host, port) as server:
        server.serve_forever()
