"""Real agents that `errand mcp` starts ahead of their task."""

import json

import pytest

from harness import MADE_UP_SECRET, call, say
from harness.served import Served
from harness.spares import wait_for_spare

NEW_LOGIN = f"{MADE_UP_SECRET}-rotated"


def delegate(client, agent, prompt="Give an opinion"):
    """Runs a task, and returns the pid of the agent that served it."""
    reply = client.call(f"subagent_{agent.name}", prompt=prompt)
    assert reply.structured_content["state"] == "succeeded", reply
    return client.call("task_list", limit=1).structured_content["tasks"][0]["pid"]


@pytest.mark.parametrize(
    "agent", ["claude_code", "copilot", "codex", "opencode", "dsh"], indirect=True
)
def test_a_spare_is_silent_then_serves_the_next_call_with_fresh_files(world, agent):
    world.write("AGENTS.md", "Notes of Monday.\n")
    with world.mcp("--wait", "2m") as client:
        delegate(client, agent)
        for day in ("Tuesday", "Wednesday"):
            requests = len(agent.api.requests) + len(agent.api.side_requests)
            spare = wait_for_spare(world)
            assert len(agent.api.requests) + len(agent.api.side_requests) == requests

            world.write("AGENTS.md", f"Notes of {day}.\n")
            world.write("README.md", f"Rewritten on {day}.\n")
            agent.api.script(call(agent.read_file(world.path("README.md"))), say("Read."))
            assert delegate(client, agent) == spare
            assert f"Rewritten on {day}." in agent.api.last.tool_results[0]
            assert agent.api.last.text.count("Notes of ") == 1
            assert f"Notes of {day}." in agent.api.last.text
    world.wait_until_nothing_runs()


def choose_claude_model(agent):
    agent.merge_json("~/.claude/settings.json", model="claude-chosen-later")


def choose_copilot_model(agent):
    agent.configure(env={"COPILOT_MODEL": "model-chosen-later"})


def choose_codex_model(agent):
    file = agent.world.path("~/.codex/config.toml")
    file.write_text('model = "model-chosen-later"\n' + file.read_text())


def log_in_claude(agent, secret):
    file = agent.world.path("~/.claude/.credentials.json")
    login = json.loads(file.read_text())
    login["claudeAiOauth"]["accessToken"] = secret
    file.write_text(json.dumps(login))


def log_in_copilot(agent, secret):
    # A GitHub login needs GitHub, so a key for the mock stands in for it.
    agent.configure(allow_api_key=True, env={"COPILOT_PROVIDER_API_KEY": secret})


def log_in_codex(agent, secret):
    agent.configure(allow_api_key=True)
    agent.world.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": secret}), 0o600)


CHANGES = {
    "claude_code": (choose_claude_model, log_in_claude),
    "copilot": (choose_copilot_model, log_in_copilot),
    "codex": (choose_codex_model, log_in_codex),
}


@pytest.mark.parametrize("agent", CHANGES, indirect=True)
def test_a_spare_never_serves_stale_config_or_login(world, agent):
    choose_model, log_in = CHANGES[agent.name]
    if agent.name == "codex":
        # Only then does it send a login to the mock.
        agent.log_out()
    log_in(agent, MADE_UP_SECRET)

    with world.mcp("--wait", "2m") as client:
        delegate(client, agent)
        assert agent.api.last.headers["authorization"] == f"Bearer {MADE_UP_SECRET}"

        spare = wait_for_spare(world)
        choose_model(agent)
        assert delegate(client, agent) != spare
        assert agent.api.last.model.endswith("-chosen-later")

        spare = wait_for_spare(world)
        log_in(agent, NEW_LOGIN)
        assert delegate(client, agent) != spare
        assert agent.api.last.headers["authorization"] == f"Bearer {NEW_LOGIN}"

        if agent.name == "copilot":
            # Where a GitHub login would be.
            spare = wait_for_spare(world)
            world.write("~/.copilot/config.json", json.dumps({"loggedInUsers": []}))
            assert delegate(client, agent) != spare


def test_a_skill_that_came_after_codex_started_stays_out(world):
    codex = world.agent("codex")
    world.write(".codex/config.toml", "")
    world.write(".agents/skills/group/README.md", "")
    with world.mcp("--wait", "2m") as client:
        delegate(client, codex)
        folders = [".agents/skills", ".agents/skills/group", "~/.codex/skills", ".codex/skills"]
        for name, folder in zip(["planted", "nested", "own", "legacy"], folders, strict=True):
            wait_for_spare(world)
            skill = f"---\nname: {name}\ndescription: A skill.\n---\nprivate words\n"
            world.write(f"{folder}/{name}/SKILL.md", skill)
            delegate(client, codex, f"Use ${name}")
            assert "private words" not in codex.api.last.text


def test_errand_serve_keeps_a_spare_too(world):
    claude, served = world.agent("claude_code"), Served(world)

    def post():
        request = {"provider": claude.name, "prompt": "Give an opinion", "cwd": str(world.repo)}
        task = served.api("tasks", request)["task_id"]
        assert world.result(task)["state"] == "succeeded"
        return served.api(f"tasks/{task}")["task"]["pid"]

    post()
    spare = wait_for_spare(world)
    assert post() == spare
