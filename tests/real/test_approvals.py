"""Approvals, questions, steering and tools for the child, with the real agents."""

import sys
from pathlib import Path

import pytest

from harness import ToolCall, call, hold, say, wait_until

ASK = ("--approvals", "ask")


def agents(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def request(world, task):
    """The id of the request that the task comes to wait on."""
    shown = {}

    def is_settled():
        shown.update(world.errand("show", "--json", task).json)
        return shown["state"] not in ("queued", "running")

    wait_until(is_settled, "a request")
    assert shown["state"] == "waiting", shown["error"] or shown["denied"]
    return shown["pending"][0]["request_id"]


def approve_then_deny(world, task):
    first = request(world, task)
    world.errand("approve", task, first).ok()
    second = request(world, task)
    assert world.errand("approve", "--json", task, first).json["error"]["code"] == "too_late"
    world.errand("deny", task, second).ok()
    result = world.result(task)
    assert (result["state"], len(result["denied"])) == ("succeeded", 1), result
    return result


@agents("claude_code", "codex", "copilot", "opencode", "gemini", "qwen")
def test_a_command_reaches_a_host_only_when_approved(world, agent):
    agent.api.script(call(agent.fetch("127.0.0.1", "yes")), call(agent.fetch("localhost", "no")))

    result = approve_then_deny(world, agent.start("Fetch", *ASK))

    assert agent.tripped == {"yes"}
    assert "localhost" in result["denied"][0]["detail"]


@agents("claude_code", "codex", "copilot", "opencode")
def test_nobody_is_asked_about_an_edit_that_could_not_be_kept(world, agent):
    agent.api.script(call(agent.write_file(world.path("new"), "text\n")), default=say("Done."))

    result = agent.delegate("Edit", *ASK, "--timeout", "60s").ok().json

    assert "new" in str(result["denied"])
    assert not world.path("new").exists()


@agents("claude_code", "codex")
def test_a_question_is_answered(world, agent):
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"header": "Colour", "question": "Which?", "options": options}
    if agent.name == "codex":
        asking = ToolCall("request_user_input", {"questions": [question | {"id": "colour"}]})
    else:
        asking = ToolCall("AskUserQuestion", {"questions": [question | {"multiSelect": False}]})
    agent.api.script(call(asking))
    task = agent.start("Paint", *ASK)

    world.errand("send", task, "--request", request(world, task), "Mauve").ok()

    assert world.result(task)["state"] == "succeeded"
    assert "Mauve" in agent.api.last.tool_results[0]


def test_dsh_cannot_ask(world):
    assert world.agent("dsh").delegate("Hello", *ASK).json["error"]["code"] == "unsupported"


@agents("claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen")
def test_a_turn_is_steered_and_then_interrupted(world, agent):
    first, second = hold("One"), hold("Two")
    agent.api.script(first, second, say("Three"))
    task = agent.start("Count")

    first.wait_until_reached()
    world.errand("send", task, "In French").ok()
    first.release()
    second.wait_until_reached()
    assert "In French" in agent.api.last.text
    world.errand("send", task, "--interrupt", "Enough now").ok()

    result = world.result(task)
    assert (result["state"], result["output"]) == ("succeeded", "Three"), result
    assert [agent.api.last.text.count(text) for text in ("In French", "Enough now")] == [1, 1]
    assert len(agent.api.requests) == 3


@agents("claude_code", "codex")
def test_a_message_joins_the_running_turn(world, agent):
    reading = hold(calls=(agent.read_file(world.path("README.md")),))
    agent.api.script(reading)
    task = agent.start("Read")
    reading.wait_until_reached()

    world.errand("send", task, "Be brief").ok()
    wait_until(
        lambda: "Be brief" in world.errand("logs", task).stdout, "the message to be passed on"
    )
    reading.release()

    assert world.result(task)["state"] == "succeeded"
    assert ["Be brief" in request.text for request in agent.api.requests] == [False, True]


@agents("claude_code", "codex", "copilot", "opencode", "gemini", "qwen")
def test_named_tools_of_a_server_are_relayed_and_its_secret_is_redacted(world, agent):
    secret = "made-up-server-secret"
    command = [sys.executable, str(Path(__file__).with_name("tool_server.py"))]
    server = {"command": command, "pass_env": ["DOCS_KEY"], "tools": ["fetch", "edit"]}
    agent.configure(mcp_servers={"docs": server})

    def use(tool):
        if agent.name == "codex":
            return call(ToolCall(tool, {}, namespace="errand_docs"))
        return call(agent.mcp_tool("errand_docs", tool))

    agent.api.script(use("fetch"), use("edit"), use("unnamed"), say(f"It is {secret}"))

    result = agent.delegate("Look it up", env={"DOCS_KEY": secret}).json

    assert (result["state"], result["output"]) == ("succeeded", "It is [redacted]"), result
    assert "Described: fetch" in agent.api.requests[0].text
    assert "Described: unnamed" not in agent.api.requests[0].text
    fetched, failed, unnamed = agent.api.last.tool_results
    assert f"ran fetch with {secret}" in fetched
    assert "ran edit" in failed
    assert "ran unnamed" not in unnamed
    log = world.errand("logs", result["task_id"]).stdout
    assert "ran fetch with [redacted]" in log
    assert "ran edit" in log
    world.wait_until_nothing_runs()
