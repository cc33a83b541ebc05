"""OpenAI's chat completions, for Copilot and OpenCode, and the dialects of DSH and Qwen Code."""

import json
from collections.abc import Iterator

from ..script import Failure, OutOfQuota, Reply
from .base import Json, Wire, fresh_id, text_of

NANO_PER_CREDIT = 10**9


class Chat(Wire):
    path = "/v1/chat/completions"

    def opening(self, body: Json, reply: Reply) -> Iterator[str]:
        yield _chunk(body, {"role": "assistant"})
        if reply.reasoning:
            yield _chunk(body, {"reasoning_content": reply.reasoning})
        for piece in reply.pieces():
            yield _chunk(body, {"content": piece})

    def closing(self, body: Json, reply: Reply) -> Iterator[str]:
        if reply.calls:
            yield _chunk(body, {"tool_calls": _tool_calls(reply)})
        yield _chunk(body, {}, _finish_reason(reply), **self.charges(reply))
        yield "data: [DONE]\n\n"

    def unstreamed(self, body: Json, reply: Reply) -> Json:
        message = {"role": "assistant", "content": reply.text, "tool_calls": _tool_calls(reply)}
        choice = {"message": message, "finish_reason": _finish_reason(reply)}
        return _envelope(body, "chat.completion", choice) | self.charges(reply)

    def charges(self, reply: Reply) -> Json:
        usage = reply.usage
        charges: Json = {
            "usage": {
                "prompt_tokens": usage.input,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
            }
        }
        if reply.credits is not None:
            nano = round(reply.credits * NANO_PER_CREDIT)
            charges["copilot_usage"] = {"total_nano_aiu": nano, "token_details": []}
        return charges

    def effort(self, body: Json) -> str | None:
        return body.get("reasoning_effort")

    def tool_names(self, body: Json) -> list[str]:
        return [tool[tool["type"]]["name"] for tool in body.get("tools") or []]

    def tool_results(self, body: Json) -> list[str]:
        return [text_of(each["content"]) for each in body["messages"] if each["role"] == "tool"]

    def is_side_request(self, body: Json) -> bool:
        # OpenCode names each session.
        return text_of(body["messages"][0]["content"]).startswith("You are a title generator")

    def out_of_quota(self, step: OutOfQuota) -> Failure:
        return Failure(402, "You have exceeded your quota", code="quota_exceeded")


class DeepSeekChat(Chat):
    def charges(self, reply: Reply) -> Json:
        usage = super().charges(reply)["usage"]
        usage["prompt_cache_hit_tokens"] = reply.usage.cached
        usage["prompt_cache_miss_tokens"] = reply.usage.input - reply.usage.cached
        return {"usage": usage}

    def is_side_request(self, body: Json) -> bool:
        # DSH names each session.
        return body.get("max_tokens") == 64 and not body.get("tools")

    def out_of_quota(self, step: OutOfQuota) -> Failure:
        return Failure(402, "Insufficient Balance")


class QwenChat(Chat):
    def out_of_quota(self, step: OutOfQuota) -> Failure:
        return Failure(429, "hour allocated quota exceeded.", code="throttling")


def _envelope(body: Json, kind: str, choice: Json) -> Json:
    return {
        "id": f"chatcmpl-{len(body['messages'])}",
        "object": kind,
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, **choice}],
    }


def _chunk(body: Json, delta: Json, finish_reason: str | None = None, **extra: object) -> str:
    choice = {"delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps(_envelope(body, 'chat.completion.chunk', choice) | extra)}\n\n"


def _tool_calls(reply: Reply) -> list[Json]:
    return [
        {
            "index": index,
            "id": fresh_id("call"),
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for index, call in enumerate(reply.calls)
    ]


def _finish_reason(reply: Reply) -> str:
    if reply.out_of_tokens:
        return "length"
    return "tool_calls" if reply.calls else "stop"
