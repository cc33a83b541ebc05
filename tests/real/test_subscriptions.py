"""errand's main job: a review and an edit by each agent on its subscription, at both doors."""

import re
from pathlib import Path

import pytest

from harness import call, say

MODEL_HOSTS = {
    "claude_code": "api.anthropic.com/v1/messages",
    "codex": "chatgpt.com/backend-api/codex/responses",
    "copilot": "api.individual.githubcopilot.com/chat/completions",
}


class CommandLine:
    def __init__(self, agent):
        self.agent = agent

    def review(self, prompt, folder):
        return self.agent.delegate(prompt, "--diff", "HEAD", cwd=folder).ok().json

    def edit(self, prompt):
        return self.agent.delegate(prompt, "--access", "write").ok().json

    def apply(self, task):
        self.agent.world.errand("apply", task).ok()


class Mcp:
    def __init__(self, agent, client):
        self.agent, self.client = agent, client

    def review(self, prompt, folder):
        return self._call(
            f"subagent_{self.agent.name}", prompt=prompt, diff="HEAD", cwd=str(folder)
        )

    def edit(self, prompt):
        started = self._call("task_start", provider=self.agent.name, prompt=prompt, access="write")
        [result] = self._call("task_wait", task_ids=[started["task_id"]])["tasks"]
        return result

    def apply(self, task):
        self._call("task_apply", task_id=task)

    def _call(self, tool, **arguments):
        reply = self.client.call(tool, **arguments)
        assert not reply.is_error, reply
        return reply.structured_content


@pytest.fixture(params=MODEL_HOSTS)
def agent(request, world):
    agent = world.agent(request.param)
    # With no address in its settings, Claude Code too goes to its vendor's host.
    world.path("~/.claude/settings.json").unlink(missing_ok=True)
    return agent


@pytest.fixture(params=["run", "mcp"])
def door(request, world, agent):
    if request.param == "run":
        yield CommandLine(agent)
    else:
        with world.mcp("--wait", "2m") as client:
            yield Mcp(agent, client)


def directory(request):
    """The task's directory, as the model is told it."""
    return Path(re.search(r"The task's directory is (\S+)\. You may", request.text)[1])


def assert_paid_by_the_subscription(world, agent, requests):
    tokens = [request.token for request in agent.api.requests]
    assert tokens == [agent.subscription.access_token] * requests
    sent = [line.partition("?")[0] for line in world.proxy.seen]
    assert sent.count(f"POST {MODEL_HOSTS[agent.name]}") == requests
    assert agent.login_is_usable()


@pytest.mark.parametrize("folder", [".", "birds"], ids=["root", "subdirectory"])
def test_a_review(world, agent, door, folder):
    world.write("birds/heron.txt", "flies at dawn\n")
    notes = world.write("birds/notes.txt", "herons sleep at night\n")
    world.commit()
    world.write("birds/heron.txt", "flies at midnight\n")
    world.write("README.md", "A project about birds.\n")
    status = world.git("status", "--porcelain", "--ignored")
    agent.api.script(call(agent.read_file(notes)), say("Midnight is wrong."))

    result = door.review("Review my change", world.path(folder))

    assert (result["state"], result["output"]) == ("succeeded", "Midnight is wrong."), result
    first, second = agent.api.requests
    assert directory(first) == world.path(folder)
    assert "Review my change" in first.text
    assert "-flies at dawn\n+flies at midnight\n" in first.text
    assert ("+A project about birds." in first.text) == (folder == ".")
    assert "herons sleep at night" in second.tool_results[0]
    assert world.git("status", "--porcelain", "--ignored") == status
    assert_paid_by_the_subscription(world, agent, requests=2)


def test_an_edit(world, agent, door):
    agent.api.script(
        lambda request: call(agent.write_file(directory(request) / "nest.txt", "twigs\n")),
        say("Built."),
    )

    result = door.edit("Build a nest")

    assert (result["state"], result["output"]) == ("succeeded", "Built."), result
    assert [file["path"] for file in result["changes"]["files"]] == ["nest.txt"]
    assert world.git("status", "--porcelain", "--ignored") == ""

    door.apply(result["task_id"])

    assert world.git("status", "--porcelain", "--ignored") == "?? nest.txt\n"
    assert world.path("nest.txt").read_text() == "twigs\n"
    assert_paid_by_the_subscription(world, agent, requests=2)
