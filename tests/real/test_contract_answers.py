"""An answer is whole and true, however the model API delivered it."""

import pytest

from harness import Usage, call, cut, say

claude_and_copilot = pytest.mark.parametrize("agent", ["claude_code", "copilot"], indirect=True)


@claude_and_copilot
def test_an_answer_continued_after_the_output_limit_is_whole(world, agent):
    agent.api.script(
        call(agent.read_file(world.path("README.md")), text="Let me look."),
        say("One, ", out_of_tokens=True, chunks=2),
        say("two, ", out_of_tokens=True),
        say("three."),
    )

    assert agent.delegate("Count").ok().json["output"] == "One, two, three."


@pytest.mark.parametrize(
    "agent", ["claude_code", "copilot", "opencode", "gemini", "qwen"], indirect=True
)
def test_an_answer_that_stays_cut_off_is_a_failure(agent):
    agent.api.script(default=say("More. ", out_of_tokens=True))

    result = agent.delegate("Count").json

    assert result["state"] == "failed", result
    assert result["output"].startswith("More.")


@pytest.mark.parametrize("agent", ["claude_code", "copilot", "opencode", "gemini"], indirect=True)
def test_a_retried_stream_is_not_doubled(agent):
    agent.api.script(cut("One, two,"), say("One, two, three.", chunks=3, usage=Usage(100, 33)))

    result = agent.delegate("Count").ok().json

    assert result["output"] == "One, two, three."
    assert len(agent.api.requests) == 2
    assert result["usage"]["output_tokens"] >= 33


@claude_and_copilot
def test_a_retry_within_a_continued_answer_is_not_doubled(agent):
    agent.api.script(say("One, ", out_of_tokens=True), cut("two,"), say("two, three."))

    assert agent.delegate("Count").ok().json["output"] == "One, two, three."


def test_an_answer_that_qwen_code_begins_anew_and_then_continues_is_whole_and_counted(world):
    qwen = world.agent("qwen")
    cut_off = [say(text, out_of_tokens=True) for text in ("Void, ", "One, ")]
    qwen.api.script(*cut_off, say("two."))

    result = qwen.delegate("Count").ok().json

    assert (result["output"], result["usage"]["output_tokens"]) == ("One, two.", 30)


@pytest.mark.parametrize("agent", ["claude_code", "copilot", "gemini", "qwen"], indirect=True)
def test_a_flag_that_this_version_rejects_is_named(agent):
    agent.configure(command=[agent.program_name, "--flag-of-another-version"])

    error = agent.delegate("Hello").json["error"]

    assert error["code"] == "unsupported_version"
    assert "flag-of-another-version" in error["message"]
    assert "npm install" in error["hint"]
