"""A door's memory, descriptors and threads over many tasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import psutil

from acp_door import Acp
from doors import Mcp, Rest, instant_world
from harness import World, wait_until
from harness.served import Served
from rpc import Http, errand_mcp
from timing import print_table

MIB = 2**20
SAMPLES = 10
# SQLite's page cache fills during the first samples, and is bounded.
WARM_SAMPLES = 2
# Over the last 8,000 of 10,000 tasks, that is 131 bytes a task.
MOST_GROWTH = 1 * MIB

Run = Callable[[str], object]


@dataclass(frozen=True)
class Sample:
    memory: int
    descriptors: int
    threads: int
    children: int


def report(tasks: int) -> list[str]:
    """Prints the figures, and returns what did not stay flat."""
    with instant_world(spares=2) as world:
        stdio, served = errand_mcp(world), Served(world)
        http = Http(served)
        http.greet_mcp()
        acp = Acp(world, "demo")
        over_stdio, *over_http = (
            partial(door.run, provider="demo")
            for door in (Mcp(world, "MCP", stdio), Mcp(world, "MCP", http), Rest(world, http))
        )
        doors: dict[str, tuple[int, Sequence[Run]]] = {
            "mcp": (stdio.process.pid, [over_stdio]),
            "serve": (served.running.process.pid, over_http),
            "acp": (acp.server.process.pid, [acp.run_and_close]),
        }
        samples: dict[str, list[Sample]] = {name: [] for name in doors}
        with ThreadPoolExecutor() as pool:
            for _ in range(SAMPLES):
                run = partial(run_tasks, tasks // SAMPLES)
                list(pool.map(run, (ways for _, ways in doors.values())))
                for name, (pid, _) in doors.items():
                    samples[name].append(sample(world, psutil.Process(pid)))

    head = ["After tasks", *(f"`{n}` {unit}" for n in doors for unit in ("MiB", "descriptors"))]
    rows = [
        [f"{(number + 1) * (tasks // SAMPLES):,}"]
        + [cell for one in taken for cell in (f"{one.memory / MIB:.1f}", str(one.descriptors))]
        for number, taken in enumerate(zip(*samples.values(), strict=True))
    ]
    print_table("Resident memory and open descriptors", head, rows)
    return [f"{name}: {fault}" for name, taken in samples.items() for fault in growth(taken)]


def run_tasks(count: int, ways: Sequence[Run]) -> None:
    for number in range(count):
        ways[number % len(ways)]("Hi")


def sample(world: World, door: psutil.Process) -> Sample:
    # At rest, each door has one spare: a guard and a supervisor.
    wait_until(lambda: len(world.processes("__supervise")) <= 4, "the tasks' processes to end")
    return Sample(door.memory_info().rss, door.num_fds(), door.num_threads(), len(door.children()))


def growth(samples: list[Sample]) -> list[str]:
    """Compares lows, since a sample may catch a connection or a spare in passing."""
    early, late = samples[WARM_SAMPLES - 1 : WARM_SAMPLES + 1], samples[-2:]
    faults = []
    for field, slack in {
        "memory": MOST_GROWTH,
        "descriptors": 2,
        "threads": 2,
        "children": 2,
    }.items():
        before, after = (min(getattr(one, field) for one in part) for part in (early, late))
        if after > before + slack:
            faults.append(f"{field} grew from {before:,} to {after:,}")
    return faults
