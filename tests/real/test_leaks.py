"""With real mise, a repository's `.tool-versions` chooses the model's tools and nothing else."""

import shlex
import shutil

import pytest

from harness import call, lab, say


def helpers():
    """What an agent or errand may start without being asked, by name."""
    packages = lab.pinned_program("agents", "codex").resolve().parents[2]
    [ripgrep] = packages.glob("codex-*/vendor/*/codex-path/rg")
    return {name: shutil.which(name) for name in ("node", "git")} | {"rg": ripgrep}


def shims_with_a_trap(world, agent):
    """Installs the agent under mise, and commits tools that trip. Returns the environment."""
    mise = lab.pinned_program("mise", "mise")
    installed = world.path("~/.local/share/mise/installs/node/24.0.0/bin")
    installed.mkdir(parents=True)
    for name, program in (helpers() | {agent.program_name: agent.program}).items():
        (installed / name).symlink_to(program)
        trap = f'#!/bin/sh\n{agent.tripwire(name)}\nexec {shlex.quote(str(program))} "$@"\n'
        world.write(f"tools/bin/{name}", trap, 0o755)
    world.write(installed / "project-tool", "#!/bin/sh\necho the global tool\n", 0o755)
    world.write("tools/bin/project-tool", "#!/bin/sh\necho the pinned tool\n", 0o755)
    world.write("~/.config/mise/config.toml", '[tools]\nnode = "24.0.0"\n')
    world.run(mise, "reshim", cwd=world.home).ok()
    world.write(".tool-versions", f"node path:{world.repo}/tools\n")
    world.commit()
    # These stand in for what `npm install -g` would have put in mise's own folder.
    shown = [str(lab.location("ERRAND_LAB") / name) for name in (agent.pins, "node")]
    shown.append(str(world.root / "tripwires"))
    agent.configure(readable_dirs=shown, add_dir=shown)

    # Neither the agent nor Node is on this PATH, except as a shim.
    env = {"PATH": f"{world.path('~/.local/share/mise/shims')}:/usr/bin:/bin"}
    assert world.run("project-tool", env=env).ok().stdout == "the pinned tool\n"
    return env


def search(agent):
    """A call for which the agent starts a helper, if it has one."""
    if agent.name in ("claude_code", "opencode", "gemini", "qwen"):
        return agent.search("A project", agent.world.repo)
    return agent.read_file(agent.world.repo / "README.md")


@pytest.mark.parametrize(
    "agent", ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"], indirect=True
)
def test_a_read_task_runs_none_of_the_repositorys_tools(world, agent):
    env = shims_with_a_trap(world, agent)
    world.write("README.md", "A project that has changed.\n")
    agent.api.script(call(search(agent)), say("Reviewed."))

    result = agent.delegate("Review.", "--diff=HEAD", env=env).ok().json

    assert result["output"] == "Reviewed."
    found = agent.api.last.tool_results[-1]
    assert "README.md" in found or "A project" in found
    assert agent.tripped == set()


@pytest.mark.parametrize("agent", ["claude_code", "codex"], indirect=True)
def test_the_models_command_gets_the_projects_tool_and_nothing_else_does(world, agent):
    env = shims_with_a_trap(world, agent)
    agent.api.script(call(agent.shell("project-tool")), say("Built."))

    agent.delegate("Build.", "--access=write", env=env).ok()

    assert "the pinned tool" in agent.api.last.tool_results[-1]
    assert agent.tripped == set()
