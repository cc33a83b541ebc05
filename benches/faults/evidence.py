"""What a campaign leaves behind, as the store, the agents and the clients each tell it."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import World

from .building import Origin
from .jobs import CAP, JOURNAL, Job

# They end with its id.
SUPERVISOR_FILES = "*" + "[0-9a-f]" * 12

TASKS = """
SELECT id, supervisor, state, workspace, started_at / 1e3 AS started, finished_at / 1e3 AS finished,
    coalesce(outcome ->> '$.error.code', 'none') AS code, outcome ->> '$.error.message' AS message,
    (SELECT CAST(body AS TEXT) FROM texts WHERE task = seq AND part = 'spec') AS request,
    (SELECT CAST(body AS TEXT) FROM texts WHERE task = seq AND part = 'answer') AS answer,
    (SELECT min(at) / 1e3 FROM events WHERE task = seq AND kind = 'state' AND text = 'cancelling')
        AS cancelled,
    (SELECT total(input_tokens + output_tokens) FROM ledger WHERE task = seq) AS tokens,
    (SELECT max(incomplete) FROM ledger WHERE task = seq) AS incomplete,
    (SELECT check_state FROM verdicts WHERE task = seq) AS check_state
FROM tasks
"""


@dataclass
class Account:
    """The agents' own word on one job."""

    starts: int = 0
    has_answered: bool = False
    tokens: int = 0
    last_spend: float = 0
    reached_cap: float = 0
    # Of the agent or its descendant.
    last_sign_of_life: float = 0
    # Those of its commands that succeeded.
    deeds: set[str] = field(default_factory=set)


@dataclass
class Evidence:
    jobs: dict[str, Job]
    killed: dict[str, list[str]]
    processes: dict[int, str]
    files: list[str]
    usage: Any
    accounts: dict[str, Account] = field(default_factory=lambda: defaultdict(Account))
    # Each with its job's key.
    tasks: list[tuple[str, sqlite3.Row]] = field(default_factory=list)
    reservations: list[int] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    mounts: list[str] = field(default_factory=list)
    open_connections: int = 0
    # What `errand diff --patch` gives for each task that has a workspace.
    patches: dict[str, str] = field(default_factory=dict)


def open_store(world: World) -> "closing[sqlite3.Connection]":
    store = sqlite3.connect(world.state_dir / "errand.db", timeout=30, isolation_level=None)
    store.row_factory = sqlite3.Row
    return closing(store)


def gather(world: World, jobs: list[Job], killed: dict[str, list[str]], origin: Origin) -> Evidence:
    folders = (world.root / "tmp", world.state_dir / "run", world.state_dir / "spares")
    files = [str(path) for folder in folders for path in folder.glob(SUPERVISOR_FILES)]
    files += map(str, world.path("~/.local/share/errand/workspaces").glob("spare-*"))
    evidence = Evidence({job.key: job for job in jobs}, killed, world.processes(), files, None)
    for line in world.path(JOURNAL).read_text().splitlines():
        key, what, tokens, at = line.split()
        account = evidence.accounts[key]
        account.deeds.add(what)
        account.starts += what == "starts"
        account.has_answered |= what == "answers"
        account.tokens += int(tokens)
        account.last_sign_of_life = max(account.last_sign_of_life, float(at))
        if what == "spends":
            account.last_spend = float(at)
        if account.tokens >= CAP and not account.reached_cap:
            account.reached_cap = float(at)
    with open_store(world) as store:
        evidence.tasks = [
            (re.findall(r"job-\d+", t["request"])[0], t) for t in store.execute(TASKS)
        ]
        evidence.reservations = [task for [task] in store.execute("SELECT task FROM reservations")]
        evidence.damage = [
            line for [line] in store.execute("PRAGMA integrity_check") if line != "ok"
        ]
        evidence.damage += [str(tuple(row)) for row in store.execute("PRAGMA foreign_key_check")]
    evidence.open_connections = len(origin.open)
    mounts = Path("/proc/self/mountinfo").read_text().splitlines()
    evidence.mounts = [mount for mount in mounts if f" {world.root}/" in mount]
    for key, task in evidence.tasks:
        if task["workspace"]:
            evidence.patches[key] = world.errand("diff", "--patch", task["id"]).stdout
    evidence.usage = world.errand("usage", "--json", "--since=2d").json
    return evidence


def edited_tasks(evidence: Evidence) -> Iterator[str]:
    for key, task in evidence.tasks:
        if task["workspace"] and "edits" in evidence.accounts[key].deeds:
            yield task["id"]
