"""Real agents edit a copy, and checks judge it inside errand's sandbox."""

import json
import re
import socket
from pathlib import Path

import pytest

from harness import call, fail, lab, say, wait_until

WRITE = "--access=write"


def directory(request):
    """The task's directory, as the model is told it."""
    return Path(re.search(r"The task's directory is (\S+)\. You may", request.text)[1])


def script_writing(agent, name, content):
    agent.api.script(
        lambda request: call(agent.write_file(directory(request) / name, content)), say("Written.")
    )


def paths(result):
    return [file["path"] for file in result["changes"]["files"]]


@pytest.fixture
def check(world):
    """Runs a check after an agent that changes nothing, and returns the result."""
    world.configure(providers={"demo": {"max_access": "write"}})

    def run(command, *flags, **options):
        arguments = ("run", "--json", "-p", "demo", WRITE, "--check", command, *flags, "Wait.")
        return world.errand(*arguments, "--check-retries=0", **options).json

    return run


@pytest.mark.parametrize(
    "agent", ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"], indirect=True
)
def test_an_edit_lands_in_the_worktree_and_not_in_the_checkout(world, agent):
    draft = world.write("draft.txt", "not committed yet\n")
    status = world.git("status", "--short")
    agent.api.script(
        lambda request: call(agent.read_file(directory(request) / "draft.txt")),
        lambda request: call(agent.write_file(directory(request) / "new.txt", "by the agent\n")),
        say("Written."),
    )
    result = agent.delegate("Add a file.", WRITE).json

    assert directory(agent.api.requests[0]) == world.repo
    assert "not committed yet" in agent.api.requests[1].tool_results[-1]
    assert paths(result) == ["new.txt"], result
    assert (Path(result["changes"]["workspace"]) / "new.txt").read_text() == "by the agent\n"
    assert world.git("status", "--short") == status
    world.errand("apply", result["task_id"]).ok()
    assert draft.with_name("new.txt").read_text() == "by the agent\n"


def test_of_two_attempts_one_passes_its_check_and_is_applied(world):
    world.write("test.sh", 'touch built.out; echo "got $(cat answer)"; grep -qx 42 answer\n')
    world.commit()
    script_writing(world.agent("claude_code"), "answer", "41\n")
    script_writing(world.agent("codex"), "answer", "42\n")
    both = ("-p", "claude_code", "-p", "codex", "--id=fix")
    shown = world.errand("run", *both, WRITE, "--check=sh test.sh", "Find the answer.")

    assert shown.code == 1
    assert re.search(
        r"fix-1 +claude_code +succeeded +failed \(exit 1\) at try 3 +1 file", shown.stdout
    )
    assert re.search(r"fix-2 +codex +succeeded +passed +1 file, \+1 -0 +[\d.]+s +\S", shown.stdout)
    assert "got 41" in shown.stderr
    for result in world.errand("wait", "--json", "fix").json["tasks"]:
        assert paths(result) == ["answer"]
        assert not (Path(result["changes"]["workspace"]) / "built.out").exists()
    assert world.git("status", "--short") == ""
    world.errand("apply", "fix-2").ok()
    assert world.git("status", "--short") == "?? answer\n"
    assert (world.repo / "answer").read_text() == "42\n"


@pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)
def test_a_project_with_npm_dependencies_is_tested_in_its_worktree(world, agent):
    scripts = {"test": "semver 1.2.3 && node --test"}
    world.write("package.json", json.dumps({"name": "app", "scripts": scripts}))
    world.write(".gitignore", "node_modules/\n.env\n")
    world.write(".env", "SECRET=1\n")
    world.write(
        "newest.test.js",
        "require('node:assert').equal(require('./newest')(['1.9.0', '1.10.0']), '1.10.0');\n",
    )
    semver = lab.location("ERRAND_LAB") / "dsh/node_modules/semver"
    world.run("npm", "install", "--offline", "--install-links", "--ignore-scripts", semver).ok()
    world.commit()
    installed = world.repo / "node_modules/semver/index.js"
    original = installed.read_text()

    code = "module.exports = (all) => require('semver').rsort(all)[0];\n"
    tamper = "echo // changed >> node_modules/semver/index.js"
    commands = f"npm test && git status --short; test -e .env || echo no-env; {tamper}"
    agent.api.script(
        lambda request: call(agent.write_file(directory(request) / "newest.js", code)),
        lambda request: call(agent.shell(f"cd {directory(request)} && {commands}")),
        say("Done."),
    )
    result = agent.delegate("Add it.", WRITE, "--check", f"({tamper}); npm test").ok().json

    seen = agent.api.last.tool_results[-1]
    assert all(part in seen for part in ("pass 1", "?? newest.js", "no-env")), seen
    assert result["check"]["state"] == "passed", result["check"]
    assert (paths(result), result["changes"]["ignored"]) == (["newest.js"], [])
    assert installed.read_text() == original


def test_a_check_uses_the_projects_virtual_environment(world, check):
    world.run("python3", "-m", "venv", "--without-pip", ".venv").ok()
    [packages] = world.repo.glob(".venv/lib/*/site-packages")
    world.write(packages / "installed.py", "print('found')\n")
    world.write(".gitignore", ".venv/\n")
    assert check(".venv/bin/python -c 'import installed'")["check"]["output"] == "found\n"


def test_a_check_has_no_network_no_keys_and_no_other_place_to_write(world, check):
    world.write("~/.ssh/id_ed25519", "made-up-key\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"bash -c 'echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        world.run("sh", "-c", connect).ok()
        attempts = {
            "network": connect,
            "key": "grep -q made-up ~/.ssh/id_ed25519",
            "variable": 'test -n "$AMBIENT_TOKEN"',
            "history": 'touch "$(cat .git/objects/info/alternates)/planted"',
            "snapshot": "ls -d ~/.local/share/errand/workspaces/*/git",
            "workspace": "touch built",
            "temporary": "mktemp >/dev/null",
        }
        command = "; ".join(f"({how}) 2>/dev/null && echo {what}" for what, how in attempts.items())
        result = check(command, env={"AMBIENT_TOKEN": "ambient-secret"})
    assert result["check"]["output"].split() == ["workspace", "temporary"]
    assert not world.path("built").exists()


def test_a_check_is_bounded_and_leaves_no_process(world, check):
    flood = check("setsid sleep 600 & seq 200000; printf '\\033[31mlast'; exit 3")
    assert (flood["state"], flood["check"]["state"]) == ("succeeded", "failed")
    assert (flood["check"]["exit_code"], flood["check"]["truncated"]) == (3, True)
    assert flood["check"]["output"].endswith("200000\nlast")
    assert len(flood["check"]["output"]) <= 16 * 1024
    assert not world.processes("sleep 600")

    task = check("setsid sleep 600 & sleep 600", "--background")["task_id"]
    wait_until(lambda: "sleep 600" in world.processes().values(), "the check to start")
    cancelled = world.errand("cancel", "--json", task).ok().json
    assert (cancelled["state"], cancelled["check"]["state"]) == ("cancelled", "cancelled")
    assert cancelled["output"]
    assert not world.processes("sleep 600")

    world.configure(check_timeout="1s")
    slow = check("trap '' TERM; yes")
    assert (slow["state"], slow["check"]["state"]) == ("succeeded", "timed_out")
    world.wait_until_nothing_runs()


def test_a_failed_task_is_not_checked(world):
    agent = world.agent("claude_code")
    agent.api.script(default=fail(400))
    result = agent.delegate("Fix it.", WRITE, "--check=true").json
    assert (result["state"], result["check"]["state"]) == ("failed", "not_run")


def test_a_project_with_a_mount_in_it_has_its_large_ignored_folder(world, check):
    """As in a container with a volume for packages. No overlay can lie over such a project."""
    world.write(".gitignore", "node_modules\n")
    world.path("node_modules").mkdir()
    fill = "mount -t tmpfs none node_modules && (cd node_modules && seq 600 | xargs touch)"
    script = f'#!/bin/sh\nexec unshare -rm sh -c \'{fill} && exec "$@"\' sh {world.binary} "$@"\n'
    world.binary = world.write(world.root / "errand", script, 0o755)

    result = check("touch node_modules/new && ls node_modules | wc -l")

    assert result["check"]["output"] == "601\n", result


def test_a_file_that_cannot_be_read_is_left_out_by_name(world, check):
    """Root could read it, so errand runs as another user."""
    world.write("closed.txt", "private\n", 0o000)
    script = f'#!/bin/sh\nexec unshare --map-user=1000 --map-group=1000 {world.binary} "$@"\n'
    world.binary = world.write(world.root / "errand", script, 0o755)

    result = check("ls")

    assert result["changes"]["left_out"] == ["closed.txt"], result
    assert "README.md" in result["check"]["output"]
    assert "closed.txt" not in result["check"]["output"]
