"""OpenAI's Responses API, for Codex."""

import json
from collections.abc import Iterator

from ..script import Failure, OutOfQuota, PlanWindows, Reply, ToolCall
from .base import Json, Wire, event, fresh_id, text_of


class Responses(Wire):
    path = "/v1/responses"

    def opening(self, body: Json, reply: Reply) -> Iterator[str]:
        yield event("response.created", response={"id": _id("resp", body)})
        if reply.reasoning:
            item: Json = {"type": "reasoning", "id": _id("rs", body), "summary": []}
            part = {"item_id": item["id"], "summary_index": 0}
            yield event("response.output_item.added", item=item)
            yield event("response.reasoning_summary_part.added", **part)
            yield event("response.reasoning_summary_text.delta", delta=reply.reasoning, **part)
            yield event("response.reasoning_summary_text.done", text=reply.reasoning, **part)
            yield _done(item | {"summary": [{"type": "summary_text", "text": reply.reasoning}]})
        if reply.text:
            item = _message(body, [])
            yield event("response.output_item.added", item=item, output_index=0)
            for piece in reply.pieces():
                yield event("response.output_text.delta", item_id=item["id"], delta=piece)

    def closing(self, body: Json, reply: Reply) -> Iterator[str]:
        if reply.text:
            phase = "commentary" if reply.calls else "final_answer"
            content = [{"type": "output_text", "text": reply.text}]
            yield _done(_message(body, content) | {"phase": phase})
        for call in reply.calls:
            yield _done(_tool_call(call))
        usage = {
            "input_tokens": reply.usage.input,
            "input_tokens_details": {"cached_tokens": reply.usage.cached},
            "output_tokens": reply.usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.usage.input + reply.usage.output,
        }
        response = {"id": _id("resp", body), "usage": usage}
        if reply.out_of_tokens:
            details = {"incomplete_details": {"reason": "max_output_tokens"}}
            yield event("response.incomplete", response=response | details)
        else:
            yield event("response.completed", response=response)

    def effort(self, body: Json) -> str | None:
        # For OpenAI's newer models, an item in the input overrides the request's setting.
        updates = [item for item in body["input"] if item.get("type") == "configuration_update"]
        return ([body, *updates][-1].get("reasoning") or {}).get("effort")

    def tool_names(self, body: Json) -> list[str]:
        """Namespaced tools are given as `namespace.tool`."""
        tools = list(body.get("tools") or [])
        for item in body["input"]:
            if item.get("type") == "additional_tools":
                tools += item["tools"]
        names = []
        for tool in tools:
            if tool["type"] == "namespace":
                names += [f"{tool['name']}.{member['name']}" for member in tool["tools"]]
            else:
                names.append(tool.get("name", tool["type"]))
        return names

    def tool_results(self, body: Json) -> list[str]:
        outputs = [item for item in body["input"] if item.get("type", "").endswith("_output")]
        return [text_of(item.get("output", item.get("tools"))) for item in outputs]

    def window_headers(self, windows: PlanWindows) -> dict[str, str]:
        headers = {}
        for name, used, hours in (
            ("primary", windows.five_hour, 5),
            ("secondary", windows.seven_day, 7 * 24),
        ):
            headers[f"x-codex-{name}-used-percent"] = str(used)
            headers[f"x-codex-{name}-window-minutes"] = str(hours * 60)
            headers[f"x-codex-{name}-reset-at"] = str(windows.resets_at)
        return headers

    def out_of_quota(self, step: OutOfQuota) -> Failure:
        return Failure(
            429,
            "The usage limit has been reached",
            code="usage_limit_reached",
            headers=self.window_headers(PlanWindows(100, 50, step.resets_at)),
            details={"plan_type": "plus", "resets_at": step.resets_at},
        )


def _id(prefix: str, body: Json) -> str:
    """The same throughout one response, and new in each response of a conversation."""
    return f"{prefix}_{len(body['input'])}"


def _message(body: Json, content: list[Json]) -> Json:
    return {"type": "message", "id": _id("msg", body), "role": "assistant", "content": content}


def _tool_call(call: ToolCall) -> Json:
    item: Json = {"id": fresh_id("fc"), "call_id": fresh_id("call"), "name": call.name}
    if call.namespace:
        item["namespace"] = call.namespace
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _done(item: Json) -> str:
    return event("response.output_item.done", item=item, output_index=0)
