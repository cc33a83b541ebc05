"""What a mock model can be told to do, in terms that fit every wire format."""

import threading
from dataclasses import dataclass, field
from typing import Any

from .waiting import wait_until


@dataclass(frozen=True)
class Usage:
    """The tokens of one response. `input` includes `cached`."""

    input: int = 100
    output: int = 10
    cached: int = 0


@dataclass(frozen=True)
class PlanWindows:
    """Percent used of a subscription's windows, and their reset in Unix seconds."""

    five_hour: int
    seven_day: int
    resets_at: int


@dataclass(frozen=True)
class ToolCall:
    """Text arguments make a free-form call. Only Codex has those, and namespaces."""

    name: str
    arguments: dict[str, Any] | str
    namespace: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    chunks: int = 1
    usage: Usage = Usage()
    credits: float | None = None
    windows: PlanWindows | None = None
    headers: dict[str, str] = field(default_factory=dict)
    out_of_tokens: bool = False

    def pieces(self) -> list[str]:
        size = max(1, -(-len(self.text) // self.chunks))
        return [self.text[start : start + size] for start in range(0, len(self.text), size)]


@dataclass(frozen=True, kw_only=True)
class Cut(Reply):
    """A reply whose connection drops after its text."""


@dataclass(frozen=True, kw_only=True)
class Held(Reply):
    """A reply that stays open after its text, until it is released or the client hangs up."""

    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)

    def wait_until_reached(self) -> None:
        wait_until(self.reached.is_set, "the agent to reach the held reply")

    def wait_for_hang_up(self) -> None:
        wait_until(self.hung_up.is_set, "the agent to hang up")

    def release(self) -> None:
        self.released.set()


@dataclass(frozen=True)
class Failure:
    """An HTTP error. `code` replaces the error type that the status implies."""

    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class OutOfQuota:
    """The vendor's own way of saying that the plan is used up until `resets_at`."""

    resets_at: int


def say(text: str, **options: Any) -> Reply:
    return Reply(text=text, **options)


def call(*calls: ToolCall, **options: Any) -> Reply:
    return Reply(calls=calls, **options)


def cut(text: str = "", **options: Any) -> Cut:
    return Cut(text=text, **options)


def hold(text: str = "", **options: Any) -> Held:
    return Held(text=text, **options)


def fail(status: int, message: str = "scripted failure", **options: Any) -> Failure:
    return Failure(status, message, **options)
