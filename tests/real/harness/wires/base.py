"""What every wire format provides."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from ..script import Failure, OutOfQuota, PlanWindows, Reply

Json = dict[str, Any]

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Wire(ABC):
    path: str

    @abstractmethod
    def opening(self, body: Json, reply: Reply) -> Iterator[str]:
        """The events up to the end of the text, where a stream is cut or held."""

    @abstractmethod
    def closing(self, body: Json, reply: Reply) -> Iterator[str]:
        """The remaining events: tool calls, usage and the end."""

    @abstractmethod
    def effort(self, body: Json) -> str | None: ...

    @abstractmethod
    def tool_names(self, body: Json) -> list[str]: ...

    @abstractmethod
    def tool_results(self, body: Json) -> list[str]: ...

    @abstractmethod
    def out_of_quota(self, step: OutOfQuota) -> Failure: ...

    def unstreamed(self, body: Json, reply: Reply) -> Json:
        raise NotImplementedError(f"{self.path} is mocked for streaming requests only")

    def is_side_request(self, body: Json) -> bool:
        """Whether the agent asks for its own housekeeping, such as a session title."""
        return False

    def window_headers(self, windows: PlanWindows) -> dict[str, str]:
        raise NotImplementedError(f"{self.path} reports no plan windows")

    def error(self, failure: Failure) -> Json:
        kind = failure.code or ERROR_TYPES.get(failure.status, "api_error")
        error = {"type": kind, "code": kind, "message": failure.message, **failure.details}
        return {"type": "error", "error": error}


def event(kind: str, /, **fields: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def fresh_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, without the keys and the `type` tags."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, dict):
        yield from strings([item for key, item in value.items() if key != "type"])


def text_of(value: Any) -> str:
    return "\n".join(strings(value))
