"""Runs jobs through every door under a saboteur, and audits what is left."""

import contextlib
import queue
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from harness import World, wait_until
from timing import print_table

from .audit import audit, overruns
from .building import serving_origin
from .clients import Client, open_clients
from .evidence import Evidence, edited_tasks, gather, open_store
from .jobs import Job, draw_job, spending_world
from .landing import Lander
from .planted import plant_faults
from .saboteur import (
    APPLY,
    BLOWS,
    OVERSEERS,
    PARTIAL_APPLY,
    TARGETS,
    UNDO,
    Saboteur,
    Strike,
    draw_strike,
)

STRIKES_PER_JOB = 0.6
# Seconds for which no job may get through, before the campaign counts as wedged.
MOST_STANDSTILL = 90
LANDINGS = [PARTIAL_APPLY, APPLY, UNDO]


def report(seed: int, count: int) -> list[str]:
    """Prints the figures, and returns the broken promises."""
    chance = random.Random(seed)
    with serving_origin() as origin, spending_world(port := origin.server_address[1]) as world:
        # Of one length, since the start of an id names a task too.
        jobs = [draw_job(chance, f"job-{number:07}", port) for number in range(count)]
        strikes = [draw_strike(chance) if chance.random() < STRIKES_PER_JOB else None for _ in jobs]
        start, clients = time.monotonic(), open_clients(world)
        saboteur = Saboteur(world, clients, origin)
        failures = run(clients, saboteur, list(zip(jobs, strikes, strict=True)))
        failures += wind_down(world, saboteur)
        evidence = gather(world, jobs, saboteur.killed, origin)
        lander = Lander(world, chance, saboteur.tally)
        failures += [
            wrong for task in edited_tasks(evidence) for wrong in lander.land_and_undo(task)
        ]
        found = audit(evidence)
        print(f"\nSeed {seed}: {len(evidence.tasks):,} tasks in {time.monotonic() - start:.0f} s.")
        print_figures(evidence, saboteur)
        failures += [failure for some in found.values() for failure in some]
        failures += untested(clients, evidence, saboteur)
        if failures:
            logs = sorted((world.state_dir / "logs").glob("*.log"))
            return failures + [line for log in logs for line in log.read_text().splitlines()]
        plant_faults(world, evidence)
        planted = audit(gather(world, jobs, saboteur.killed, origin))
    rows = [[name, str(len(found[name])), str(len(planted[name]))] for name in found]
    print_table("Checks", ["", "Found", "Found after planting faults"], rows)
    return [f"a planted fault was missed: {name}" for name, some in planted.items() if not some]


def run(
    clients: list[Client], saboteur: Saboteur, plan: list[tuple[Job, Strike | None]]
) -> list[str]:
    """Each client takes the next job, whose strike then falls on whatever runs."""
    waiting, due = plan[::-1], queue.Queue[Strike | None]()
    finished = queue.Queue[str | None]()

    def work(client: Client) -> None:
        with contextlib.suppress(IndexError):
            while True:
                job, strike = waiting.pop()
                if strike:
                    due.put(strike)
                finished.put(client.see_through(job))

    def sabotage() -> None:
        while strike := due.get():
            saboteur.strike(strike)

    for client in clients:
        threading.Thread(target=work, args=(client,), daemon=True).start()
    with ThreadPoolExecutor() as pool:
        sabotaging = pool.submit(sabotage)
        try:
            failures = [one for _ in plan if (one := finished.get(timeout=MOST_STANDSTILL))]
        except queue.Empty:
            failures = [f"no job got through for {MOST_STANDSTILL} s"]
            failures += describe_standstill(clients, saboteur)
        finally:
            waiting.clear()
            due.put(None)
        sabotaging.result()
    saboteur.finish()
    return failures


def describe_standstill(clients: list[Client], saboteur: Saboteur) -> Iterator[str]:
    """Who waits, and for which processes. Winding down wipes that out."""
    for number, client in enumerate(clients):
        if job := client.job:
            yield f"client {number} of {client.door} waits: {job}"
    for victim in saboteur.census():
        with contextlib.suppress(psutil.Error):
            yield f"{victim.role} of {victim.owner} is {victim.process.status()}"


def wind_down(world: World, saboteur: Saboteur) -> list[str]:
    """Whatever was stopped for good still is. The audit tells what does not come to pass."""

    def comes_to_pass(condition: Callable[[], bool]) -> bool:
        with contextlib.suppress(AssertionError):
            return wait_until(condition, timeout=MOST_STANDSTILL)
        return False

    def have_tasks_ended() -> bool:
        # A task whose supervisor died ends when it is next read.
        world.errand("list")
        with open_store(world) as store:
            return not store.execute("SELECT 1 FROM tasks WHERE finished_at IS NULL").fetchone()

    def are_only_the_unguarded_left() -> bool:
        saboteur.kill_doors()
        # With guard and supervisor both killed, only a reader can stop what an agent has left.
        killed = (saboteur.killed.get(one.owner, []) for one in saboteur.census())
        return all(sum(map(roles.count, OVERSEERS)) >= 2 for roles in killed)

    def is_all_swept() -> bool:
        world.errand("list")
        return not world.processes() and not any((world.state_dir / "run").iterdir())

    steps = {
        "tasks did not end while doors stayed stopped": have_tasks_ended,
        "processes did not end by themselves": are_only_the_unguarded_left,
        "`errand list` did not clean up after killed supervisors": is_all_swept,
    }
    return [failure for failure, condition in steps.items() if not comes_to_pass(condition)]


def untested(clients: list[Client], evidence: Evidence, saboteur: Saboteur) -> list[str]:
    """A door that took no task, or a fault that never landed, would pass every check."""
    served = {
        evidence.jobs[key].door for key, task in evidence.tasks if task["state"] == "succeeded"
    }
    landed = {part for strike in +saboteur.tally for part in strike}
    wanted = {client.door for client in clients} | {
        "Door",
        "Supervisor",
        "Agent",
        *BLOWS,
        *LANDINGS,
    }
    wanted |= {"downloads", "fixes", "passed"}
    landed |= {deed for account in evidence.accounts.values() for deed in account.deeds}
    landed |= {task["check_state"] for _, task in evidence.tasks}
    return [f"nothing was tested of: {name}" for name in sorted(wanted - served - landed)]


def print_figures(evidence: Evidence, saboteur: Saboteur) -> None:
    tally = saboteur.tally
    rows = [
        [target, *(str(tally[target, blow]) for blow in BLOWS)] for target in [*TARGETS, *LANDINGS]
    ]
    print_table(f"Faults ({tally.total():,} signals)", ["", *BLOWS], rows)

    ends = Counter((evidence.jobs[key].door, task["state"]) for key, task in evidence.tasks)
    doors, states = (sorted({end[side] for end in ends}) for side in (0, 1))
    rows = [[door, *(f"{ends[door, state]:,}" for state in states)] for door in doors]
    print_table("Outcomes", ["", *(f"`{state}`" for state in states)], rows)

    latest: dict[str, float] = {}
    for _, limit, seconds in overruns(evidence):
        latest[limit] = max(latest.get(limit, 0), seconds)
    whole = Counter(task["incomplete"] for _, task in evidence.tasks)
    rows = [
        ["Tasks whose ledger row must equal the agent's account", f"{whole[0]:,}"],
        ["Tasks whose row is marked `incomplete`, and must not exceed it", f"{whole[1]:,}"],
    ]
    for limit, seconds in sorted(latest.items()):
        rows.append([f"An agent's latest spending after {limit} (s)", f"{seconds:.1f}"])
    print_table("Spending", ["", ""], rows)
