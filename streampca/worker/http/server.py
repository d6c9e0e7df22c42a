"""The worker's read-only HTTP face: metrics, health checks and the live page.

Each connection has a thread of its own and reads only snapshots, so no client can hold up scoring.
"""

import gzip
import ipaddress
import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from streampca.errors import ConfigError
from streampca.views import document
from streampca.views.history import History
from streampca.worker.http import metrics
from streampca.worker.http.archive import Archive
from streampca.worker.http.page import LivePage
from streampca.worker.status.snapshot import Snapshot

log = logging.getLogger(__name__)

PATIENCE = 10.0  # seconds that a client may keep its thread waiting
MAX_CLIENTS = 64  # past this, a new connection displaces the oldest, so that probes always get in
COMPRESS_FROM = 1024  # bytes

_ELSEWHERE = "Choose another with http.listen or STREAMPCA_HTTP__LISTEN (for the demo, --listen)"
_NOTHING_RUNS = "default-src 'none'"


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    policy: str = _NOTHING_RUNS
    gzipped: bool = False


@contextmanager
def serve(
    listen: str,
    snapshot: Callable[[], Snapshot],
    history: History,
    archive: Archive | None = None,
    config_path: str = "CONFIG",
) -> Iterator[str]:
    """Answer requests in the background, and yield the URL. Port 0 takes a free port.

    With an `archive`, the page shows the whole group's incidents. The commands that it offers to
    copy name `config_path`.
    """
    page = LivePage(snapshot, history, archive, config_path)
    try:
        server = _Server(parse_address(listen), snapshot, page)
    except OSError as error:
        raise OSError(f"cannot listen on {listen}: {error.strerror}. {_ELSEWHERE}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        host, port = server.socket.getsockname()[:2]
        try:
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            server.shutdown()


def parse_address(listen: str) -> tuple[str, int]:
    """Split HOST:PORT. The host is required, so that nobody opens every interface by accident."""
    host, _, port = listen.rpartition(":")
    host = host.removeprefix("[").removesuffix("]")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f"cannot listen on {listen!r}: give HOST:PORT, such as 127.0.0.1:9464")
    return host, int(port)


class _Server(ThreadingTCPServer):
    allow_reuse_address = sys.platform != "win32"  # where it would let two servers share a port
    daemon_threads = True
    request_queue_size = MAX_CLIENTS

    def __init__(
        self, address: tuple[str, int], snapshot: Callable[[], Snapshot], page: LivePage
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)
        self._snapshot, self._page = snapshot, page
        self._local = ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback
        self._clients: list[socket.socket] = []

    def reply(self, target: str, host: str) -> Reply:
        path, _, query = target.partition("?")
        snapshot = self._snapshot()
        if path in ("/healthz", "/readyz"):
            fault = snapshot.unhealthy() if path == "/healthz" else snapshot.unready()
            status = HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK
            return Reply(status, f"{fault or 'ok'}\n".encode())
        if self._local and _could_be_a_web_site(host):
            # A web site can point its own name at 127.0.0.1 and have a browser read this for it.
            return Reply(HTTPStatus.FORBIDDEN, b"ask for this address as localhost or 127.0.0.1\n")
        if path == "/metrics":
            return Reply(HTTPStatus.OK, metrics.exposition(snapshot), metrics.CONTENT_TYPE)
        if path == "/":
            html, policy = document.live_page()
            return Reply(HTTPStatus.OK, html.encode(), "text/html; charset=utf-8", policy)
        if path == "/page/plotly":
            return Reply(HTTPStatus.OK, document.plotly(), gzipped=True)
        name = dict(parse_qsl(query)).get("name", "")
        if path.startswith("/page/") and (
            body := self._page.get(path.removeprefix("/page/"), name)
        ):
            return Reply(HTTPStatus.OK, body, "application/json")
        return Reply(HTTPStatus.NOT_FOUND, b"not found\n")

    def process_request(self, request: Any, client_address: Any) -> None:
        self._clients = [client for client in self._clients if client.fileno() >= 0]
        self._clients.append(request)
        if len(self._clients) > MAX_CLIENTS:
            with suppress(OSError):  # it may have just left
                self._clients.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that went away is no news
            log.exception("an HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = PATIENCE

    def do_GET(self) -> None:
        host = self.headers.get("Host", "localhost")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        self._send(self.server.reply(self.path, name))

    do_HEAD = do_GET

    def _send(self, reply: Reply) -> None:
        body = reply.body
        self.send_response(reply.status)
        if len(body) >= COMPRESS_FROM and "gzip" in self.headers.get("Accept-Encoding", ""):
            body = body if reply.gzipped else gzip.compress(body, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
        elif reply.gzipped:
            body = gzip.decompress(body)
        self.send_header("Content-Type", reply.kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", f"{reply.policy}; frame-ancestors 'none'")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def version_string(self) -> str:
        return "streampca"

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


def _could_be_a_web_site(host: str) -> bool:
    """Nobody can register an address, or a reserved name such as host.docker.internal."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host.lower().removesuffix(".").rpartition(".")[2] not in ("localhost", "internal")
    return False
