"""Raised caps, and budgets that are small, changed or left by a crash, with real CLIs."""

import os
import signal
from contextlib import suppress

from harness import Usage, call, hold, say, wait_until


def test_a_person_raises_claude_codes_own_cap(world):
    claude = world.agent("claude_code")
    # At $15 for a million, each of these costs $3, and the default cap is $5.
    step = call(claude.read_file(world.path("README.md")), usage=Usage(0, 200_000))
    claude.api.script(step, step, say("Done.", usage=Usage(0, 200_000)))

    result = claude.delegate("Work", "--model", "claude-sonnet-4-6", "--cap", "usd=20").ok().json

    assert (result["output"], result["usage"]["usd"]) == ("Done.", 9)


def test_codex_tasks_take_turns_at_a_small_budget_and_follow_a_lowered_one(world):
    codex = world.agent("codex")
    codex.configure(daily_cap={"tokens": 5_000_000})
    held = hold("Done.", usage=Usage(1000, 10))
    codex.api.script(held, default=say("Done.", usage=Usage(1000, 10)))
    tasks = [codex.start("Work") for _ in range(3)]
    held.wait_until_reached()
    assert "waiting for codex's daily budget" in world.errand("show", tasks[1]).ok().stdout

    codex.configure(daily_cap={"tokens": 1500})
    held.release()

    first, second, third = (world.result(task) for task in tasks)
    assert first["state"] == "succeeded"
    assert (second["error"]["code"], third["error"]["code"]) == ("cap_reached", "budget_exhausted")
    assert len(codex.api.charged) == 2


def test_a_shutdown_leaves_most_of_claude_codes_budget(world):
    claude = world.agent("claude_code")
    claude.configure(daily_cap={"usd": 5})
    held = hold()
    step = call(claude.read_file(world.path("README.md")), usage=Usage(5000, 100))
    claude.api.script(step, held, default=say("Done."))
    task = claude.start("Work")
    held.wait_until_reached()
    wait_until(lambda: world.errand("show", "--json", task).json["usage"]["output_tokens"])

    for pid in world.processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    assert world.result(task)["usage"]["usd"] is None
    [budget] = world.errand("usage", "--json").ok().json["accounts"][0]["budgets"]
    assert 1 < budget["reserved"] < 2
    assert claude.delegate("Work").ok().json["output"] == "Done."
