"""A scripted model API on loopback, which records what it is sent."""

import json
import select
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .script import Cut, Failure, Held, OutOfQuota, Reply, say
from .waiting import wait_until
from .wires.base import Json, Wire, text_of


@dataclass
class Request:
    """One model request. Header names are in lower case."""

    model: str
    effort: str | None
    tools: list[str]
    tool_results: list[str]
    headers: dict[str, str] = field(repr=False)
    body: Json = field(repr=False)
    reply: Reply | None = field(default=None, repr=False)  # set once its usage is being sent
    hung_up: bool = False

    @property
    def text(self) -> str:
        """Everything that the model is told: instructions, messages, tools and their results."""
        return text_of(self.body)


Answer = Reply | Failure | OutOfQuota
Step = Answer | Callable[[Request], Answer]

DEFAULT = say("default answer")


class MockApi(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, wire: Wire) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.wire = wire
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.side_requests: list[Request] = []
        self.refused: list[str] = []  # anything else, as "METHOD target"; proxy CONNECTs too
        self.errors: list[BaseException] = []  # raised by a step or by the mock itself
        self._steps: deque[Step] = deque()
        self._default: Step = DEFAULT
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *steps: Step, default: Step = DEFAULT) -> None:
        """Answer the next requests with `steps`, one each, and all later ones with `default`."""
        with self._lock:
            self._steps, self._default = deque(steps), default

    def wait_for_requests(self, count: int) -> list[Request]:
        wait_until(lambda: len(self.requests) >= count, f"{count} model requests")
        return list(self.requests)

    @property
    def last(self) -> Request:
        return self.requests[-1]

    @property
    def charged(self) -> list[Reply]:
        """The scripted replies that got as far as their usage."""
        return [request.reply for request in self.requests if request.reply]

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Request) -> Reply | Failure:
        with self._lock:
            if self.wire.is_side_request(request.body):
                self.side_requests.append(request)
                return say("side answer")
            self.requests.append(request)
            step = self._steps.popleft() if self._steps else self._default
        answer = step(request) if callable(step) else step
        return self.wire.out_of_quota(answer) if isinstance(answer, OutOfQuota) else answer

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        # Agents are stopped in mid-request on purpose.
        if error and not isinstance(error, ConnectionError):
            self.errors.append(error)


class _Handler(BaseHTTPRequestHandler):
    server: MockApi
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        wire = self.server.wire
        size = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(size)
        if len(raw) < size:
            raise ConnectionAbortedError
        if self.path.partition("?")[0] != wire.path:
            return self._refuse()
        body = json.loads(raw)
        request = Request(
            model=body["model"],
            effort=wire.effort(body),
            tools=wire.tool_names(body),
            tool_results=wire.tool_results(body),
            headers={name.lower(): value for name, value in self.headers.items()},
            body=body,
        )
        answer = self.server.answer(request)
        try:
            if isinstance(answer, Failure):
                self._send_json(answer.status, wire.error(answer), answer.headers)
            else:
                self._reply(request, answer)
        except ConnectionError:
            request.hung_up = True
            if isinstance(answer, Held):
                answer.hung_up.set()
            raise

    def _refuse(self) -> None:
        self.server.refused.append(f"{self.command} {self.path}")
        self._send_json(403 if self.command == "CONNECT" else 404, {}, {})

    do_CONNECT = do_GET = do_HEAD = _refuse

    def _reply(self, request: Request, reply: Reply) -> None:
        wire, body = self.server.wire, request.body
        headers = (wire.window_headers(reply.windows) if reply.windows else {}) | reply.headers
        streaming = body.get("stream")
        if streaming:
            framing = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
            self._send_head(200, framing | headers)
            self._send_events(wire.opening(body, reply))
        if isinstance(reply, Cut):
            self.close_connection = True
            return
        if isinstance(reply, Held):
            self._hold(reply)
        request.reply = reply
        if streaming:
            self._send_events([*wire.closing(body, reply), ""])  # an empty chunk ends the body
        else:
            self._send_json(200, wire.unstreamed(body, reply), headers)

    def _hold(self, reply: Held) -> None:
        reply.reached.set()
        while not reply.released.is_set():
            # The client has sent its whole request, so only a hang-up makes this readable.
            if select.select([self.connection], [], [], 0.02)[0]:
                raise ConnectionAbortedError

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("connection", "close")
        self.end_headers()

    def _send_events(self, events: Iterable[str]) -> None:
        for data in map(str.encode, events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send_json(self, status: int, value: Json, headers: dict[str, str]) -> None:
        data = json.dumps(value).encode()
        framing = {"content-type": "application/json", "content-length": str(len(data))}
        self._send_head(status, framing | headers)
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
