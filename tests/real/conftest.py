import pytest

from harness import AGENTS, World


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture(params=AGENTS)
def agent(request, world):
    """Each agent in turn. Narrow it with `parametrize("agent", [names], indirect=True)`."""
    return world.agent(request.param)
