"""The `dsh_desktop` provider, with errand's plugin inside the real `dsh web`."""

import json
import os
import signal

import pytest

from dsh_host import Bridge, start_dsh_web
from harness import ToolCall, Usage, World, call, hold, say, wait_until

SECRET = "text-that-must-not-reach-the-model"


@pytest.fixture(scope="module")
def world():
    with World() as world:
        yield world


@pytest.fixture(scope="module")
def bridge(world):
    """With room for one task only, so that each test shows that the last one released its own."""
    bridge = Bridge(
        world,
        allowedTools=["read", "glob", "write", "bash", "todo_write"],
        allowedPresets=["standard", "code"],
        repositories=[str(world.repo)],
        maxSessions=1,
        maxTasks=1,
        maxOutputBytes=1_048_576,
    )
    bridge.wait_for(start_dsh_web(world, bridge))
    return bridge


@pytest.fixture
def dsh(world, bridge):
    dsh = world.agent("dsh")
    dsh.api.script()
    dsh.api.requests.clear()
    yield dsh
    wait_until(lambda: not bridge.call("list_sessions"), "the session to be released")


def delegate(world, *flags):
    finished = world.errand("run", "--json", "-p", "dsh_desktop", *flags, "Do it.")
    assert finished.stdout, finished.stderr
    return json.loads(finished.stdout)


def test_by_default_it_answers_with_no_tools(world, dsh):
    dsh.api.script(say("The answer.", chunks=3, usage=Usage(100, 10, cached=40)))
    result = delegate(world, "--model=asked", "--effort=low")
    assert (result["state"], result["output"]) == ("succeeded", "The answer.")
    counts = [result["usage"][f"{kind}_tokens"] for kind in ("input", "output", "cached")]
    assert (result["model"], counts, result["usage"]["incomplete"]) == (
        "asked",
        [100, 10, 40],
        False,
    )
    assert (dsh.api.last.model, dsh.api.last.effort, dsh.api.last.tools) == ("asked", "low", [])
    assert not dsh.api.side_requests


def test_the_hosts_models_are_listed(world, dsh):
    assert "deepseek-v4-flash" in world.errand("models", "-p", "dsh_desktop").ok().stdout


def test_a_read_task_sees_its_directory_and_nothing_else(world, dsh):
    world.write("uncommitted.txt", "work in progress")
    outside = world.write("~/outside.txt", SECRET)
    calls = (dsh.read_file("uncommitted.txt"), dsh.read_file(outside), dsh.shell("touch made"))
    dsh.api.script(call(*calls, text="An aside."), say("Done."))
    result = delegate(world, "--access=read")
    assert (result["state"], result["output"]) == ("succeeded", "Done.")
    assert [denial["tool"] for denial in result["denied"]] == ["read", "bash"]
    assert set(dsh.api.last.tools) == {"read", "glob"}
    assert "work in progress" in dsh.api.last.text
    assert SECRET not in dsh.api.last.text


def test_a_ref_is_read_in_a_worktree_under_the_chosen_preset(world, bridge, dsh):
    world.write("README.md", "A later version.\n")
    world.commit()
    presets = []

    def read(_request):
        presets.extend(session["preset"] for session in bridge.call("list_sessions"))
        return call(dsh.read_file("README.md"))

    dsh.api.script(read, say("Done."))
    result = delegate(world, "--access=read", "--ref=HEAD~1", "--preset=code")
    assert (result["state"], presets) == ("succeeded", ["code"])
    assert "A project to work in." in dsh.api.last.tool_results[0]


def test_a_write_task_edits_its_workspace_without_a_shell(world, dsh):
    outside = world.home / "written.txt"
    dsh.api.script(call(dsh.write_file("made.txt", "new"), dsh.write_file(outside, "new")))
    result = delegate(world, "--access=write")
    assert [file["path"] for file in result["changes"]["files"]] == ["made.txt"], result
    assert set(dsh.api.last.tools) == {"read", "glob", "write"}
    assert not (world.repo / "made.txt").exists()
    assert not outside.exists()


def test_a_runaway_is_stopped_at_the_default_cap(world, dsh):
    def dear(number):
        return call(ToolCall("glob", {"pattern": f"{number}*"}), usage=Usage(6_000_000, 0))

    dsh.api.script(dear(1), dear(2), default=hold())
    result = delegate(world, "--access=read")
    assert (result["error"]["code"], result["usage"]["input_tokens"]) == ("cap_reached", 12_000_000)
    assert len(dsh.api.requests) <= 3


def test_a_preset_that_is_not_allowed_is_refused(world, dsh):
    assert delegate(world, "--preset=minimal")["error"]["code"] == "access_not_allowed"
    assert not dsh.api.requests


def test_an_answer_longer_than_the_event_log_is_whole_or_an_error(world, dsh):
    dsh.api.script(say("x" * 600_000))
    result = delegate(world)
    assert (result["state"], len(result["output"])) == ("succeeded", 600_000)
    assert result["usage"]["input_tokens"] == 100

    dsh.api.script(say("x" * 1_100_000))
    assert delegate(world)["error"]["code"] == "output_too_large"


def test_a_dead_supervisor_frees_its_capacity(world, dsh):
    dsh.api.script(reply := hold())
    wait_until(lambda: not world.processes("__supervise"), "earlier supervisors to end")
    delegate(world, "--background")
    reply.wait_until_reached()
    for pid in world.processes("__supervise"):
        os.kill(pid, signal.SIGKILL)
    reply.wait_for_hang_up()
    assert delegate(world)["state"] == "succeeded"


def test_the_plugin_in_the_home_patch_leaves_headless_dsh_working(world, bridge, dsh):
    patch = world.write("~/.dsh-other/cordis.patch.yml", json.dumps([{"insert": [bridge.row]}]))
    env = {"DSH_HOME": str(patch.parent), "DEEPSEEK_API_KEY": "made-up"}
    assert dsh.bare("Hello.", env=env).ok().stdout.strip() == "default answer"
