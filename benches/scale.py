"""Large work beside a tenth of it."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from doors import INSTANT, Acp, Door, instant_world, open_doors, order, succeeded
from harness import World, wait_until
from harness.served import MANY
from timing import figure, interleave, print_table, timed, typical

MIB = 2**20
CROWDS = (20, 200)
HEAD = "a tenth / all (growth)"


def growth(small: float, large: float) -> str:
    return f"{figure(small)} / {figure(large)} ({large / small:.1f}x)"


def report_payloads(rounds: int) -> None:
    # errand's own lines count towards a prompt's limit.
    payloads: dict[str, Callable[[int], str]] = {
        "A 1 MiB prompt": lambda part: order(padding=(MIB - 4096) // part),
        "An 8 MiB answer": lambda part: order(chunks=130 // part, size=8 * MIB // 130),
        "100,000 chunks": lambda part: order(chunks=100_000 // part, size=16),
    }
    times = min(rounds, 3)
    with instant_world() as world:
        doors, acp = open_doors(world), Acp(world)
        runners: list[Callable[[str], object]] = [*(door.run for door in doors), acp.run]
        rows = []
        for name, prompt in payloads.items():
            pairs = (
                [typical(partial(run, prompt(part)), times) for part in (10, 1)] for run in runners
            )
            rows.append([name, *(growth(*pair) for pair in pairs)])

        tasks = [doors[0].run(payloads["An 8 MiB answer"](part))["task_id"] for part in (10, 1)]
        assert all(door.read_through(tasks[1]) == 8 * MIB // 130 * 130 for door in doors)
        pairs = (
            [typical(partial(door.read_through, task), rounds) for task in tasks] for door in doors
        )
        rows.append(["Reading 8 MiB back", *(growth(*pair) for pair in pairs), ""])
    print_table(f"Payloads (ms, {HEAD})", ["", *(door.name for door in doors), acp.name], rows)


def report_crowd(rounds: int) -> None:
    def compare(work: Callable[[Door, int], float], door: Door) -> str:
        samplers = {count: partial(work, door, count) for count in CROWDS}
        return growth(*interleave(samplers, min(rounds, 3)).values())

    with instant_world() as world:
        doors = open_doors(world)
        runs, held = ([compare(work, door) for door in doors] for work in (run_all, hold_all))
    rows = [
        ["200 `demo` tasks, started and collected", *runs],
        ["200 tasks, until all run at once", *held],
    ]
    print_table(f"Simultaneous tasks (ms, {HEAD})", ["", *(door.name for door in doors)], rows)


def run_all(door: Door, count: int) -> float:
    def start_and_collect() -> None:
        for task in [door.start("Hi", provider="demo") for _ in range(count)]:
            succeeded(door.wait(task))

    return timed(start_and_collect)


def hold_all(door: Door, count: int) -> float:
    tasks: list[str] = []

    def start_all() -> None:
        tasks.extend(door.start(order(hold=True)) for _ in range(count))
        wait_until(lambda: len(door.world.processes("instant_agent")) == count, "every agent")

    took = timed(start_all)
    for task in tasks:
        door.cancel(task)
    assert all(door.wait(task)["state"] == "cancelled" for task in tasks)
    wait_until(lambda: not door.world.processes("__supervise"), "the tasks to end")
    return took


def report_history(rounds: int) -> None:
    operations: dict[str, Callable[[Door], Any]] = {
        "`list`": lambda door: door.list_tasks(),
        "`show`": lambda door: door.show("old-5000"),
        "`usage` over all of them": lambda door: door.usage(),
        "A task": lambda door: door.run(order()),
        "A task under two budgets": lambda door: door.run(order(), provider="budgeted"),
    }
    sizes = []
    for count in (10_000, 100_000):
        with instant_world() as world:
            budget = {"tokens": 10**12}
            limits = {"daily_cap": budget, "monthly_cap": budget}
            budgeted = {"extends": INSTANT, "account": "budgeted", **limits}
            budgeted |= {"meter": {"tokens": "per_response"}, "task_cap": {"tokens": 10**6}}
            world.configure(providers={"budgeted": budgeted})
            doors = open_doors(world)
            add_history(doors[0], count)
            assert doors[0].usage()["total"]["tasks"] == count + 1
            sizes.append(
                {
                    name: [typical(partial(operate, door), rounds) for door in doors]
                    for name, operate in operations.items()
                }
            )
    rows = [[name, *map(growth, sizes[0][name], sizes[1][name])] for name in operations]
    title = f"Over 100,000 tasks of today (ms, {HEAD})"
    print_table(title, ["", *(door.name for door in doors)], rows)


def add_history(door: Door, count: int) -> None:
    """Runs one task, and stores copies of it, with their spend, as `old-1` and up."""
    door.run(order())
    copies = {
        "tasks": {"seq": "n + 1", "id": "'old-' || n"},
        "ledger": {"task": "n + 1", "account": "'budgeted'"},
        "texts": {"task": "n + 1"},
    }
    with closing(sqlite3.connect(door.world.state_dir / "errand.db")) as store:
        with store:
            for table, changed in copies.items():
                columns = [column[1] for column in store.execute(f"PRAGMA table_info({table})")]
                values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
                select = f"SELECT {values} FROM many, {table}"
                store.execute(f"{MANY} INSERT INTO {table} {select}", {"count": count})
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def report_worktree(rounds: int) -> None:
    sizes = []
    for count in (5_000, 50_000):
        with instant_world() as world:
            fill_repository(world, count)
            doors = open_doors(world)
            sizes.append([time_worktree(door, min(rounds, 2)) for door in doors])
    rows = [
        [name, *(growth(small[name], large[name]) for small, large in zip(*sizes, strict=True))]
        for name in sizes[0][0]
    ]
    title = f"A repository of 50,000 files (ms, {HEAD})"
    print_table(title, ["", *(door.name for door in doors)], rows)


def fill_repository(world: World, count: int) -> None:
    for number in range(count):
        world.write(f"src/{number // 100}/{number}.txt", f"File {number}.\n")
    world.git("config", "gc.auto", "0")
    world.git("config", "maintenance.auto", "false")
    # Straight into one pack, as a clone would have them.
    world.git("-c", "core.bigFileThreshold=1", "add", "--all")
    world.commit()
    # git reads again every file that is as new as its index, to the second.
    time.sleep(1)
    world.git("status")


def time_worktree(door: Door, rounds: int) -> dict[str, float]:
    world = door.world
    tasks: list[str] = []
    trees = (world.root / f"tree-{door.name}-{number}" for number in range(rounds))

    def write() -> None:
        tasks.append(
            door.run(order(write=f"new-{door.name}-{len(tasks)}.txt"), access="write")["task_id"]
        )

    return {
        "`git worktree add` alone": typical(
            lambda: world.git("worktree", "add", "--detach", next(trees)), rounds
        ),
        "A `write` task": typical(write, rounds),
        "Apply it": typical(lambda: door.apply(tasks.pop()), rounds),
        "A `read` task": typical(lambda: door.run(order()), rounds),
    }
