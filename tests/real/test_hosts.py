"""Machines and containers that share a home. Each has its own name, id and processes.

`by-host` in the state directory stands for a network file system, as it does on a file server.
"""

import json
import os

from harness import wait_until
from harness.namespace import in_namespaces
from test_faults import set_up

FIRST_ID, SECOND_ID = "a" * 32, "b" * 32


class Host:
    def __init__(self, world, name, machine_id):
        self.world = world
        folder = world.write(world.root / name / "machine-id", machine_id).parent
        boot = f"mount -t overlay -o lowerdir={folder}:/etc overlay /etc && echo up && sleep inf"
        apart = ["unshare", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
        running = world.start(*apart, "sh", "-c", boot)
        wait_until(lambda: running.stdout, f"{name} to start")
        own = f"/proc/{running.process.pid}/ns"
        self.enter = ["nsenter", f"--mount={own}/mnt", f"--uts={own}/uts"]
        self.enter += [f"--pid={own}/pid_for_children", f"--wd={world.repo}"]
        self.rename(name)

    def rename(self, name):
        self.world.run(*self.enter, "hostname", name).ok()

    def errand(self, *arguments):
        return self.world.run(*self.enter, self.world.binary, *arguments, "--json").json

    def begin(self, task):
        self.errand("run", "--background", "--id", task, "hold done")
        wait_until(lambda: self.states() == {task: "running"}, "the task to run")

    def states(self):
        return {task["task_id"]: task["state"] for task in self.errand("list")["tasks"]}

    def finish(self, task):
        self.world.write("~/.agent/go", "")
        assert self.errand("wait", task)["output"] == "done"


def share(world):
    set_up(world)
    (world.state_dir / "by-host").mkdir(parents=True)


@in_namespaces
def test_each_machine_has_its_own_tasks_whatever_its_name_becomes(world):
    share(world)
    laptop, server = Host(world, "laptop", FIRST_ID), Host(world, "server", SECOND_ID)
    laptop.begin("mine")
    server.begin("theirs")
    server.errand("gc", "--older-than", "0s")
    laptop.rename("server")

    assert laptop.states() == {"mine": "running"}
    laptop.finish("mine")
    server.finish("theirs")

    # Both read the parent's config, so it names no machine's own folder.
    laptop.errand("install", "cursor")
    entry = json.loads(world.path("~/.cursor/mcp.json").read_text())["mcpServers"]["errand"]
    assert entry["env"]["ERRAND_STATE_DIR"] == str(world.state_dir)
    server.errand("uninstall", "cursor")
    assert not world.path("~/.cursor").exists()


@in_namespaces
def test_a_clone_is_refused_while_its_twin_uses_the_store(world):
    share(world)
    twin, clone = Host(world, "twin", FIRST_ID), Host(world, "clone", FIRST_ID)
    twin.begin("mine")

    error = clone.errand("list")["error"]
    assert error["code"] == "storage_failed" and "/etc/machine-id" in error["hint"]
    twin.finish("mine")
    wait_until(lambda: not world.processes("__supervise"), "the supervisor to exit")
    assert clone.states() == {"mine": "succeeded"}


@in_namespaces
def test_an_undivided_store_is_not_taken_from_the_machine_that_uses_it(world):
    set_up(world)
    user, newcomer = Host(world, "user", ""), Host(world, "newcomer", "")
    user.begin("mine")
    (world.state_dir / "by-host").mkdir()

    assert newcomer.states() == {}
    assert user.states() == {"mine": "running"}
    user.finish("mine")


@in_namespaces
def test_containers_on_one_local_disk_share_their_tasks(world):
    set_up(world)
    one, other = Host(world, "one", FIRST_ID), Host(world, "other", SECOND_ID)
    one.begin("ours")

    assert other.states() == {"ours": "running"}
    other.finish("ours")
    assert "by-host" not in os.listdir(world.state_dir)
