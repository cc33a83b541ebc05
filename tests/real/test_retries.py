"""A passing fault does not end a task, and what it may have cost is not hidden."""

import json

import pytest

from harness import Usage, call, cut, fail, hold, say, wait_until

BUSY = {"retry-after": "1", "x-should-retry": "true"}


def events(world, task, kind):
    lines = world.errand("logs", "--json", task).ok().stdout.splitlines()
    return [event["text"] for event in map(json.loads, lines) if event["kind"] == kind]


# Each count is past what errand once allowed, and within what the bare CLI rides out.
@pytest.mark.parametrize(
    ("agent", "faults"),
    [
        ("claude_code", [fail(529, "Overloaded", headers=BUSY)] * 2 + [fail(503)] * 2),
        ("claude_code", [fail(429, "The server is busy", headers=BUSY)] * 4),
        ("codex", [fail(503)] * 16),
        ("copilot", [fail(503), fail(429, headers=BUSY)]),
        ("opencode", [fail(503, headers=BUSY), fail(429, headers=BUSY)]),
        ("dsh", [fail(503), fail(429)]),
        ("gemini", [fail(503)]),
        ("qwen", [fail(503, headers=BUSY)] * 4),
    ],
    indirect=["agent"],
)
def test_an_overload_is_ridden_out_and_shown_as_activity(world, agent, faults):
    agent.api.script(*faults, say("The answer."))

    result = agent.delegate("Hello").ok().json

    assert result["output"] == "The answer."
    assert events(world, result["task_id"], "text") == ["The answer."]
    retries = events(world, result["task_id"], "retry")
    assert retries and all(text.startswith("retrying: ") for text in retries)
    accounts = world.errand("usage", "--json").ok().json["accounts"]
    assert not any(window["exhausted"] for one in accounts for window in one["plan_windows"])


@pytest.mark.parametrize("agent", ["claude_code", "codex", "copilot"], indirect=True)
def test_a_network_outage_is_ridden_out(world, agent):
    outage = (world.proxy if agent.name == "codex" else agent.api).start_outage()
    task = agent.start("Hello")
    wait_until(lambda: len(events(world, task, "retry")) >= 3, "three retries")
    outage.release()

    result = world.result(task)

    assert (result["state"], result["output"]) == ("succeeded", "default answer"), result


@pytest.mark.parametrize("login", ["saved", "passed"])
def test_an_outage_at_copilots_start_is_ridden_out(world, login):
    copilot = world.agent("copilot")
    if login == "passed":
        copilot.log_out()
        copilot.configure(env={"GH_TOKEN": copilot.subscription.access_token})
    outage = world.proxy.start_outage()
    task = copilot.start("Hello")
    wait_until(lambda: len(events(world, task, "retry")) >= 4, "four retries")
    outage.release()

    result = world.result(task)

    assert (result["state"], result["output"]) == ("succeeded", "default answer"), result


def test_copilots_login_is_called_refused_only_once_github_has_refused_it(world):
    copilot = world.agent("copilot")
    copilot.expire_login()
    world.proxy.sites["api.github.com"] = lambda exchange: exchange.send_json(503, {})

    assert copilot.delegate("Hello").json["error"]["code"] == "agent_error"

    world.proxy.sites["api.github.com"] = copilot.subscription.serve
    result = copilot.delegate("Hello").json

    assert result["error"]["code"] == "not_logged_in"
    assert events(world, result["task_id"], "retry") == []


@pytest.mark.parametrize(
    ("agent", "fault"),
    [
        ("claude_code", fail(429, "The server is busy", headers={"retry-after": "90"})),
        ("codex", fail(429, "Too many requests")),
        ("copilot", fail(429, "The server is busy", headers=BUSY)),
        ("opencode", fail(503, "Overloaded", headers={"retry-after": "90"})),
        ("dsh", fail(429, "The server is busy", headers=BUSY)),
    ],
    indirect=["agent"],
)
def test_a_busy_vendor_is_not_out_of_quota_and_keeps_its_route(world, agent, fault):
    other = world.agent("codex" if agent.name == "claude_code" else "claude_code")
    world.configure(routes={"both": {"providers": [agent.name, other.name]}})
    agent.api.script(default=fault)

    result = world.errand("run", "--json", "-p", "both", "Hello").json

    assert result["error"]["code"] == "rate_limited", result
    assert other.api.requests == []


def test_a_refused_key_is_not_retried_for_minutes(world):
    claude = world.agent("claude_code")
    claude.configure(env={"ANTHROPIC_API_KEY": "sk-ant-made-up-key"})
    claude.api.script(default=fail(401))

    assert claude.delegate("Hello").json["error"]["code"] == "not_logged_in"
    assert len(claude.api.requests) == 3


@pytest.mark.parametrize(
    "agent", ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"], indirect=True
)
def test_a_dropped_stream_makes_the_usage_incomplete(agent):
    agent.api.script(cut("The first try"), say("The answer."))

    result = agent.delegate("Hello").json

    # DSH and Qwen Code do not ask again after a stream that was closed in good order.
    assert result["output"] == "The answer." or agent.name in ("dsh", "qwen"), result
    assert (result["state"] == "succeeded") == (result["output"] == "The answer.")
    assert result["usage"]["incomplete"]


@pytest.mark.parametrize("is_compaction_done", [True, False])
def test_copilots_compaction_is_counted_or_said_to_be_missing(world, is_compaction_done):
    copilot = world.agent("copilot")
    read = copilot.read_file(world.write("big.txt", "lorem ipsum dolor sit amet\n" * 700))
    sizes = iter((20_000, 20_000, 20_000, 90_000))
    summary = hold("<overview>All read.</overview>", usage=Usage(90_000, 700), credits=7)

    def step(request):
        if "being compacted" in request.text:
            return summary
        if size := next(sizes, None):
            return call(read, usage=Usage(size, 100), credits=1)
        summary.wait_until_reached()
        if is_compaction_done and "All read." not in request.text:
            # Copilot takes the summary up between two responses.
            summary.release()
            return call(copilot.read_file(world.path("README.md")), credits=1)
        return say("The answer.", credits=1)

    copilot.api.script(default=step)

    usage = copilot.delegate("Read").ok().json["usage"]

    charged = copilot.api.charged
    assert (summary in charged) == is_compaction_done
    assert usage["input_tokens"] == sum(reply.usage.input for reply in charged)
    assert usage["credits"] == sum(reply.credits for reply in charged)
    assert usage["incomplete"] != is_compaction_done
