"""The pinned CLIs work against the mocks without errand, so a failure elsewhere is errand's."""

from harness import call, lab, say


def test_the_pinned_version_is_installed(agent):
    is_newest = lab.location("ERRAND_LAB").name.endswith("-newest")
    assert agent.version == agent.pinned_version or is_newest


def test_a_scripted_tool_call_reads_a_file(world, agent):
    note = world.write("note.txt", "the heron flies at dawn\n")
    agent.api.script(
        call(agent.read_file(note)),
        say("It is about a heron.", chunks=3, reasoning="A bird."),
    )

    answer = agent.bare("Summarise the note").ok().stdout

    assert "It is about a heron." in answer
    first, second = agent.api.requests
    assert "Summarise the note" in first.text
    assert first.tools
    assert first.tool_results == []
    [result] = second.tool_results
    assert "the heron flies at dawn" in result
