"""Anthropic's Messages API, for Claude Code."""

import json
from collections.abc import Iterator

from ..script import Failure, OutOfQuota, PlanWindows, Reply, ToolCall
from .base import Json, Wire, event, fresh_id, text_of

LIMIT = "anthropic-ratelimit-unified"


class Messages(Wire):
    path = "/v1/messages"

    def opening(self, body: Json, reply: Reply) -> Iterator[str]:
        yield event("message_start", message=_empty_message(body, reply))
        if reply.reasoning:
            yield _start(0, type="thinking", thinking="", signature="")
            yield _delta(0, type="thinking_delta", thinking=reply.reasoning)
            yield _delta(0, type="signature_delta", signature="made-up")
            yield event("content_block_stop", index=0)
        if reply.text:
            index = int(bool(reply.reasoning))
            yield _start(index, type="text", text="")
            for piece in reply.pieces():
                yield _delta(index, type="text_delta", text=piece)

    def closing(self, body: Json, reply: Reply) -> Iterator[str]:
        opened = bool(reply.reasoning) + bool(reply.text)
        if reply.text:
            yield event("content_block_stop", index=opened - 1)
        for index, call in enumerate(reply.calls, opened):
            yield _start(index, **{**_tool_use(call), "input": {}})
            yield _delta(index, type="input_json_delta", partial_json=json.dumps(call.arguments))
            yield event("content_block_stop", index=index)
        yield event(
            "message_delta",
            delta={"stop_reason": _stop_reason(reply), "stop_sequence": None},
            usage={"output_tokens": reply.usage.output},
        )
        yield event("message_stop")

    def unstreamed(self, body: Json, reply: Reply) -> Json:
        message = _empty_message(body, reply)
        message["usage"]["output_tokens"] = reply.usage.output
        text = [{"type": "text", "text": reply.text}] if reply.text else []
        content = text + [_tool_use(call) for call in reply.calls]
        return {**message, "content": content, "stop_reason": _stop_reason(reply)}

    def effort(self, body: Json) -> str | None:
        return body.get("output_config", {}).get("effort")

    def tool_names(self, body: Json) -> list[str]:
        return [tool["name"] for tool in body.get("tools", [])]

    def tool_results(self, body: Json) -> list[str]:
        return [
            text_of(block.get("content"))
            for message in body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def is_side_request(self, body: Json) -> bool:
        # Claude Code checks a model's name by asking it for one token.
        return body.get("max_tokens") == 1

    def window_headers(self, windows: PlanWindows) -> dict[str, str]:
        return {
            f"{LIMIT}-status": "rejected" if windows.five_hour >= 100 else "allowed",
            f"{LIMIT}-representative-claim": "five_hour",
            f"{LIMIT}-5h-utilization": str(windows.five_hour / 100),
            f"{LIMIT}-7d-utilization": str(windows.seven_day / 100),
            **{
                f"{LIMIT}-{key}": str(windows.resets_at)
                for key in ("reset", "5h-reset", "7d-reset")
            },
        }

    def out_of_quota(self, step: OutOfQuota) -> Failure:
        headers = self.window_headers(PlanWindows(100, 50, step.resets_at))
        return Failure(429, "usage limit reached", headers=headers)


def _empty_message(body: Json, reply: Reply) -> Json:
    return {
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "stop_reason": None,
        "usage": {
            "input_tokens": reply.usage.input - reply.usage.cached,
            "cache_read_input_tokens": reply.usage.cached,
            "output_tokens": 1,
        },
    }


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": fresh_id("toolu"), "name": call.name, "input": call.arguments}


def _stop_reason(reply: Reply) -> str:
    if reply.out_of_tokens:
        return "max_tokens"
    return "tool_use" if reply.calls else "end_turn"


def _start(index: int, **block: object) -> str:
    return event("content_block_start", index=index, content_block=block)


def _delta(index: int, **delta: object) -> str:
    return event("content_block_delta", index=index, delta=delta)
