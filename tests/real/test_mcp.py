"""The official MCP client delegates to real agents."""

import pytest

from harness import call, hold, wait_until


@pytest.mark.parametrize(("revision", "mode"), [("2024-11-05", "legacy"), ("2026-07-28", "auto")])
def test_two_agents_answer_at_once_with_progress(world, monkeypatch, revision, mode):
    if mode == "legacy":
        # The SDK has no option for the revision that it offers.
        monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", revision)
    claude, gemini = world.agent("claude_code"), world.agent("gemini_copilot")
    replies = {claude: hold("From Claude."), gemini: hold("From Gemini.")}
    claude.api.script(call(claude.read_file(world.path("README.md"))), replies[claude])
    gemini.api.script(replies[gemini])

    with world.mcp("--wait", "2m", mode=mode) as client:
        assert client.sdk.protocol_version == revision
        tools = client.tools()
        calls = {}
        for agent in replies:
            assert tools[f"subagent_{agent.name}"].annotations.read_only_hint
            calls[agent] = client.start(f"subagent_{agent.name}", prompt="Give an opinion")
        for agent, held in replies.items():
            held.wait_until_reached()
            wait_until(lambda name=agent.name: f"{name}: " in str(client.progress), "progress")
        for agent, held in replies.items():
            held.release()
            reply = calls[agent].result()
            assert not reply.is_error, reply
            assert held.text in reply.content[0].text
            result = reply.structured_content
            assert (result["state"], result["trust"]) == ("succeeded", "untrusted")
            assert result["output"] == held.text

    assert "A project to work in." in claude.api.last.tool_results[0]
    assert (gemini.api.last.model, gemini.api.last.tools) == ("gemini-3.6-flash", [])


def test_cancelling_the_call_hangs_up_on_the_model(world):
    claude, held = world.agent("claude_code"), hold()
    claude.api.script(held)

    with world.mcp("--wait", "2m") as client:
        pending = client.start("subagent_claude_code", prompt="Give an opinion")
        held.wait_until_reached()
        pending.cancel()
        held.wait_for_hang_up()

    [task] = world.errand("list", "--json").json["tasks"]
    assert world.result(task["task_id"])["state"] == "cancelled"
