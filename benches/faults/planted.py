"""Breaks every promise by force, after the audit, to show that each check can fail."""

import time

from harness import World

from .evidence import Evidence, edited_tasks, open_store
from .jobs import JOURNAL


def plant_faults(world: World, evidence: Evidence) -> None:
    """Each goes to a task of its own, which had succeeded."""
    sound = (
        (key, task["id"])
        for key, task in evidence.tasks
        if task["state"] == "succeeded" and evidence.jobs[key].task_id and not task["workspace"]
    )
    world.errand("discard", next(edited_tasks(evidence))).ok()
    seq = "(SELECT seq FROM tasks WHERE id = ?)"
    with open_store(world) as store:
        store.execute("PRAGMA foreign_keys = ON")
        for statement in (
            "DELETE FROM tasks WHERE id = ?",
            "UPDATE tasks SET finished_at = NULL WHERE id = ?",
            f"UPDATE texts SET body = x'' WHERE part = 'answer' AND task = {seq}",
            f"INSERT INTO reservations VALUES ({seq}, '', 'tokens', '', 0, 1, 0, 0)",
            f"UPDATE ledger SET input_tokens = input_tokens + 1 WHERE task = {seq}",
        ):
            store.execute(statement, (next(sound)[1],))
        # The index no longer fits its table.
        store.executescript(
            "PRAGMA writable_schema = ON; UPDATE sqlite_schema"
            " SET sql = replace(sql, '(state,', '(id,') WHERE name = 'tasks_by_state'"
        )
    with world.path(JOURNAL).open("a") as journal:
        journal.write(f"{next(sound)[0]} starts 0 0\n{next(sound)[0]} spends 0 {time.time()}\n")
    world.start("sleep", "600")
