import pytest

from harness import AGENTS, World
from harness.systems import SYSTEMS


def pytest_addoption(parser):
    about = "the kind of machine on which errand runs"
    parser.addoption("--system", choices=SYSTEMS, default="this", help=about)
    parser.addoption("--write-tutorial", action="store_true", help="put new output into that page")


def pytest_collection_modifyitems(config, items):
    """The tests of a mechanism that a system lacks are no part of its contract."""
    if not SYSTEMS[config.getoption("system")].has_mounts:
        config.hook.pytest_deselected(items=[t for t in items if t.get_closest_marker("mounts")])
        items[:] = [test for test in items if not test.get_closest_marker("mounts")]


@pytest.fixture
def system(request):
    return SYSTEMS[request.config.getoption("system")]


@pytest.fixture
def world(system):
    with World(system=system) as world:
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
