import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.fetch.services import Reply


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Start a service on loopback, and get the parameters that fetch from it without pauses."""
    monkeypatch.setenv("no_proxy", "*")
    servers = []

    def start(service):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = SimpleNamespace(
                    path=unquote(url.path), query=dict(parse_qsl(url.query)), headers=self.headers, body=body
                )
                reply: Reply = service.handle(request)
                self.send_response(reply.status)
                for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(reply.body[: reply.cut])

            do_POST = do_GET

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return {"url": f"http://127.0.0.1:{server.server_port}", "out": tmp_path / "out", "pause": 0, "rate": 1e6}

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
