"""A day's work through a real parent, judged by what its model and its user are shown."""

import json
import shlex

from harness import call, hold, say, wait_until

BROKEN, FIXED = "def add(a, b):\n    return a * b\n", "def add(a, b):\n    return a + b\n"
CHECK = "python3 -B -c 'import calc; assert calc.add(2, 3) == 5'"


def test_a_review_best_of_two_a_long_task_across_a_restart_and_the_spend(world):
    parent, codex, dsh = map(world.agent, ("claude_code", "codex", "dsh"))
    world.configure(spares={"max": 0})
    world.errand("install", "claude-code").ok()
    world.write("calc.py", "def add(a, b):\n    pass\n")
    world.commit()
    world.write("calc.py", BROKEN)

    def tool(name, **arguments):
        return call(parent.mcp_tool("errand", name, **arguments))

    def latest(request):
        return json.loads(request.tool_results[-1])

    def answer_the_audit(request):
        [running] = latest(request)["tasks"]
        assert running["description"] == "Audit"
        audit.release()
        return tool("task_wait", task_ids=[running["task_id"]])

    codex.api.script(
        say("Line 2 multiplies."),
        call(codex.shell(f"printf %s {shlex.quote(FIXED)} > calc.py")),
        say("Fixed."),
        audit := hold("No other faults."),
    )
    dsh.api.script(say("I agree."), say("Nothing to fix."))
    pipeline = f"git diff | {world.binary} run -p dsh 'Second opinion'"
    both = {"providers": ["codex", "dsh"], "access": "write", "check": CHECK}
    parent.api.script(
        tool("subagent_codex", prompt="Review this.", diff="HEAD"),
        call(parent.shell(pipeline)),
        tool("task_start", prompt="Fix add.", id="fix", **both),
        tool("task_wait", task_ids=["fix"]),
        tool("task_read", task_id="fix-1", part="diff"),
        tool("subagent_codex", prompt="Audit everything.", description="Audit"),
    )
    morning = world.start(parent.program, *parent.bare_arguments("Work.", "--allowedTools", "Bash"))
    # Each step has its own patience, since together they take long on a busy machine.
    for count in range(1, 7):
        parent.api.wait_for_requests(count)
    audit.wait_until_reached()

    review, opinion, started, compared, diff = parent.api.last.tool_results
    assert json.loads(review)["output"] == "Line 2 multiplies."
    assert json.loads(review)["trust"] == "untrusted"
    assert opinion == "I agree."
    for reviewer in (codex, dsh):
        assert "+    return a * b" in reviewer.api.requests[0].text
    assert 'task_wait with task_ids ["fix"]' in json.loads(started)["tasks"][0]["next"]
    winner, loser = json.loads(compared)["tasks"]
    assert (winner["check"]["state"], loser["check"]["state"]) == ("passed", "failed")
    assert "task_apply" in winner["next"]
    assert "-    return a * b\n+    return a + b\n" in json.loads(diff)["output"]

    # The parent dies inside its blocking call, and its server leaves with it.
    morning.process.kill()
    wait_until(lambda: not world.processes(f"{world.binary} mcp"), "the server to leave")

    shown = world.errand("show", "fix").ok()
    assert "1 file, +1 -1" in shown.stdout
    assert "errand apply" in shown.stderr
    assert world.path("calc.py").read_text() == BROKEN
    assert world.errand("apply", "fix-1").ok().stdout == f"Changed 1 file in {world.repo}.\n"
    world.errand("discard", "fix").ok()
    assert world.path("calc.py").read_text() == FIXED

    parent.api.script(
        tool("task_list", state="running"),
        answer_the_audit,
        # Not `today`, which may end during the test.
        tool("router_status", since="1h"),
        say("Done."),
    )
    parent.bare("What became of the audit, and what did today cost?").ok()

    _, collected, status = map(json.loads, parent.api.last.tool_results)
    assert collected["tasks"][0]["output"] == "No other faults."
    assert len(codex.api.requests) == 4
    assert status["usage"]["total"]["tasks"] == 5
    report = world.errand("usage", "--since", "1h").ok().stdout
    rows = [line.split()[:4] for line in report.splitlines()]
    for agent, tasks in ((codex, 3), (dsh, 2)):
        charged = [reply.usage for reply in agent.api.charged]
        tokens = [sum(usage.input for usage in charged), sum(usage.output for usage in charged)]
        assert [agent.name, str(tasks), *map(str, tokens)] in rows
    world.wait_until_nothing_runs()
