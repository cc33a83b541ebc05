"""Gemini's generateContent, as its own API serves it and as Code Assist wraps it for a login."""

import json
import time
from collections.abc import Iterator

from ..loopback import Exchange
from ..script import Failure, OutOfQuota, Reply, Usage
from .base import Json, Wire, text_of

STATUSES = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
# What the router of the model `auto` is told.
ROUTING = {"complexity_reasoning": "Hard.", "complexity_score": 90}


class GenerateContent(Wire):
    path = "/generateContent"  # both real ones are on Google's hosts

    def __init__(self) -> None:
        self.side_usage = Usage(0, 0)
        self.finish_reason = "STOP"

    def unwrap(self, exchange: Exchange) -> None:
        """Give a request the `model` and `stream` that the other formats have in their bodies."""
        body = json.loads(exchange.body)
        target, _, method = exchange.route.rpartition(":")
        added = {"stream": method == "streamGenerateContent", "wrapped": "request" in body}
        model = body.get("model") or target.rpartition("/")[2]
        exchange.body = json.dumps(body.get("request", body) | added | {"model": model}).encode()
        if key := exchange.headers.get("x-goog-api-key"):
            exchange.headers["authorization"] = f"Bearer {key}"

    def opening(self, body: Json, reply: Reply) -> Iterator[str]:
        if reply.reasoning:
            yield _event(_response(body, [{"text": reply.reasoning, "thought": True}]))
        for piece in reply.pieces():
            yield _event(_response(body, [{"text": piece}]))

    def closing(self, body: Json, reply: Reply) -> Iterator[str]:
        calls = [{"functionCall": {"name": c.name, "args": c.arguments}} for c in reply.calls]
        reason = "MAX_TOKENS" if reply.out_of_tokens else self.finish_reason
        yield _event(_response(body, calls or [{"text": ""}], reason, reply.usage))

    def unstreamed(self, body: Json, reply: Reply) -> Json:
        if self.is_side_request(body):
            return _response(body, [{"text": json.dumps(ROUTING)}], "STOP", self.side_usage)
        return _response(body, [{"text": reply.text}], "STOP", reply.usage)

    def effort(self, body: Json) -> str | None:
        return None

    def tool_names(self, body: Json) -> list[str]:
        groups = (tool.get("functionDeclarations", []) for tool in body.get("tools", []))
        return [function["name"] for group in groups for function in group]

    def tool_results(self, body: Json) -> list[str]:
        parts = (part for content in body["contents"] for part in content["parts"])
        results = (part["functionResponse"] for part in parts if "functionResponse" in part)
        return [text_of(result["response"]) for result in results]

    def is_side_request(self, body: Json) -> bool:
        return body.get("generationConfig", {}).get("responseMimeType") == "application/json"

    def error(self, failure: Failure) -> Json:
        status = STATUSES.get(failure.status, "INTERNAL")
        error = {"code": failure.status, "message": failure.message, "status": status}
        return {"error": error | failure.details}

    def out_of_quota(self, step: OutOfQuota) -> Failure:
        kind = "type.googleapis.com/google.rpc"
        cause = {"reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"}
        details = [
            {"@type": f"{kind}.ErrorInfo", **cause},
            {"@type": f"{kind}.RetryInfo", "retryDelay": f"{step.resets_at - int(time.time())}s"},
        ]
        return Failure(429, "You have exhausted your quota.", details={"details": details})


def _response(
    body: Json, parts: list[Json], reason: str | None = None, usage: Usage | None = None
) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": parts}}
    response: Json = {"candidates": [candidate], "modelVersion": body["model"]}
    if reason:
        candidate["finishReason"] = reason
    if usage:
        response["usageMetadata"] = {
            "promptTokenCount": usage.input,
            "cachedContentTokenCount": usage.cached,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.input + usage.output,
        }
    return {"response": response} if body["wrapped"] else response


def _event(response: Json) -> str:
    return f"data: {json.dumps(response)}\n\n"
