"""Has errand and the fake agent fill a database: every table, and a task in every state."""

import json
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import World, wait_until
from harness.editor import Editor

# In place of the world's own folder.
ROOT = "/nonexistent/errand"
LIVE_STATES = {"queued", "running", "waiting", "cancelling"}
STATES = LIVE_STATES | {"succeeded", "failed", "timed_out", "cancelled", "orphaned"}
FOREVER = {"await": "never"}
IN_2100 = 4_102_444_800
# Without those in which SQLite keeps the search index.
OWN_TABLES = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'"


def main() -> None:
    with World() as world:
        configure(world)
        end_in_every_way(world)
        converse(world)
        write(world)
        attach_diff(world)
        stay_alive(world)
        # A search fills the index.
        world.errand("list", "--search", "héron").ok()
        version = world.errand("--version").ok().stdout.split()[-1]
        file = Path(__file__).with_name(f"{version}.db")
        save(world, file)
    print(f"wrote {file}")


def configure(world: World) -> None:
    fake = str(world.binary.with_name("examples") / "fake_agent")
    keeps = {"agentCapabilities": {"loadSession": True, "sessionCapabilities": {"fork": {}}}}
    copilot = {"agentInfo": {"name": "Copilot", "version": "1.0.102"}}
    commands = {
        "fake": [fake, "acp", f"--hello={json.dumps(keeps)}"],
        "copilot": [fake, "acp", f"--hello={json.dumps(copilot)}"],
        "claude_code": [fake, "claude"],
        "codex": [fake, "codex"],
        "missing": ["/nonexistent/agent"],
    }
    world.path("~/.fake").mkdir()
    for name, command in commands.items():
        world.configure(providers={name: {"command": command, "state_dirs": ["~/.fake"]}})
    world.configure(
        providers={
            "fake": {"protocol": "acp", "max_access": "write"},
            "missing": {"protocol": "acp"},
            "copilot": {
                "max_concurrent": 1,
                "task_cap": {"credits": 30},
                "daily_cap": {"credits": 500},
            },
        },
        routes={"either": {"providers": ["missing", "fake"]}},
    )


def run(world: World, provider: str, task_id: str, script: Any, *flags: str) -> Any:
    prompt = script if isinstance(script, str) else json.dumps(script, ensure_ascii=False)
    finished = world.errand("run", "--json", "-p", provider, "--id", task_id, *flags, prompt)
    assert finished.code != 2, finished
    return finished.json


def start(world: World, provider: str, task_id: str, steps: list[Any], *flags: str) -> None:
    """Returns once the agent has reached the last step."""
    script = [*steps[:-1], {"touch": task_id}, steps[-1]]
    run(world, provider, task_id, script, "--background", *flags)
    wait_until(world.path(f"~/.fake/{task_id}").exists, task_id)


def open_request(world: World, task_id: str) -> str:
    wait_until(lambda: "pending" in world.errand("show", "--json", task_id).json, "a request")
    return str(world.errand("show", "--json", task_id).json["pending"][0]["request_id"])


def end_in_every_way(world: World) -> None:
    windows = {"five_hour": {"utilization": 0.4, "resetsAt": IN_2100}}
    plan = {"status": "allowed", "unifiedWindows": windows}
    answering = [
        {"send": {"type": "rate_limit_event", "rate_limit_info": plan}},
        {"stderr": "Überhitzt\n"},
        {"tool": {"kind": "read", "input": {"file_path": "naïve.md"}, "status": "completed"}},
        {"spend": {"usd": 0.25}},
        {"say": "Żółć, 日本語 and 🪶."},
    ]
    run(world, "claude_code", "answered", answering, "--description", "Résumé")
    # In a directory that every machine has, so that it can be run again.
    run(world, "either", "echoed", "Où est le héron ?", "--cwd", "/usr")
    run(world, "fake", "replayed", "Et la grue ?", "--continue", "echoed")
    schema = world.write("~/schema.json", '{"type": "object", "required": ["bird"]}')
    run(world, "fake", "typed", [{"say": '{"bird": "čáp"}'}], "--schema", str(schema))
    run(world, "codex", "counted", [{"spend": {}}, {"ask": {"kind": "edit"}}, {"say": "Done"}])
    run(world, "copilot", "capped", [{"say": "So far"}, {"spend": {"credits": 40}}, FOREVER])
    run(world, "fake", "crashed", [{"stderr": "panique"}, {"exit": 3}])
    run(world, "fake", "late", [FOREVER], "--timeout", "2s")

    start(world, "claude_code", "asked", [{"ask": {"kind": "fetch"}}], "--approvals", "ask")
    world.errand("deny", "asked", open_request(world, "asked")).ok()
    world.result("asked")
    start(world, "fake", "stopped", [{"say": "Half"}, FOREVER])
    world.errand("send", "stopped", "Schneller, bitte").ok()
    world.errand("cancel", "stopped")

    world.wait_until_nothing_runs()
    start(world, "copilot", "lost", [{"spend": {"credits": 1.5}}, FOREVER])
    for pid in world.processes("__supervise"):
        os.kill(pid, signal.SIGKILL)
    world.result("lost")


def converse(world: World) -> None:
    run(world, "fake", "turn-1", "Первый вопрос", "--keep")
    run(world, "fake", "turn-2", "Второй вопрос", "--continue", "turn-1")
    run(world, "fake", "forked", "Другой вопрос", "--fork", "turn-2")
    # Only an ACP client chooses a conversation's options.
    with Editor(world, "-p", "fake") as editor:
        session = editor.request("session/new", cwd=str(world.repo), mcpServers=[])["sessionId"]
        choice = {"sessionId": session, "configId": "access", "value": "none"}
        editor.request("session/set_config_option", **choice)


def write(world: World) -> None:
    edit = "cd {dir} && echo çà > año.txt && printf '\\0' > blob && mv README.md LISEZ.md"
    script = [{"run": ["sh", "-c", edit]}, {"say": "Edited"}]
    run(world, "fake", "undecided", script, "--access", "write", "--check", "cat año.txt; false")
    run(world, "fake", "best", script, "--access", "write", "-p", "fake", "--check", "true")
    world.errand("discard", "best-1").ok()
    world.errand("apply", "best-2", "--", "blob").ok()
    world.errand("apply", "--undo", "best-2").ok()
    world.errand("apply", "best-2").ok()


def attach_diff(world: World) -> None:
    world.write("~/.config/errand/roles/critic.md", "Sois sévère.\n")
    run(world, "fake", "with-diff", [{"say": "Ça va."}], "--diff", "HEAD", "--role", "critic")


def stay_alive(world: World) -> None:
    start(world, "copilot", "working", [{"spend": {"credits": 2}}, FOREVER])
    run(world, "copilot", "next", "Later", "--background")
    start(world, "fake", "asking", [{"ask": {"kind": "fetch"}}], "--approvals", "ask")
    open_request(world, "asking")
    start(world, "fake", "stubborn", [{"freeze": True}])
    world.start_errand("cancel", "stubborn")


def column(database: sqlite3.Connection, sql: str) -> list[Any]:
    return [value for (value,) in database.execute(sql)]


def save(world: World, file: Path) -> None:
    with (
        closing(sqlite3.connect(world.state_dir / "errand.db")) as live,
        closing(sqlite3.connect(world.root / "copy.db", isolation_level=None)) as copy,
    ):

        def has_every_state() -> bool:
            live.backup(copy)
            return set(column(copy, "SELECT state FROM tasks")) == STATES

        wait_until(has_every_state, "a task in every state")
        for table in column(copy, OWN_TABLES):
            assert column(copy, f"SELECT 1 FROM {table}"), f"nothing fills the table {table}"
            hide_root(copy, table, str(world.root))
        copy.execute("VACUUM")
    contents = (world.root / "copy.db").read_bytes()
    for place in (world.root.parent, world.binary.parent, Path(os.environ["ERRAND_LAB"])):
        assert bytes(place) not in contents, f"the database names {place}"
    file.write_bytes(contents)


def hide_root(database: sqlite3.Connection, table: str, root: str) -> None:
    columns = f"SELECT name, type FROM pragma_table_info('{table}') WHERE type IN ('TEXT', 'BLOB')"
    for name, kind in database.execute(columns).fetchall():
        replaced = f"CAST(replace({name}, ?, ?) AS {kind})"
        database.execute(f"UPDATE {table} SET {name} = {replaced}", (root, ROOT))


if __name__ == "__main__":
    main()
