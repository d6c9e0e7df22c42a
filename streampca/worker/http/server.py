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
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from streampca.errors import ConfigError
from streampca.views import document
from streampca.views.history import History
from streampca.worker.http import metrics
from streampca.worker.http.overview import Overview
from streampca.worker.status.snapshot import Snapshot

log = logging.getLogger(__name__)

PATIENCE = 10.0  # seconds that a client may keep its thread waiting
MAX_CLIENTS = 64  # past this, a new connection displaces the oldest, so that probes always get in
COMPRESS_FROM = 1024  # bytes

_SCRIPTS = {f"/page/{name}": name for name in document.SCRIPTS}
_ELSEWHERE = "Choose another with http.listen or STREAMPCA_HTTP__LISTEN (for the demo, --listen)"
_NOTHING_RUNS = "default-src 'none'"


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    policy: str = _NOTHING_RUNS


@contextmanager
def serve(listen: str, snapshot: Callable[[], Snapshot], history: History) -> Iterator[str]:
    """Answer requests in the background, and yield the URL. Port 0 takes a free port."""
    try:
        server = _Server(parse_address(listen), snapshot, Overview(history))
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
        self, address: tuple[str, int], snapshot: Callable[[], Snapshot], overview: Overview
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Handler)
        self._snapshot, self._overview = snapshot, overview
        self._local = _is_loopback(self.socket.getsockname()[0])
        self._clients: list[socket.socket] = []
        self._drawing = threading.Lock()  # many viewers take turns, and leave the loop its share

    def reply(self, target: str, host: str) -> Reply:
        path, _, query = target.partition("?")
        snapshot = self._snapshot()
        if path in ("/healthz", "/readyz"):
            fault = snapshot.unhealthy() if path == "/healthz" else snapshot.unready()
            status = HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK
            return Reply(status, f"{fault or 'ok'}\n".encode())
        if self._local and not _is_loopback(host):
            # A web site can point its own name at 127.0.0.1 and have a browser read this for it.
            return Reply(HTTPStatus.FORBIDDEN, b"ask for this address as localhost or 127.0.0.1\n")
        if path == "/metrics":
            return Reply(HTTPStatus.OK, metrics.exposition(snapshot), metrics.CONTENT_TYPE)
        if path == "/":
            page = document.live_page().encode()
            return Reply(HTTPStatus.OK, page, "text/html; charset=utf-8", document.live_policy())
        if path in _SCRIPTS:
            return Reply(HTTPStatus.OK, _script(_SCRIPTS[path]), "text/javascript; charset=utf-8")
        if path == "/page/view.json":
            asked = dict(parse_qsl(query, keep_blank_values=True))
            with self._drawing:
                view = self._overview.view(snapshot, asked.get("key"), asked.get("search", ""))
            return Reply(HTTPStatus.OK, msgspec.json.encode(view), "application/json")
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
            body = gzip.compress(body, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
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


@cache
def _script(name: str) -> bytes:
    return document.asset(name).encode()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
