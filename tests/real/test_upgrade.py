"""A server whose binary is replaced as npm does it: the old folder moves away, and then goes."""

import json
import shutil

import pytest

from harness.systems import SYSTEMS


@pytest.mark.parametrize("name", ["this", "no-namespaces"])
def test_an_agents_own_git_works_after_an_upgrade(world, fake_agent, name):
    provider = {"protocol": "acp", "command": [str(fake_agent), "acp"], "state_dirs": ["~/.fake"]}
    world.configure(providers={"fake": provider})
    world.path("~/.fake").mkdir()
    built, package = world.binary, world.path("~/package")
    package.mkdir()
    world.binary = SYSTEMS[name].wrap(shutil.copy(built, package), world.root)
    script = [{"run": ["git", "-C", str(world.repo), "log", "--format=%s"]}]

    with world.mcp() as running:
        shutil.rmtree(package.rename(world.path("~/retired")))
        package.mkdir()
        shutil.copy(built, package)
        answer = running.call("subagent_fake", prompt=json.dumps(script))

    assert "Change the project" in answer.content[0].text
