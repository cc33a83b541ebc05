"""A scripted model API on loopback, which records what it is sent."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from .loopback import HANG_UPS, Exchange, LoopbackServer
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

    @property
    def token(self) -> str:
        """The bearer token that pays for it."""
        return self.headers.get("authorization", "").removeprefix("Bearer ")


Answer = Reply | Failure | OutOfQuota
Step = Answer | Callable[[Request], Answer]

DEFAULT = say("default answer")


class MockApi(LoopbackServer):
    def __init__(self, wire: Wire) -> None:
        super().__init__()
        self.wire = wire
        self.requests: list[Request] = []
        self.side_requests: list[Request] = []
        self.expired_requests: list[Request] = []  # answered 401, without taking a step
        self.expired_tokens: set[str] = set()
        self.refused: list[str] = []  # anything else, as "METHOD target"; proxy CONNECTs too
        self._steps: deque[Step] = deque()
        self._default: Step = DEFAULT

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

    def answer(self, request: Request) -> Reply | Failure:
        with self._lock:
            if request.token in self.expired_tokens:
                self.expired_requests.append(request)
                return Failure(401, "The token has expired")
            if self.wire.is_side_request(request.body):
                self.side_requests.append(request)
                return say("side answer")
            self.requests.append(request)
            step = self._steps.popleft() if self._steps else self._default
        answer = step(request) if callable(step) else step
        return self.wire.out_of_quota(answer) if isinstance(answer, OutOfQuota) else answer

    def serve(self, exchange: Exchange) -> None:
        if exchange.route == f"POST {self.wire.path}":
            return self.serve_model(exchange)
        self.refused.append(f"{exchange.command} {exchange.path}")
        exchange.send_json(403 if exchange.command == "CONNECT" else 404, {})

    def serve_model(self, exchange: Exchange) -> None:
        """Answer a model request, which came to this port or to a vendor's host."""
        self._reset_in_an_outage(exchange)
        wire, body = self.wire, json.loads(exchange.body)
        request = Request(
            model=body["model"],
            effort=wire.effort(body),
            tools=wire.tool_names(body),
            tool_results=wire.tool_results(body),
            headers={name.lower(): value for name, value in exchange.headers.items()},
            body=body,
        )
        answer = self.answer(request)
        try:
            if isinstance(answer, Failure):
                exchange.send_json(answer.status, wire.error(answer), answer.headers)
            else:
                self._reply(exchange, request, answer)
        except HANG_UPS:
            request.hung_up = True
            if isinstance(answer, Held):
                answer.hung_up.set()
            raise

    def _reply(self, exchange: Exchange, request: Request, reply: Reply) -> None:
        wire, body = self.wire, request.body
        headers = (wire.window_headers(reply.windows) if reply.windows else {}) | reply.headers
        streaming = body.get("stream")
        if streaming:
            framing = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
            exchange.send_head(200, framing | headers)
            exchange.send_chunks(wire.opening(body, reply))
        if isinstance(reply, Cut):
            exchange.close_connection = True
            return
        if isinstance(reply, Held):
            exchange.hold(reply)
        request.reply = reply
        if streaming:
            exchange.send_chunks([*wire.closing(body, reply), ""])  # an empty chunk ends the body
        else:
            exchange.send_json(200, wire.unstreamed(body, reply), headers)
