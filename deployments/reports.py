"""A web server for the overview and for the reports that runs have published to the store, and for nothing else."""

import base64
import mimetypes
import re
import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from tapelab.store.files import Store

PAGE = re.compile(
    r"/[0-9a-f-]{36}(/\w[\w.-]*)+"
)  # under a flow run's random id, which only its run and the overview give
THIS_MACHINE = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?")
NEEDS_PASSWORD = "Beyond this machine the overview needs a password. Set PREFECT_API_AUTH_STRING for `tapelab reports`"


def prefect_access() -> tuple[str | None, str | None]:
    """The address of the Prefect UI and its `USER:PASSWORD`, where Prefect's settings have them."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    secret = settings.server.api.auth_string or settings.api.auth_string
    return settings.ui_url, secret.get_secret_value() if secret else None


def report_server(
    store: Store, host: str, port: int, ui: str | None = None, auth_string: str | None = None
) -> ThreadingHTTPServer:
    """The overview is behind the UI's password. With none, only a browser on this machine gets it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/":
                return self._send_overview()
            if path == "/health":
                return self._send(b"ok", "text/plain")
            if not PAGE.fullmatch(path):
                return self.send_error(HTTPStatus.NOT_FOUND)
            try:
                page = store.read_path(f"reports{path}")
            except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
                return self.send_error(HTTPStatus.NOT_FOUND)
            self._send(page, mimetypes.guess_type(path)[0] or "text/plain")

        def _send_overview(self) -> None:
            if auth_string:
                expected = b"Basic " + base64.b64encode(auth_string.encode())
                if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), expected):
                    challenge = {"WWW-Authenticate": 'Basic realm="tapelab", charset="UTF-8"'}
                    return self._send(
                        b"Sign in as to the Prefect UI.", "text/plain", HTTPStatus.UNAUTHORIZED, challenge
                    )
            # The name is checked too, since a proxy or another site's page can reach a port on loopback.
            elif not (
                ip_address(str(server.server_address[0])).is_loopback
                and THIS_MACHINE.fullmatch(self.headers.get("Host", ""))
            ):
                return self.send_error(HTTPStatus.FORBIDDEN, explain=NEEDS_PASSWORD)
            from tapelab.deployments import overview  # it loads matplotlib

            self._send(overview.render(store, ui).encode(), "text/html", headers={"Cache-Control": "no-store"})

        def log_message(self, format: str, *args: object) -> None:
            """A report's address is what guards it, so it stays out of logs."""

        def _send(
            self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK, headers: dict[str, str] | None = None
        ) -> None:
            self.send_response(status)
            own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
            for name, value in (own | (headers or {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer((host, port), Handler)
    return server
