"""Real package managers add a dependency in the sandbox, and leave the user's packages alone."""

from dataclasses import dataclass

import pytest

from harness import call, lab, registries, say
from harness.registries import greeting

INSTALLED = "oldfriend"
NEW = "newcomer"


@dataclass
class Manager:
    registry: str
    files: dict[str, str]
    manifest: str
    lock_file: str
    # What it keeps in the project, and in the user's home.
    folders: list[str]
    add_command: str
    greet_command: str

    def add(self, package):
        return self.add_command.replace("PACKAGE", package)

    def greet(self, package):
        return self.greet_command.replace("PACKAGE", package)


# Retries are off, since a refusal would otherwise take up to a minute.
MANAGERS = {
    "uv": Manager(
        registry="pypi.org",
        files={
            "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'
        },
        manifest="pyproject.toml",
        lock_file="uv.lock",
        folders=[".venv", "~/.cache/uv"],
        add_command="UV_HTTP_RETRIES=0 uv add PACKAGE",
        greet_command=".venv/bin/python -c 'import PACKAGE; print(PACKAGE.GREETING)'",
    ),
    "pnpm": Manager(
        registry="registry.npmjs.org",
        files={
            "package.json": '{"name": "app", "private": true}\n',
            "pnpm-workspace.yaml": "fetchRetries: 0\n",
        },
        manifest="package.json",
        lock_file="pnpm-lock.yaml",
        folders=["node_modules", "~/.local/share/pnpm", "~/.cache/pnpm"],
        add_command="pnpm add PACKAGE",
        greet_command="pnpm exec node -p 'require(\"PACKAGE\").GREETING'",
    ),
    "cargo": Manager(
        registry="index.crates.io",
        files={"Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n', "src/lib.rs": ""}
        | {
            f"examples/{name}.rs": f'fn main() {{ println!("{{}}", {name}::GREETING); }}\n'
            for name in (INSTALLED, NEW)
        },
        manifest="Cargo.toml",
        lock_file="Cargo.lock",
        folders=["target", "~/.cargo"],
        add_command="CARGO_NET_RETRY=0 cargo add PACKAGE && cargo fetch",
        greet_command="cargo run --offline --example PACKAGE",
    ),
}


@pytest.fixture(params=MANAGERS)
def manager(request, world):
    """Each in turn, in a project where the user has installed one package with it."""
    manager = MANAGERS[request.param]
    programs = [
        lab.location("ERRAND_LAB") / "uv/bin",
        lab.pinned_program("pnpm", "pnpm").parent,
        lab.location("ERRAND_CARGO_HOME") / "bin",
    ]
    world.env |= {
        "PATH": ":".join([world.env["PATH"], *map(str, programs)]),
        "RUSTUP_HOME": str(lab.location("ERRAND_RUSTUP_HOME")),
        "CARGO_HTTP_CAINFO": world.env["SSL_CERT_FILE"],
    }
    registries.publish(world.proxy, INSTALLED, NEW)
    for name, text in manager.files.items():
        world.write(name, text)
    world.write(".gitignore", ".venv/\nnode_modules/\ntarget/\n")
    world.run("sh", "-c", f"{manager.add(INSTALLED)} && {manager.greet(INSTALLED)}").ok()
    world.commit()
    return manager


@pytest.fixture
def claude(world):
    return world.agent("claude_code")


def contents(world, folders):
    """Each file's mode and bytes, and where each link leads."""
    found = {}
    for folder in map(world.path, folders):
        paths = list(folder.rglob("*"))
        assert paths, f"{folder} is empty"
        for path in paths:
            if path.is_symlink():
                found[path] = path.readlink()
            else:
                found[path] = (path.stat().st_mode, path.is_file() and path.read_bytes())
    return found


def run_commands(claude, commands, *flags):
    """The task's result, and what the model was told of each command."""
    calls = [call(claude.shell(f"{command}; echo status=$?")) for command in commands]
    claude.api.script(*calls, say("Done."))
    result = claude.delegate("Add the package", "--access", "write", *flags).ok().json
    return result, claude.api.last.tool_results


def changed(result):
    return {file["path"]: file["status"] for file in result["changes"]["files"]}


@pytest.mark.mounts
def test_a_package_is_added_in_the_copy_alone(world, claude, manager):
    before = contents(world, manager.folders)
    commands = [manager.add(NEW), manager.greet(NEW), manager.greet(INSTALLED)]

    result, (added, new, installed) = run_commands(
        claude, commands, "--network", "packages", "--check", manager.greet(NEW)
    )

    assert "status=0" in added, added
    assert greeting(NEW) in new, new
    assert greeting(INSTALLED) in installed, installed
    assert greeting(NEW) in result["check"]["output"], result["check"]
    assert result["denied"] == []
    assert changed(result) == {manager.manifest: "modified", manager.lock_file: "modified"}
    assert contents(world, manager.folders) == before
    assert world.git("status", "--short") == ""

    world.errand("apply", result["task_id"]).ok()

    for name in (manager.manifest, manager.lock_file):
        assert NEW in world.path(name).read_text()
    assert contents(world, manager.folders) == before


@pytest.mark.parametrize(
    "agent", ["claude_code", "codex", "copilot", "opencode", "dsh", "gemini", "qwen"], indirect=True
)
@pytest.mark.mounts
def test_each_agent_adds_a_dependency_that_passes_the_tests_and_lands_on_a_branch(
    world, manager, agent
):
    commit = "git commit -qam 'Add the newcomer'"
    command = f"cd {world.repo} && {manager.add(NEW)} && {manager.greet(NEW)} && {commit}"
    agent.api.script(call(agent.shell(command)), say("Done."))
    flags = ("--access", "write", "--network", "packages", "--check", manager.greet(NEW))

    result = agent.delegate("Add the package", *flags).ok().json
    world.errand("apply", result["task_id"], "--branch", "newcomer").ok()

    assert greeting(NEW) in agent.api.last.tool_results[-1]
    assert result["check"]["state"] == "passed", result["check"]
    assert world.git("log", "--format=%s", "..newcomer").strip() == "Add the newcomer"
    for name in (manager.manifest, manager.lock_file):
        assert NEW in world.git("show", f"newcomer:{name}")
    assert world.git("status", "--short") == ""


@pytest.mark.parametrize("manager", ["cargo"], indirect=True)
@pytest.mark.mounts
def test_a_build_is_warm_until_its_source_changes(claude, manager):
    build = manager.greet(INSTALLED) + " 2>&1"

    _, (untouched, edited) = run_commands(claude, [build, f"echo >> src/lib.rs; {build}"])

    assert greeting(INSTALLED) in untouched and "Compiling" not in untouched, untouched
    assert "Compiling app" in edited and f"Compiling {INSTALLED}" not in edited, edited


def test_without_network_only_the_installed_package_is_there(world, claude, manager):
    before = contents(world, manager.folders)
    commands = [manager.greet(INSTALLED), manager.add(NEW)]

    result, (installed, added) = run_commands(claude, commands)

    assert greeting(INSTALLED) in installed, installed
    assert "status=" in added and "status=0" not in added, added
    named = [denial for denial in result["denied"] if manager.registry in denial["detail"]]
    # Only the proxy learns which host a command wants.
    assert named or world.system.backend == "landlock", result
    assert not [request for request in world.proxy.seen if NEW in request]
    assert changed(result) == {}
    assert contents(world, manager.folders) == before


def test_a_lock_file_that_git_ignores_is_in_the_copy(world, claude, manager):
    world.git("rm", "--cached", manager.lock_file)
    world.write(".gitignore", world.path(".gitignore").read_text() + manager.lock_file)
    world.commit()

    result, (told,) = run_commands(
        claude, [f"test -f {manager.lock_file} && {manager.greet(INSTALLED)}"]
    )

    assert greeting(INSTALLED) in told, told
    assert result["denied"] == []
    assert changed(result) == {}
    assert manager.lock_file not in result["changes"]["ignored"]


BUILD_SYSTEM = f"""\
[build-system]
requires = ["{INSTALLED}"]
build-backend = "backend"
backend-path = ["."]
"""
BACKEND = """\
import os, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    name = "app-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("app.pth", os.path.abspath("src"))
        wheel.writestr("app-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: app\\nVersion: 1")
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("app-1.dist-info/RECORD", "")
    return name
"""


@pytest.mark.parametrize("manager", ["uv"], indirect=True)
def test_uv_runs_the_copy_of_an_installed_project_without_network(world, claude, manager):
    """To build it anew for the copy, uv would ask the registry for the build's needs."""
    world.write("pyproject.toml", world.path("pyproject.toml").read_text() + BUILD_SYSTEM)
    world.write("backend.py", BACKEND)
    world.write("src/app.py", "print('the checkout')\n")
    world.run("uv", "sync").ok()
    edit = "echo 'print(6 * 7, \"in the copy\")' > src/app.py"

    result, (told,) = run_commands(claude, [f"{edit} && uv run python -m app"])

    assert "42 in the copy" in told, told
    assert result["denied"] == []
