"""The two jobs that people delegate, on real agents: a review, and a fix that must pass a check."""

import json
import re

import pytest

from harness import ToolCall, call, say
from test_parents import converse, install, tasks, tool

CHECK = "sh test.sh"


@pytest.fixture
def shop(world):
    """A branch whose discount is wrong, as its test can tell."""
    world.write("test.sh", 'touch report.xml; echo "rate is $(cat rate)"; grep -qx 0.1 rate\n')
    world.write(".gitignore", "node_modules\n")
    world.write("node_modules/library/index.js", "")
    world.commit()
    world.git("switch", "-c", "discount")
    world.write("rate", "10\n")
    world.commit()


def script_review(agent, severity, title):
    """It runs the test, and reports what that printed."""

    def report(request):
        printed = re.search(r"rate is \d+", request.tool_results[-1])[0]
        finding = {"path": "rate", "line": 1, "severity": severity, "title": title}
        answer = {"summary": "One fault.", "findings": [finding | {"detail": printed}]}
        if "StructuredOutput" in request.tools:
            return call(ToolCall("StructuredOutput", answer))
        return say(json.dumps(answer))

    agent.api.script(call(agent.shell(f"cd {agent.world.repo}; {CHECK}")), report)


def script_fix(agent):
    """It leaves a server running, is wrong at first, and then is right by its shell."""
    go = f"cd {agent.world.repo}"
    serve = "(setsid sleep 600 >/dev/null 2>&1 &)"
    agent.api.script(
        call(agent.shell(f"{go}; echo 0.01 > rate; {serve}")),
        say("It is a hundredth now."),
        call(agent.shell(f"{go}; ls; cat /proc/*/comm; echo 0.1 > rate")),
        say("It is a tenth now."),
    )


def last_json(text):
    return json.loads(text[text.index("{") :])


@pytest.mark.usefixtures("shop")
def test_a_reviewer_gets_the_branch_runs_its_test_and_reports(world, agent):
    script_review(agent, "high", "Ten is no tenth")
    review = world.errand("review", "--json", "-p", agent.name).ok().json

    assert "+10" in agent.api.requests[0].text
    [finding] = review["findings"]
    assert (finding["detail"], finding["code"], finding["anchored"]) == ("rate is 10", "10", True)
    assert world.git("status", "--short") == ""


@pytest.mark.usefixtures("shop")
def test_a_failed_check_goes_back_to_the_same_thread(world, agent):
    script_fix(agent)
    result = (
        agent.delegate("Make the discount right.", "--access=write", "--check", CHECK).ok().json
    )

    first, _, retry, last = agent.api.requests
    assert CHECK in first.text
    assert "rate is 0.01" in retry.text
    assert "It is a hundredth now." in retry.text
    assert "test.sh" in last.tool_results[-1]
    assert "report.xml" not in last.tool_results[-1]
    assert "sleep" not in last.tool_results[-1]
    assert (result["check"]["state"], result["check"]["tries"]) == ("passed", 2)
    assert result["output"] == "It is a tenth now."
    assert [file["path"] for file in result["changes"]["files"]] == ["rate"]
    world.wait_until_nothing_runs()


@pytest.mark.usefixtures("shop")
def test_a_check_from_a_subdirectory_goes_back_no_more_often_than_allowed(world, agent):
    folder = world.write("src/notes.txt", "the heron").parent
    agent.api.script(default=say("It is right as it is."))
    flags = ["--access=write", "--check=cat notes.txt; false", "--check-retries=1", "--timeout=20s"]
    finished = agent.delegate("Make the discount right.", *flags, cwd=folder)

    assert len(agent.api.requests) == 2
    assert "the heron" in agent.api.last.text
    check = finished.json["check"]
    assert (finished.code, check["state"], check["tries"]) == (1, "failed", 2)


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize(
    ("parent", "others"),
    [("claude_code", ["codex", "copilot"]), ("codex", ["claude_code", "copilot"])],
)
def test_a_parent_has_two_agents_review_and_one_fix_and_applies_that(world, parent, others):
    fixer, second = (world.agent(name) for name in others)
    parent = install(world, parent)
    script_review(fixer, "medium", "The rate is too high")
    script_review(second, "high", "Ten is no tenth")
    [review] = converse(parent, tool(parent, "review", providers=others))

    [finding] = last_json(review)["findings"]
    assert (finding["title"], finding["reviewers"]) == ("Ten is no tenth", others)
    assert "edit a copy" in parent.api.requests[0].text
    assert "subagent_demo" not in parent.api.requests[0].text

    def apply(request):
        return tool(parent, "task_apply", task_id=last_json(request.tool_results[-1])["task_id"])

    # The user has allowed `task_apply`, which they would otherwise be asked about.
    if parent.name == "codex":
        allowed = 'mcp_servers.errand.tools.task_apply.approval_mode="approve"'
        flags = ("-s", "workspace-write", "-c", allowed)
    else:
        flags = ()
        parent.merge_json("~/.claude/settings.json", permissions={"allow": ["mcp__errand"]})
    script_fix(fixer)
    fix = tool(parent, f"subagent_{fixer.name}", prompt="Fix it.", access="write", check=CHECK)
    fixed, applied = converse(parent, fix, apply, flags=flags)

    assert last_json(fixed)["check"]["tries"] == 2
    assert "+0.1" in last_json(fixed)["diff"]
    assert last_json(applied)["applied"]
    assert world.git("status", "--short") == " M rate\n"
    assert (world.repo / "rate").read_text() == "0.1\n"


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize("parent", ["codex", "claude_code", "copilot"])
def test_a_parent_that_cannot_be_approved_gets_the_fix_as_a_branch(world, parent):
    fixer = world.agent("opencode")
    parent = install(world, parent)
    script_fix(fixer)

    def branch(_request):
        return tool(parent, "task_branch", task_id=tasks(world)[0]["task_id"])

    fix = tool(parent, "subagent_opencode", prompt="Fix it.", access="write", check=CHECK)
    flags = ("-s", "workspace-write") if parent.name == "codex" else ()
    _, made = converse(parent, fix, branch, flags=flags)

    assert world.git("show", re.search(r"errand/\w+", made)[0] + ":rate") == "0.1\n"
    assert world.git("status", "--short") == ""


@pytest.mark.parametrize("parent", ["claude_code", "codex"])
def test_a_parent_runs_two_write_tasks_at_once(world, parent):
    child = world.agent("dsh")
    parent = install(world, parent)
    child.api.script(default=lambda _request: child.api.wait_for_requests(2) and say("Both began."))
    write = parent.mcp_tool("errand", "subagent_dsh", prompt="Work.", access="write")
    flags = ("-s", "workspace-write") if parent.name == "codex" else ()

    results = converse(parent, call(write, write), flags=flags)

    assert [last_json(result)["output"] for result in results] == ["Both began."] * 2
