"""What `packaging/pack` made, as its users install it. `.ci/check-install` runs these.

ERRAND_PACKAGES names the folder. npm's registry is a site of the world's proxy.
"""

import base64
import hashlib
import io
import json
import os
import pty
import signal
import tarfile
from functools import cache
from pathlib import Path

import pytest

from harness import call, lab, say, wait_until
from harness.registries import PUBLISHED
from test_jobs import CHECK, script_fix, script_review, shop  # noqa: F401
from test_parents import ANSWER, converse, install, read_the_note, tool

FOLDER = Path(os.environ["ERRAND_PACKAGES"])
[LAUNCHER] = FOLDER.glob("errand-router-[0-9]*.tgz")
[PLATFORM] = FOLDER.glob("errand-router-linux-*.tgz")
[ARCHIVE] = FOLDER.glob("errand-*.tar.gz")
VERSION = LAUNCHER.stem.removeprefix("errand-router-")
NEWER = "99.0.0"
REGISTRY = "registry.example.invalid"


@cache
def release(tarball, version):
    """The package's manifest and bytes. Another version has the same program."""
    packed = io.BytesIO()
    with tarfile.open(tarball) as source:
        text = source.extractfile("package/package.json").read().decode().replace(VERSION, version)
        if version == VERSION:
            return json.loads(text), tarball.read_bytes()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as target:
            for member in source:
                is_manifest = member.name == "package/package.json"
                data = text.encode() if is_manifest else source.extractfile(member).read()
                member.size = len(data)
                target.addfile(member, io.BytesIO(data))
    return json.loads(text), packed.getvalue()


def offer(world, version):
    """Makes this the registry's only version."""
    documents = {}
    for manifest, data in (release(tarball, version) for tarball in (LAUNCHER, PLATFORM)):
        name = manifest["name"]
        path = f"/{name}/-/{name}-{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {"tarball": f"https://{REGISTRY}{path}", "integrity": f"sha512-{digest}"}
        index = {"name": name, "dist-tags": {"latest": version}, "time": {version: PUBLISHED}}
        index["versions"] = {version: manifest | {"dist": dist}}
        documents |= {f"/{name}": json.dumps(index).encode(), path: data}

    def serve(exchange):
        if exchange.path not in documents:
            return exchange.send_json(404, {})
        exchange.send_head(200, {"content-length": str(len(documents[exchange.path]))})
        exchange.wfile.write(documents[exchange.path])

    world.proxy.sites[REGISTRY] = serve


def npm_install(world, *arguments, **options):
    quiet = ("--no-audit", "--no-fund", "--no-update-notifier")
    return world.run("npm", "install", "-g", "--ignore-scripts", *quiet, *arguments, **options)


@pytest.fixture(autouse=True)
def user_with_npm(world):
    prefix = world.path("~/.npm-global")
    world.write("~/.npmrc", f"prefix={prefix}\nregistry=https://{REGISTRY}/\n")
    world.env["PATH"] = f"{prefix}/bin:{world.env['PATH']}"
    world.binary = prefix / "bin/errand"
    offer(world, VERSION)


@pytest.fixture
def installed(world):
    npm_install(world, "errand-router").ok()


def upgrade(world):
    offer(world, NEWER)
    npm_install(world, f"errand-router@{NEWER}", "--prefer-online").ok()


def parents_command(world):
    entry = json.loads(world.path("~/.cursor/mcp.json").read_text())["mcpServers"]["errand"]
    return Path(entry["command"])


def parent_status(world, name):
    parents = world.errand("doctor", "--json").json["parents"]
    return next(parent["status"] for parent in parents if parent["parent"] == name)


@pytest.mark.usefixtures("installed", "shop")
@pytest.mark.parametrize("agent", ["claude_code", "codex", "copilot"], indirect=True)
def test_an_agent_reviews_and_fixes_a_branch(world, agent):
    script_review(agent, "high", "Ten is no tenth")
    [finding] = world.errand("review", "--json", "-p", agent.name).ok().json["findings"]
    assert finding["detail"] == "rate is 10"

    script_fix(agent)
    result = agent.delegate("Fix it.", "--access=write", "--check", CHECK).ok().json
    assert result["check"]["state"] == "passed"
    world.errand("apply", result["task_id"]).ok()
    assert world.path("rate").read_text() == "0.1\n"


@pytest.mark.usefixtures("installed")
def test_parents_start_the_binary_and_outlive_an_upgrade(world):
    child, parent = world.agent("claude_code"), install(world, "codex")
    world.errand("install", "cursor").ok()
    binary = parents_command(world)
    assert binary.read_bytes().startswith(b"\x7fELF")

    upgrade(world)

    assert json.loads((binary.parents[1] / "package.json").read_text())["version"] == NEWER
    read_the_note(child)
    [answer] = converse(parent, tool(parent, "subagent_claude_code", prompt="Read the note."))
    assert ANSWER in answer
    assert parent_status(world, "cursor") == "ready"


@pytest.mark.usefixtures("installed")
def test_a_running_server_outlives_an_upgrade(world):
    child = world.agent("claude_code")
    child.api.script(call(child.shell("git log --format=%s")), say("Done."))

    with world.mcp() as running:
        upgrade(world)
        running.call("subagent_claude_code", prompt="Read the log.")

    assert "Change the project" in child.api.last.tool_results[-1]


def test_the_tarballs_install_with_no_registry(world):
    del world.proxy.sites[REGISTRY]
    npm_install(world, "--offline", LAUNCHER, PLATFORM).ok()

    assert "The heron" in world.errand("run", "-p", "demo", "The heron").ok().stdout
    # Codex's plugin starts whichever `errand` is on PATH.
    world.write("~/.codex/config.toml", '[plugins."errand@errand"]\nenabled = true\n')
    assert parent_status(world, "codex") == "ready"


@pytest.mark.usefixtures("installed")
def test_the_launcher_becomes_the_binary(world):
    assert world.errand("--no-such-flag").code == 2
    assert "two  'words' $HOME" in world.errand("run", "-p", "demo", "two  'words' $HOME").stdout

    screen, terminal = pty.openpty()
    errand = os.posix_spawn(
        world.binary,
        ["errand", "mcp"],
        world.env,
        file_actions=[(os.POSIX_SPAWN_DUP2, terminal, stream) for stream in (0, 1, 2)],
    )
    process = Path(f"/proc/{errand}")
    wait_until(lambda: (process / "exe").readlink().name == "errand", "the binary to start")
    assert (process / "fd/0").readlink() == Path(os.ttyname(terminal))
    os.kill(errand, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(errand, 0)[1]) == -signal.SIGKILL
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("runner", ["npx", "pnpm"])
def test_a_path_that_an_upgrade_leaves_runs_tasks_and_is_given_to_no_parent(world, runner):
    if runner == "npx":
        errand = ("npx", "--yes", "errand-router")
    else:
        home = world.path("~/.local/share/pnpm")
        world.env |= {"PNPM_HOME": str(home), "PATH": f"{home}/bin:{world.env['PATH']}"}
        world.run(lab.pinned_program("pnpm", "pnpm"), "add", "-g", "errand-router").ok()
        errand = (home / "bin/errand",)

    assert "The heron" in world.run(*errand, "run", "-p", "demo", "The heron").ok().stdout
    refusal = world.run(*errand, "install", "cursor", "--json").json["error"]
    assert refusal["code"] == "unsupported"
    assert not world.path("~/.cursor").exists()

    world.run("sh", "-c", refusal["hint"].split("`")[-2]).ok()
    world.run(world.path("~/.local/bin/errand"), "install", "cursor").ok()
    assert parents_command(world) == world.path("~/.local/bin/errand")


def test_windows_and_a_missing_binary_get_clear_errors(world):
    windows = "Object.defineProperty(process, 'platform', {value: 'win32'})"
    pretend = {"NODE_OPTIONS": f"--require {world.write('~/windows.cjs', windows)}"}
    refused = npm_install(world, "errand-router", env=pretend)
    assert refused.code != 0 and "inside WSL2" in refused.stderr

    npm_install(world, "errand-router", "--libc=musl").ok()
    lacking = world.errand("--version")
    assert lacking.code == 1 and "errand-router-linux-" in lacking.stderr


def test_the_archive_has_its_checksum_and_runs_a_task_where_there_is_only_glibc_2_28(world):
    checked = world.run("sha256sum", "--check", "SHA256SUMS", cwd=FOLDER).ok().stdout
    assert all(file.name in checked for file in (LAUNCHER, PLATFORM, ARCHIVE))

    world.run("tar", "-xzf", ARCHIVE, cwd=world.home).ok()
    binary = world.home / ARCHIVE.name.removesuffix(".tar.gz") / "errand"
    glibc = lab.location("ERRAND_LAB") / "glibc-2.28"
    [libraries] = glibc.glob("*/sysroot/lib64")
    system = ["--proc", "/proc", "--dev", "/dev", "--dir", "/tmp", "--bind", world.root, world.root]
    system += ["--ro-bind", libraries, "/lib64", "--symlink", "lib64", "/lib"]
    system += ["--ro-bind", glibc / "lib", "/usr/lib64"]
    ran = world.run("bwrap", *system, binary, "run", "-p", "demo", "The heron").ok()
    assert "The heron" in ran.stdout
