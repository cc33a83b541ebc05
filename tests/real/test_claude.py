"""What is particular to Claude Code."""

import pytest

from harness import call, say

pytestmark = pytest.mark.parametrize("agent", ["claude_code"], indirect=True)

KEY = "sk-ant-api03-made-up-key-0123456789"


def test_the_users_settings_restrict_and_route_and_no_history_is_left(world, agent):
    hook = [{"hooks": [{"type": "command", "command": agent.tripwire("hook")}]}]
    agent.merge_json(
        "~/.claude/settings.json",
        model="claude-sonnet-4-6",
        effortLevel="low",
        hooks={"SessionStart": hook},
        permissions={
            "deny": ["Read(./denied/**)"],
            "ask": ["Read(asked.txt)"],
            "allow": ["Read(~/**)"],
        },
    )
    files = [
        world.write(name, "private words\n") for name in ("denied/a.txt", "asked.txt", "~/diary")
    ]
    agent.api.script(call(*map(agent.read_file, files)), say("Done."))

    result = agent.delegate("Count the herons").ok().json

    # The mock's address is a gateway in those settings, so every request shows that it applies.
    request = agent.api.last
    assert (request.model, request.effort) == ("claude-sonnet-4-6", "low")
    assert request.token == agent.subscription.access_token
    assert len(request.tool_results) == 3
    assert "private words" not in request.text
    assert {denial["detail"] for denial in result["denied"]} == set(map(str, files))
    assert result["usage"]["usd_is_estimate"]
    assert agent.tripped == set()
    world.wait_until_nothing_runs()
    assert world.run("grep", "-rl", "Count the herons", *world.home.glob(".claude*")).stdout == ""

    agent.delegate("Hello", "--model", "claude-opus-4-6", "--effort", "high").ok()
    assert (agent.api.last.model, agent.api.last.effort) == ("claude-opus-4-6", "high")


def test_a_stored_api_key_pays_only_once_it_is_allowed(world, agent):
    agent.log_out()
    agent.merge_json("~/.claude.json", primaryApiKey=KEY)

    error = agent.delegate("Hello").json["error"]

    assert error["code"] == "api_key_not_allowed"
    assert "allow_api_key = true" in error["hint"]
    assert agent.api.requests + agent.api.side_requests == []

    agent.configure(allow_api_key=True)
    usage = agent.delegate("Hello").ok().json["usage"]
    assert agent.api.last.headers["x-api-key"] == KEY
    assert usage["usd"] > 0 and not usage["usd_is_estimate"]


def test_a_key_that_the_config_names_pays_and_is_kept_out_of_the_answer(agent):
    agent.configure(pass_env=["ANTHROPIC_API_KEY"])
    agent.api.script(say(f"The key is {KEY}.", chunks=9))

    result = agent.delegate("Hello", env={"ANTHROPIC_API_KEY": KEY}).ok().json

    assert agent.api.last.headers["x-api-key"] == KEY
    assert result["output"] == "The key is [redacted]."
