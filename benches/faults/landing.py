"""Applies and undoes finished work, and kills errand in the middle of each step."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator

from harness import World

from .saboteur import APPLY, KILL, PARTIAL_APPLY, UNDO

STAGING = ".errand-apply-*"
# Seconds from the moment that a kill waits for.
MOST_DELAY = 0.004

Files = dict[str, bytes]


class Lander:
    def __init__(self, world: World, chance: random.Random, tally: Counter[tuple[str, str]]):
        self._world, self._chance, self._tally = world, chance, tally

    def land_and_undo(self, task: str) -> Iterator[str]:
        """Yields what went wrong. Each killed command is given again, as its user would."""
        clean = self._files()
        self._world.errand("apply", "--force", task).ok()
        whole = self._files()
        self._world.errand("apply", "--undo", task).ok()
        part = clean | {name: text for name, text in whole.items() if name.startswith("work/a/")}
        for step, arguments, wanted in (
            (PARTIAL_APPLY, ["--force", task, "--", "work/a"], part),
            (UNDO, ["--undo", task], clean),
            (APPLY, ["--force", task], whole),
            (UNDO, ["--undo", task], clean),
        ):
            self._kill_midway(step, arguments)
            again = self._world.errand("apply", *arguments)
            if wrong := sorted({name for name, _ in self._files().items() ^ wanted.items()}):
                yield f"{task}: {step} left {wrong[:3]} wrong: {again.stdout} {again.stderr}"
                self._world.git("checkout", "--", ".")
                self._world.git("clean", "-fdx")
                return

    def _kill_midway(self, step: str, arguments: list[str]) -> None:
        def is_staging() -> bool:
            return any(self._world.repo.glob(STAGING))

        def wait_for(condition: Callable[[], bool]) -> None:
            while process.poll() is None and not condition():
                pass

        process = self._world.start_errand("apply", *arguments).process
        match self._chance.choice(["before the files", "among the files", "after the files"]):
            case "before the files":
                time.sleep(self._chance.uniform(0, 0.05))
            case "among the files":
                wait_for(is_staging)
                wait_for(lambda: not is_staging() or any(self._world.repo.glob(f"{STAGING}/old")))
                time.sleep(self._chance.uniform(0, MOST_DELAY))
            case _:
                wait_for(is_staging)
                wait_for(lambda: not is_staging())
        process.kill()
        self._tally[step, KILL] += process.wait() < 0

    def _files(self) -> Files:
        repo = self._world.repo
        paths = (path.relative_to(repo) for path in repo.rglob("*") if path.is_file())
        return {str(path): (repo / path).read_bytes() for path in paths if path.parts[0] != ".git"}
