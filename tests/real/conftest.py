import pytest

from harness import AGENTS, World


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture
def fake_agent(world):
    """The scriptable agent of tests/fake, which keeps its files in `~/.fake`."""
    program = world.binary.with_name("examples") / "fake_agent"
    assert program.exists(), f"{program} is missing: run `cargo build --examples`"
    return program


@pytest.fixture(params=AGENTS)
def agent(request, world):
    """Each agent in turn. Narrow it with `parametrize("agent", [names], indirect=True)`."""
    return world.agent(request.param)
