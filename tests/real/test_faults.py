"""A full disk, a read-only state, a jumping clock and recycled pids. The agent is a script."""

import contextlib
import ctypes
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil

from harness import wait_until
from harness.namespace import Clock, in_namespaces
from harness.served import Served

DAY = 86_400
PIDFD_GETFD = 438
# So that root too is bound by a file's mode.
WITHOUT_PRIVILEGES = ("setpriv", "--bounding-set=-all")

# Its task is a list of steps. `hold` waits for the file `go`, and is deaf to a cancel.
AGENT = """\
import json, pathlib, sys, time

folder = pathlib.Path.home() / ".agent"

def send(**message):
    print(json.dumps(dict(jsonrpc="2.0", **message)), flush=True)

for request in map(json.loads, sys.stdin):
    if request["method"] == "session/prompt":
        with (folder / "prompts").open("a") as prompts:
            prompts.write(".")
        for step in request["params"]["prompt"][0]["text"].rpartition("Task:")[2].split():
            if step == "spend":
                send(method="_errand/usage", params=dict(inputTokens=59, outputTokens=1))
            elif step == "ask":
                call = dict(toolCallId="call", kind="fetch", title="A page")
                options = [dict(optionId=kind, kind=kind) for kind in ("allow_once", "reject_once")]
                asked = dict(sessionId="s", toolCall=call, options=options)
                send(id="ask", method="session/request_permission", params=asked)
                sys.stdin.readline()
            elif step == "edit":
                pathlib.Path("edited").touch()
            elif step == "hold":
                while not (folder / "go").exists():
                    time.sleep(0.02)
            else:
                content = dict(type="text", text=step)
                update = dict(sessionUpdate="agent_message_chunk", content=content)
                send(method="session/update", params=dict(sessionId="s", update=update))
    if "id" in request:
        send(id=request["id"], result=dict(protocolVersion=1, sessionId="s", stopReason="end_turn"))
"""
COMMAND = [str(Path(sys.executable).resolve()), "-IS", "-c", AGENT]


def set_up(world, **keys):
    world.write("~/.agent/prompts", "")
    provider = {"protocol": "acp", "command": COMMAND, "state_dirs": ["~/.agent"]}
    provider |= {"meter": {"tokens": "per_response"}, **keys}
    world.configure(default_provider="script", providers={"script": provider})


def run(world, steps, *flags):
    return world.errand("run", "--json", *flags, steps).json


def start(world, steps, *flags):
    """A task that has said its first word, `begun`."""
    task = run(world, f"begun {steps}", "--background", *flags)["task_id"]
    wait_until(lambda: "begun" in world.errand("logs", task).stdout, "its first word")
    return task


def show(world, task):
    return world.errand("show", "--json", task).json


def agents(world):
    return world.processes("session/prompt")


def prompts(world):
    return len(world.path("~/.agent/prompts").read_text())


@contextlib.contextmanager
def small_disk(world, folder):
    """Yields a function that fills it, and returns the file that does."""
    folder.mkdir(parents=True, exist_ok=True)
    world.run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder).ok()

    def fill():
        with contextlib.suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
            for _ in range(2048):
                filler.write(bytes(4096))
        assert os.statvfs(folder).f_bfree == 0
        return folder / "filler"

    try:
        yield fill
    finally:
        world.run("umount", "--lazy", folder).ok()


def open_store(world):
    store = sqlite3.connect(world.state_dir / "errand.db", timeout=60, isolation_level=None)
    return contextlib.closing(store)


def assert_sound(world):
    world.wait_until_nothing_runs()
    with open_store(world) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert store.execute("SELECT * FROM reservations").fetchall() == []


@in_namespaces
def test_a_full_disk_refuses_new_tasks_until_there_is_room(world):
    set_up(world)
    with small_disk(world, world.state_dir.parent) as fill:
        # First with no database yet, and then with one.
        for earlier in (0, 1):
            filler = fill()
            error = run(world, "x" * 100_000)["error"]
            assert error["code"] == "storage_failed" and "room" in error["hint"], error
            world.wait_until_nothing_runs()
            assert prompts(world) == earlier
            filler.unlink()
            assert run(world, "fine")["output"] == "fine"
            assert_sound(world)
        assert len(world.errand("list", "--json").json["tasks"]) == 2


@in_namespaces
def test_a_disk_that_fills_stops_the_agent_and_loses_neither_answer_nor_charge(world):
    set_up(world, task_cap={"tokens": 1000})
    with small_disk(world, world.state_dir.parent) as fill:
        for code, output in (("cancelled", "begun"), ("storage_failed", "begunmore")):
            task = start(world, "spend hold more spend hold")
            wait_until(lambda task=task: show(world, task)["usage"]["output_tokens"], "its charge")
            filler = fill()
            if code == "cancelled":
                told = world.errand("cancel", "--json", task).json
            else:
                world.write("~/.agent/go", "")
                told = world.result(task)
            assert told["error"]["code"] == "storage_failed", told
            assert "cannot be stored" in told["error"]["message"], told
            assert not agents(world)

            filler.unlink()
            assert_sound(world)
            result = show(world, task)
            assert (result["error"]["code"], result["output"]) == (code, output), result
            assert result["usage"]["output_tokens"] == (1 if code == "cancelled" else 2), result


@in_namespaces
def test_a_disk_that_fills_during_a_check_loses_neither_the_changes_nor_its_verdict(world):
    set_up(world, max_access="write", start_in="task")
    check = "touch begun; while [ -e begun ]; do sleep 0.02; done; echo verdict"
    with small_disk(world, world.state_dir.parent) as fill:
        task = run(world, "edit done", "--background", "--access=write", f"--check={check}")
        task = task["task_id"]
        [begun] = wait_until(lambda: list(world.path("~/.local/share").rglob("begun")), "the check")
        filler = fill()
        begun.unlink()
        assert "cannot be stored" in world.result(task)["error"]["message"]

        filler.unlink()
        assert_sound(world)
        result = show(world, task)
        assert (result["state"], result["check"]["output"]) == ("succeeded", "verdict\n"), result
        assert [file["path"] for file in result["changes"]["files"]] == ["edited"]


@in_namespaces
def test_an_agent_gets_no_task_whose_charges_cannot_be_stored(world):
    set_up(world)
    late = 'until [ -e ~/.agent/go ]; do sleep 0.02; done; exec "$@"'
    world.configure(providers={"script": {"command": ["sh", "-c", late, "sh", *COMMAND]}})
    with small_disk(world, world.state_dir.parent) as fill:
        task = run(world, "spend", "--background")["task_id"]
        pid = wait_until(lambda: show(world, task).get("pid"), "the agent's start")
        filler = fill()
        world.write("~/.agent/go", "")
        wait_until(lambda: not psutil.pid_exists(pid), "the agent to be stopped")
        filler.unlink()
        assert_sound(world)
        assert (show(world, task)["error"]["code"], prompts(world)) == ("storage_failed", 0)


@in_namespaces
def test_a_read_only_state_is_named_and_starts_nothing(world):
    set_up(world)
    state = world.state_dir
    task = run(world, "kept")["task_id"]
    world.wait_until_nothing_runs()

    def assert_refused(*launcher):
        refusal = world.run(*launcher, world.binary, "run", "--json", "never")
        error = refusal.json["error"]
        assert (refusal.code, error["code"]) == (2, "storage_failed"), refusal
        assert str(state) in error["message"], error
        world.wait_until_nothing_runs()
        assert prompts(world) == 1

    world.run("mount", "--bind", "-o", "ro", state, state).ok()
    assert_refused()
    world.run("umount", state).ok()

    world.run("chmod", "-R", "a-w", state).ok()
    assert_refused(*WITHOUT_PRIVILEGES)
    world.run("chmod", "-R", "u+w", state).ok()
    assert show(world, task)["output"] == "kept"
    assert run(world, "again")["output"] == "again"


@in_namespaces
def test_a_task_ends_whole_although_the_state_turns_read_only(world):
    set_up(world)
    arguments = ("run", "--json", "begun hold done")
    waiter = world.start(*WITHOUT_PRIVILEGES, world.binary, *arguments)
    wait_until(lambda: prompts(world), "the agent to have its task")
    world.run("chmod", "-R", "a-w", world.state_dir).ok()
    world.write("~/.agent/go", "")
    assert waiter.wait().ok().json["output"] == "begundone"
    assert_sound(world)


@in_namespaces
def test_a_jumping_clock_moves_no_deadline_and_hides_no_request(world):
    set_up(world, approvals="ask")
    clock = Clock(world)
    task = start(world, "ask hold done", "--timeout=10m")
    [request] = wait_until(lambda: show(world, task).get("pending"), "its request")

    clock.set_ahead(400 * DAY)
    assert world.errand("gc", "--json", "--older-than=1s").json["removed"] == 0
    assert show(world, task).get("pending") == [request]
    world.errand("deny", task, request["request_id"]).ok()
    world.write("~/.agent/go", "")
    assert world.result(task)["output"] == "begundone"
    with open_store(world) as store:
        # The supervisor saw the jump too.
        [took] = store.execute("SELECT finished_at - started_at FROM tasks").fetchone()
        assert took >= 400 * DAY * 1000

    world.path("~/.agent/go").unlink()
    task = run(world, "hold", "--background", "--timeout=3s")["task_id"]
    wait_until(lambda: (now := show(world, task)).get("pid") or now.get("error"), "its launch")
    clock.set_ahead(-400 * DAY)
    result = world.result(task)
    assert result["state"] == "timed_out", result
    assert_sound(world)


@in_namespaces
def test_budgets_gc_and_sign_in_links_follow_a_jumping_clock(world):
    set_up(world, daily_cap={"tokens": 60})
    world.env["TZ"] = "UTC"
    clock, noon = Clock(world), DAY // 2 - int(time.time()) % DAY

    def spend_on(day):
        clock.set_ahead(noon + day * DAY)
        return run(world, "spend hold")["error"]["code"]

    assert [spend_on(0), spend_on(0)] == ["cap_reached", "budget_exhausted"]
    assert [spend_on(400), spend_on(400)] == ["cap_reached", "budget_exhausted"]
    # Today is still spent, and tomorrow owes nothing to a day that is yet to come.
    assert [spend_on(0), spend_on(1)] == ["budget_exhausted", "cap_reached"]

    clock.set_ahead(noon - 400 * DAY)
    assert world.errand("gc", "--json", "--older-than=1s").json["removed"] == 0
    clock.set_ahead(noon + 100 * DAY)
    assert world.errand("gc", "--json", "--older-than=30d").json["removed"] == 2
    assert spend_on(1) == "budget_exhausted"

    clock.set_ahead(0)
    served = Served(world)
    ticket = served.sign_in_link().rpartition("/")[2]
    clock.set_ahead(-DAY)
    try:
        served.api("sign-in", {"ticket": ticket})
    except OSError as refusal:
        assert "401" in str(refusal)
    else:
        raise AssertionError("a link from the future still works")


@in_namespaces
def test_a_process_that_inherits_a_dead_tasks_pid_is_never_signalled(world):
    set_up(world)
    task = start(world, "hold")
    pids = sorted(world.processes())
    assert len(pids) >= 3 and show(world, task)["pid"] in pids
    for pid in pids[:2]:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(psutil.pid_exists, pids)), "the pids to be free")

    def block_signals():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    heirs = []
    for pid in pids:
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
        # Each leads a group too, and keeps what it is sent as pending.
        heirs.append(subprocess.Popen(["sleep", "600"], preexec_fn=block_signals, process_group=0))
    assert [heir.pid for heir in heirs] == pids

    assert world.errand("cancel", "--json", task).json["state"] == "orphaned"
    world.errand("list").ok()
    world.errand("gc", "--older-than=1s").ok()
    for heir in heirs:
        status = Path(f"/proc/{heir.pid}/status").read_text()
        assert heir.poll() is None and "State:\tT" not in status, status
        assert f"ShdPnd:\t{0:016}" in status, status


@in_namespaces
def test_a_door_that_is_stopped_as_it_stores_a_task_holds_up_nothing(world):
    set_up(world)
    run(world, "first")
    world.wait_until_nothing_runs()
    with open_store(world) as store:
        store.execute("BEGIN IMMEDIATE")
        door = world.start_errand("run", "--json", "--background", "second")
        process = Path(f"/proc/{door.process.pid}")
        wait_until(lambda: "nanosleep" in (process / "wchan").read_text(), "the door to wait")
        # With copies of its sockets held here, the door never hangs up on its supervisor.
        handle = os.pidfd_open(door.process.pid)
        for link in (process / "fd").iterdir():
            if str(link.readlink()).startswith("socket:"):
                assert ctypes.CDLL(None).syscall(PIDFD_GETFD, handle, int(link.name), 0) >= 0
        door.process.send_signal(signal.SIGSTOP)
    task = json.loads(door.wait().stdout)["task_id"]
    assert world.result(task)["output"] == "second"
