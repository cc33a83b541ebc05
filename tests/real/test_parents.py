"""After `errand install`, each real parent reaches another real agent through errand."""

import json
import re
from pathlib import Path

import pytest

from dsh_web import DshServer
from harness import AGENTS, call, hold, say, wait_until
from harness.terminal import ENTER, ESCAPE, Terminal

PLUGIN = Path(__file__).resolve().parents[2] / "config/parents/codex-plugin"
ANSWER = "the heron flies at dawn"


def install(world, name):
    parent = world.agent(name)
    world.errand("install", name.replace("_", "-")).ok()
    return parent


def tool(parent, name, **arguments):
    return call(parent.mcp_tool("errand", name, **arguments))


def converse(parent, *steps, flags=(), **options):
    """Run the parent on these replies, and return the tool results that its model got."""
    parent.api.script(*steps, say("Done."))
    if parent.name == "codex" and "plugins" not in flags:
        # On a busy machine, Codex would go ahead without a server that takes over a second.
        flags = (*flags, "-c", "mcp_servers.errand.required=true")
    parent.bare("Ask another agent.", *flags, **options).ok()
    return parent.api.last.tool_results


def read_the_note(child):
    child.api.script(
        call(child.read_file(child.world.write("note.txt", ANSWER))),
        lambda request: say(request.tool_results[0]),
    )


def tasks(world):
    return json.loads(world.errand("list", "--json").ok().stdout)["tasks"]


@pytest.mark.parametrize(
    ("parent", "child", "client"),
    [
        ("codex", "claude_code", "codex-mcp-client"),
        ("claude_code", "codex", "claude-code"),
        ("copilot", "dsh", "copilot-cli"),
        ("dsh", "copilot", "dsh-mcp-client"),
    ],
)
def test_a_parent_gets_another_agents_answer_and_may_not_apply(world, parent, child, client):
    child = world.agent(child)
    # The child finds its model only if the parent passes this variable on.
    child.configure(pass_env=["MY_TOKEN"], command=[str(guarded(world, child))])
    parent = install(world, parent)
    read_the_note(child)
    place = {"cwd": str(world.repo)} if parent.name == "dsh" else {}

    answer, started, cancelled, applied = converse(
        parent,
        tool(parent, f"subagent_{child.name}", prompt="Read the note.", **place),
        tool(parent, "task_start", provider="demo", prompt="Hello.", id="second", **place),
        tool(parent, "task_cancel", task_id="second"),
        tool(parent, "task_apply", task_id="second"),
        env={"MY_TOKEN": "made-up-token"},
    )

    assert ANSWER in answer
    assert ANSWER in parent.api.requests[1].text
    assert "second" in started
    assert "second" in cancelled
    # DSH asks nobody, so there errand itself refuses.
    assert re.search(
        "off for this parent" if parent.name == "dsh" else "approval|[Pp]ermission", applied
    )
    offered = "\n".join(parent.api.requests[0].tools)
    assert f"subagent_{child.name}" in offered
    assert "task_wait" in offered
    assert {(task["parent"], task["cwd"]) for task in tasks(world)} == {(client, str(world.repo))}
    world.wait_until_nothing_runs()


def test_gemini_cli_gets_another_agents_answer_and_may_not_apply(world):
    child = world.agent("qwen")
    child.configure(pass_env=["MY_TOKEN"], command=[str(guarded(world, child))])
    gemini = install(world, "gemini")
    read_the_note(child)

    answer, applied = converse(
        gemini,
        tool(gemini, "subagent_qwen", prompt="Read the note."),
        tool(gemini, "task_apply", task_id="no-such-task"),
        flags=("--allowed-tools=mcp_errand_subagent_qwen",),
        env={"MY_TOKEN": "made-up-token"},
    )

    assert ANSWER in answer
    assert re.search("denied|not found", applied) and "not_found" not in applied
    assert [(task["parent"], task["cwd"]) for task in tasks(world)] == [
        ("gemini-cli-mcp-client", str(world.repo))
    ]
    world.wait_until_nothing_runs()


@pytest.mark.parametrize("typed", ["Never mind.", "/quit"])
def test_a_task_that_esc_drops_in_gemini_cli_ends_when_its_user_goes_on(world, typed):
    child, gemini = world.agent("qwen"), install(world, "gemini")
    working, dropped = hold(ANSWER), hold()
    child.api.script(default=lambda request: working if "Task:\nStay." in request.text else dropped)
    gemini.api.script(
        tool(gemini, "task_start", provider="qwen", prompt="Stay.", id="background"),
        tool(gemini, "subagent_qwen", prompt="Work."),
    )
    flags = ("--allowed-mcp-server-names=errand", "--prompt-interactive", "Ask another agent.")

    with Terminal(world, gemini.program, *flags) as terminal:
        dropped.wait_until_reached()
        terminal.press(ESCAPE, until="Request cancelled")
        terminal.press(typed, until=typed)
        terminal.press_until(ENTER, dropped.hung_up.is_set)

    [task] = [task for task in tasks(world) if task["task_id"] != "background"]
    assert world.result(task["task_id"])["state"] == "cancelled"
    working.release()
    assert world.result("background")["output"] == ANSWER


@pytest.mark.parametrize("agent", ["gemini", "qwen"], indirect=True)
def test_errand_knows_a_models_command_from_a_persons(world, agent):
    agent.api.script(call(agent.shell(f"{world.binary} run -p demo --web Hello")), say("Done."))

    agent.bare("Run it.", "--yolo").ok()

    assert "only a person can turn web search on" in agent.api.requests[1].tool_results[0]


def guarded(world, child):
    script = f'#!/bin/sh\n[ "$MY_TOKEN" = made-up-token ] && exec {child.program} "$@"\n'
    return world.write(f"~/bin/{child.program_name}", script, 0o755)


def test_a_background_task_outlives_its_parent_and_another_collects_it(world):
    child = world.agent("copilot")
    first, second = install(world, "claude_code"), install(world, "codex")
    child.api.script(working := hold(ANSWER))

    [started] = converse(
        first, tool(first, "subagent_copilot", prompt="Work.", run_in_background=True)
    )
    working.wait_until_reached()
    working.release()
    task_id = json.loads(started)["task_id"]
    [collected] = converse(second, tool(second, "task_wait", task_ids=[task_id]))

    assert ANSWER in collected
    assert "succeeded" in collected
    assert len(child.api.requests) == 1


@pytest.mark.parametrize(
    "agent", ["claude_code", "codex", "copilot", "dsh", "gemini"], indirect=True
)
def test_a_child_with_errand_in_its_own_config_cannot_recurse(world, agent):
    install(world, agent.name)
    agent.api.script(tool(agent, "subagent_demo", prompt="Again.", cwd=str(world.repo)))

    agent.delegate("Delegate this.")

    assert agent.api.requests
    assert not [name for name in agent.api.requests[0].tools if "errand" in name]
    assert [task["provider"] for task in tasks(world)] == [agent.name]
    world.wait_until_nothing_runs()


def test_a_child_that_does_load_errand_is_refused(world):
    """The adapters keep MCP servers out, so this one is Claude Code behind a plain launcher."""
    claude = install(world, "claude_code")
    flags = "-p --input-format=stream-json --output-format=stream-json --verbose"
    script = f"#!/bin/sh\nexec {claude.program} {flags}\n"
    claude.configure(command=[str(world.write("~/bin/claude", script, 0o755))])
    claude.configure(readable_dirs=[str(world.binary)])
    claude.api.script(tool(claude, "task_start", provider="demo", prompt="Again."))

    claude.delegate("Delegate this.")

    assert "depth_exceeded" in claude.api.last.tool_results[0]
    assert len(tasks(world)) == 1


def test_codex_gives_its_directory_and_no_more_access_than_it_has(world):
    child = world.agent("dsh")
    codex = install(world, "codex")
    inner = world.write("inner/note.txt", "").parent
    other = world.write("~/other/note.txt", "").parent
    world.git("init", other)

    def start(**arguments):
        return tool(codex, "task_start", provider=child.name, prompt="Work.", **arguments)

    reading, writing = converse(
        codex, start(id="here"), start(access="write"), flags=("-s", "read-only", "-C", str(inner))
    )
    assert "here" in reading
    assert "has `read` access itself" in writing
    assert tasks(world)[0]["cwd"] == str(inner)

    inside, outside = converse(
        codex,
        start(access="write"),
        start(access="write", cwd=str(other)),
        flags=("-s", "workspace-write"),
    )
    assert json.loads(inside[inside.index("{") :])["error"] is None
    assert "has `read` access itself" in outside

    files = f'{{":root"="read", "{other}/note.txt"="deny"}}'
    profile = ("-c", 'default_permissions="mine"', "-c", f"permissions.mine.filesystem={files}")
    allowed, denied = converse(codex, start(id="open"), start(cwd=str(other)), flags=profile)
    assert "open" in allowed
    assert "access_not_allowed" in denied


def test_codex_takes_the_plugin_folder(world):
    codex, child = world.agent("codex"), world.agent("claude_code")
    read_the_note(child)
    (world.root / "bin").mkdir()
    (world.root / "bin/errand").symlink_to(world.binary)
    world.env["PATH"] += f":{world.root}/bin"
    plugins = ("--enable", "plugins")
    world.run(codex.program, *plugins, "plugin", "marketplace", "add", PLUGIN).ok()
    world.run(codex.program, *plugins, "plugin", "add", "errand@errand").ok()

    answer, applied = converse(
        codex,
        tool(codex, "subagent_claude_code", prompt="Read the note."),
        tool(codex, "task_apply", task_id="no-such-task"),
        flags=plugins,
    )

    assert ANSWER in answer
    assert "approval" in applied
    world.configure(providers={name: {"enabled": False} for name in AGENTS})
    assert world.errand("doctor", "--json").json["parents"][0]["status"] == "ready"


def test_dsh_web_has_the_errand_preset_and_the_host_plugin(world):
    child = world.agent("claude_code")
    dsh = install(world, "dsh")
    world.errand("install", "dsh-desktop").ok()
    read_the_note(child)
    launched_in = world.write("~/elsewhere/README.md", "").parent
    ask = DshServer(world, launched_in).ask
    assert "Errand" in [preset.get("name") for preset in ask("agentPreset.list")["presets"]]
    dsh.api.script(
        tool(dsh, "subagent_claude_code", prompt="Read the note."),
        tool(dsh, "subagent_claude_code", prompt="Read the note.", cwd=str(world.repo)),
    )
    session = ask("session.create", cwd=str(world.repo), agentPreset="errand")["sessionId"]
    ask("session.prompt", sessionId=session, mode="queue", content=[{"type": "text", "text": "Go"}])

    first, _, last = dsh.api.wait_for_requests(3)
    without_directory, answer = last.tool_results
    assert "cwd" in without_directory
    assert ANSWER in answer
    assert {"bash", "read", "mcp__errand__task_wait"} <= set(first.tools)
    assert [task["cwd"] for task in tasks(world)] == [str(world.repo)]

    wait_until((world.home / ".dsh-mcp-state/ready.json").exists, "the host plugin to serve")
    dsh.api.script(say("from the running DSH"))
    assert "from the running DSH" in world.errand("run", "-p", "dsh_desktop", "Hi.").ok().stdout
    # Headless shares the patch file that loads the host plugin.
    assert "default answer" in dsh.bare("Hi.").ok().stdout
