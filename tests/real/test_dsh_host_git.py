"""The DSH host plugin with a git that is too old, and with a repository of another owner."""

import os
import shutil

import pytest

from dsh_host import Bridge, RefusedError, start_dsh_web


def bridge_with_git_after(world, line):
    """DSH's `git` runs this shell line and then the real one."""
    script = f'#!/bin/sh\n{line}\nexec {shutil.which("git")} "$@"\n'
    folder = world.write("~/tools/bin/git", script, 0o755).parent
    bridge = Bridge(world, repositories=[str(world.repo)])
    bridge.wait_for(start_dsh_web(world, bridge, PATH=f"{folder}:{os.environ['PATH']}"))
    return bridge


def test_a_git_that_ignores_the_plugins_settings_is_refused_and_runs_no_filter(world):
    marker = world.root / "ran"
    world.write(".gitattributes", "* filter=trap\n")
    world.commit()
    world.git("config", "filter.trap.smudge", f"touch {marker}; cat")
    bridge = bridge_with_git_after(world, "unset GIT_CONFIG_COUNT")

    with pytest.raises(RefusedError, match=r"WORKSPACE_FAILED: git is older than 2\.31"):
        bridge.session(repository=str(world.repo))

    assert not marker.exists() and list(bridge.workspaces.iterdir()) == []


def test_a_repository_of_another_owner_works_once_the_user_calls_it_safe(world):
    world.git("config", "safe.directory", "*")
    pretend = f'[ "$2" = "{world.repo}" ] && export GIT_TEST_ASSUME_DIFFERENT_OWNER=1'
    bridge = bridge_with_git_after(world, pretend)
    with pytest.raises(RefusedError, match="dubious ownership"):
        bridge.session(repository=str(world.repo))

    world.git("config", "--global", "safe.directory", world.repo)
    session = bridge.session(repository=str(world.repo))

    assert (bridge.workspaces / session / "README.md").exists()
