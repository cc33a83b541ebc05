"""A machine with neither user namespaces nor Landlock."""

import pytest

from harness import MADE_UP_SECRET, call, say
from harness.systems import SYSTEMS
from test_sandbox import every_agent

NOTICE = "The sandbox is external: errand did not confine this task."


@pytest.fixture
def system():
    return SYSTEMS["no-sandbox"]


def test_tasks_are_refused_and_doctor_says_what_to_do(world):
    agent = world.agent("claude_code")
    world.write("errand.toml", 'sandbox = "external"\n')

    error = agent.delegate("Work").json["error"]
    doctor = world.errand("doctor", "-p", agent.name)

    assert error["code"] == "unsupported" and 'sandbox = "external"' in error["hint"]
    assert "user namespaces do not work here" in error["message"] and "Landlock" in error["message"]
    assert not agent.api.requests
    shortfall = world.errand("doctor", "--json", "-p", agent.name).json["shortfall"]
    assert doctor.code == 1 and "tasks are refused" in doctor.stdout
    assert shortfall["commands"] and all(line in doctor.stdout for line in shortfall["commands"])


@every_agent
def test_in_an_external_sandbox_an_agent_works_and_the_result_says_so(world, agent):
    world.configure(sandbox="external")
    agent.api.script(
        call(agent.shell("echo made > new.txt; git log --format=%s; env")), say("Done.")
    )

    result = agent.delegate("Work", "--access", "write", "--check", "grep made new.txt").ok().json

    told = agent.api.last.tool_results[0]
    assert "Change the project" in told and MADE_UP_SECRET not in told
    assert (result["sandbox"], result["check"]["state"]) == ("external", "passed")
    assert [file["path"] for file in result["changes"]["files"]] == ["new.txt"]
    assert world.git("status", "--short") == ""
    world.wait_until_nothing_runs()


def test_every_door_says_that_the_sandbox_is_external(world):
    world.configure(sandbox="external")

    ran = world.errand("run", "-p", "demo", "Hello").ok()
    planned = world.errand("run", "-p", "demo", "--dry-run", "Hello").ok().stdout
    with world.mcp() as client:
        answered = client.call("task_start", provider="demo", prompt="Hello")
        waited = client.call("task_wait", task_ids=[answered.structured_content["task_id"]])

    assert NOTICE in ran.stderr and NOTICE in waited.content[0].text
    assert "errand confines nothing" in planned and "errand's sandbox, by" not in planned
    assert world.errand("doctor", "--json", "-p", "demo").ok().json["sandbox"] == "external"


def test_a_limit_on_hosts_is_still_refused(world):
    world.configure(sandbox="external")
    agent = world.agent("claude_code")

    assert agent.delegate("Work", "--network", "packages").json["error"]["code"] == "unsupported"
