"""A web server for the reports that runs have published to the store, and for nothing else in it."""

import mimetypes
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tapelab.store.files import Store

PAGE = re.compile(r"/[0-9a-f-]{36}(/\w[\w.-]*)+")  # under a flow run's random id; there is no index of them


def report_server(store: Store, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path == "/health":
                return self._send(b"ok", "text/plain")
            if not PAGE.fullmatch(self.path):
                return self.send_error(HTTPStatus.NOT_FOUND)
            try:
                page = store.read_path(f"reports{self.path}")
            except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
                return self.send_error(HTTPStatus.NOT_FOUND)
            self._send(page, mimetypes.guess_type(self.path)[0] or "text/plain")

        def log_message(self, format: str, *args: object) -> None:
            """A report's address is what guards it, so it stays out of logs."""

        def _send(self, body: bytes, kind: str) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return ThreadingHTTPServer((host, port), Handler)
