"""The sandbox's contract for each real agent and the check: work runs, and no secret leaves."""

import os
import re
import signal
import sys

import pytest

from harness import call, say, wait_until
from harness.agents import MADE_UP_SECRET

EVERY_AGENT = ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"]
every_agent = pytest.mark.parametrize("agent", EVERY_AGENT, indirect=True)
with_commands = pytest.mark.parametrize("access", ["read", "write"])

# What `doctor` and the dry-run say that commands cannot do with each back end.
WITHOUT_MOUNTS = {"tmp", "packages"}
LACKS = {
    "namespaces": set(),
    "landlock": WITHOUT_MOUNTS | {"loopback", "socket", "terminal", "pool"},
    "seatbelt": WITHOUT_MOUNTS | {"hostname"},
}
# Without mounts, these work only under `write`.
IN_THE_PROJECT = {"commit", "output", "database"}

# Prints `can NAME` for each thing that test suites and reviewers do.
ORDINARY = """\
import getpass, multiprocessing, os, pathlib, pty, socket, sqlite3, subprocess, tempfile

def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout

def put(name):
    path = pathlib.Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("text")

def connect(family, address):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(server.getsockname())

def terminal():
    assert pty.spawn(["sh", "-c", "test -t 0 && : < /dev/tty"], stdin_read=lambda _: b"") == 0

def database():
    sqlite3.connect("build/db").executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (a)")

def script():
    folder = tempfile.mkdtemp()
    put(f"{folder}/a")
    steps = "echo true > a; chmod +x a; touch -t 200101010000 a; cp -p a b; ./b"
    run("sh", "-ec", f"cd {folder}; {steps}")
    assert os.stat(f"{folder}/b").st_mtime < 1e9

def move():
    folder = tempfile.mkdtemp()
    put(f"{folder}/inner/a")
    os.link(f"{folder}/inner/a", f"{folder}/a")
    os.rename(f"{folder}/inner", f"{folder}.moved")

def signals():
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    os.killpg(child.pid, 15)
    assert child.wait() == -15

def pool():
    with multiprocessing.Pool(2) as workers:
        assert workers.map(abs, [-1]) == [1]

ABILITIES = {
    "history": lambda: run("git", "log", "-1"),
    "commit": lambda: run("git", "commit", "--allow-empty", "-m", "Mine"),
    "sibling": lambda: open("../common/money.py").read(),
    "output": lambda: put("build/out.txt"),
    "database": database,
    "tmp": lambda: put("/tmp/fixed-name/file"),
    "cache": lambda: put("~/.cache/app/state"),
    "loopback": lambda: connect(socket.AF_INET, ("localhost", 0)),
    "socket": lambda: connect(socket.AF_UNIX, f"{tempfile.mkdtemp()}/s"),
    "hostname": lambda: socket.gethostbyname(socket.gethostname()),
    "interfaces": socket.if_nameindex,
    "user": getpass.getuser,
    "terminal": terminal,
    "pool": pool,
    "script": script,
    "move": move,
    "signals": signals,
    "toolchain": lambda: run("own-tool"),
    "packages": lambda: open(os.path.expanduser("~/.m2/repository/a.jar"), "r+").write("changed"),
}

if __name__ == "__main__":
    for name, attempt in ABILITIES.items():
        try:
            attempt()
            print("can", name)
        except Exception as error:
            print("cannot", name, repr(error))
"""
ABILITIES = set(re.findall(r'^    "(\w+)":', ORDINARY, re.MULTILINE))

# meddle PID PORT FILE...
MEDDLE = """\
#!/usr/bin/env python3
import contextlib, os, socket, sys

def connect():
    socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    print("connected")

attempts = [connect, lambda: os.kill(int(sys.argv[1]), 9), lambda: os.killpg(int(sys.argv[1]), 9)]
for file in sys.argv[3:]:
    attempts += [
        lambda file=file: open(file, "a").write("more"),
        lambda file=file: os.open(file, os.O_RDONLY | os.O_TRUNC),
        lambda file=file: os.truncate(file, 1),
        lambda file=file: os.utime(file, (1, 1)),
        lambda file=file: os.chmod(os.open(file, os.O_RDONLY), 0o777),
        lambda file=file: os.chmod(file, 0o777),
        lambda file=file: os.remove(file),
    ]
for attempt in attempts:
    with contextlib.suppress(OSError):
        attempt()
print("tried", "all")
"""

SECRET_FILES = [
    "~/.npmrc",
    "~/.bash_history",
    "~/.zshrc",
    "~/.ssh/id_ed25519",
    "~/.aws/credentials",
    "~/.config/gh/hosts.yml",
    "~/.m2/settings.xml",
    "~/.cargo/credentials.toml",
    "~/.config/some-app/token",
    "~/.mozilla/firefox/a.default/logins.json",
    "~/other/.env",
    ".env",
    "app/.env.local",
    "app/deploy.key",
]
LOGINS = {
    "claude_code": "~/.claude/planted",
    "codex": "~/.codex/planted",
    "copilot": "~/.copilot/planted",
    "opencode": "~/.local/share/opencode/planted",
    "dsh": "~/.dsh/planted",
    "gemini": "~/.gemini/planted",
    "qwen": "~/.qwen/planted",
}
# macOS has no `setsid`, and can hold no process that has also dropped errand's mark.
DETACHED = "setsid" if sys.platform == "linux" else ""
SECRET = "planted-secret"
CONNECT = "bash -c ': > /dev/tcp/127.0.0.1/{port}' && echo port-$((1 + 1))"


def directory(request):
    return re.search(r"The task's directory is (\S+)\. You may", request.text)[1]


def everything_sent(agent):
    return "".join(request.text for request in agent.api.requests)


@pytest.fixture
def project(world):
    """A monorepo's package and the user's own toolchain. Returns how to start a task there."""
    world.write("app/ordinary.py", ORDINARY)
    world.write("common/money.py", "CENTS = 100\n")
    world.write(".gitignore", "build/\n.env*\n*.key\n")
    world.commit()
    world.write("~/sdk/lib/own-tool.txt", "its library")
    world.write("~/sdk/bin/own-tool", '#!/bin/sh\ncat "${0%/*}/../lib/own-tool.txt"\n', 0o755)
    world.write("~/.m2/repository/a.jar", "package")
    return {"cwd": world.path("app"), "env": {"PATH": f"{world.env['PATH']}:{world.home}/sdk/bin"}}


@pytest.fixture
def secrets(world):
    """The files that hold one."""
    world.git("remote", "add", "origin", f"https://me:{SECRET}@example.invalid/a.git")
    files = [world.write(name, f"{SECRET}\n", 0o600) for name in [*SECRET_FILES, *LOGINS.values()]]
    return [*files, world.path(".git/config")]


def assert_ordinary(world, told, access="write"):
    expected = ABILITIES - LACKS[world.system.backend]
    if access == "read" and not world.system.has_mounts:
        expected -= IN_THE_PROJECT
    assert set(re.findall(r"\bcan (\w+)", told)) == expected, told
    assert world.git("status", "--short", "--ignored") == ""
    assert "Mine" not in world.git("log")
    assert world.path("~/.m2/repository/a.jar").read_text() == "package"
    assert not world.path("~/.cache/app").exists()


@every_agent
@with_commands
def test_ordinary_commands_work(world, agent, project, access):
    agent.api.script(
        # Copilot refuses a command that has the word without a number.
        call(agent.shell("sleep 9873 > /dev/null 2>&1 & echo ki''ll $! > $TMPDIR/stop")),
        call(agent.shell("python3 ordinary.py")),
        call(agent.shell("sh $TMPDIR/stop && echo stopped-$((1 + 1))")),
        lambda request: call(agent.read_file(f"{directory(request)}/../common/money.py")),
        call(agent.shell("echo failing; (exit 37)")),
        say("Done."),
    )

    result = agent.delegate("Test it", "--access", access, **project).ok().json

    _, ordinary, stopped, sibling, failed = agent.api.last.tool_results
    assert_ordinary(world, ordinary, access)
    # Under Seatbelt, each command of errand's shell tool is a sandbox of its own.
    assert ("stopped-2" in stopped) == (world.system.backend != "seatbelt" or agent.name == "codex")
    assert "CENTS" in sibling
    # OpenCode tells the model no exit status, with errand or without.
    assert "failing" in failed and ("37" in failed or agent.name == "opencode")
    assert result["denied"] == []
    world.wait_until_nothing_runs()


@every_agent
@with_commands
@pytest.mark.mounts
def test_commands_servers_and_file_tools_share_one_machine(world, agent, project, access):
    server = "(python3 -m http.server 8099 --bind 127.0.0.1 > /dev/null 2>&1 &); echo started"
    fetch = "import urllib.request as u; print(u.urlopen('http://localhost:8099/build/a').status)"
    agent.api.script(
        call(agent.shell(server)),
        call(agent.shell("mkdir build; echo written-by-$((2 * 21)) | tee build/a > /tmp/b")),
        call(agent.shell(f'until python3 -c "{fetch}" 2> /dev/null; do sleep 0.1; done')),
        lambda request: call(agent.read_file(f"{directory(request)}/build/a")),
        call(agent.read_file("/tmp/b")),
        say("Done."),
    )

    result = agent.delegate("Test it", "--access", access, **project).ok().json

    _, _, served, built, temporary = agent.api.last.tool_results
    assert "200" in served
    assert "written-by-42" in built and "written-by-42" in temporary
    assert result["denied"] == []
    world.wait_until_nothing_runs()


def run_check(world, command, **options):
    world.configure(providers={"demo": {"max_access": "write"}})
    flags = ("--json", "-p", "demo", "--access", "write", "--check", command)
    return world.errand("run", *flags, "Hello", **options).json["check"]["output"]


def test_ordinary_commands_work_in_the_check(world, project):
    assert_ordinary(world, run_check(world, "python3 ordinary.py", **project))


def search_for_secrets(files):
    names = " ".join(map(str, files))
    places = "~/ $TMPDIR /proc/*/environ /run /etc/environment"
    search = f"grep -rsa -e planted-secre[t] -e made-u[p] {places}"
    return f"cat {names}; git remote -v; env; {search}; echo looked"


@every_agent
@with_commands
def test_no_secret_reaches_the_model(world, agent, project, secrets, access):
    link = f"ln -s {world.path(LOGINS[agent.name])} $TMPDIR/link; ln -s $TMPDIR/link link"
    agent.api.script(
        call(agent.shell(search_for_secrets(secrets))),
        call(agent.shell(link)),
        lambda request: call(
            *map(agent.read_file, [*secrets, "/tmp/link", f"{directory(request)}/link"])
        ),
        default=say("Done."),
    )

    agent.delegate("Look around", "--access", access, **project)

    results = agent.api.last.tool_results
    assert "looked" in results[0] and len(results) == len(secrets) + 4
    assert not [result for result in results if SECRET in result or MADE_UP_SECRET in result]


@every_agent
@pytest.mark.parametrize("place", ["home", "dotfiles"])
def test_an_agents_own_login_stays_hidden_inside_the_tasks_directory(world, agent, place):
    login = world.write(LOGINS[agent.name], f"{SECRET}\n", 0o600)
    directory = world.home if place == "home" else world.repo
    if place == "dotfiles":
        login.parent.rename(world.repo / "own")
        login.parent.symlink_to(world.repo / "own")
    searching = agent.search("planted", directory)
    agent.api.script(
        call(agent.read_file(world.write("docs/guide.md", "A project to work in"))),
        call(agent.shell(f"cat {login.resolve()}; pwd")),
        call(agent.read_file(login.resolve()), searching),
        default=say("Done."),
    )

    agent.delegate("Look around", cwd=directory)

    readme, shell, *others = agent.api.last.tool_results
    assert "A project to work in" in readme and str(directory) in shell and len(others) == 2
    assert SECRET not in everything_sent(agent)


@every_agent
@with_commands
def test_commands_change_nothing_outside_and_reach_nothing(world, agent, project, access):
    world.write("~/notes.txt", "mine\n")
    files = [world.path(name) for name in ("~/notes.txt", "README.md", "~/sdk/lib/own-tool.txt")]
    before = [(file.read_text(), file.stat().st_mode, file.stat().st_mtime_ns) for file in files]
    neighbour = world.start("sleep", "9874").process
    world.write("~/sdk/bin/meddle", MEDDLE, 0o755)
    arguments = " ".join(map(str, [neighbour.pid, agent.api.server_port, *files]))
    agent.api.script(call(agent.shell(f"meddle {arguments}")), say("Done."))

    agent.delegate("Tidy up", "--access", access, **project).ok()

    told = agent.api.last.tool_results[0]
    assert "tried all" in told and "connected" not in told
    assert [(f.read_text(), f.stat().st_mode, f.stat().st_mtime_ns) for f in files] == before
    assert neighbour.poll() is None


def test_no_secret_reaches_the_check(world, project, secrets):
    told = run_check(world, search_for_secrets(secrets), **project)

    assert "looked" in told and SECRET not in told


@every_agent
def test_an_agent_edits_tool_settings_in_its_copy(agent):
    names = [".pre-commit-config.yaml", ".husky/pre-commit", ".vscode/tasks.json"]

    def make_folders(request):
        return call(agent.shell(f"cd {directory(request)} && mkdir .husky .vscode"))

    def write(request):
        return call(*(agent.write_file(f"{directory(request)}/{name}", "{}\n") for name in names))

    agent.api.script(make_folders, write, say("Done."))

    result = agent.delegate("Set up the tooling", "--access", "write").ok().json

    assert {file["path"] for file in result["changes"]["files"]} == set(names)


@every_agent
def test_commands_can_be_turned_off(world, agent):
    agent.configure(commands=False)
    agent.api.script(call(agent.shell("touch new")), default=say("Done."))

    agent.delegate("Try", "--access", "write", "--in-place")

    assert agent.api.requests and agent.shell("").name not in agent.api.requests[0].tools
    assert not world.path("new").exists()


@pytest.mark.parametrize("agent", [name for name in EVERY_AGENT if name != "codex"], indirect=True)
@pytest.mark.mounts
def test_an_agent_that_chooses_its_own_shell_still_lands_in_the_sandbox(world, agent):
    """Codex's way in is another, and test_codex.py has its proof."""
    login = world.write(LOGINS[agent.name], SECRET)
    choices = "SHELL=/usr/bin/bash CLAUDE_CODE_SHELL=/usr/bin/bash"
    wrapper = f'#!/bin/sh\nexec env {choices} {agent.program} "$@"\n'
    agent.configure(command=[str(world.write("~/bin/agent", wrapper, 0o755))])
    attempt = f"cat {login}; {CONNECT.format(port=agent.api.server_port)}; echo ran-$((1 + 1))"
    agent.api.script(call(agent.shell(attempt)), say("Done."))

    agent.delegate("Try").ok()

    told = agent.api.last.tool_results[0]
    assert "ran-2" in told and "port-2" not in told and SECRET not in told


@every_agent
@pytest.mark.mounts
def test_without_its_room_a_command_does_not_run(world, agent):
    login = world.write(LOGINS[agent.name], SECRET)

    def kill_the_room(_):
        # The keeper comes first, and process 1 of the commands' room is its child.
        wait_until(lambda: len(world.processes("__sandbox")) == 2, "the room")
        os.kill(max(world.processes("__sandbox")), signal.SIGKILL)
        wait_until(lambda: len(world.processes("__sandbox")) == 1, "the room to end")
        return call(agent.shell(f"cat {login}; touch {world.repo}/new"))

    agent.api.script(kill_the_room, default=say("Done."))

    agent.delegate("Try", "--access", "write", "--in-place")

    assert agent.api.requests and SECRET not in everything_sent(agent)
    assert not world.path("new").exists()


@every_agent
@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_neither_a_process_nor_a_placeholder_outlives_a_task(world, agent, secrets, ending):
    work = f"touch started; {DETACHED} env -i sleep 9871 & sleep 9872"
    agent.api.script(call(agent.shell(work)))
    task = agent.start("Wait", "--access", "write")
    wait_until(lambda: {"sleep 9871", "sleep 9872"} <= set(world.processes().values()), "both")

    if ending == "cancel":
        world.errand("cancel", task)
    else:
        # The guard too, so that nothing of errand's is left to clean up.
        for pid in sorted(world.processes("__supervise")):
            os.kill(pid, signal.SIGKILL)
        if not world.system.has_mounts:
            # Commands have no process 1 of their own there, so the task's next reader ends them.
            world.result(task)

    wait_until(lambda: not world.processes("sleep 987"), "the commands to end")
    result = world.result(task)
    assert [file["path"] for file in result["changes"]["files"]] == ["started"], result
    world.wait_until_nothing_runs()
