"""The providers' contract, as far as it applies to an agent whose process is not errand's."""

import pytest

import test_contract as contract
from dsh_host import Bridge, start_dsh_web
from harness.agents.dsh import Dsh


class DshDesktop(Dsh):
    name = "dsh_desktop"


@pytest.fixture
def agent(world, monkeypatch):
    bridge = Bridge(world, allowedTools=[*Dsh.read_tools, "write"])
    host = start_dsh_web(world, bridge)
    bridge.wait_for(host)
    everything = world.processes

    def all_but_the_host(containing=""):
        return {
            pid: line for pid, line in everything(containing).items() if pid != host.process.pid
        }

    monkeypatch.setattr(world, "processes", all_but_the_host)
    agent = DshDesktop(world)
    agent.api.close()
    agent.api = world.agent("dsh").api
    yield agent
    assert bridge.call("list_sessions") == []


def test_a_task_without_access_after_free_checks(world, agent):
    contract.test_a_task_without_access_after_free_checks(world, agent)


@pytest.mark.parametrize("code", ["not_logged_in", "quota_exhausted", "unknown_model"])
def test_a_refusal_by_the_vendor_is_typed(world, agent, code):
    contract.test_a_refusal_by_the_vendor_is_typed_and_keeps_the_partial_answer(world, agent, code)


@pytest.mark.parametrize(
    ("event", "state"), [("cancel", "cancelled"), ("supervisor_killed", "orphaned")]
)
def test_an_interrupted_task_hangs_up(world, agent, event, state):
    contract.test_an_interrupted_task_hangs_up_and_leaves_no_process(
        world, agent, event, state, state
    )


def test_the_deadline_hangs_up(world, agent):
    contract.test_the_deadline_hangs_up_and_leaves_no_process(world, agent)
