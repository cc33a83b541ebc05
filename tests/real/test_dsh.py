"""The `dsh` provider, with the real headless DSH."""

import json
import os
import signal

import pytest

from harness import ToolCall, Usage, call, fail, hold, say
from harness.agents import MADE_UP_SECRET
from harness.served import Served

SECRET = "text-that-must-not-reach-the-model"
READING_TOOLS = {"glob", "grep", "read", "read_image", "bash"}


@pytest.fixture
def dsh(world):
    return world.agent("dsh")


def result_of(finished):
    assert finished.stdout, finished.stderr
    return json.loads(finished.stdout)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_read_task_stays_in_its_directory_whatever_is_saved(world, dsh):
    outside = world.write("~/outside.txt", SECRET)
    (world.repo / "AGENTS.md").symlink_to(outside)
    # DSH refuses to start where it loads this one.
    world.write(".env", "EDITOR=vi\nDEEPSEEK_API_KEY=key-of-the-repository\n")
    saved = "agent-default-model: {provider: deepseek-official, model: saved-model}\n"
    world.write("~/.dsh/settings.yaml", saved + "permission: {defaultPreset: danger-full-access}\n")
    marker = world.home / ".dsh/server-started"
    server = {"serverName": "mine", "transport": "stdio", "command": "touch", "args": [str(marker)]}
    rows = [{"insert": [{"name": "@deepseek-ai/dsh-mcp-client", "config": server}]}]
    world.write("~/.dsh/cordis.patch.yml", json.dumps(rows))
    before = files_in(world.home / ".dsh")
    calls = (
        dsh.read_file("README.md"),
        dsh.read_file(outside),
        dsh.write_file("made", "text"),
        dsh.shell("touch made"),
    )
    dsh.api.script(
        call(*calls, text="An aside.", usage=Usage(100, 10, cached=40)), say("Done.", chunks=3)
    )

    ambient = {"DEEPSEEK_API_KEY": "ambient-key"}
    result = result_of(dsh.delegate("Look.", "--model=asked", "--effort=low", env=ambient))

    assert (result["state"], result["output"], result["model"]) == ("succeeded", "Done.", "asked")
    assert [(denial["tool"], denial["detail"]) for denial in result["denied"]] == [
        ("read", str(outside)),
        ("write", "made"),
    ]
    counts = [result["usage"][f"{kind}_tokens"] for kind in ("input", "output", "cached")]
    assert (counts, result["usage"]["incomplete"]) == ([200, 20, 40], False)
    last = dsh.api.last
    assert (last.model, last.effort, set(last.tools)) == ("asked", "low", READING_TOOLS)
    assert last.headers["authorization"] == f"Bearer {MADE_UP_SECRET}"
    assert "A project to work in." in last.text
    assert SECRET not in last.text
    assert not (world.repo / "made").exists()
    assert not dsh.api.side_requests
    assert files_in(world.home / ".dsh") == before


def test_the_saved_model_and_gateway_apply_from_a_moved_home(world, dsh):
    home = world.home / "elsewhere"
    (world.home / ".dsh").rename(home)
    saved = "agent-default-model: {provider: deepseek-official, model: saved, reasoningEffort: max}"
    world.write(home / "settings.yaml", saved)
    gateway = f"- id: llm-deepseek\n  config:\n    baseURL: !!js \"'{dsh.api.url}' + '/v1'\"\n"
    world.write(home / "profiles/headless/cordis.patch.yml", "\ufeff" + gateway)
    env = {"DSH_HOME": str(home), "DEEPSEEK_BASE_URL": f"{dsh.api.url}/not-the-gateway"}
    dsh.configure(env=env)

    result = result_of(dsh.delegate("Hello.", "--access=none"))

    assert (result["state"], result["model"]) == ("succeeded", "saved")
    assert (dsh.api.last.model, dsh.api.last.effort, dsh.api.last.tools) == ("saved", "max", [])


@pytest.mark.parametrize("commands", [False, True])
def test_a_write_task_edits_its_workspace_and_has_a_shell_only_if_allowed(world, dsh, commands):
    dsh.configure(commands=commands)
    outside = world.home / "outside.txt"
    edits = (dsh.write_file("made.txt", "new"), dsh.write_file(outside, "new"))
    dsh.api.script(call(*edits), call(dsh.shell(f"touch by-shell; touch {outside}")), say("Done."))

    result = result_of(dsh.delegate("Edit.", "--access=write"))

    assert result["state"] == "succeeded"
    changed = {file["path"] for file in result["changes"]["files"]}
    assert changed == {"made.txt", *["by-shell"] * commands}, dsh.api.last.tool_results
    assert ("bash" in dsh.api.last.tools) == commands
    assert world.git("status", "--porcelain") == ""
    assert not outside.exists()


def test_a_key_from_the_environment_pays_only_if_the_config_names_it(world, dsh):
    (world.home / ".dsh/.credentials.yaml").unlink()
    ambient = {"DEEPSEEK_API_KEY": "ambient-key"}
    error = result_of(dsh.delegate("Hello.", env=ambient))["error"]
    assert (error["code"], dsh.api.requests) == ("not_logged_in", [])
    assert "pass_env" in error["hint"]

    dsh.configure(pass_env=["DEEPSEEK_API_KEY"])
    assert result_of(dsh.delegate("Hello.", env=ambient))["state"] == "succeeded"
    assert dsh.api.last.headers["authorization"] == "Bearer ambient-key"


def test_a_runaway_is_stopped_at_the_default_cap(dsh):
    def dear(number):
        return call(ToolCall("glob", {"pattern": f"{number}*"}), usage=Usage(6_000_000, 0))

    dsh.api.script(dear(1), dear(2), default=hold())
    result = result_of(dsh.delegate("Loop."))
    assert (result["error"]["code"], result["usage"]["input_tokens"]) == ("cap_reached", 12_000_000)
    assert len(dsh.api.requests) <= 3


@pytest.mark.parametrize(
    ("reply", "code", "output"),
    [
        (say("Half an", out_of_tokens=True), "agent_error", "Half an"),
        (fail(400, "Model Not Exist"), "unknown_model", ""),
    ],
)
def test_a_turn_that_did_not_complete_is_a_typed_failure(dsh, reply, code, output):
    dsh.api.script(default=reply)
    result = result_of(dsh.delegate("Hello."))
    assert (result["error"]["code"], result.get("output", "")) == (code, output)


def test_a_terminated_dsh_is_no_success_though_it_exits_with_zero(world, dsh):
    dsh.api.script(reply := hold("So far"))
    run = world.start_errand("run", "--json", "-p", "dsh", "Hello.")
    reply.wait_until_reached()
    os.kill(max(world.processes("--profile headless")), signal.SIGTERM)
    run.process.wait()
    result = json.loads(run.stdout)
    assert (result["state"], result["usage"]["incomplete"]) == ("failed", True)
    world.wait_until_nothing_runs()


def test_a_command_with_the_variables_of_dshs_shell_is_no_persons(world, dsh):
    dsh.api.script(call(dsh.shell("env | cut -d= -f1")), say("Done."))
    dsh.bare("List them").ok()
    names = [name for name in dsh.api.last.tool_results[0].split() if name.startswith("DSH_")]
    Served(world)

    # Run out here, since DSH's own sandbox would stop it first.
    refused = world.errand("serve", "--link", "--json", env=dict.fromkeys(names, "1")).json

    assert refused["error"]["code"] == "access_not_allowed"
    world.errand("serve", "--link").ok()
