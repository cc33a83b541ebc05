"""Large work beside a tenth of it."""

import shutil
import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from acp_door import Acp
from doors import (
    INSTANT,
    INSTANT_STATE,
    Door,
    instant_command,
    instant_world,
    open_doors,
    order,
    succeeded,
)
from harness import World, wait_until
from harness.served import MANY
from rpc import Stdio
from timing import figure, interleave, print_table, timed, typical

MIB = 2**20
CROWDS = (20, 200)
PLAIN, BUDGETED = "A task", "A task under two budgets"
WRITE, READ = "A `write` task", "A `read` task"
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
        reads = (
            {task: partial(timed, partial(door.read_through, task)) for task in tasks}
            for door in doors
        )
        rows.append(
            ["Reading 8 MiB back", *(growth(*interleave(one, rounds).values()) for one in reads)]
        )
    print_table(f"Payloads (ms, {HEAD})", ["", *(door.name for door in doors), acp.name], rows)


def report_crowd(rounds: int) -> None:
    def compare(work: Callable[[int], float]) -> str:
        samplers = {count: partial(work, count) for count in CROWDS}
        return growth(*interleave(samplers, min(rounds, 3)).values())

    with instant_world() as world:
        doors = open_doors(world)
        runs = [partial(run_all, door) for door in doors] + [partial(run_turns, Acp(world, "demo"))]
        held = [partial(hold_all, door) for door in doors] + [partial(hold_turns, Acp(world))]
        held.append(partial(hold_alone, world))
        rows = [
            ["200 `demo` tasks, started and collected", *map(compare, runs)],
            ["200 tasks, until all run at once", *map(compare, held)],
        ]
    head = ["", *(door.name for door in doors), Acp.name, "The agents alone"]
    print_table(f"Simultaneous tasks (ms, {HEAD})", head, rows)


def run_all(door: Door, count: int) -> float:
    def start_and_collect() -> None:
        for task in [door.start("Hi", provider="demo") for _ in range(count)]:
            succeeded(door.wait(task))

    return timed(start_and_collect)


def run_turns(acp: Acp, count: int) -> float:
    sessions = [acp.open_session() for _ in range(count)]

    def start_and_collect() -> None:
        for session in sessions:
            acp.begin("Hi", session)
        for _ in sessions:
            acp.collect()

    return timed(start_and_collect)


def hold_all(door: Door, count: int) -> float:
    tasks: list[str] = []
    took = time_until_held(door.world, count, lambda prompt: tasks.append(door.start(prompt)))
    for task in tasks:
        door.cancel(task)
    assert all(door.wait(task)["state"] == "cancelled" for task in tasks)
    return took


def hold_turns(acp: Acp, count: int) -> float:
    sessions = [acp.open_session() for _ in range(count)]
    unused = iter(sessions)
    took = time_until_held(acp.world, count, lambda prompt: acp.begin(prompt, next(unused)))
    acp.cancel(*sessions)
    return took


def hold_alone(world: World, count: int) -> float:
    agents: list[Stdio] = []

    def start(prompt: str) -> None:
        agents.append(Stdio(world, *instant_command()))
        agents[-1].begin("session/prompt", sessionId="s", prompt=[{"text": prompt}])

    took = time_until_held(world, count, start)
    for agent in agents:
        agent.close()
    return took


def time_until_held(world: World, count: int, start: Callable[[str], None]) -> float:
    """Each agent leaves a file, since a look at every process would itself grow with the crowd."""
    wait_until(lambda: not world.processes("__supervise"), "the earlier tasks to end")
    marks = world.path(INSTANT_STATE) / "held"
    marks.mkdir(parents=True)

    def start_all() -> None:
        for number in range(count):
            start(order(write=str(marks / str(number)), hold=True))
        wait_until(lambda: len(list(marks.iterdir())) == count, "every agent")

    took = timed(start_all)
    shutil.rmtree(marks)
    return took


def report_history(rounds: int) -> None:
    operations: dict[str, Callable[[Door], Any]] = {
        "`list`": lambda door: door.list_tasks(),
        "`show`": lambda door: door.show("old-5000"),
        "`usage` over all of them": lambda door: door.usage(),
        PLAIN: lambda door: door.run(order()),
        BUDGETED: lambda door: door.run(order(), provider="budgeted"),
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
            taken = {
                name: [typical(partial(operate, door), rounds) for door in doors]
                for name, operate in operations.items()
            }
            for name, provider in ((PLAIN, INSTANT), (BUDGETED, "budgeted")):
                taken[name].append(typical(partial(Acp(world, provider).run, order()), rounds))
            sizes.append(taken)
    names = [*(door.name for door in doors), Acp.name]
    rows = [[name, *map(growth, sizes[0][name], sizes[1][name])] for name in operations]
    title = f"Over 100,000 tasks of today (ms, {HEAD})"
    print_table(title, ["", *names], rows)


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
    first: list[float] = []
    for count in (5_000, 50_000):
        with instant_world() as world:
            fill_repository(world, count)
            doors = open_doors(world)
            first.append(timed(partial(doors[0].run, order(), access="write")))
            taken = [time_worktree(door, min(rounds, 3)) for door in doors]
            sizes.append([*taken, time_turns(world, min(rounds, 3))])
    pairs = list(zip(*sizes, strict=True))
    rows = [
        [
            name,
            *(growth(small[name], large[name]) if name in small else "" for small, large in pairs),
        ]
        for name in sizes[0][0]
    ]
    rows.append(["The project's first `write` task, which makes the copy", growth(*first)])
    title = f"A repository of 50,000 files (ms, {HEAD})"
    print_table(title, ["", *(door.name for door in doors), Acp.name], rows)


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

    def start() -> float:
        asked = time.time()
        return (float(door.run(order(stamp=True), access="write")["output"]) - asked) * 1000

    def write() -> None:
        tasks.append(
            door.run(order(write=f"new-{door.name}-{len(tasks)}.txt"), access="write")["task_id"]
        )

    return {
        "`git worktree add` alone": typical(
            lambda: world.git("worktree", "add", "--detach", next(trees)), rounds
        ),
        "A `write` task, until its agent has the prompt": statistics.median(
            start() for _ in range(rounds)
        ),
        WRITE: typical(write, rounds),
        "Apply it": typical(lambda: door.apply(tasks.pop()), rounds),
        READ: typical(lambda: door.run(order()), rounds),
        "A `write` task with a check": typical(
            lambda: door.run(order(write="checked.txt"), access="write", check="true"), rounds
        ),
        "A review by two agents": typical(lambda: door.review(2), rounds),
    }


def time_turns(world: World, rounds: int) -> dict[str, float]:
    writing, reading = Acp(world, INSTANT, "--access=write"), Acp(world)
    return {
        WRITE: typical(partial(writing.run, order(write="new.txt")), rounds),
        READ: typical(partial(reading.run, order()), rounds),
    }
