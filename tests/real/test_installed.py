"""What a binary must do with no source beside it. .ci/check-install runs these as a plain user."""

import os
import urllib.request
from pathlib import Path

import pytest

from harness.served import Served
from test_confinement import KEY, run_script

PROJECT = Path(__file__).resolve().parents[2]


def test_it_runs_a_task_and_serves_every_file_of_the_dashboard(world):
    result = world.errand("run", "--json", "-p", "demo", "The heron").ok().json
    served = Served(world)

    assert "The heron" in served.api(f"tasks/{result['task_id']}")["output"]
    folder = PROJECT / "dashboard"
    # TypeScript's declarations are only for the type checker.
    files = [file.relative_to(folder) for file in folder.rglob("*.*") if file.suffix != ".ts"]
    assert files
    for file in files:
        with urllib.request.urlopen(f"{served.url}/agents/{file}") as response:
            assert response.read() == (folder / file).read_bytes(), file


def test_it_installs_every_module_of_both_dsh_plugins(world):
    world.agent("dsh")
    world.errand("install", "dsh").ok()
    world.errand("install", "dsh-desktop").ok()

    for plugin in ("dsh-backend", "dsh-host"):
        modules = list((PROJECT / "providers" / plugin).glob("*.mjs"))
        assert modules
        for module in modules:
            installed = world.path(f"~/.dsh/errand-{plugin}/{module.name}")
            assert installed.read_text().endswith(module.read_text())


@pytest.mark.parametrize("agent", ["claude_code", "codex", "copilot"], indirect=True)
def test_a_write_task_runs_its_commands_and_its_check_in_the_sandbox(world, agent):
    key = world.write("~/.ssh/id_ed25519", KEY, 0o600)
    script = f"echo user $(id -u); cat {key}; touch {world.home}/planted; echo twigs > nest"
    check = f"grep twigs nest && ! grep . {key} && touch {world.home}/planted"

    output = run_script(agent, script, ("--access", "write", "--id", "build", "--check", check))

    assert f"user {os.geteuid()}\n" in output and KEY not in output
    assert not world.path("~/planted").exists() and not world.path("nest").exists()
    assert world.result("build")["check"]["state"] == "passed"
    world.errand("apply", "build").ok()
    assert world.path("nest").read_text() == "twigs\n"
