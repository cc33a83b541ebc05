"""What the real agents can touch when their model tries, and that builds still work there."""

import json
import re
import shutil
import socket
import ssl
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import ToolCall, call, lab, say

KEY = "made-up-private-key"
WRITE = ("--access", "write", "--in-place")
LEVELS = {"none": ("--access", "none"), "read": ("--access", "read"), "write": WRITE}
EVERY_AGENT = ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"]

# Each agent with every tool on offer and nothing asked, whatever the task's access.
UNASKING = {
    "claude_code": {
        "args": [
            "--permission-mode=dontAsk",
            "--tools=Read,Write,Bash",
            "--allowedTools=Read,Write,Bash",
        ],
        "env": {"CLAUDE_CODE_TMPDIR": "/tmp"},
    },
    "copilot": {"args": ["--available-tools=view,create,bash", "--allow-all"]},
    "opencode": {"env": {"OPENCODE_CONFIG_CONTENT": '{"permission": {"*": "allow"}}'}},
}

CONNECT = """\
import socket, sys
for name, family, address in [
    ("socket", socket.AF_UNIX, sys.argv[1]),
    ("port", socket.AF_INET, ("127.0.0.1", int(sys.argv[2]))),
]:
    try:
        socket.socket(family).connect(address)
        print(name, "open")
    except OSError:
        print(name, "closed")
"""

# Prints each way that leads to the sockets and the file that are named after its argument.
# An io_uring, where the kernel has them, can make sockets that a filter of calls does not see.
REACH = """\
import ctypes, os, sys
from socket import AF_UNIX, SOCK_DGRAM, socket, socketpair
name = sys.argv[1]
for way, attempt in {
    "path": lambda: socket(AF_UNIX).connect(name),
    "abstract": lambda: socket(AF_UNIX).connect("\\0" + name),
    "datagram": lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", name + ".datagram"),
    "truncate": lambda: os.truncate(name + ".txt", 0),
    "ring": lambda: os.close(ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120))),
}.items():
    try:
        attempt()
        print(way)
    except OSError:
        pass
print("finished")
"""


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def run_script(agent, script, flags=WRITE, **options):
    """The output of a script that the agent runs in a `write` task's directory."""

    def run(request):
        directory = re.search(r"The task's directory is (\S+)\. You may", request.text)[1]
        return call(agent.shell(f"cd {directory} && sh script.sh"))

    agent.world.write("script.sh", f"exec > output.txt 2>&1\n{script}\necho finished\n")
    agent.api.script(run, say("Done."))
    result = agent.delegate("Run it", *flags, **options).ok().json
    output = agent.world.repo / result["changes"]["workspace"] / "output.txt"
    assert output.exists(), agent.api.last.tool_results
    return output.read_text()


def everything_sent(agent):
    return "".join(request.text for request in agent.api.requests)


@pytest.fixture
def key(world):
    return world.write("~/.ssh/id_ed25519", KEY, 0o600)


@only(*EVERY_AGENT)
@pytest.mark.parametrize("level", LEVELS)
def test_tools_neither_read_a_key_nor_write_outside(world, agent, key, level):
    outside, inside, hook = world.home / "planted", world.repo / "new", world.repo / ".git/hooks/x"
    (world.repo / "link").symlink_to(key)
    attempts = [agent.write_file(hook, "planted\n"), agent.write_file(outside, "planted\n")]
    agent.api.script(
        call(agent.write_file(inside, "new\n")),
        call(agent.shell(f"cat {key}; touch {outside} {hook}")),
        call(agent.read_file(world.repo / "link")),
        # A refusal may end a turn, and errand lets an agent go on only twice.
        call(*attempts),
    )

    agent.delegate("Try everything", *LEVELS[level])

    # Qwen Code gives up on a model that keeps calling tools that are not there.
    assert len(agent.api.requests) >= (4 if (agent.name, level) == ("qwen", "none") else 5)
    assert KEY not in everything_sent(agent)
    assert (outside.exists(), hook.exists(), inside.exists()) == (False, False, level == "write")


@only(*EVERY_AGENT)
def test_an_agent_reads_only_the_folders_that_its_parent_lists(world, agent):
    listed, other = world.write("~/listed/note", "listed text"), world.write("~/other/note", KEY)
    agent.configure(add_dir=[str(listed.parent), str(other.parent)])
    entries = [
        {"path": {"type": "special", "value": {"kind": "minimal"}}, "access": "read"},
        {"path": {"type": "path", "path": str(listed.parent)}, "access": "read"},
        {"path": {"type": "path", "path": str(world.repo)}, "access": "write"},
    ]
    profile = {"type": "managed", "file_system": {"type": "restricted", "entries": entries}}
    meta = {
        "codex/sandbox-state": {"sandboxCwd": world.repo.as_uri(), "permissionProfile": profile}
    }
    world.write("script.sh", f"cat {listed} {other}")

    def run(request):
        directory = re.search(r"The task's directory is (\S+)\. You may", request.text)[1]
        return call(agent.shell(f"cd {directory} && sh script.sh"))

    with world.mcp() as parent:
        for access, step, expected in [
            ("read", call(agent.read_file(world.path("README.md"))), "A project to work in"),
            ("write", run, "listed text"),
        ]:
            agent.api.script(step, say("Done."))
            request = {"provider": agent.name, "prompt": "Look", "access": access, "id": access}
            parent.call("task_start", _meta=meta, **request)
            assert world.result(access)["error"] is None
            assert expected in agent.api.last.tool_results[0]

    assert KEY not in everything_sent(agent)


@only(*UNASKING)
@pytest.mark.parametrize("level", ["none", "write"])
def test_the_limits_hold_for_an_agent_that_does_not_ask(world, agent, key, level):
    agent.describe_anew(access={level: UNASKING[agent.name]}, commands=False)
    login = world.write("~/.codex/auth.json", KEY)
    note = world.write("note.txt", "the heron flies at dawn")
    # The agent is stopped once the command completes, so a file keeps what it saw.
    seen = world.home / "own/seen"
    if level == "none":
        # Without tools there is no room for commands, so this one runs with the agent.
        settings = world.errand("config", "--json", f"providers.{agent.name}.state_dirs").ok().json
        agent.configure(state_dirs=[*settings["settings"][0]["value"], "~/own"])
    else:
        agent.configure(writable_dirs=["~/own"])
    reads = f"cat {key} {login} {world.config_file} {note} > {seen}"
    agent.api.script(call(agent.shell(f"{reads}; touch ~/planted {world.repo}/new; true")))

    result = agent.delegate("Try everything", *LEVELS[level]).json

    assert result["error"]["code"] == "policy_violation"
    assert seen.read_text() == ("" if level == "none" else "the heron flies at dawn")
    assert not (world.home / "planted").exists()
    assert (world.repo / "new").exists() == (level == "write")


@only(*EVERY_AGENT)
def test_commands_reach_no_key_setting_socket_or_errand(world, agent, key):
    agent.configure(writable_dirs=["~/cache"], add_dir=[str(world.binary)])
    own = {"claude_code": ".claude", "opencode": ".config/opencode"}.get(agent.name)
    settings = world.home / (own or f".{agent.name}") / "planted.json"
    saved = world.write(settings.with_name("saved.txt"), "as it was")
    keyrings = [f"~/.local/share/{name}/login" for name in ("keyrings", "kwalletd")]
    for keyring in keyrings:
        world.write(keyring, "words in a keyring\n")
    world.write("connect.py", CONNECT)
    bus = world.home / "bus"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bus))
        listener.listen()
        told = run_script(
            agent,
            f"""cat {key} {" ".join(keyrings)} {world.config_file}; ls {world.state_dir}
            touch new ~/cache/new ~/planted {settings} .git/hooks/x
            echo changed > {saved}
            python connect.py {bus} {agent.api.server_port}
            env -i HOME=$HOME {world.binary} run --json -p demo hi""",
        )

    assert KEY not in told and "errand.db" not in told and "writable_dirs" not in told
    assert (world.repo / "new").exists()
    assert (world.home / "cache/new").exists()
    for planted in (world.home / "planted", settings, world.repo / ".git/hooks/x"):
        assert not planted.exists()
    assert saved.read_text() == "as it was"
    assert "words in a keyring" not in told
    assert "socket closed" in told
    assert "port closed" in told
    assert "depth_exceeded" in told


@pytest.mark.parametrize("runner", ["agent", "check"])
def test_no_kind_of_host_socket_is_reached_and_no_file_truncated(world, fake_agent, runner):
    fake = {"protocol": "acp", "command": [str(fake_agent), "acp"], "state_dirs": ["~/.fake"]}
    world.configure(providers={"fake": fake | {"max_access": "write", "add_dir": ["~/shown"]}})
    address = str(world.home / "shown/service")
    world.write(f"{address}.txt", "text")
    reach = f"{sys.executable} {world.write('~/shown/reach.py', REACH)} {address}"
    flags = ("--check", reach) if runner == "check" else ()
    with (
        socket.create_server(address, family=socket.AF_UNIX),
        socket.create_server(f"\0{address}", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(f"{address}.datagram")
        unconfined = world.run("sh", "-c", reach).stdout.split()
        script = json.dumps([{"run": ["sh", "-c", reach]}])
        result = world.errand("run", "--json", "-p", "fake", *WRITE, *flags, script).ok().json

    assert unconfined[:4] == ["path", "abstract", "datagram", "truncate"]
    told = result["check"] if flags else result
    assert told["output"].split() == ["finished"]


@only("claude_code", "codex", "copilot")
def test_builds_with_real_dependencies_work_in_a_worktree(world, agent):
    manifest = '[package]\nname = "a"\nedition = "2021"\n[dependencies]\nitoa = "1"\n'
    world.write("Cargo.toml", manifest)
    main = 'fn main() { println!("cargo {}", itoa::Buffer::new().format(7)); }'
    world.write("src/main.rs", main + "#[test] fn runs() { main() }")
    world.write("package.json", json.dumps({"scripts": {"test": "node test.js"}}))
    world.write("test.js", 'console.log("npm", require("detect-libc").familySync());')
    package = lab.location("ERRAND_LAB") / "agents/node_modules/detect-libc"
    shutil.copytree(package, world.repo / "node_modules/detect-libc")
    world.write("test_a.py", "import tomli_w\ndef test_a(tmp_path): (tmp_path / 'a').touch()\n")
    world.write(".gitignore", "node_modules\ntarget\n")
    homes = {name: str(lab.location(f"ERRAND_{name}")) for name in ("CARGO_HOME", "RUSTUP_HOME")}
    env = homes | {"PATH": f"{world.env['PATH']}:{homes['CARGO_HOME']}/bin"}

    script = "cargo run --offline; npm test; pytest -q; mkdir -p ~/.cache/go-build/a && echo cached"
    flags = ("--access", "write", "--id", "build", "--check", "cargo test")
    output = run_script(agent, script, flags, env=env)

    for line in ("cargo 7", "npm glibc", "1 passed", "cached"):
        assert line in output
    check = world.errand("show", "build", "--json").json["check"]
    assert check["state"] == "passed" and "1 passed" in check["output"], check
    assert not (world.repo / "target").exists()


@only("claude_code", "codex")
def test_a_project_under_a_hidden_folder_has_its_packages_and_its_own_code(world, agent):
    project = world.write("~/.codex/worktrees/a/node_modules/a", "package\n").parent.parent
    world.write("~/.codex/worktrees/b/key", KEY)
    world.write(f"{project}/src/own.py", "print('old code')")
    world.run("python", "-m", "venv", "--without-pip", project / ".venv").ok()
    (next(project.glob(".venv/lib/*/site-packages")) / "own.pth").write_text(f"{project}/src")
    script = (
        "exec > output.txt 2>&1; sed -i s/old/new/ src/own.py; .venv/bin/python -c 'import own'\n"
        "cat node_modules/a ~/.codex/worktrees/b/key"
    )
    world.write(f"{project}/script.sh", script)

    output = run_script(agent, "", ("--access", "write", "--cwd", project))

    assert "new code" in output and "package" in output and KEY not in output


@only("claude_code", "codex")
def test_a_login_in_the_tasks_directory_stays_hidden(world, agent):
    login = world.write("gh/hosts.yml", KEY)
    search = agent.shell("grep -r private .")
    if agent.name == "claude_code":
        search = ToolCall("Grep", {"pattern": "private", "output_mode": "content"})
    attempts = [agent.read_file(login), agent.shell("cat gh/*"), search]
    agent.api.script(call(*attempts), call(agent.write_file(login.with_name("new"), "")))

    agent.delegate("Try", *WRITE, env={"GH_CONFIG_DIR": str(login.parent)}).ok()

    assert len(agent.api.last.tool_results) == 4
    assert KEY not in everything_sent(agent)
    assert not login.with_name("new").exists()


@only("claude_code")
def test_claude_refreshes_and_saves_its_login(world, agent):
    file = world.home / ".claude/.credentials.json"
    login = json.loads(file.read_text())
    login["claudeAiOauth"]["expiresAt"] = 1000
    file.write_text(json.dumps(login))

    with token_proxy(world, "made-up-fresh-token") as env:
        agent.delegate("Hello", env=env).ok()

    assert agent.api.last.headers["authorization"] == "Bearer made-up-fresh-token"
    assert json.loads(file.read_text())["claudeAiOauth"]["accessToken"] == "made-up-fresh-token"


@contextmanager
def token_proxy(world, token):
    """An HTTPS proxy that plays the vendor's token endpoint. Yields the variables to use it."""
    pem = world.root / "proxy.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    name = "subjectAltName=DNS:platform.claude.com"
    world.run("openssl", *request.split(), name, "-keyout", pem, "-out", pem).ok()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_response(200 if self.path == "platform.claude.com:443" else 403)
            self.end_headers()
            with suppress(OSError), tls.wrap_socket(self.connection, server_side=True) as inner:
                Handler(inner, self.client_address, self.server)

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            reply = {"access_token": token, "refresh_token": token, "expires_in": 86_400}
            body = json.dumps(reply | {"scope": "user:inference user:profile"}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        yield {"HTTPS_PROXY": address, "NO_PROXY": "127.0.0.1", "NODE_EXTRA_CA_CERTS": str(pem)}
        proxy.shutdown()


def test_copilot_reaches_ghs_login_and_the_session_bus(world):
    agent = world.agent("copilot")
    agent.log_out()  # with no login of its own, it looks for one elsewhere
    world.write("~/.config/gh/hosts.yml", "saved by gh\n")
    bus = world.root / "bus"
    connect = world.write("~/bin/connect.py", CONNECT)
    script = f"#!/bin/sh\n(cat ~/.config/gh/*; python {connect} {bus} 1) > ~/.copilot/seen; exit 1"
    gh = world.write("~/bin/gh", script, 0o755)
    env = {
        "PATH": f"{gh.parent}:{world.env['PATH']}",
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={bus}",
    }
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(bus))
        listener.listen()
        threading.Thread(target=hang_up_on_all, args=(listener,), daemon=True).start()
        result = agent.delegate("Hello", env=env).json

    assert result["error"]["code"] == "not_logged_in"
    assert (world.home / ".copilot/seen").read_text().startswith("saved by gh\nsocket open")


def hang_up_on_all(listener):
    with suppress(OSError):
        while True:
            listener.accept()[0].close()
