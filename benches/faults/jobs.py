"""The campaign's tasks, and the world in which they run."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from doors import INSTANT, instant_command, instant_world, order
from harness import World

from .building import BUILDER, CHECK

JOURNAL = "~/.spender/journal"
CAP = 100_000
# Seconds. The usual deadline, which is also the limit on silence.
TIMEOUT = 8
# So long that a cancel or a cap that went unheeded shows.
PATIENT = {"provider": "patient", "timeout": "100s"}
ENDLESS = 10**9
# The share of short tasks that edit, download and have a check.
BUILDERS = 0.2
# curl's flags for a forwarded port, a plain request to the proxy, and a tunnel.
WAYS = ["", "--noproxy ''", "--noproxy '' --proxytunnel"]

# Each kind is named after the error that it should end with. The numbers are weights.
KINDS = {"none": 80, "agent_error": 4, "cancelled": 8, "timed_out": 4, "cap_reached": 4}


@dataclass
class Job:
    key: str
    kind: str
    prompt: str
    options: dict[str, Any]
    is_awaited: bool
    cancel_after: float
    # What its client was told: the id of the task, and its result.
    task_id: str | None = None
    result: Any = None
    door: str = ""
    # Taken by the one who sends it through a door that has no ids.
    sending: threading.Lock = field(default_factory=threading.Lock)
    errors: list[str] = field(default_factory=list)


def draw_job(chance: random.Random, key: str, port: int) -> Job:
    [kind] = chance.choices(list(KINDS), list(KINDS.values()))
    fields: dict[str, Any] = {"key": key, "child": chance.random() < 0.15}
    options: dict[str, Any] = {}
    if kind in ("none", "agent_error"):
        fields |= {"responses": chance.randint(1, 5), "pause": chance.uniform(0, 0.06)}
        fields |= {"tokens": chance.randint(2, 1000), "refuse": kind == "agent_error"}
        if chance.random() < BUILDERS:
            fields |= {"port": port, "way": chance.choice(WAYS), "child": False}
            options = {"provider": BUILDER, "access": "write", "check": CHECK}
    else:
        fields |= {"responses": ENDLESS, "pause": 0.1, "deaf": chance.random() < 0.25}
        fields |= {"tokens": CAP // 4 if kind == "cap_reached" else 2}
        options = {"timeout": "1s"} if kind == "timed_out" else PATIENT
    return Job(key, kind, order(**fields), options, chance.random() < 0.6, chance.uniform(0, 0.5))


@contextmanager
def spending_world(port: int) -> Iterator[World]:
    with instant_world(spares=4) as world:
        agent, journal = Path(__file__).with_name("agent.py"), world.write(JOURNAL, "")
        provider = {
            "command": [*instant_command()[:-1], str(agent), str(journal)],
            "state_dirs": [str(journal.parent)],
            "readable_dirs": [str(agent.parent.parent)],
            "meter": {"tokens": "per_response"},
            "task_cap": {"tokens": CAP},
            "daily_cap": {"tokens": 10**12},
            "timeout": f"{TIMEOUT}s",
            "stall_timeout": f"{TIMEOUT}s",
            # Fewer than the clients ask for at times, so that there is a queue.
            "max_concurrent": 8,
        }
        patient = {"extends": INSTANT, "timeout": PATIENT["timeout"], "max_concurrent": 4}
        builder = {"extends": INSTANT, "network": [f"localhost:{port}"], "check_retries": 1}
        providers = {INSTANT: provider, PATIENT["provider"]: patient, BUILDER: builder}
        world.configure(providers=providers, check_timeout=f"{TIMEOUT}s")
        yield world
