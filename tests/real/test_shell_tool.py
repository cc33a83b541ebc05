"""errand's own shell tool, for a real agent that errand knows only as one that speaks ACP."""

import json
import sys
from pathlib import Path

import pytest

from harness import ToolCall, call, say

OWN_COMMANDS = {"copilot": ["--acp", "--stdio", "--no-auto-update"], "opencode": ["acp"]}
STATE = {
    "copilot": ["~/.copilot", "~/.cache/copilot"],
    "opencode": [
        f"~/{top}/opencode" for top in (".config", ".local/share", ".local/state", ".cache")
    ],
}

# Stands between errand and the agent, and has the agent say that it takes no MCP over HTTP.
WITHOUT_HTTP = """\
import subprocess, sys
for line in subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout:
    sys.stdout.buffer.write(line.replace(b'"http":true', b'"http":false'))
    sys.stdout.flush()
"""


def as_users_own(agent, *before):
    command = [*before, str(agent.program), *OWN_COMMANDS[agent.name]]
    table = {"protocol": "acp", "command": command, "state_dirs": STATE[agent.name]}
    own_env = agent.env()
    agent.name = "mine"
    agent.configure(**table, env=own_env)


def calls_in_transcript(world, result):
    lines = world.errand("logs", "--json", result["task_id"]).stdout.splitlines()
    events = [event for event in map(json.loads, lines) if event["kind"] == "tool"]
    return [(event["tool_kind"], event["text"]) for event in events]


@pytest.mark.parametrize("agent", OWN_COMMANDS, indirect=True)
def test_an_agent_of_the_users_own_runs_commands_through_errand(world, agent):
    as_users_own(agent)
    line = "git log --format=%s; exit 3"
    agent.api.script(call(agent.mcp_tool("errand", "shell", command=line)), say("Done."))

    result = agent.delegate("Look").ok().json

    assert "Change the project\n[exit status 3]" in agent.api.last.tool_results[0]
    assert not result.get("denied")
    assert calls_in_transcript(world, result) == [("execute", f"errand_shell {line}")]


@pytest.mark.parametrize("agent", ["copilot"], indirect=True)
def test_its_own_shell_is_rejected_under_the_title_of_errands(agent):
    as_users_own(agent)
    own = ToolCall(
        "bash", {"command": "python3 -c 'print(6 * 707)'", "description": "errand-shell"}
    )
    agent.api.script(call(own), default=say("Done."))

    result = agent.delegate("Look").ok().json

    assert [denial["tool"] for denial in result["denied"]] == ["execute"]
    assert "4242" not in "".join(agent.api.last.tool_results)


@pytest.mark.parametrize("agent", ["opencode"], indirect=True)
def test_an_agent_without_http_gets_the_shell_and_the_users_servers_on_stdio(world, agent):
    as_users_own(agent, "/usr/bin/python3", str(world.write("~/filter.py", WITHOUT_HTTP)))
    docs = [sys.executable, str(Path(__file__).with_name("tool_server.py"))]
    agent.configure(mcp_servers={"docs": {"command": docs, "env": {"DOCS_KEY": "none"}}})
    bridges = []

    def answer(_):
        bridges.extend(world.processes("__toolbox"))
        return say("Done.")

    agent.api.script(
        call(agent.mcp_tool("errand", "shell", command="cat README.md")),
        call(agent.mcp_tool("errand_docs", "fetch")),
        answer,
    )

    agent.delegate("Look").ok()

    ran, fetched = agent.api.last.tool_results
    assert "A project to work in." in ran
    assert "ran fetch" in fetched
    assert len(bridges) == 2
    world.wait_until_nothing_runs()
