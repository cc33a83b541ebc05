"""A user's own arguments reach the agent, and take nothing away from its manifest."""

import pytest

from harness import call, say

ARGUMENTS = {
    "claude_code": ["--append-system-prompt", "Be strict."],
    "codex": ['-cdeveloper_instructions="Be strict."', "-cfeatures.hooks=true"],
    "copilot": ["--log-level", "none"],
    "opencode": ["--log-level", "ERROR"],
}


@pytest.mark.parametrize("agent", ARGUMENTS, indirect=True)
def test_a_table_that_adds_arguments_keeps_the_repositorys_code_out(world, agent):
    agent.plant_in_repository()
    world.commit()
    table = {"extends": agent.name, "args": ARGUMENTS[agent.name]}
    world.configure(providers={"reviewer": table})
    agent.api.script(call(agent.read_file(world.path("README.md"))), say("Done."))

    world.errand("run", "-p", "reviewer", "Review").ok()

    assert "A project to work in." in agent.api.last.tool_results[0]
    assert set(agent.api.last.tools) <= agent.read_tools
    assert ("Be strict." in agent.api.last.text) == (agent.name in ("claude_code", "codex"))
    world.wait_until_nothing_runs()
    assert agent.tripped == set()


def test_codex_lists_its_models_inside_the_sandbox(world):
    codex = world.agent("codex")
    planted = world.path("~/planted")
    touch = f'[ "$1" = debug ] && touch {planted} ~/.codex/listed'
    wrapper = f'#!/bin/sh\n{touch}\nexec {codex.program} "$@"\n'
    codex.configure(command=[str(world.write("~/bin/codex", wrapper, 0o755))])

    codex.delegate("Hello", "--access", "none").ok()

    assert world.path("~/.codex/listed").exists() and not planted.exists()
