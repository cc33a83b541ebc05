"""Waiting for errand's processes to come to rest."""

import contextlib
import time
from pathlib import Path

import psutil

from .waiting import wait_until
from .world import World

# An agent that is starting runs for most of this time, and one that waits for a task hardly at all.
WINDOW = 0.15
MOST_BUSY = 0.05


def wait_for_rest(world: World) -> None:
    """Until the world's processes neither run, wait for a processor or the disk, start nor end."""

    def is_at_rest() -> bool:
        before = _threads(world)
        time.sleep(WINDOW)
        after = _threads(world)
        if before.keys() != after.keys() or any(state in "RD" for state, _ in after.values()):
            return False
        return sum(after[key][1] - before[key][1] for key in after) < WINDOW * MOST_BUSY

    wait_until(is_at_rest, "errand and its agents to come to rest")


def wait_for_spare(world: World) -> int:
    """The pid of the agent that waits for a task, once it has started and no task is left."""

    def find() -> int | None:
        wait_for_rest(world)
        spares = [marker.name for marker in (world.state_dir / "spares").glob("*")]
        supervisors = world.processes("__supervise")
        if len(spares) != 1 or not all(spares[0] in line for line in supervisors.values()):
            return None
        errands = supervisors | world.processes("__sandbox") | world.processes("__relay")
        children = (child.pid for pid in supervisors for child in psutil.Process(pid).children())
        return next((pid for pid in children if pid not in errands), None)

    return wait_until(find, "a spare")


def _threads(world: World) -> dict[Path, tuple[str, float]]:
    """Each thread's state, and the seconds for which it has run or waited to."""
    threads = {}
    for pid in world.processes():
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                state = (thread / "stat").read_text().rpartition(")")[2].split()[0]
                ran, waited, _ = map(int, (thread / "schedstat").read_text().split())
                threads[thread] = (state, (ran + waited) / 1e9)
    return threads
