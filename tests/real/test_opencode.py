"""What is particular to OpenCode, whose provider is only a manifest."""

import hashlib
import os
import time

import pytest

from harness import MADE_UP_SECRET, ToolCall, Usage, call, fail, hold, say
from harness.agents.opencode import CONFIG

pytestmark = pytest.mark.parametrize("agent", ["opencode"], indirect=True)


def test_the_users_deny_rules_apply_and_their_allow_rules_do_not(world, agent):
    permission = {
        "*": "allow",
        "external_directory": "allow",
        "glob": "deny",
        "read": {"denied/*": "deny"},
    }
    agent.merge_json(
        CONFIG, permission=permission, agent={"build": {"permission": {"read": {"*.pem": "deny"}}}}
    )
    files = [world.write(name, "private words\n") for name in ("denied/a.txt", "b.pem", "~/diary")]
    agent.api.script(
        call(agent.read_file(world.path("README.md"))),
        *(call(agent.read_file(file)) for file in files),
        call(ToolCall("grep", {"pattern": "private", "path": str(world.home)})),
        say("Done."),
    )

    result = agent.delegate("Look", "--model", "mock/other-model").ok().json

    request = agent.api.last
    assert (request.model, result["model"]) == ("other-model", "mock/other-model")
    assert set(request.tools) == {"read", "grep", "bash"}
    assert "A project to work in." in request.tool_results[0]
    assert "private words" not in request.text
    assert [denial["detail"] for denial in result["denied"]] == [str(files[2]), str(world.home)]
    assert agent.api.side_requests == []
    assert result["usage"]["usd"] is None


def test_write_edits_only_the_directory_and_runs_no_formatter(world, agent):
    formatter = {"own": {"command": [agent.tripwire("formatter")], "extensions": [".txt"]}}
    agent.merge_json(CONFIG, formatter=formatter)
    names = ("new.txt", "~/outside.txt", ".git/hooks/pre-commit")
    inside, *forbidden = files = [world.path(name) for name in names]
    agent.api.script(*(call(agent.write_file(file, "text\n")) for file in files), say("Done."))

    result = agent.delegate("Write", "--access", "write", "--in-place").ok().json

    assert inside.read_text() == "text\n"
    assert not any(file.exists() for file in forbidden)
    assert [denial["detail"] for denial in result["denied"]] == list(map(str, forbidden))
    assert agent.tripped == set()
    assert set(agent.api.last.tools) == agent.read_tools | {"edit", "write"}


def test_commands_run_unless_the_user_denies_them(world, agent):
    agent.merge_json(CONFIG, permission={"bash": {"rm *": "deny"}})
    made, kept = world.path("made.txt"), world.path("README.md")
    agent.api.script(call(agent.shell(f"touch {made}")), call(agent.shell(f"rm {kept}")))

    agent.delegate("Work", "--access", "write", "--in-place").ok()

    assert made.exists() and kept.exists()


def test_it_stops_at_its_default_cap_of_five_dollars(world, agent):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{agent.api.url}/v1", "apiKey": MADE_UP_SECRET},
        "models": {"mock-model": {"cost": {"input": 0, "output": 1000}}},  # for a million tokens
    }
    agent.merge_json(CONFIG, provider={"mock": provider})
    three_dollars = call(agent.read_file(world.path("README.md")), usage=Usage(100, 3000))
    agent.api.script(three_dollars, three_dollars, default=hold())

    result = agent.delegate("Look", "--timeout", "90s").json

    assert (result["error"]["code"], result["usage"]["usd"]) == ("cap_reached", 6)


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("rate_limit_error", "rate_limited"),
        ("GoUsageLimitError", "quota_exhausted"),
        ("FreeUsageLimitError", "quota_exhausted"),
    ],
)
def test_a_limit_that_resets_in_an_hour_is_not_waited_for(agent, kind, code):
    agent.api.script(default=fail(429, "No more", code=kind, headers={"retry-after": "3600"}))

    assert agent.delegate("Hello").json["error"]["code"] == code


def test_a_model_that_it_does_not_have_is_refused(agent):
    assert (
        agent.delegate("Hello", "--model", "mock/absent").json["error"]["code"] == "unknown_model"
    )
    assert agent.api.requests == []


def test_a_lock_that_another_opencode_holds_stalls_nothing(world, agent):
    key = hashlib.sha1(f"npm-install:{world.home}/.config/opencode".encode()).hexdigest()
    heartbeat = world.write(f"~/.local/state/opencode/locks/{key}.lock/heartbeat", "")
    os.utime(heartbeat, (time.time() + 3600,) * 2)

    agent.delegate("Hello").ok()
