"""The ACP and MCP messages that errand sends, against the schemas of the official SDKs."""

import json
import re
import sys
import urllib.request
from pathlib import Path

import mcp_types
import pytest
from pydantic.json_schema import models_json_schema

from harness import lab, wait_until
from harness.editor import Editor
from harness.protocol import Protocol, Recording, methods
from test_acp import PNG

CAN = {
    "loadSession": True,
    "promptCapabilities": {"image": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"list": {}, "fork": {}, "delete": {}},
}


@pytest.fixture(scope="module")
def acp():
    sdk = lab.location("ERRAND_LAB") / "acpx/node_modules/@agentclientprotocol/sdk"
    root = json.loads((sdk / "schema/schema.json").read_text())
    params, results = {}, {}
    for name, schema in root["$defs"].items():
        if "x-method" in schema:
            (results if name.endswith("Response") else params)[schema["x-method"]] = schema
    return Protocol(root, params, results)


@pytest.fixture(scope="module")
def mcp():
    names = {"initialize": "Initialize", "tools/list": "ListTools", "tools/call": "CallTool"}
    requests = {"initialize": "Initialize", "tools/list": "Paginated", "tools/call": "CallTool"}
    params = {method: f"{name}RequestParams" for method, name in requests.items()}
    params["notifications/initialized"] = "NotificationParams"
    results = {method: f"{name}Result" for method, name in names.items()} | {"ping": "EmptyResult"}
    types = [
        (getattr(mcp_types, name), "validation") for name in [*params.values(), *results.values()]
    ]
    _, root = models_json_schema(types)
    tables = (
        {method: root["$defs"][name] for method, name in each.items()} for each in (params, results)
    )
    return Protocol(root, *tables)


@pytest.fixture
def recorded_fake(world, fake_agent):
    hello = json.dumps({"agentCapabilities": CAN})
    recording = Recording(world, "~/.fake/recorded", fake_agent, "acp", f"--hello={hello}")
    provider = {"protocol": "acp", "command": [recording.program], "state_dirs": ["~/.fake"]}
    world.configure(providers={"fake": provider})
    return recording


def prompt(editor, session, script, *blocks):
    text = {"type": "text", "text": json.dumps(script)}
    return editor.request("session/prompt", sessionId=session, prompt=[text, *blocks])


def test_errand_as_an_acp_agent_and_client(world, acp, recorded_fake):
    place = {"cwd": str(world.repo), "mcpServers": []}
    thought = {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hm"}}
    script = [
        {"send": {"jsonrpc": "2.0", "method": "session/update", "params": {"update": thought}}},
        {"tool": {"kind": "read", "input": {"path": "README.md"}, "status": "completed"}},
        {"ask": {"kind": "fetch", "input": {"url": "https://example.invalid"}}},
        {"say": "Done"},
        {"end": {"usage": {"inputTokens": 100, "outputTokens": 10}}},
    ]
    with Editor(world, "-p", "fake") as editor:
        session = editor.request("session/new", **place)["sessionId"]
        choice = {"sessionId": session, "configId": "approvals", "value": "ask"}
        editor.request("session/set_config_option", **choice)
        image = {"type": "image", "mimeType": "image/png", "data": PNG}
        assert "usage" in prompt(editor, session, script, image)
        fork = editor.request("session/fork", sessionId=session, **place)["sessionId"]
        prompt(editor, fork, [{"say": "Done"}])
        editor.request("session/list", cwd=place["cwd"])
        for method in ("session/load", "session/resume"):
            editor.request(method, sessionId=session, **place)
        editor.request("session/close", sessionId=session)
    assert acp.faults(editor.received, editor.sent) == []
    assert methods(editor.received) == {"session/update", "session/request_permission"}

    waiting = json.dumps([{"touch": "waiting"}, {"await": "never"}])
    world.errand("run", "-p", "fake", "--background", "--id", "one-shot", waiting).ok()
    wait_until(world.path("~/.fake/waiting").exists, "the turn")
    world.errand("cancel", "one-shot")
    world.errand("run", "-p", "fake", "Hello").ok()
    world.wait_until_nothing_runs()
    assert [fault for run in recorded_fake.runs() for fault in acp.faults(*run)] == []
    sent = {f"session/{name}" for name in ("new", "load", "fork", "list", "delete", "cancel")}
    assert recorded_fake.methods_sent() >= sent


def test_a_question_as_an_acp_form_and_a_chosen_model(world, acp, fake_agent):
    plain = Recording(world, "~/.fake/recorded", fake_agent, "acp")
    state = {"state_dirs": ["~/.fake"]}
    world.configure(
        providers={
            "plain": state | {"protocol": "acp", "command": [plain.program]},
            "codex": state | {"command": [str(fake_agent), "codex"], "approvals": "ask"},
        }
    )
    asked = {"questions": [{"id": "colour", "question": "Which?", "options": [{"label": "Red"}]}]}
    script = [{"request": {"id": 1, "method": "item/tool/requestUserInput", "params": asked}}]

    with Editor(world, "-p", "codex") as editor:
        session = editor.request("session/new", cwd=str(world.repo), mcpServers=[])["sessionId"]
        prompt(editor, session, [*script, {"say": "Done"}])
    world.errand("run", "-p", "plain", "--model", "large", "Hello").ok()

    assert "elicitation/create" in methods(editor.received)
    assert "session/set_config_option" in plain.methods_sent()
    assert acp.faults(editor.received, editor.sent) + acp.faults(*plain.runs()[0]) == []


def test_the_relay_of_an_agents_mcp_servers(world, acp, mcp, recorded_fake):
    docs = Recording(world, "~/docs", sys.executable, Path(__file__).with_name("tool_server.py"))
    server = {"command": [docs.program], "env": {"DOCS_KEY": "none"}}
    world.configure(providers={"fake": {"mcp_servers": {"docs": server}, "commands": False}})
    world.errand("run", "-p", "fake", "--background", '[{"await": "never"}]').ok()
    wait_until(lambda: "session/prompt" in recorded_fake.methods_sent(), "the turn")
    [(to_agent, from_agent)] = recorded_fake.runs()
    [entry] = next(one for one in to_agent if one["method"] == "session/new")["params"][
        "mcpServers"
    ]
    headers = {header["name"]: header["value"] for header in entry["headers"]}
    headers["Accept"] = "application/json, text/event-stream"

    def post(request):
        body = json.dumps({"jsonrpc": "2.0", **request}).encode()
        posted = urllib.request.Request(
            entry["url"], body, headers | {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(posted) as response:
            # It is JSON, or a stream whose one event is.
            return json.loads(re.search(rb"\{.*\}", response.read())[0])

    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    params = {"initialize": hello, "tools/call": {"name": "fetch"}}
    requests = [
        {"id": method, "method": method, "params": params.get(method, {})} for method in mcp.results
    ]
    replies = [post(request) for request in requests]

    assert all("result" in reply for reply in replies), replies
    assert acp.faults(to_agent, from_agent) + mcp.faults(replies, requests) == []
    assert mcp.faults(*docs.runs()[0]) == []
    assert docs.methods_sent() == mcp.params.keys()
