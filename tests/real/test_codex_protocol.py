"""The Codex adapter and the fake Codex, against the schema that the real Codex generates."""

import base64
import json
import re
import sys
import tempfile
from pathlib import Path

import pytest

from harness import ToolCall, World, call, hold, say, wait_until
from harness.protocol import Protocol, Recording, methods
from test_acp import PNG
from test_codex import escalated

ADAPTER = Path(__file__).resolve().parents[2] / "src/agent/codex"

# Codex speaks these, and its schema leaves them out. The recorded test shows that it still does.
UNLISTED = {"getAuthStatus", "rawResponse/completed"}

ERROR = """message additionalDetails codexErrorInfo=unauthorized codexErrorInfo=modelNotFound
    codexErrorInfo=contextWindowExceeded codexErrorInfo=usageLimitExceeded
    codexErrorInfo=internalServerError codexErrorInfo.httpConnectionFailed.httpStatusCode"""
ITEM = """id text status=completed delivery=async content.text summary aggregatedOutput
    contentItems.text changes.path changes.diff changes.kind.move_path command path query tool
    namespace type=agentMessage type=userMessage type=reasoning type=commandExecution
    type=fileChange type=imageView type=webSearch type=mcpToolCall type=dynamicToolCall
    type=collabAgentToolCall"""
COUNTS = "inputTokens outputTokens cachedInputTokens"
WINDOW = "usedPercent windowDurationMins resetsAt"
ECHO = """thread.id model approvalsReviewer=user activePermissionProfile.id sandbox.type=readOnly
    sandbox.type=workspaceWrite sandbox.networkAccess sandbox.excludeSlashTmp
    sandbox.writableRoots"""


def under(field, paths):
    return "".join(f" {field}.{path} " for path in paths.split())


# What the adapter reads of each method's result, and of Codex's own requests and notifications.
RESULTS = {
    "initialize": "userAgent codexHome",
    "config/read": "config.model config.model_provider origins",
    "skills/list": "data.skills.path",
    "model/list": under("data", "model description hidden inputModalities=image")
    + "data.supportedReasoningEfforts.reasoningEffort",
    "command/exec": "exitCode stderr",
    "thread/start": ECHO,
    "thread/resume": ECHO,
    "thread/fork": ECHO,
    "thread/list": "nextCursor" + under("data", "id name preview updatedAt"),
    "thread/turns/list": "nextCursor" + under("data.items", ITEM),
    "turn/start": "turn.id",
}
PARAMS = {
    "warning": "message",
    "configWarning": "summary",
    "error": "willRetry" + under("error", ERROR),
    "turn/started": "threadId",
    "turn/completed": "turn.status=completed turn.status=failed" + under("turn.error", ERROR),
    "item/started": under("item", ITEM),
    "item/completed": under("item", ITEM),
    "item/agentMessage/delta": "threadId delta",
    "item/reasoning/summaryTextDelta": "delta",
    "item/reasoning/textDelta": "delta",
    "item/commandExecution/outputDelta": "itemId delta",
    "rawResponse/completed": "threadId" + under("usage", COUNTS),
    "thread/tokenUsage/updated": under("tokenUsage.total", COUNTS)
    + under("tokenUsage.last", COUNTS),
    "account/rateLimits/updated": under("rateLimits", "limitId limitName")
    + under("rateLimits.primary", WINDOW)
    + under("rateLimits.secondary", WINDOW),
    "model/rerouted": "toModel",
    "item/commandExecution/requestApproval": "itemId command cwd reason networkApprovalContext",
    "item/fileChange/requestApproval": "itemId reason",
    "item/permissions/requestApproval": "itemId reason",
    "item/tool/requestUserInput": under("questions", "id question options.label"),
    "item/tool/call": "namespace tool arguments",
    "mcpServer/elicitation/request": "serverName",
}
# The adapter's other field names: those that it writes, and those of other formats.
NOT_READ_FROM_THE_SCHEMA = {
    "written": "cursor environments ephemeral excludeTurns lastTurnId modelProvider",
    "JSON-RPC": "method params result",
    "getAuthStatus": "authMethod requiresOpenaiAuth",
    "MCP": "inputSchema isError mimeType",
    "config.toml": "extends filesystem permissions",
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


def in_adapter(pattern):
    sources = "".join(file.read_text() for file in ADAPTER.rglob("*.rs"))
    return set(re.findall(pattern, sources))


def test_every_method_and_field_that_the_adapter_reads_exists(protocol):
    named = in_adapter(r'"([a-z]\w+(?:/\w+)+)"')
    assert named - protocol.params.keys() == {"rawResponseItem/completed"}, "it is only turned off"
    lacking = [
        f"{method} {path}"
        for reads, schemas in ((RESULTS, protocol.results), (PARAMS, protocol.params))
        for method, paths in reads.items()
        for path in paths.split()
        if protocol.lacks(schemas[method], path)
    ]
    assert lacking == []

    tables = (RESULTS, PARAMS, NOT_READ_FROM_THE_SCHEMA)
    known = set(re.findall(r"\w+", " ".join(text for table in tables for text in table.values())))
    # Only the keys of config.toml have underscores.
    assert in_adapter(r'\["([a-zA-Z]+)"\]') - known == set(), "add them to a table above"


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
        call(escalated("mkdir by-asking")),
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
    assert recording.methods_sent() | received >= UNLISTED
    requests = {name for name in in_adapter(r'"([a-z][\w/]+)"') if name in protocol.results}
    assert requests - recording.methods_sent() - received == set(SCRIPTED_REQUESTS)


# The real Codex sends these only on other settings, so the fake does.
SCRIPTED_REQUESTS = {
    "item/tool/requestUserInput": {"questions": [{"id": "colour", "question": "Which?"}]},
    "item/permissions/requestApproval": {"itemId": "call-9"},
    "mcpServer/elicitation/request": {"serverName": "docs"},
}


def test_the_fake_codex_and_errands_replies_to_it_fit(world, protocol, fake_agent):
    recording = Recording(world, "~/.fake/recorded", fake_agent, "codex")
    world.configure(
        providers={"codex": {"command": [recording.program], "state_dirs": ["~/.fake"]}}
    )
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
    for path in ("turn.state", "turn.status=done"):
        assert protocol.lacks(protocol.params["turn/completed"], path)
