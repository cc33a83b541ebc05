"""Tasks that edit through the relay, download through the proxy, and have a check."""

import contextlib
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

BUILDER = "builder"
# It fails until the agent's second turn. What it does to the files must never count as work.
CHECK = "touch litter; rm -f work/a/0; sleep 0.2; test -e work/fixed"
PIECES, PIECE = 10, b"x" * 10_000


class Origin(socketserver.ThreadingTCPServer):
    """The one server that commands may reach. It is slow, so that faults meet its connections."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Download)
        self.open: set[socket.socket] = set()

    def cut_one(self) -> bool:
        for connection in list(self.open):
            with contextlib.suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                connection.shutdown(socket.SHUT_RDWR)
                return True
        return False


class Download(socketserver.BaseRequestHandler):
    server: Origin

    def handle(self) -> None:
        self.server.open.add(self.request)
        with contextlib.suppress(OSError):
            self.request.recv(4096)
            length = PIECES * len(PIECE)
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % length)
            for _ in range(PIECES):
                self.request.sendall(PIECE)
                time.sleep(0.03)
            # A connection that the proxy never closes stays open, for the audit to find.
            while self.request.recv(4096):
                pass
        self.server.open.discard(self.request)


@contextmanager
def serving_origin() -> Iterator[Origin]:
    with Origin() as origin:
        threading.Thread(target=origin.serve_forever, daemon=True).start()
        try:
            yield origin
        finally:
            origin.shutdown()
