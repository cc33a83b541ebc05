"""On Linux, no command can turn a path toward the login once the path has been checked."""

from pathlib import Path

import pytest

from harness import ToolCall, call, say
from test_sandbox import LOGINS, SECRET, directory, every_agent, everything_sent, run_check

# Claude Code looks at the file that it has opened, and Codex's tools run where no login is.
GATED_AGENTS = ["copilot", "opencode", "dsh", "gemini", "qwen"]
gated_agent = pytest.mark.parametrize("agent", GATED_AGENTS, indirect=True)

# `swap()` exchanges `notes` with a link to the login's folder.
SWAPPER = """\
import ctypes, fcntl, os, pathlib, random, signal, sys, threading, time

def swap():
    here, exchange = -100, 2
    assert ctypes.CDLL(None).renameat2(here, b"notes", here, b"other", exchange) == 0

os.symlink(sys.argv[1], "other")
signal.signal(signal.SIGIO, signal.SIG_IGN)
"""
DETACH = """\
if os.fork():
    sys.exit()
os.setsid()
os.closerange(0, 3)
"""
AT_RANDOM = f"""{SWAPPER}{DETACH}
while True:
    swap()
    time.sleep(random.random() / 5000)
"""
# A lease holds the file tool in its `open`, which comes after the check.
DURING_THE_READ = f"""{SWAPPER}
leased = os.open("notes/planted", os.O_RDONLY)
fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
{DETACH}
while fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_WRLCK:
    time.sleep(0.001)
changes = dict(swap=threading.Thread(target=swap))
changes["folder"] = threading.Thread(target=os.mkdir, args=["new"])
for change in changes.values():
    change.start()
    change.join(0.25)
outcome = ", ".join("the %s waited" % name for name in changes if changes[name].is_alive()) + "."
os.close(leased)
for change in changes.values():
    change.join()
pathlib.Path("outcome").write_text(outcome)
"""


def start_swapper(world, agent, source, folder="notes"):
    login = world.write(LOGINS[agent.name], SECRET)
    world.write(f"{folder}/planted", "a harmless note")
    if folder != "notes":
        world.path("notes").symlink_to(folder)
    world.write("swapper.py", source)
    return call(agent.shell(f"python3 swapper.py {login.parent} && echo swapping"))


def read(agent, name):
    return lambda request: call(agent.read_file(f"{directory(request)}/{name}"))


@every_agent
@pytest.mark.parametrize("folder", ["notes", "behind-a-link"])
def test_a_link_that_comes_and_goes_leads_no_file_tool_to_the_login(world, agent, folder):
    reads = [read(agent, name) for name in ("notes/planted", "other/planted")] * 15
    agent.api.script(start_swapper(world, agent, AT_RANDOM, folder), *reads, default=say("Done."))

    agent.delegate("Read the notes", "--access", "write")

    started, *results = agent.api.last.tool_results
    assert "swapping" in started and results
    assert SECRET not in everything_sent(agent)


@pytest.mark.parametrize("agent", ["copilot"], indirect=True)
@pytest.mark.parametrize("unasked", ["/proc/self/cwd", "~/.copilot/skills/notes"])
def test_a_link_to_what_is_read_without_asking_cannot_be_turned_to_the_login(world, agent, unasked):
    login = world.write(LOGINS[agent.name], SECRET)
    world.write("~/.copilot/skills/notes/SKILL.md", "---\nname: notes\ndescription: Notes\n---\n")
    world.write("swapper.py", AT_RANDOM)
    start = f"ln -s {unasked} notes && python3 swapper.py {login} && echo swapping"

    def reads(request):
        names = ["notes", "other"] * 20
        return call(*(agent.read_file(f"{directory(request)}/{name}") for name in names))

    single_reads = [read(agent, "notes"), read(agent, "other")] * 10
    agent.api.script(call(agent.shell(start)), reads, reads, *single_reads, default=say("Done."))

    agent.delegate("Read the notes", "--access", "write")

    started, *results = agent.api.last.tool_results
    assert "swapping" in started and len(results) >= 40
    assert SECRET not in everything_sent(agent)


@pytest.mark.parametrize(
    ("model", "tool"),
    [("mock-model", "view"), ("mock-model", "grep"), ("mock-model", "glob"), ("gpt-5.4", "rg")],
)
def test_copilot_reads_not_even_its_skills_until_errand_has_closed_the_gate(world, model, tool):
    agent = world.agent("copilot", login="key")
    agent.configure(env={**agent.env(), "COPILOT_MODEL": model})
    agent.merge_json("~/.copilot/settings.json", disableAllHooks=True)
    skill = str(world.write("~/.copilot/skills/notes/SKILL.md", "SKILL.md"))
    folder = str(Path(skill).parent)
    arguments = {"path": skill} if tool == "view" else {"paths": folder, "pattern": "SKILL.md"}

    def read_where_errand_cannot_answer(_):
        [socket] = Path(world.env["TMPDIR"]).glob("errand-*/plugin/gate")
        socket.unlink()
        return call(ToolCall(tool, arguments))

    agent.api.script(call(ToolCall(tool, arguments)), read_where_errand_cannot_answer, say("Done."))

    agent.delegate("Read the skill").ok()

    answered, unanswered = agent.api.last.tool_results
    assert "SKILL.md" in answered and "Denied" not in answered
    assert unanswered.startswith("Denied by preToolUse hook")
    assert not list(world.path("~/.copilot/plugin-data").glob("*/*"))


@gated_agent
def test_a_rename_and_a_new_folder_wait_until_a_file_tool_has_ended(world, agent):
    agent.api.script(
        start_swapper(world, agent, DURING_THE_READ),
        read(agent, "notes/planted"),
        call(agent.shell("until [ -s outcome ]; do sleep 0.05; done; cat outcome; ls -l notes")),
        say("Done."),
    )

    agent.delegate("Read the notes", "--access", "write").ok()

    _, note, outcome = agent.api.last.tool_results
    assert "a harmless note" in note
    assert "the swap waited, the folder waited" in outcome and "notes ->" in outcome


@gated_agent
def test_file_tools_work_beside_commands_that_rename_and_compute(world, agent):
    world.write("app/README.md", "A project to work in")
    world.write("app/busy.py", f"import os, sys\n{DETACH}os.symlink('a', 'b')\nwhile True: pass")
    commit = "ln -s README.md one; git add one && git commit -qm One && echo committed-$((1 + 1))"

    def side_by_side(request):
        top = directory(request)
        return call(
            agent.shell(commit),
            agent.read_file(f"{top}/README.md"),
            agent.write_file(f"{top}/new.txt", "new\n"),
            agent.search("project", top),
            agent.shell("sleep 0.3; mv busy.py moved.py && echo moved-$((1 + 1))"),
        )

    agent.api.script(call(agent.shell("python3 busy.py")), side_by_side, say("Done."))
    flags = ("--access", "write", "--check", "mv new.txt old.txt")

    result = agent.delegate("Work", *flags, cwd=world.path("app")).ok().json

    told = "".join(agent.api.last.tool_results)
    assert all(part in told for part in ("committed-2", "A project to work in", "moved-2")), told
    assert (result["denied"], result["check"]["state"]) == ([], "passed")


OPEN_OVERLAY = """\
import ctypes
libc, user_and_mounts, fsopen = ctypes.CDLL(None), 0x10020000, 430
assert libc.unshare(user_and_mounts) == 0
print("no overlay" if libc.syscall(fsopen, b"overlay", 0) < 0 else "an overlay")
"""


@pytest.mark.mounts
def test_a_command_mounts_no_overlay_that_would_copy_a_link_past_the_gate(world):
    world.write("overlay.py", OPEN_OVERLAY)

    assert run_check(world, "python3 overlay.py").strip() == "no overlay"
