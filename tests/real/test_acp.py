"""`errand acp` between two real programs: acpx as the client, and Codex as the agent."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ToolCall, call, cut, hold, lab, say, wait_until

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAE"
    "hQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture
def codex(world):
    return world.agent("codex")


def acpx(world, *flags, provider="codex"):
    """The start of an acpx command that prints every message. `flags` are errand's."""
    agent = shlex.join([str(world.binary), "acp", "-p", provider, *flags])
    return [lab.pinned_program("acpx", "acpx"), "--agent", agent, "--format", "json", "--ttl", "1"]


def messages(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def updates(finished, kind):
    sent = [
        one["params"]["update"]
        for one in messages(finished)
        if one.get("method") == "session/update"
    ]
    return [update for update in sent if update["sessionUpdate"] == kind]


def said(finished, kind="agent_message_chunk"):
    return "".join(update["content"]["text"] for update in updates(finished, kind))


class Editor:
    """A bare client, for the methods that acpx has no command for."""

    def __init__(self, world, *flags):
        self.cwd, self.updates, self.forms = str(world.repo), [], []
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.door = subprocess.Popen([world.binary, "acp", *flags], env=world.env, **streams)
        can = {"elicitation": {"form": {}}}
        self.request("initialize", protocolVersion=1, clientCapabilities=can)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.door.stdin, flush=True)

    def request(self, method, **params):
        """It answers each form with its last option."""
        self.send(id=0, method=method, params=params)
        while "method" in (message := json.loads(self.door.stdout.readline())):
            if message["method"] == "session/update":
                self.updates.append(message["params"]["update"])
            elif message["method"] == "elicitation/create":
                self.forms.append(form := message["params"]["_meta"]["errand"])
                content = {"answer": form["options"][-1]}
                self.send(id=message["id"], result={"action": "accept", "content": content})
        assert "result" in message, message
        return message["result"]

    def open(self, how, **params):
        opened = self.request(f"session/{how}", cwd=self.cwd, mcpServers=[], **params)
        return opened.get("sessionId")

    def prompt(self, session, text):
        prompt = [{"type": "text", "text": text}]
        return self.request("session/prompt", sessionId=session, prompt=prompt)["_meta"]


def test_a_session_streams_and_goes_on_with_other_options_after_a_restart(world, codex):
    client = acpx(world, "--in-place")
    world.run(*client, "sessions", "new").ok()
    codex.api.script(
        call(codex.shell("cat README.md"), reasoning="Look first."), say("A heron.", chunks=3)
    )
    blocks = [
        {"type": "text", "text": "Name the bird"},
        {"type": "image", "mimeType": "image/png", "data": PNG},
    ]
    first = world.run(*client, "prompt", "--file", "-", stdin=json.dumps(blocks)).ok()
    assert (said(first), said(first, "agent_thought_chunk").strip()) == ("A heron.", "Look first.")
    assert [update["kind"] for update in updates(first, "tool_call")] == ["execute"]
    *output, end = updates(first, "tool_call_update")
    assert output[-1]["content"][0]["content"]["text"] == "A project to work in.\n"
    assert end["status"] == "completed"
    assert messages(first)[-1]["result"]["usage"]["totalTokens"] == 220
    assert "data:image/png" in json.dumps(codex.api.last.body)
    defaults = (codex.api.last.model, codex.api.last.effort)

    world.wait_until_nothing_runs()
    for option in [("model", "gpt-6.2-sol"), ("effort", "low"), ("access", "write")]:
        world.run(*client, "set", *option).ok()
    codex.api.script(call(codex.write_file(world.path("nest.txt"), "twigs\n")), say("Built."))
    world.run(*client, "prompt", "Build its nest").ok()
    request = codex.api.last
    assert (request.model, request.effort) == ("gpt-6.2-sol", "low")
    assert "A heron." in request.text
    assert world.path("nest.txt").read_text() == "twigs\n"

    world.wait_until_nothing_runs()
    for option in ["model", "effort"]:
        world.run(*client, "set", option, "default").ok()
    held = hold("Wait")
    codex.api.script(held)
    running = world.start(*client, "prompt", "Take your time")
    held.wait_until_reached()
    assert (codex.api.last.model, codex.api.last.effort) == defaults
    world.run(*client, "cancel").ok()
    held.wait_for_hang_up()
    assert messages(running.wait())[-1]["result"]["stopReason"] == "cancelled"
    assert len(world.errand("conversations", "--json").json["conversations"]) == 1


def test_a_thread_of_plain_codex_is_listed_and_continued(world, codex):
    codex.api.script(say("A crane."), say("Grey."))
    codex.bare("Name the bird").ok()
    client = acpx(world)
    [listed] = world.run(*client, "sessions", "list", "--filter-cwd", ".").ok().json["sessions"]
    assert listed["_meta"]["errand"]["importable"]
    world.run(*client, "sessions", "new", "--resume-session", listed["sessionId"]).ok()
    assert said(world.run(*client, "prompt", "Its colour?").ok()).endswith("Grey.")
    assert "A crane." in codex.api.last.text


def test_a_session_asks_forks_at_a_turn_and_is_loaded_with_its_history(world, codex):
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"id": "colour", "header": "Colour", "question": "Which?", "options": options}
    asking = call(ToolCall("request_user_input", {"questions": [question]}))
    reading = call(codex.shell("cat README.md"))
    codex.api.script(asking, say("A heron."), say("A crane."), reading, say("A stork."))
    editor = Editor(world, "-p", "codex", "--approvals", "ask")
    models = {model["id"]: model for model in editor.request("_errand/models")["models"]}
    assert "xhigh" in models["gpt-6.2-sol"]["efforts"]
    original = editor.open("new")
    first = editor.prompt(original, "First")["errand"]["taskId"]
    assert [form["question"] for form in editor.forms] == ["Which?"]
    assert "Blue" in codex.api.last.tool_results[0]
    editor.prompt(original, "Second")

    fork = editor.open("fork", sessionId=original, _meta={"errand": {"taskId": first}})
    editor.prompt(fork, "Third")

    assert "A heron." in codex.api.last.text and "A crane." not in codex.api.last.text
    editor = Editor(world, "-p", "codex")
    for session, ending in [(original, ["Second", "A crane."]), (fork, ["Third", "A stork."])]:
        editor.updates.clear()
        editor.open("load", sessionId=session)
        chunks = [one for one in editor.updates if one["sessionUpdate"].endswith("message_chunk")]
        assert [chunk["content"]["text"] for chunk in chunks] == ["First", "A heron.", *ending]
    assert "A project to work in." in json.dumps(editor.updates)


def test_a_logged_out_agent_is_auth_required(world, codex):
    codex.log_out()
    refused = world.run(*acpx(world), "exec", "Hello")
    error = next(one["error"] for one in messages(refused) if "error" in one)
    assert (error["code"], error["data"]["code"]) == (-32000, "not_logged_in")
    assert "codex login" in error["message"]


def test_the_client_approves_or_rejects_a_host(world, codex):
    for verdict in ["--deny-all", "--approve-all"]:
        codex.api.script(call(codex.fetch("127.0.0.1", "bird")), say("Done."))
        finished = world.run(*acpx(world, "--approvals", "ask"), verdict, "exec", "Read the note")
        assert "session/request_permission" in finished.stdout, finished.stdout
        assert ("bird" in codex.tripped) == (verdict == "--approve-all")


def test_only_allowed_servers_reach_the_agent_and_errand_cannot_delegate_again(world, codex):
    secret = "made-up-server-secret"
    docs = {"command": sys.executable, "args": [str(Path(__file__).with_name("tool_server.py"))]}
    servers = [
        {"name": "docs", **docs, "env": [{"name": "DOCS_KEY", "value": secret}]},
        {"name": "errand", "command": str(world.binary), "args": ["mcp"]},
        {"name": "other", "command": codex.tripwire("other")},
    ]
    file = world.write("~/servers.json", json.dumps({"mcpServers": servers}))
    codex.configure(client_mcp_servers=["errand"])
    codex.api.script(
        call(ToolCall("fetch", {}, namespace="errand_docs")),
        call(
            ToolCall("task_start", {"provider": "demo", "prompt": "Hi"}, namespace="errand_errand")
        ),
        say("Done."),
    )
    finished = world.run(
        *acpx(world, "--allow-mcp", "docs"), "--mcp-config", file, "exec", "Go"
    ).ok()
    fetched, delegated = codex.api.last.tool_results
    assert f"ran fetch with {secret}" in fetched
    assert "depth_exceeded" in delegated
    assert not codex.tripped
    assert '"withheld":["other"]' in finished.stdout
    assert "ran fetch with [redacted]" in json.dumps(updates(finished, "tool_call_update"))


@pytest.mark.parametrize("agent", ["codex", "copilot", "opencode"], indirect=True)
def test_a_command_s_output_arrives_while_it_runs(world, agent):
    script = f"until [ -e {world.repo}/go ]; do echo early; sleep 1; done; echo late"
    agent.api.script(call(agent.shell(script)), say("Done."))
    client = acpx(world, "--access", "write", "--in-place", provider=agent.name)
    running = world.start(*client, "exec", "Run it")
    wait_until(lambda: '"outputDelta":"early' in running.stdout, "the first output")
    world.write("go", "")
    *_, last, end = updates(running.wait().ok(), "tool_call_update")
    assert last["content"][0]["content"]["text"].count("late") == 1
    assert end["status"] == "completed"
    [started] = updates(running.wait(), "tool_call")
    assert "echo early" in started["title"]


@pytest.mark.parametrize(
    ("agent", "model", "effort"),
    [
        ("claude_code", "haiku", "low"),
        ("copilot", "gpt-5.4", "low"),
        ("opencode", "mock/other-model", "default"),
    ],
    indirect=["agent"],
)
def test_default_means_the_default_whatever_the_thread_last_ran_on(world, agent, model, effort):
    editor = Editor(world, "-p", agent.name)
    session = editor.open("new")

    def turn(**options):
        for name, value in options.items():
            editor.request(
                "session/set_config_option", sessionId=session, configId=name, value=value
            )
        editor.prompt(session, "Hello")
        return agent.api.last.model, agent.api.last.effort

    defaults = turn()
    assert turn(model=model, effort=effort) != defaults
    assert turn(model="default", effort="default") == defaults
    assert turn() == defaults
    turn(effort=effort)
    assert turn(effort="default") == defaults
    assert agent.api.last.text.count("Hello") >= 6


def shown_after_retractions(editor):
    chunks = [one for one in editor.updates if one["sessionUpdate"] == "agent_message_chunk"]
    marks = [at for at, one in enumerate(chunks) if "retracts" in json.dumps(one.get("_meta"))]
    kept = chunks[max(marks, default=-1) + 1 :]
    return "".join(one["content"]["text"] for one in kept)


@pytest.mark.parametrize("agent", ["codex", "copilot", "opencode"], indirect=True)
def test_a_response_that_broke_off_is_retracted(world, agent):
    agent.api.script(cut("A false start"), say("The answer."))
    editor = Editor(world, "-p", agent.name)

    editor.prompt(editor.open("new"), "Hello")

    assert shown_after_retractions(editor) == "The answer."


def test_a_response_that_claude_code_asks_for_again_in_silence_is_retracted(world, monkeypatch):
    claude = world.agent("claude_code")
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    overload = f"event: error\ndata: {json.dumps(error)}\n\n"
    monkeypatch.setattr(claude.api.wire, "closing", lambda *_: [overload])
    claude.api.script(say("A false start"), say("The answer."))
    editor = Editor(world, "-p", "claude_code")

    editor.prompt(editor.open("new"), "Hello")

    assert "A false start" in json.dumps(editor.updates)
    assert shown_after_retractions(editor) == "The answer."


def test_a_call_of_a_tool_that_the_agent_lacks_is_shown_once(world):
    claude = world.agent("claude_code")
    claude.api.script(call(claude.write_file(world.path("nest.txt"), "twigs")), say("Done."))
    editor = Editor(world, "-p", "claude_code", "--access", "read")

    editor.prompt(editor.open("new"), "Build the nest")

    calls = [one for one in editor.updates if "toolCallId" in one]
    assert [one["sessionUpdate"] for one in calls].count("tool_call") == 1
    assert calls[-1]["_meta"]["errand"]["denied"]
