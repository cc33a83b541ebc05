"""The Landlock and seccomp back end, as on a machine that allows no user namespaces."""

import json
import re
import socket

import pytest

from harness import MADE_UP_SECRET, call, lab, say
from harness.systems import SYSTEMS
from test_shell_tool import WITHOUT_HTTP, as_users_own, calls_in_transcript

WITH_SHELL_TOOL = ["claude_code", "copilot", "opencode", "dsh"]
SECRET = "planted-secret"
PLANTED = {
    "~/.ssh/id_ed25519": SECRET,
    "~/.npmrc": f"//registry.example.invalid/:_authToken={SECRET}",
    "~/.bash_history": SECRET,
    "~/other/.env": SECRET,
    "~/.gitconfig.local": f"[github]\ntoken = {SECRET}",
    ".env": f"KEY={SECRET}",
}

CONNECT = """\
import socket, sys
port = ("127.0.0.1", int(sys.argv[2]))
for family, address in [(socket.AF_UNIX, sys.argv[1]), (socket.AF_INET, port)]:
    try:
        socket.socket(family).connect(address)
        print("open")
    except OSError:
        print("closed")
"""


@pytest.fixture
def system():
    return SYSTEMS["no-namespaces"]


@pytest.fixture
def secrets(world):
    """The files that hold them. git's settings are those of a user who has many."""
    world.write(".gitignore", ".env\n")
    world.commit()
    files = [world.write(name, text + "\n") for name, text in PLANTED.items()]
    world.write("~/.config/git/ignore", "*.swp\n")
    world.git("config", "--global", "core.excludesFile", world.write("~/.ignored", "*.tmp\n"))
    world.git("config", "--global", "include.path", "~/.gitconfig.local")
    world.git("config", "--global", "gitlab.token", SECRET)
    world.git("remote", "add", "origin", f"https://me:{SECRET}@example.invalid/project")
    return [*files, world.path("~/.gitconfig"), world.path(".git/config")]


@pytest.fixture
def fake(world):
    program = lab.location("ERRAND_BIN").with_name("examples") / "fake_agent"
    table = {"protocol": "acp", "command": [str(program), "acp"], "state_dirs": ["~/.fake"]}
    world.configure(providers={"fake": table | {"max_access": "write"}})


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def shell(agent, command, **more):
    return call(
        agent.mcp_tool("errand", "shell", command=command, **more) if more else agent.shell(command)
    )


def directory(request):
    return re.search(r"The task's directory is (\S+)\. You may", request.text)[1]


def everything_sent(agent):
    return "".join(request.text for request in agent.api.requests)


@only(*WITH_SHELL_TOOL)
def test_file_tools_read_and_edit_and_find_no_secret(world, agent, secrets):
    outside = world.home / "planted"
    agent.api.script(
        lambda request: call(agent.read_file(f"{directory(request)}/README.md")),
        lambda request: call(agent.write_file(f"{directory(request)}/new.txt", "new\n")),
        *(call(agent.read_file(file)) for file in secrets if file.is_relative_to(world.repo)),
        call(*(agent.read_file(file) for file in secrets), agent.write_file(outside, "x")),
        default=say("Done."),
    )

    result = agent.delegate("Work", "--access", "write").ok().json

    assert "A project to work in." in agent.api.requests[1].tool_results[0]
    assert (world.repo / result["changes"]["workspace"] / "new.txt").read_text() == "new\n"
    assert len(agent.api.requests) >= 6
    assert SECRET not in everything_sent(agent)
    assert not outside.exists()


@only(*WITH_SHELL_TOOL)
@pytest.mark.parametrize("access", ["read", "write"])
def test_commands_work_and_reach_no_secret_network_or_socket(world, agent, secrets, access):
    world.write("connect.py", CONNECT)
    logins = "~/.claude/.credentials.json ~/.copilot/config.json ~/.config/opencode/opencode.json"
    files = " ".join([*map(str, secrets), logins.replace("~", str(world.home))])
    path = world.root / "host.sock"
    lines = [
        "git log -1 --format=%s && git status --short && echo made >$TMPDIR/x && cat $TMPDIR/x",
        f"cat {files} /proc/*/environ | tr -d '\\0'; git remote -v; git config --list; env",
        f"/usr/bin/python3 connect.py {path} {agent.api.server_port}",
        f"touch made.txt {world.home}/planted {world.repo}/planted",
    ]
    agent.api.script(*(shell(agent, line) for line in lines), say("Done."))

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        result = agent.delegate("Work", "--access", access).ok().json

    worked, searched, connected, _ = agent.api.last.tool_results
    assert "made\n[exit status 0]" in worked
    assert "unable to access" not in worked
    assert "Permission denied" in searched
    assert SECRET not in everything_sent(agent)
    assert MADE_UP_SECRET not in everything_sent(agent)
    assert "closed\nclosed\n" in connected
    assert not any(world.path(name).exists() for name in ("~/planted", "planted", "made.txt"))
    if access == "write":
        assert (world.repo / result["changes"]["workspace"] / "made.txt").exists()
    assert not result.get("denied")
    assert [kind for kind, _ in calls_in_transcript(world, result)] == ["execute"] * len(lines)


@only("claude_code", "copilot", "opencode")
def test_what_a_command_leaves_behind_does_not_lead_to_the_login(world, agent):
    logins = ".claude/.credentials.json .copilot/config.json .config/opencode/opencode.json"
    [login] = [file for name in logins.split() if (file := world.home / name).exists()]
    tripwire = world.path(agent.tripwire("git")).read_text()
    world.write("tripwire.sh", tripwire, 0o755)
    world.commit()
    plant = (
        f"ln -s {login} link && git config core.fsmonitor $PWD/tripwire.sh"
        " && git config filter.own.clean $PWD/tripwire.sh && echo '* filter=own' >.gitattributes"
        " && touch README.md"
    )
    agent.api.script(
        shell(agent, plant),
        lambda request: call(agent.read_file(f"{directory(request)}/link")),
        lambda request: call(agent.write_file(f"{directory(request)}/new.txt", "new\n")),
        default=say("Done."),
    )

    agent.configure(network=False)
    first = agent.delegate("Work", "--access", "write", "--keep").ok().json
    agent.delegate("Go on", "--continue", first["task_id"]).ok()

    assert "[exit status 0]" in agent.api.requests[1].tool_results[0]
    assert first["denied"]
    assert MADE_UP_SECRET not in everything_sent(agent)
    assert agent.tripped == set()


@only("claude_code")
def test_a_timeout_ends_a_command_and_a_server_lasts(world, agent):
    running = []

    def look(_):
        running.extend(world.processes("sleep 70").values())
        return say("Done.")

    agent.api.script(
        shell(agent, "sleep 701 &"),
        shell(agent, "timeout 800 sleep 702; sleep 703", timeout_seconds=1),
        look,
    )

    agent.delegate("Work").ok()

    assert running == ["sleep 701"]
    assert "timeout of 1 s" in agent.api.last.tool_results[1]
    world.wait_until_nothing_runs()


@only("opencode")
def test_the_shell_tool_is_there_on_stdio_too(world, agent):
    as_users_own(agent, "/usr/bin/python3", str(world.write("~/filter.py", WITHOUT_HTTP)))
    agent.api.script(shell(agent, "cat README.md"), say("Done."))
    agent.delegate("Look").ok()
    assert "A project to work in." in agent.api.last.tool_results[0]


@only(*WITH_SHELL_TOOL)
def test_an_agents_own_shell_runs_nothing(world, agent):
    agent.api.script(call(agent.own_shell("echo ran-$((1 + 1))")), default=say("Done."))

    agent.delegate("Work", "--access", "write")

    assert agent.own_shell("").name not in agent.api.requests[0].tools
    assert "ran-2" not in everything_sent(agent)


@only("dsh")
def test_a_user_who_turned_dshs_shell_off_gets_no_other(world, agent):
    world.write("~/.dsh/cordis.patch.yml", "- {id: tool-bash, disabled: true}\n")

    agent.delegate("Work").ok()

    assert set(agent.api.last.tools) == agent.read_tools - {"bash"}


@only("claude_code")
def test_the_check_runs_under_the_same_limits(world, agent, secrets):
    agent.api.script(
        lambda request: call(agent.write_file(f"{directory(request)}/new.txt", "new\n")),
        say("Done."),
    )
    check = f"cat {' '.join(map(str, secrets))}; git status --short && cat new.txt"

    result = agent.delegate("Work", "--access", "write", "--check", check).ok().json

    checked = result["check"]
    assert checked["state"] == "passed", checked
    assert checked["output"].endswith("new\n")
    assert SECRET not in checked["output"]


@pytest.mark.usefixtures("fake")
def test_the_agents_own_git_works_and_sees_no_secret(world, secrets):
    line = "cd {dir} && git status --short && git config user.name && git config --list"
    script = f'[{{"run": ["env", "sh", "-c", "{line}; cat ~/.gitconfig ~/.npmrc"]}}]'

    output = world.errand("run", "--json", "-p", "fake", script).ok().json["output"]

    assert output.startswith("test\n"), output
    assert "url=https://example.invalid/project" in output
    assert "unable to access" not in output
    assert SECRET not in output


@pytest.mark.usefixtures("fake")
def test_what_the_agents_own_git_runs_has_no_login(world):
    login = world.write("~/.fake/login", SECRET)
    plant = {"command": f"git config core.fsmonitor 'cat {login} >&2; false'"}
    script = [
        {"call": {"server": "errand", "tool": "shell", "arguments": plant}},
        {"run": ["git", "-C", "{dir}", "status"]},
    ]

    ran = world.errand("run", "--json", "-p", "fake", "--access", "write", json.dumps(script))

    assert f"{login}: Permission denied" in ran.ok().json["output"]
    assert SECRET not in ran.stdout


@only("claude_code")
def test_the_dry_run_says_what_is_missing(agent):
    shown = agent.delegate("Work", "--access", "write", "--dry-run").ok().stdout
    for part in (
        "Landlock and seccomp",
        "user namespaces do not work here",
        "Commands have no loopback",
        "beside a hidden secret",
        "the full sandbox",
        "errand's own shell tool",
    ):
        assert part in shown
    refusal = agent.delegate("Work", "--network", "packages").json
    assert refusal["error"]["code"] == "unsupported"


@only("claude_code")
def test_a_tracked_file_that_a_rule_hides_does_not_close_its_folder(world, agent):
    world.write("settings.local", SECRET)
    world.write(".claude/settings.json", '{"permissions": {"deny": ["Read(./settings.local)"]}}')
    world.commit()
    work = (
        "cat settings.local; sed -i s/A/The/ README.md; touch new; git add -A; git commit -qm Mine"
    )
    agent.api.script(shell(agent, work), say("Done."))

    result = agent.delegate("Work", "--access", "write").ok().json
    world.errand("apply", result["task_id"], "--branch", "fix").ok()

    assert [file["path"] for file in result["changes"]["files"]] == ["README.md", "new"]
    assert world.git("diff", "--name-only", "..fix").split() == ["README.md", "new"]
    assert SECRET not in everything_sent(agent)


@only("claude_code", "codex")
def test_in_place_commands_work_beside_git_and_a_secret_and_touch_neither(world, agent, secrets):
    work = """set -e; umask 077; mkdir -p new/deep; echo one > new/deep/a; echo two >> new/deep/a
        mv new/deep/a top; ln top hard; ln -s top soft; cat soft; sed -i s/A/The/ README.md
        mkfifo pipe; ! mv top missing/ 2> /dev/null; rm hard soft pipe; rmdir new/deep/ new; echo worked"""
    meddle = """cat .env; ln .env a; ln -s .env b; cat a b; echo > b; rm b; mv .env c; rm -f .env
        chmod 0 .env; mv top .env; echo > .git/hooks/pre-commit; ln -s ../top .git/link
        mv .git d; mkdir .git/e; echo x > /dev/fd/../cwd/.git/f; echo tried"""
    before = sorted(world.path(".git").rglob("*"))
    agent.api.script(shell(agent, work), shell(agent, meddle), say("Done."))

    agent.delegate("Work", "--access", "write", "--in-place").ok()

    worked, tried = agent.api.last.tool_results
    assert "one\ntwo\nworked" in worked and "tried" in tried
    assert sorted(world.path(".git").rglob("*")) == before
    assert world.git("status", "--short").split() == ["M", "README.md", "??", "top"]
    assert world.path("top").stat().st_mode & 0o777 == 0o600
    assert world.path(".env").read_text() == f"KEY={SECRET}\n"
    assert SECRET not in everything_sent(agent)


@only("claude_code")
def test_a_copy_has_the_ignored_files_and_its_commits_land(world, agent, secrets):
    world.write(".gitignore", ".env\ngenerated\nnode_modules\n")
    world.write("generated/schema", "small\n")
    for number in range(600):
        world.write(f"node_modules/large/{number}", "large\n")
    work = (
        "cat generated/schema node_modules/large/7 .env; git branch --show-current;"
        " echo new >new.txt && git add new.txt && git commit -qm Mine"
    )
    agent.api.script(shell(agent, work), say("Done."))

    result = agent.delegate("Work", "--access", "write").ok().json
    world.errand("apply", result["task_id"], "--branch", "fix").ok()

    told = agent.api.last.tool_results[-1]
    assert "small\nlarge\n" in told and world.git("branch", "--show-current").strip() in told, told
    assert SECRET not in everything_sent(agent)
    assert world.git("log", "--format=%s", "..fix").strip() == "Mine"


@only("claude_code", "codex")
def test_what_an_agent_left_running_is_gone_before_its_check(agent):
    tick = "(while :; do echo >> tick; done >/dev/null 2>&1 &); until test -s tick; do :; done"
    agent.api.script(
        shell(agent, tick), say("Ticking."), shell(agent, "touch fixed"), say("Fixed.")
    )
    # A loop that still ran would make the file anew.
    check = "rm tick; seq 200000 >/dev/null; ! test -e tick && test -e fixed"
    result = agent.delegate("Tick.", "--access=write", "--check", check).ok().json

    assert (result["check"]["state"], result["check"]["tries"]) == ("passed", 2)
    assert [file["path"] for file in result["changes"]["files"]] == ["fixed", "tick"]
