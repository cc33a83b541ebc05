"""Structured answers from the real agents."""

import json

import pytest

from harness import ToolCall, call, say

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"bugs": {"type": "integer"}},
    "required": ["bugs"],
    "additionalProperties": False,
}


def delegate(agent, schema=SCHEMA):
    file = agent.world.write("~/schema.json", json.dumps(schema))
    return agent.delegate("Count the bugs", "--schema", file).json


@pytest.mark.parametrize(
    "agent", ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"], indirect=True
)
def test_a_wrong_answer_is_retried_in_the_same_conversation(agent):
    def answer(request):
        return say(
            '```json\n{"bugs": 2}\n```' if "at `/bugs`" in request.text else '{"bugs": "II"}'
        )

    agent.api.script(default=answer)

    result = delegate(agent)

    assert (result["state"], result["output"]) == ("succeeded", '{"bugs": 2}'), result
    assert "Count the bugs" in agent.api.last.text
    assert '"II"' in agent.api.last.text
    assert result["usage"]["output_tokens"] == 10 * len(agent.api.requests)


def test_claude_code_answers_through_its_own_tool(world):
    agent = world.agent("claude_code")
    agent.api.script(call(ToolCall("StructuredOutput", {"bugs": 2})))
    assert delegate(agent)["output"] == '{"bugs":2}'
    assert "StructuredOutput" in agent.api.last.tools

    agent.api.requests.clear()
    agent.api.script(default=call(ToolCall("StructuredOutput", {"bugs": "II"})))
    assert delegate(agent)["error"]["code"] == "schema_mismatch"
    assert len(agent.api.requests) == 2


def test_codex_gets_only_a_schema_that_strict_mode_takes(world):
    agent = world.agent("codex")
    agent.api.script(default=say('{"bugs": 2}'))

    for schema in (SCHEMA, SCHEMA | {"required": []}):
        assert delegate(agent, schema)["state"] == "succeeded"

    strict, loose = (request.body.get("text", {}).get("format") for request in agent.api.requests)
    assert (strict["strict"], strict["schema"]["required"]) == (True, ["bugs"])
    assert loose is None
