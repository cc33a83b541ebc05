"""The HTTP that the mock APIs and the proxy share."""

import json
import select
import socket
import ssl
import struct
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import zstd
from .script import Held
from .waiting import wait_until
from .wires.base import Json

HANG_UPS = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError)


@dataclass
class Outage:
    """Connections are reset until it is released."""

    resets: int = 0
    is_over: bool = False

    def wait_for_resets(self, count: int) -> None:
        wait_until(lambda: self.resets >= count, f"{count} connections to be reset")

    def release(self) -> None:
        self.is_over = True


class Exchange(BaseHTTPRequestHandler):
    """One request and its response, after which the connection closes."""

    server: "LoopbackServer"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    body: bytes

    def do_POST(self) -> None:
        size = int(self.headers.get("content-length", 0))
        self.body = self.rfile.read(size)
        if len(self.body) < size:
            raise ConnectionAbortedError
        if self.headers.get("content-encoding") == "zstd":
            self.body = zstd.decompress(self.body)
        self.server.serve(self)

    do_CONNECT = do_GET = do_HEAD = do_POST

    @property
    def route(self) -> str:
        """The method and the path, without the query."""
        return f"{self.command} {self.path.partition('?')[0]}"

    @property
    def token(self) -> str:
        return self.headers.get("authorization", "").partition(" ")[2]

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("connection", "close")
        self.end_headers()

    def send_chunks(self, chunks: Iterable[str]) -> None:
        for data in map(str.encode, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def send_json(self, status: int, value: Json, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(value).encode()
        framing = {"content-type": "application/json", "content-length": str(len(data))}
        self.send_head(status, framing | (headers or {}))
        if self.command != "HEAD":
            self.wfile.write(data)

    def hold(self, held: Held) -> None:
        held.reached.set()
        while not held.released.is_set():
            # The client has sent its whole request, so only a hang-up makes this readable.
            if select.select([self.connection], [], [], 0.02)[0]:
                raise ConnectionAbortedError

    def log_message(self, format: str, *args: Any) -> None:
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.errors: list[BaseException] = []  # raised by a step or by the mock itself
        self._outage = Outage(is_over=True)
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def serve(self, exchange: Exchange) -> None:
        raise NotImplementedError

    def start_outage(self) -> Outage:
        self._outage = Outage()
        return self._outage

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        # Agents are stopped in mid-request on purpose.
        if error and not isinstance(error, HANG_UPS):
            self.errors.append(error)

    def _reset_in_an_outage(self, exchange: Exchange) -> None:
        with self._lock:
            if self._outage.is_over:
                return
            self._outage.resets += 1
        at_once = struct.pack("ii", 1, 0)
        exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        exchange.connection.close()
        raise ConnectionResetError
