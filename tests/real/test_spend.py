"""Caps, the ledger, quota and routes, with real CLIs on mocks that charge."""

import time
from datetime import datetime

from harness import OutOfQuota, PlanWindows, Usage, call, hold, say


def keep_working(world, agent, **charges):
    """A model that goes on for longer than any cap here allows."""
    step = call(agent.read_file(world.path("README.md")), text="Working.", **charges)
    agent.api.script(*[step] * 8)


def report(world, *flags):
    return world.errand("usage", "--json", *flags).ok().json


def test_copilot_stops_at_600_credits_under_its_default_cap_of_500(world):
    copilot = world.agent("copilot")
    keep_working(world, copilot, credits=300)

    result = copilot.delegate("Work").json

    assert (result["error"]["code"], result["output"]) == ("cap_reached", "Working.")
    world.wait_until_nothing_runs()
    assert result["usage"]["credits"] == 600
    assert len(copilot.api.requests) == 2


def test_copilots_providers_share_a_daily_budget(world):
    copilot, gemini = world.agent("copilot"), world.agent("gemini_copilot")
    copilot.configure(daily_cap={"credits": 25})
    gemini.api.script(say("Done.", credits=15))
    gemini.delegate("Work").ok()
    keep_working(world, copilot, credits=6)

    result = copilot.delegate("Work").json

    assert (result["error"]["code"], result["usage"]["credits"]) == ("cap_reached", 12)
    refusal = gemini.delegate("Work")
    assert (refusal.code, refusal.json["error"]["code"]) == (2, "budget_exhausted")
    assert len(gemini.api.requests) == 1


def test_claude_code_stops_at_its_dollar_cap(world):
    claude = world.agent("claude_code")
    # At $15 for a million, each response costs $3, and the default cap is $5.
    keep_working(world, claude, usage=Usage(0, 200_000))

    result = claude.delegate("Work", "--model", "claude-sonnet-4-6").json

    assert result["error"]["code"] == "cap_reached"
    assert (result["usage"]["usd"], result["usage"]["output_tokens"]) == (6, 400_000)
    assert len(claude.api.requests) == 2


def test_claude_code_stops_at_a_token_cap(world):
    claude = world.agent("claude_code")
    step = call(claude.read_file(world.path("README.md")), text="Working.", usage=Usage(100, 900))
    in_flight = hold()
    claude.api.script(step, step, in_flight)

    result = claude.delegate("Work", "--cap", "tokens=1500", "--timeout", "60s").json

    assert (result["error"]["code"], result["output"]) == ("cap_reached", "Working.")
    world.wait_until_nothing_runs()
    assert len(claude.api.charged) == 2
    assert result["usage"]["output_tokens"] == 1800


def test_the_report_equals_what_the_mocks_charged_cancelled_tasks_included(world):
    agents = [world.agent(name) for name in ("claude_code", "copilot")]
    for agent in agents:
        read, held = agent.read_file(world.path("README.md")), hold(usage=Usage(0, 0))
        agent.api.script(
            call(read, usage=Usage(1000, 50, cached=400), credits=1.25),
            say("Done.", usage=Usage(1200, 70), credits=2.5),
            call(read, usage=Usage(900, 30), credits=0.125),
            held,
        )
        agent.delegate("Work").ok()
        task = agent.start("Work")
        held.wait_until_reached()
        world.errand("cancel", task)
    world.errand("gc", "--older-than", "0s").ok()
    assert world.errand("list", "--json").json["tasks"] == []

    usage = report(world)

    rows = {row["provider"]: row for row in usage["rows"]}
    for agent in agents:
        row, charged = rows[agent.name], [reply.usage for reply in agent.api.charged]
        assert row["input_tokens"] == sum(each.input for each in charged) == 3100
        # The Messages API charges a first token as the cancelled response opens.
        opened = agent.name == "claude_code"
        assert row["output_tokens"] - opened == sum(each.output for each in charged) == 150
        assert (row["cached_tokens"], row["tasks"], row["incomplete"]) == (400, 2, True)
    assert (rows["copilot"]["credits"], rows["copilot"]["usd"]) == (3.875, None)
    assert rows["claude_code"]["usd"] > 0 and rows["claude_code"]["credits"] is None
    assert (usage["total"]["input_tokens"], usage["total"]["credits"]) == (6200, 3.875)


def test_plan_windows_are_recorded(world):
    claude, reset = world.agent("claude_code"), int(time.time()) + 3600
    claude.api.script(say("Done.", windows=PlanWindows(42, 7, reset)))

    claude.delegate("Work").ok()

    [account] = report(world)["accounts"]
    windows = {
        window["name"]: (
            round(window["used_percent"]),
            datetime.fromisoformat(window["resets_at"]).timestamp(),
        )
        for window in account["plan_windows"]
    }
    assert windows == {"five_hour": (42, reset), "seven_day": (7, reset)}


def test_a_route_fails_over_and_a_provider_out_of_quota_rests_until_cleared(world):
    claude, copilot = world.agent("claude_code"), world.agent("copilot")
    world.configure(routes={"review": {"providers": ["claude_code", "copilot"]}})
    claude.api.script(OutOfQuota(int(time.time()) + 3600), default=say("From Claude."))
    copilot.api.script(default=say("From Copilot."))

    # First the vendor refuses; then errand remembers.
    for _ in range(2):
        result = world.errand("run", "--json", "-p", "review", "Review").ok().json
        assert (result["provider"], result["output"]) == ("copilot", "From Copilot.")
        [attempt] = result["attempts"]
        assert (attempt["provider"], attempt["error"]["code"]) == ("claude_code", "quota_exhausted")
    named = claude.delegate("Review")
    assert (named.code, named.json["error"]["code"]) == (2, "quota_exhausted")
    assert (len(claude.api.requests), len(copilot.api.requests)) == (1, 2)

    world.errand("usage", "--clear-quota", "claude_code").ok()
    assert world.errand("run", "-p", "review", "Review").ok().stdout == "From Claude.\n"
