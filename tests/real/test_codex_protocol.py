"""The Codex adapter and the fake Codex, against the schema that the real Codex generates."""

import base64
import json
import sys
import tempfile
from pathlib import Path

import pytest

from harness import ToolCall, World, call, hold, say, wait_until
from harness.protocol import Protocol, Recording, methods
from test_acp import PNG
from test_codex import escalated

# Codex speaks these, and its schema leaves them out. The recorded test shows that it still does.
UNLISTED = {"getAuthStatus", "rawResponse/completed"}

# The requests in either direction that the recorded test must bring about.
REQUESTS = {
    *("initialize", "account/read", "config/read", "skills/list", "model/list"),
    *("environment/add", "environment/info", "thread/settings/update"),
    *("thread/start", "thread/resume", "thread/fork", "thread/list", "thread/turns/list"),
    *("thread/inject_items", "thread/backgroundTerminals/clean"),
    *("turn/start", "turn/steer", "turn/interrupt", "item/tool/call"),
    "item/commandExecution/requestApproval",
}


@pytest.fixture(scope="module")
def protocol():
    with World() as world, tempfile.TemporaryDirectory(dir=world.root) as folder:
        generate = ["app-server", "generate-json-schema", "--experimental", "--out", folder]
        world.run(world.agent("codex").program, *generate).ok()
        root = json.loads(Path(folder, "codex_app_server_protocol.schemas.json").read_text())
    older = root["definitions"]
    params = {"getAuthStatus": {}}
    params["rawResponse/completed"] = older["v2"]["RawResponseCompletedNotification"]
    results = {"getAuthStatus": {}}
    for kind in ("ClientRequest", "ClientNotification", "ServerRequest", "ServerNotification"):
        for message in older[kind]["oneOf"]:
            [method] = message["properties"]["method"]["enum"]
            params[method] = message["properties"].get("params", {})
            if params[method].get("$ref", "").endswith("Params"):
                results[method] = {"$ref": params[method]["$ref"].replace("Params", "Response")}
    return Protocol(root, params, results)


def test_all_that_errand_sends_to_the_real_codex_fits(world, protocol):
    codex = world.agent("codex")
    recording = Recording(world, "~/.codex/recorded", codex.program)
    server = {"command": [sys.executable, str(Path(__file__).with_name("tool_server.py"))]}
    codex.configure(
        command=[recording.program], mcp_servers={"docs": server | {"env": {"DOCS_KEY": "none"}}}
    )
    world.write("photo.png", "").write_bytes(base64.b64decode(PNG))
    schema = world.write("schema.json", '{"type": "object"}')

    codex.api.script(
        call(ToolCall("fetch", {}, namespace="errand_docs"), reasoning="Let me look."),
        call(escalated("rm -rf build")),
        call(codex.write_file(world.path("~/outside"), "no\n")),
        say("{}"),
    )
    flags = ["--keep", "--image", "photo.png", "--effort", "low", "--schema", str(schema)]
    codex.delegate("Look", "--id", "first", *flags).ok()
    codex.api.script(held := hold("Half"))
    task = codex.start("Go on", "--continue", "first")
    held.wait_until_reached()
    world.errand("send", task, "Be brief").ok()
    wait_until(lambda: "turn/steer" in recording.methods_sent(), "the message to be passed on")
    world.errand("cancel", task)
    codex.api.script(say("Done."))
    codex.delegate("x" * 2**20, "--fork", "first").ok()
    codex.delegate("Hello", "--access", "none").ok()
    world.errand("threads", "-p", "codex").ok()
    world.errand("history", "first").ok()
    world.wait_until_nothing_runs()

    runs = recording.runs()
    assert [fault for sent, got in runs for fault in protocol.faults(sent, got)] == []
    received = {method for _, got in runs for method in methods(got)}
    assert (UNLISTED | REQUESTS) - recording.methods_sent() - received == set()


# The real Codex sends these only on other settings, so the fake does.
SCRIPTED_REQUESTS = {
    "item/tool/requestUserInput": {"questions": [{"id": "colour", "question": "Which?"}]},
    "item/permissions/requestApproval": {"itemId": "call-9"},
    "mcpServer/elicitation/request": {"serverName": "docs"},
}


def test_the_fake_codex_and_errands_replies_to_it_fit(world, protocol, fake_agent):
    recording = Recording(world, "~/.fake/recorded", fake_agent, "codex")
    provider = {"command": [recording.program], "state_dirs": ["~/.fake"]}
    world.configure(providers={"codex": provider | {"readable_dirs": [str(fake_agent)]}})
    command = {"kind": "execute", "input": {"command": "ls"}, "status": "completed"}
    script = [{"say": "Done"}, {"spend": {}}, {"spend": {"silent": True}}, {"tool": command}]
    script += [{"ask": command}, {"ask": {"kind": "edit", "path": "/etc/motd"}}]
    script += [
        {"request": {"id": method, "method": method, "params": params}}
        for method, params in SCRIPTED_REQUESTS.items()
    ]

    world.errand("run", "-p", "codex", json.dumps(script)).ok()

    [(sent, received)] = recording.runs()
    assert len([message for message in sent if "result" in message]) == 5
    assert protocol.faults(sent, received) == []
    assert protocol.allowing_gaps().faults(received, sent) == []


def test_the_check_finds_a_wrong_method_field_value_and_type(protocol):
    wrong = [
        {"method": "thread/begin"},
        {"method": "thread/start", "params": {"aprovalPolicy": "never"}},
        {"method": "thread/start", "params": {"approvalsReviewer": "nobody"}},
        {"method": "turn/interrupt", "params": {"threadId": 1, "turnId": "turn"}},
    ]
    assert [len(protocol.faults([message], [])) for message in wrong] == [1, 1, 1, 1]
