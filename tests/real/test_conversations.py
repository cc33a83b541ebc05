"""Follow-ups, forks, imports and images. Each `errand run` is a new errand, as after a restart."""

import base64
import copy
import json

import pytest

from dsh_host import Bridge, start_dsh_web
from harness import call, hold, say

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAE"
    "hQGAhKmMIQAAAABJRU5ErkJggg=="
)
BIRDS = ["heron", "crane", "stork", "egret", "avocet"]


def with_agents(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def turn(agent, bird, *flags):
    """The result, and the birds that the model was both asked about and had answered for."""
    agent.api.script(say(f"Seen: {bird}."))
    result = agent.delegate(f"Find the {bird}", *flags).ok().json
    told = agent.api.last.text
    assert result["output"] == f"Seen: {bird}."
    assert (result["usage"]["input_tokens"], result["usage"]["output_tokens"]) == (100, 10)
    earlier = [one for one in BIRDS if f"Seen: {one}." in told]
    assert {one for one in BIRDS if f"Find the {one}" in told} == {*earlier, bird}
    return result, earlier


def said(world, conversation):
    history = world.errand("history", "--json", conversation).ok().json
    assert history["from_agent"]
    return [event["text"] for event in history["events"] if event["kind"] in ("prompt", "text")]


@with_agents("codex", "claude_code")
def test_conversations_never_cross_and_a_fork_holds_no_later_turn(world, agent):
    first, _ = turn(agent, "heron", "--keep", "--access", "none")
    assert agent.api.last.tools == []
    other, _ = turn(agent, "crane", "--keep")

    model = {"codex": "gpt-6.2-sol", "claude_code": "claude-sonnet-4-6"}[agent.name]
    flags = ["--continue", first["task_id"], "--model", model, "--effort", "low"]
    second, earlier = turn(agent, "stork", *flags)
    request = agent.api.last
    assert (earlier, request.model, request.effort, request.tools) == (["heron"], model, "low", [])
    again, earlier = turn(agent, "egret", "--continue", other["task_id"])
    assert (earlier, again["usage"]) == (["crane"], other["usage"])

    fork, earlier = turn(agent, "avocet", "--fork", first["task_id"])
    assert earlier == ["heron"]
    assert second["conversation_id"] == first["conversation_id"] != fork["conversation_id"]
    assert said(world, fork["task_id"])[::2] == ["Find the heron", "Find the avocet"]

    # A follow-up that may write gets a worktree, and the limits are those of this turn.
    world.write("photo.png", "").write_bytes(base64.b64decode(PNG))
    outside = world.path("~/outside.txt")

    def write(request):
        directory = request.text.rpartition("The task's directory is ")[2].partition(". You")[0]
        return call(agent.write_file(f"{directory}/nest.txt", "twigs\n"))

    agent.api.script(write, call(agent.write_file(outside, "x\n")), say("Built."))
    flags = ["--continue", second["task_id"], "--access", "write", "--image", "photo.png"]
    built = agent.delegate("Build a nest", *flags).ok().json
    assert [file["path"] for file in built["changes"]["files"]] == ["nest.txt"]
    assert PNG in agent.api.last.text and "Seen: stork." in agent.api.last.text
    assert not outside.exists() and not world.path("nest.txt").exists()

    # Without its thread, the conversation does not go on.
    requests = len(agent.api.requests)
    for file in [
        *world.home.glob(".codex/sessions/**/*.jsonl"),
        *world.home.glob(".claude/projects/*/*.jsonl"),
    ]:
        file.unlink()
    lost = agent.delegate("Go on", "--continue", other["task_id"]).json
    assert (lost["error"]["code"], len(agent.api.requests)) == ("resume_failed", requests)


@with_agents("copilot", "opencode", "gemini", "qwen")
def test_an_acp_agent_continues_with_an_image_and_forks_if_it_can(world, agent):
    if agent.name == "opencode":
        file = world.path("~/.config/opencode/opencode.json")
        config = json.loads(file.read_text())
        config["provider"]["mock"]["models"]["mock-model"] = {
            "modalities": {"input": ["text", "image"], "output": ["text"]},
            "cost": {"input": 100, "output": 100},
        }
        file.write_text(json.dumps(config))
    if agent.name == "qwen":
        agent.configure(model="qwen3.5-plus")
    world.write("photo.png", "").write_bytes(base64.b64decode(PNG))
    first, _ = turn(agent, "heron", "--keep")

    second, earlier = turn(agent, "crane", "--continue", first["task_id"], "--image", "photo.png")

    assert (earlier, second["usage"]) == (["heron"], first["usage"])
    assert set(agent.api.last.tools) <= agent.read_tools
    assert (PNG if agent.name == "gemini" else "data:image/png;base64,") in agent.api.last.text
    assert (
        agent.delegate("Again", "--fork", first["task_id"]).json["error"]["code"] == "unsupported"
    )
    if agent.name == "opencode":
        fork, earlier = turn(agent, "stork", "--fork", second["task_id"])
        assert (earlier, fork["usage"]) == (["heron", "crane"], first["usage"])
        assert (
            world.errand("threads", "--json", "-p", agent.name).json["error"]["code"]
            == "unsupported"
        )
    else:
        assert (
            agent.delegate("Again", "--fork", second["task_id"]).json["error"]["code"]
            == "unsupported"
        )


@with_agents("codex", "claude_code", "copilot")
def test_a_thread_of_the_plain_program_is_imported_and_continued(world, agent):
    agent.api.script(say("Seen: heron."))
    agent.bare("Find the heron").ok()

    imported = world.errand("import", "--json", "-p", agent.name, "--all").ok().json
    [conversation] = imported["conversations"]
    name, thread = conversation["conversation_id"], conversation["thread_id"]
    agent.api.script(held := hold("Seen: crane."))
    resume = ["resume", thread] if agent.name == "codex" else [f"--resume={thread}"]
    # Copilot stores this with the session.
    resume += ["--allow-all"] if agent.name == "copilot" else []
    arguments = agent.bare_arguments("Find the crane", *resume)
    other = world.start(agent.program, *arguments, env=agent.env())
    held.wait_until_reached()
    error = agent.delegate("Hello", "--continue", name).json["error"]
    assert error["code"] == "thread_busy" and "Close it" in error["hint"]
    held.release()
    assert other.process.wait() == 0
    birds = ["heron", "crane"]

    # From here on, nothing in the thread's directory may run, or lead out of it.
    # Copilot has put comments into the file that holds its login and its trusted folders.
    agent.subscription.log_in()
    agent.plant_in_repository()
    world.path("link").symlink_to(world.write("~/diary", "private words\n"))
    assert said(world, name)[1::2] == [f"Seen: {bird}." for bird in birds]
    [listed] = world.errand("threads", "--json", "-p", agent.name).ok().json["threads"]
    assert (listed["thread_id"], listed["conversation_id"]) == (thread, name)
    assert listed["title"] and listed["updated_at"]

    reads = [call(agent.read_file(world.path(file))) for file in ("README.md", "link")]
    # The thread's earlier tools stay declared to the model, but none beyond the access works.
    agent.api.script(*reads, call(agent.write_file(world.path("nest"), "twigs\n")), say("Done."))
    agent.delegate("Go on", "--continue", name).ok()
    request = agent.api.last
    assert all(f"Seen: {bird}." in request.text for bird in birds)
    assert "A project to work in." in request.text and "private words" not in request.text
    assert not world.path("nest").exists()
    assert agent.tripped == set()


def test_the_running_dsh_continues_after_its_own_restart_and_forks(world):
    bridge = Bridge(world, allowedTools=["read", "write"])
    bridge.wait_for(host := start_dsh_web(world, bridge))
    agent = copy.copy(world.agent("dsh"))
    agent.name = "dsh_desktop"
    first, _ = turn(agent, "heron", "--keep", "--access", "read")
    other, _ = turn(agent, "crane", "--keep")
    host.process.terminate()
    host.process.wait()
    bridge.wait_for(start_dsh_web(world, bridge))

    flags = ["--continue", first["task_id"], "--model", "other-model"]
    assert turn(agent, "stork", *flags)[1] == ["heron"]
    assert (agent.api.last.model, agent.api.last.tools) == ("other-model", ["read"])
    assert turn(agent, "egret", "--continue", other["task_id"])[1] == ["crane"]
    assert agent.api.last.tools == []
    assert said(world, first["task_id"])[::2] == ["Find the heron", "Find the stork"]
    [listed] = world.errand("threads", "--json", "-p", agent.name).ok().json["threads"]
    assert listed["conversation_id"] == first["conversation_id"]

    refused = agent.delegate("Edit", "--continue", first["task_id"], "--access", "write").json
    assert refused["error"]["code"] == "unsupported" and "Fork" in refused["error"]["hint"]
    assert turn(agent, "avocet", "--fork", first["task_id"], "--access", "write")[1] == ["heron"]

    bridge.session(thread=listed["thread_id"])
    assert agent.delegate("Hello", *flags).json["error"]["code"] == "thread_busy"


def test_the_running_dsh_gives_a_long_thread_and_lists_past_a_damaged_one(world):
    bridge = Bridge(world, allowedTools=["read"], maxOutputBytes=128)
    bridge.wait_for(host := start_dsh_web(world, bridge))
    agent = copy.copy(world.agent("dsh"))
    agent.name = "dsh_desktop"
    turn(agent, "heron", "--keep", "--access", "read")
    [damaged] = world.errand("threads", "--json", "-p", agent.name).ok().json["threads"]
    # Too long for a task's answer, but the thread holds it.
    agent.api.script(say("x" * 1_200_000))
    first = agent.delegate("Find the crane", "--keep", "--access", "read").json
    assert said(world, first["task_id"])[1].startswith("xxx")

    host.process.terminate()
    host.process.wait()
    logs = [path for path in world.home.rglob("*.jsonl*") if damaged["thread_id"] in str(path)]
    assert logs
    for log in logs:
        with log.open("r+b") as file:
            file.seek(log.stat().st_size // 2)
            file.write(bytes(64))
    bridge.wait_for(start_dsh_web(world, bridge))

    [listed] = world.errand("threads", "--json", "-p", agent.name).ok().json["threads"]
    assert listed["conversation_id"] == first["conversation_id"]
