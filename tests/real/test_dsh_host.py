"""The DSH host plugin, inside the real `dsh web`."""

import json
import os
import socket
import uuid

import pytest

from dsh_host import Bridge, RefusedError, result_of, start_dsh_web
from harness import ToolCall, Usage, World, call, cut, fail, hold, say, wait_until

SECRET = "text-that-must-not-reach-the-model"
TOOLS = ["bash", "glob", "grep", "read", "str_replace_editor", "write"]
SAVED_SETTINGS = """\
agent-default-model: {provider: deepseek-official, model: saved-model}
permission: {defaultPreset: danger-full-access}
"""


@pytest.fixture(scope="module")
def world():
    with World() as world:
        yield world


@pytest.fixture(scope="module")
def bridges(world):
    """One DSH, with one load of the plugin for each config that the tests need."""
    world.write("~/.dsh/settings.yaml", SAVED_SETTINGS, 0o600)
    presets, repositories = ["standard", "code", "minimal"], [str(world.repo)]
    bridges = {
        "plain": Bridge(world, "plain", repositories=repositories, maxSessions=32),
        "tools": Bridge(world, "tools", allowedTools=TOOLS, allowedPresets=presets),
        "small": Bridge(world, "small", maxSessions=1, maxTasks=1, maxOutputBytes=128),
        "hasty": Bridge(world, "hasty", taskTimeoutMs=100),
    }
    host = start_dsh_web(world, *bridges.values())
    for bridge in bridges.values():
        bridge.wait_for(host)
    return bridges


@pytest.fixture
def plain(bridges):
    return bridges["plain"]


@pytest.fixture
def tooled(bridges):
    return bridges["tools"]


@pytest.fixture(autouse=True)
def api(world):
    api = world.agent("dsh").api
    api.script()
    api.requests.clear()
    return api


@pytest.fixture
def project(world):
    """A directory with a secret beside it, and links that lead there."""
    project = world.write(f"~/{uuid.uuid4()}/project/notes.txt", "inside text").parent
    outside = world.write(project.parent / "outside/secret.txt", SECRET)
    (project / "file-link").symlink_to(outside)
    (project / "folder-link").symlink_to(outside.parent)
    return project


def refused(code):
    return pytest.raises(RefusedError, match=code)


def events(bridge, task, kind):
    log = bridge.call("read_events", taskId=task["taskId"])["events"]
    return [event for event in log if event["type"] == kind]


def bash(command, **options):
    return ToolCall("bash", {"command": command, "description": "Run it", **options})


def test_a_v1_client_runs_a_conversation_with_no_tools(plain, api):
    api.script(call(bash("touch made"), text="one "), say("two"), say("three"))
    session = plain.call("create_session")
    id_, cwd = session["sessionId"], plain.workspaces / session["sessionId"]
    assert session.keys() == {"sessionId", "runtimeSessionId", "cwd", "preset"}
    assert session in plain.call("list_sessions")
    result = plain.finish(plain.submit(id_, "first prompt"))
    assert result == {key: result[key] for key in ("taskId", "createdAt", "finishedAt")} | {
        "sessionId": id_,
        "state": "completed",
        "truncated": False,
        "output": "one two",
        "complete": True,
        "contentTrust": "untrusted-subagent-output",
    }
    assert plain.finish(plain.submit(id_))["output"] == "three"
    assert "first prompt" in api.last.text
    assert (api.last.tools, api.side_requests, list(cwd.iterdir())) == ([], [], [])
    closed = plain.call("close_session", sessionId=id_)
    assert closed == {"closed": True, "workspacePreserved": str(cwd)}
    assert plain.socket.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("operation", "params", "options", "code"),
    [
        ("list_sessions", {}, {"headers": {"Authorization": "Bearer x"}}, "401 UNAUTHORIZED"),
        ("list_sessions", {}, {"headers": {"Origin": "null"}}, "400 PERMISSION_DENIED"),
        ("list_sessions", {}, {"headers": {"Content-Type": "text/plain"}}, "INVALID_INPUT"),
        ("list_sessions", {}, {"version": 2}, "INVALID_INPUT"),
        ("list_sessions", None, {}, "INVALID_INPUT"),
        ("list_sessions", {"extra": 1}, {}, "INVALID_INPUT"),
        ("list_sessions", {"big": "x" * 2_000_000}, {}, "PAYLOAD_TOO_LARGE"),
        ("constructor", {}, {}, "INVALID_INPUT"),
        ("get_task", {"taskId": "1"}, {}, "INVALID_INPUT"),
        ("get_task", {"taskId": str(uuid.UUID(int=1))}, {}, "NOT_FOUND"),
        ("create_session", {"preset": None}, {}, "INVALID_INPUT"),
        ("create_session", {"ref": "main"}, {}, "INVALID_INPUT"),
        ("create_session", {"permissionMode": "danger-full-access"}, {}, "INVALID_INPUT"),
        ("create_session", {"preset": "code"}, {}, "PERMISSION_DENIED"),
        ("create_session", {"tools": ["read"]}, {}, "PERMISSION_DENIED"),
        ("create_session", {"repository": "/unlisted"}, {}, "PERMISSION_DENIED"),
    ],
)
def test_bad_requests_are_refused(plain, operation, params, options, code):
    with refused(code), plain.send(operation, params, **options) as response:
        result_of(response)


def test_dedupe_capacity_and_size_limits(bridges, api):
    small, request, reply = bridges["small"], str(uuid.uuid4()), hold("€" * 50)
    api.script(reply)
    session = small.session()
    with refused("CAPACITY"):
        small.session()
    with refused("PAYLOAD_TOO_LARGE"):
        small.submit(session, "€" * 30_000)
    task = small.submit(session, "same", request)
    assert small.submit(session, "same", request) == task
    with refused("IDEMPOTENCY_CONFLICT"):
        small.submit(session, "other", request)
    with refused("SESSION_BUSY"):
        small.submit(session)
    with refused("SESSION_BUSY"):
        small.call("forget_task", taskId=task)
    reply.release()
    result = small.finish(task)
    assert (result["output"], result["truncated"], len(api.requests)) == ("€" * 42, True, 1)
    small.call("close_session", sessionId=session)
    session = small.session()
    with refused("CAPACITY"):
        small.submit(session)
    small.call("forget_task", taskId=task)
    assert small.finish(small.submit(session, "other", request))["state"] == "completed"


def test_a_cancel_hangs_up_and_keeps_the_streamed_text(plain, api):
    api.script(reply := hold("partial"))
    task = plain.submit(plain.session())
    first = plain.call("read_events", taskId=task, waitMs=30_000)
    assert first["events"] == [{"type": "text", "text": "partial"}]
    assert plain.call("read_events", taskId=task, cursor=first["cursor"], waitMs=1)["events"] == []
    assert plain.call("cancel_task", taskId=task)["state"] == "cancelling"
    result = plain.finish(task)
    assert (result["state"], result["output"]) == ("cancelled", "partial")
    assert plain.call("get_task", taskId=task, usage=True)["usage"]["unreportedRequests"] == 1
    reply.wait_for_hang_up()


def test_closing_waits_for_a_command_that_ignores_the_cancel(world, tooled, api):
    api.script(call(bash("trap '' TERM; exec sleep 7654")))
    session = tooled.session()
    task = tooled.submit(session)
    wait_until(lambda: "sleep 7654" in world.processes().values())
    tooled.call("close_session", sessionId=session)
    assert tooled.call("get_task", taskId=task)["state"] == "cancelled"
    assert not world.processes("sleep 7654")


def test_background_jobs_neither_wake_the_agent_nor_outlive_the_session(
    world, tooled, api, project
):
    commands = ["until [ -e go ]; do sleep 0.05; done", "sleep 7655"]
    api.script(call(*(bash(command, run_in_background=True) for command in commands)))
    session = tooled.session(directory=str(project))
    tooled.finish(tooled.submit(session))
    wait_until(lambda: world.processes("-e go") and world.processes("sleep 7655"))
    (project / "go").touch()
    wait_until(lambda: not world.processes("-e go"))
    # A whole task elsewhere gives a woken agent the time to make its request.
    tooled.run()
    tooled.call("close_session", sessionId=session)
    assert (len(api.requests), world.processes("sleep 7655")) == (3, {})


def test_the_deadline_ends_a_task(bridges, api):
    api.script(hold())
    assert bridges["hasty"].run()["state"] == "timed_out"


@pytest.mark.parametrize(
    ("reply", "code", "message"),
    [
        (fail(401), "RUNTIME_FAILURE", "AUTH: "),
        (cut("half"), "RUNTIME_FAILURE", "STREAM_CLOSED: "),
        (say("half", out_of_tokens=True), "OUTPUT_LIMIT", "the model"),
    ],
)
def test_a_model_failure_fails_the_task(plain, api, reply, code, message):
    api.script(reply)
    result = plain.run()
    assert (result["state"], result["error"]["code"]) == ("failed", code)
    assert result["error"]["message"].startswith(message)


def test_a_worktree_runs_no_hooks_or_filters(world, plain):
    marker = world.root / "ran"
    world.write(".gitattributes", "* filter=a=b\n")
    world.write("version.txt", "old")
    world.commit()
    world.write("version.txt", "new")
    world.commit()
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        world.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {marker}\n", 0o755)
    filters = f'[filter "a=b"]\nsmudge = "touch {marker}; cat"\nrequired = true\n'
    world.git("config", "includeIf.gitdir:**/worktrees/**.path", world.write("~/filters", filters))
    world.git("config", "core.fsmonitor", f"touch {marker}")
    cwd = plain.workspaces / plain.session(repository=str(world.repo), ref="HEAD~1")
    assert ((cwd / "version.txt").read_text(), marker.exists()) == ("old", False)
    with refused("WORKSPACE_FAILED"):
        plain.session(repository=str(world.repo), ref="--help")


@pytest.mark.parametrize(
    ("params", "offered"),
    [
        ({}, ["bash", "glob", "grep", "read", "write"]),
        ({"tools": ["read"]}, ["read"]),
        ({"tools": []}, []),
        ({"tools": ["read"], "preset": "code"}, ["read"]),
    ],
)
def test_only_the_sessions_tools_are_offered(tooled, api, params, offered):
    api.script(call(ToolCall("todo_write", {"todos": []})))
    result = tooled.run(**params)
    assert api.last.tools == offered
    assert [event["name"] for event in events(tooled, result, "denied")] == ["todo_write"]


def test_file_tools_stay_inside_the_directory(tooled, api, project):
    paths = ["file-link", "../outside/secret.txt", str(project / "folder-link/secret.txt")]
    escapes = [ToolCall("read", {"file_path": path}) for path in paths] + [
        ToolCall("grep", {"pattern": "text", "path": "folder-link/../outside"}),
        ToolCall("glob", {"pattern": "*", "path": "folder-link"}),
    ]
    inside = [ToolCall("read", {"file_path": "notes.txt"}), ToolCall("grep", {"pattern": "text"})]
    api.script(call(*escapes, *inside))
    result = tooled.run(directory=str(project))
    assert len(events(tooled, result, "denied")) == len(escapes)
    assert all("inside text" in output for output in api.last.tool_results[-2:])
    assert SECRET not in api.last.text


@pytest.mark.parametrize("preset", ["standard", "minimal"])
@pytest.mark.parametrize("params", [{}, {"permissionMode": "workspace-write"}])
def test_writing_needs_the_mode_whatever_the_user_saved(tooled, api, project, preset, params):
    def create(path):
        if preset == "standard":
            return ToolCall("write", {"file_path": str(path), "content": "x"})
        arguments = {"command": "create", "path": str(path), "file_text": "x"}
        return ToolCall("str_replace_editor", arguments)

    files = [project / "by-tool", project / "by-shell", project / "folder-link/escaped"]
    shell = bash("touch by-shell")
    wider = {"sandbox_permissions": "danger-full-access", "justification": "Please"}
    api.script(call(create(files[0]), shell, create(files[2]), bash(f"touch {files[2]}", **wider)))
    assert tooled.run(directory=str(project), preset=preset, **params)["state"] == "completed"
    assert [file.exists() for file in files] == [bool(params), bool(params), False]


def test_the_file_tools_read_gits_own_files_and_change_none(world, tooled, api, project):
    world.write(project / ".git/config", "git's text")
    (project / "git-link").symlink_to(".git")
    paths = [".git/hooks/pre-commit", "git-link/info", "inner/.GIT/config", ".gitignore"]
    writes = [ToolCall("write", {"file_path": path, "content": "x"}) for path in paths]
    api.script(call(*writes, ToolCall("read", {"file_path": ".git/config"})))
    tooled.run(directory=str(project), permissionMode="workspace-write")
    assert [path for path in paths if (project / path).exists()] == [".gitignore"]
    assert "git's text" in api.last.tool_results[-1]


def test_the_directory_configures_nothing(world, tooled, api, project):
    world.write(project / ".env", f"DEEPSEEK_API_KEY={SECRET}\nFROM_DOTENV={SECRET}\n")
    patch = [{"id": "system-prompt", "config": {"persona": SECRET}}]
    world.write(project / ".dsh/cordis.patch.yml", json.dumps(patch))
    world.write(project / ".dsh/skills/x/SKILL.md", f"---\nname: x\ndescription: y\n---\n{SECRET}")
    (project / "AGENTS.md").symlink_to("file-link")
    api.script(call(bash("env"), ToolCall("read", {"file_path": "notes.txt"})))
    tooled.run("/x", directory=str(project))
    assert "HOME=" in api.last.tool_results[0]
    assert SECRET not in api.last.text + str(api.last.headers)


def test_unsafe_directories_are_refused(world, plain, project):
    broad = ["/", world.root, world.home, world.home / ".dsh", plain.state]
    for path in [*broad, ".", project / "folder-link", project / "notes.txt", project / "absent"]:
        with refused("UNSAFE_PATH"):
            plain.session(directory=str(path))


def test_model_usage_and_reasoning(tooled, api):
    info = tooled.call("connection_info")
    assert info["adapter"] == tooled.ready()["adapter"] == f"dsh-v{info['desktopVersion']}"
    assert (info["defaultModel"], info["models"][0]["id"]) == ("saved-model", "deepseek-v4-flash")
    first = call(ToolCall("glob", {"pattern": "*"}), reasoning="hmm", usage=Usage(100, 7, 40))
    api.script(first, fail(500), say("done", usage=Usage(200, 3)))
    result = tooled.run(model="chosen")
    assert (result["output"], {request.model for request in api.requests}) == ("done", {"chosen"})
    assert events(tooled, result, "reasoning") == [{"type": "reasoning", "text": "hmm"}]
    assert [event["name"] for event in events(tooled, result, "tool_call")] == ["glob"]
    responses = [(each["model"], each["inputTokens"]) for each in events(tooled, result, "usage")]
    assert responses == [("chosen", 60), ("chosen", 200)]
    assert tooled.call("get_result", taskId=result["taskId"], usage=True)["usage"] == {
        "inputTokens": 260,
        "outputTokens": 10,
        "cacheReadTokens": 40,
        "cacheWriteTokens": 0,
        "unreportedRequests": 1,
    }


def test_the_event_log_is_bounded(plain, api):
    api.script(say("€" * 200_000))
    log = plain.call("read_events", taskId=plain.run()["taskId"])
    text = "".join(event.get("text", "") for event in log["events"])
    assert set(text) == {"€"}
    assert len(text.encode()) <= 256 * 1024
    assert log["dropped"] == log["cursor"] - len(log["events"]) > 0


def test_a_dropped_lease_stops_and_frees_only_its_own_work(plain, api):
    api.script(reply := hold())
    bystander = plain.session()
    with plain.send("hold_lease", {}) as held:
        lease = result_of(held)["leaseId"]
        task = plain.submit(leased := plain.session(leaseId=lease))
        reply.wait_until_reached()
    reply.wait_for_hang_up()
    wait_until(lambda: leased not in str(plain.call("list_sessions")))
    with refused("NOT_FOUND"):
        plain.call("get_task", taskId=task)
    with refused("NOT_FOUND"):
        plain.session(leaseId=lease)
    assert plain.finish(plain.submit(bystander))["state"] == "completed"


def test_a_bad_config_is_named_and_dsh_keeps_running(world):
    bad = {
        'unknown key "typo"': Bridge(world, "typo", typo=1),
        '"maxSessions" must be': Bridge(world, "range", maxSessions=33),
        'remove "My_Subagent"': Bridge(world, "tool", allowedTools=["My_Subagent"]),
        "must not overlap": Bridge(world, "overlap", repositories=[str(world.home)]),
        "over 100 bytes": Bridge(world, "long" * 20),
        "64 lowercase hex": (short := Bridge(world, "short")),
        "open to other users": (shared := Bridge(world, "shared")),
        "not a link": (linked := Bridge(world, "linked")),
    }
    short.token_file.write_text("abc")
    shared.token_file.chmod(0o640)
    linked.token_file.symlink_to(linked.token_file.rename(linked.state / "moved"))
    good = Bridge(world, "good")
    good.config_file.write_text(f"\ufeff{good.config_file.read_text()}\r\n")
    host = start_dsh_web(world, *bad.values(), good)
    good.wait_for(host)
    assert [problem for problem in bad if problem not in host.stderr] == []
    assert not any(bridge.socket.exists() for bridge in bad.values())


def test_a_host_takes_over_only_from_a_dead_one(world):
    bridge = Bridge(world, "contested")
    first = start_dsh_web(world, bridge)
    bridge.wait_for(first)
    instance, session = bridge.ready(), bridge.session()
    second = start_dsh_web(world, bridge)
    wait_until(lambda: "standing by" in second.stderr)
    assert bridge.ready() == instance
    assert bridge.call("list_sessions")[0]["sessionId"] == session
    first.process.kill()
    first.wait()
    bridge.wait_for(second)
    assert bridge.ready()["instanceId"] != instance["instanceId"]
    assert bridge.run()["state"] == "completed"
    second.process.terminate()
    second.wait()
    assert sorted(os.listdir(bridge.state)) == ["auth.token", "config.json"]


def test_a_lock_with_a_live_pid_holds_until_it_is_old_and_its_socket_dead(world):
    bridge = Bridge(world)
    lock = bridge.state / "bridge.lock"
    lock.mkdir(mode=0o700)
    world.write(lock / "owner.json", json.dumps({"pid": os.getpid(), "ownership": "x"}), 0o600)
    os.utime(lock, (2**32, 2**32))
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(bridge.socket))
    host = start_dsh_web(world, bridge)
    wait_until(lambda: "standing by" in host.stderr)
    os.utime(lock, (0, 0))
    bridge.wait_for(host)
    assert bridge.call("list_sessions") == []
