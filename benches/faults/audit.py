"""The promises as checks on the evidence. Each yields what breaks it."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator

from doors import FINAL_STATES

from .evidence import Evidence
from .jobs import TIMEOUT, Job
from .saboteur import COMMAND, COMMAND_SERVER, KEEPER, RELAY

# Seconds. The stop ladder takes 4.75, and the rest is room for a busy machine. An agent that
# nobody stops works for 100 or for ever.
MOST_OVERRUN = 45
EDITED_FILES = 6


def lost(evidence: Evidence) -> Iterator[str]:
    stored = {task["id"] for _, task in evidence.tasks}
    keys = {key for key, _ in evidence.tasks}
    for key, job in evidence.jobs.items():
        if job.task_id and job.task_id not in stored:
            yield f"{key} was accepted, and is not in the store"
        elif evidence.accounts[key].starts and key not in keys:
            yield f"{key} reached an agent, and is not in the store"


def run_twice(evidence: Evidence) -> Iterator[str]:
    stored = Counter(key for key, _ in evidence.tasks)
    for key in evidence.jobs:
        if max(stored[key], evidence.accounts[key].starts) > 1:
            yield f"{key} is stored {stored[key]} times, and began {evidence.accounts[key].starts}"


def unfinished(evidence: Evidence) -> Iterator[str]:
    for key, task in evidence.tasks:
        if task["state"] not in FINAL_STATES or task["finished"] is None:
            yield f"{key} is still {task['state']}"


def untrue(evidence: Evidence) -> Iterator[str]:
    for key, task in evidence.tasks:
        job, has_answered = evidence.jobs[key], evidence.accounts[key].has_answered
        if task["state"] == "succeeded" and not (has_answered and task["answer"] == key):
            yield f"{key} succeeded without its answer"
        if job.result and job.result["state"] != task["state"]:
            yield f"{key} is {task['state']}, and its client was told {job.result['state']}"
        if task["finished"] and task["code"] not in possible_errors(evidence, job, task):
            yield f"{key} ({job.kind}) ended with {task['code']} for no reason: {task['message']}"
        # No signal harms the store, so no process may have found it unusable.
        yield from [f"{key}: {error}" for error in job.errors if "storage_failed" in error][:1]


def possible_errors(evidence: Evidence, job: Job, task: sqlite3.Row) -> set[str]:
    codes = {job.kind}
    killed = evidence.killed.get(task["supervisor"], [])
    if "Supervisor" in killed:
        # Between its fork and its start, an agent or git looks like its supervisor.
        codes |= {"orphaned", "agent_crashed", "git_failed"}
    if "Agent" in killed:
        codes |= {"agent_crashed"}
    if KEEPER in killed or COMMAND_SERVER in killed:
        # The sandbox may not have been up yet.
        codes |= {"agent_crashed", "internal"}
    if RELAY in killed or COMMAND in killed:
        # It may have been undoing a check.
        codes |= {"internal"}
    took = task["finished"] - (task["started"] or task["finished"])
    codes |= {"timed_out"} if took >= timeout(job) else set()
    return codes | ({"stalled"} if took >= TIMEOUT else set())


def timeout(job: Job) -> int:
    return TIMEOUT if job.door == "ACP" else int(job.options.get("timeout", f"{TIMEOUT}s")[:-1])


def overruns(evidence: Evidence) -> Iterator[tuple[str, str, float]]:
    """For each task and limit, the seconds from the limit to the agent's last spending."""
    for key, task in evidence.tasks:
        if last := evidence.accounts[key].last_spend:
            yield key, "its deadline", last - (task["started"] or 0) - timeout(evidence.jobs[key])
            if task["cancelled"]:
                yield key, "a cancel", last - task["cancelled"]
            if reached_cap := evidence.accounts[key].reached_cap:
                yield key, "its cap", last - reached_cap


def overspent(evidence: Evidence) -> Iterator[str]:
    for key, limit, seconds in overruns(evidence):
        if seconds > MOST_OVERRUN:
            yield f"{key} still spent {seconds:.0f} s after {limit}"
    for key, task in evidence.tasks:
        account = evidence.accounts[key]
        # A success is told before the agent has wound down.
        last = account.last_spend if task["state"] == "succeeded" else account.last_sign_of_life
        # The store rounds down to the millisecond.
        if task["finished"] and last > task["finished"] + 0.001:
            yield f"{key} was at work {last - task['finished']:.3f} s after it was {task['state']}"


def left_behind(evidence: Evidence) -> Iterator[str]:
    yield from (f"process {pid} is left: {line}" for pid, line in evidence.processes.items())
    yield from (f"{path} is left" for path in evidence.files)
    yield from (f"a mount is left: {mount}" for mount in evidence.mounts)
    if evidence.open_connections:
        yield f"{evidence.open_connections} connections through the proxy are left"


def spoiled(evidence: Evidence) -> Iterator[str]:
    for key, task in evidence.tasks:
        if (patch := evidence.patches.get(key)) is None:
            continue
        deeds, end = evidence.accounts[key].deeds, f"{task['state']}, check {task['check_state']}"
        if "edits" in deeds and patch.count(f"+{key}") != EDITED_FILES:
            yield f"{key} ({end}) has {patch.count(f'+{key}')} of its {EDITED_FILES} edits"
        if ("fixes" in deeds or task["check_state"] == "passed") and "work/fixed" not in patch:
            yield f"{key} ({end}) lacks its fix"
        if "litter" in patch:
            yield f"{key} ({end}) has what its check wrote among its changes"


def leaked(evidence: Evidence) -> Iterator[str]:
    yield from (f"task number {task} holds a reservation" for task in evidence.reservations)
    for budget in (one for account in evidence.usage["accounts"] for one in account["budgets"]):
        if budget["reserved"]:
            yield f"`errand usage` shows {budget['reserved']} tokens as reserved"


def miscounted(evidence: Evidence) -> Iterator[str]:
    for key, task in evidence.tasks:
        account, result = evidence.accounts[key], evidence.jobs[key].result
        if account.starts and task["incomplete"] is None:
            yield f"{key} reached its agent, and has no row in the ledger"
        elif task["tokens"] > account.tokens or (
            task["tokens"] < account.tokens and not task["incomplete"]
        ):
            yield f"{key} spent {account.tokens}, and the ledger says {task['tokens']:.0f}"
        if result and tokens(result["usage"]) != task["tokens"]:
            yield f"{key} has {task['tokens']:.0f} in the ledger, and was told {result['usage']}"
    in_ledger = sum(task["tokens"] for _, task in evidence.tasks)
    if (reported := tokens(evidence.usage["total"])) != in_ledger:
        yield f"`errand usage` says {reported} tokens, and the tasks' rows {in_ledger:.0f}"


def tokens(usage: dict[str, int | None]) -> int:
    return (usage.get("input_tokens") or 0) + (usage.get("output_tokens") or 0)


CHECKS: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "Accepted tasks that were lost": lost,
    "Tasks that were stored or begun twice": run_twice,
    "Tasks that never ended": unfinished,
    "Outcomes that were untrue or had no cause": untrue,
    "Work after an end, a cancel, a deadline or a cap": overspent,
    "Processes, mounts, connections and files left behind": left_behind,
    "Edits that were lost, or mixed with a check's": spoiled,
    "Leaked reservations": leaked,
    "Ledger rows that differ from the agent's account": miscounted,
    "Damage to the database": lambda evidence: iter(evidence.damage),
}


def audit(evidence: Evidence) -> dict[str, list[str]]:
    return {name: list(check(evidence)) for name, check in CHECKS.items()}
