"""`errand serve` against real parents, MCP's conformance suite and an API fuzzer."""

import contextlib
import json
import socket
import socketserver
import threading

import pytest

from harness import call, lab, say
from harness.served import Served, web_tool

ANSWER = "the heron flies at dawn"

# The others call tools that only the suite's own example server has.
SCENARIOS = [
    "server-initialize",
    "server-session-lifecycle",
    "ping",
    "tools-list",
    "dns-rebinding-protection",
    "http-header-validation",
]


@pytest.fixture
def served(world):
    return Served(world)


@pytest.mark.parametrize(
    ("parent", "child", "client"),
    [("codex", "claude_code", "codex-mcp-client"), ("claude_code", "codex", "claude-code")],
)
def test_a_parent_delegates_over_http(world, served, parent, child, client):
    parent, child = world.agent(parent), world.agent(child)
    url, env = f"{served.url}/mcp", {"ERRAND_TOKEN": served.token}
    if parent.name == "codex":
        adding = ["errand", "--url", url, "--bearer-token-env-var", "ERRAND_TOKEN"]
        approval = "mcp_servers.errand.default_tools_approval_mode=approve"
        flags = ["-c", "mcp_servers.errand.required=true", "-c", approval]
    else:
        header = "Authorization: Bearer ${ERRAND_TOKEN}"
        adding = ["--scope=user", "--transport=http", "errand", url, "--header", header]
        flags = ["--allowedTools=mcp__errand"]
    world.run(parent.program, "mcp", "add", *adding, env=parent.env()).ok()
    child.api.script(say(ANSWER))
    arguments = {"prompt": "Where is the heron?", "cwd": str(world.repo)}
    parent.api.script(call(parent.mcp_tool("errand", f"subagent_{child.name}", **arguments)))

    parent.bare("Ask another agent.", *flags, env=env).ok()

    [task], [result] = served.api("tasks")["tasks"], parent.api.last.tool_results
    assert (task["parent"], task["state"]) == (client, "succeeded")
    assert ANSWER in result
    assert f"{served.url}/agents#/tasks/{task['task_id']}" in result
    assert "Where is the heron?" in child.api.last.text
    assert served.token not in parent.api.last.text + child.api.last.text


@contextlib.contextmanager
def relay_with_token(served):
    """The suite can send no token, so this adds one and passes the rest on byte for byte."""
    added = f" HTTP/1.1\r\nAuthorization: Bearer {served.token}\r\n".encode()

    def pump(source, target, change):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                target.sendall(change(data))
            target.shutdown(socket.SHUT_WR)

    def handle(client, *_):
        with socket.create_connection(("127.0.0.1", served.port)) as server:
            forward = (client, server, lambda data: data.replace(b" HTTP/1.1\r\n", added))
            threading.Thread(target=pump, args=forward, daemon=True).start()
            pump(server, client, bytes)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}/mcp"
        finally:
            relay.shutdown()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_mcp_conforms(world, served, scenario):
    suite, results = lab.pinned_program("web", "conformance"), world.root / "results"
    with relay_with_token(served) as url:
        world.run(suite, "server", "--url", url, "--scenario", scenario, "-o", results).ok()

    [checks] = results.glob("*/checks.json")
    statuses = {check["status"] for check in json.loads(checks.read_text())}
    assert "SUCCESS" in statuses
    assert not statuses & {"FAILURE", "WARNING"}


def test_fuzzing_finds_no_server_error_and_no_reply_outside_the_document(world, served):
    # Only the demo agent can start, and the fuzzer is told of a real task to read and act on.
    for provider in served.api("providers")["providers"]:
        world.configure(providers={provider["name"]: {"enabled": provider["name"] == "demo"}})
    world.configure(default_provider="demo")
    world.errand("run", "--id", "known", "Hello.").ok()
    settings = world.write("~/known.toml", '[parameters]\n"path.id" = "known"\n')
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth"
    options = [
        *("run", f"{served.url}/openapi.json", "--checks", checks),
        *("--header", f"Authorization: Bearer {served.token}"),
        *("--max-examples=10", "--generation-deterministic"),
        # A stream has no end, and a sign-in takes a ticket, not the token.
        "--exclude-path-regex=/(stream|sign-in)$",
    ]

    fuzzer = web_tool("schemathesis")
    world.run(fuzzer, *options, "--phases=coverage,fuzzing").ok()
    world.run(fuzzer, "--config-file", settings, *options, "--phases=fuzzing").ok()

    assert len(served.api("tasks")["tasks"]) > 1
    assert "panicked" not in served.running.stderr
