"""Tests that change mounts, pids or the clock, in namespaces that end with them."""

import inspect
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .world import World

UNSHARE = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
# The shell stays as pid 1, and collects orphans.
UNDER_INIT = ["sh", "-c", '"$@"; exit', "init"]


def in_namespaces(test: Callable[[World], None]) -> Callable[[], None]:
    """Runs the test in a process of its own, with a world."""
    program = (
        f"from {test.__module__} import {test.__name__} as test\n"
        "from harness import World\n"
        "with World() as world: test.inside(world)"
    )

    def outside() -> None:
        command = [*UNSHARE, *UNDER_INIT, sys.executable, "-c", program]
        subprocess.run(command, cwd=Path(inspect.getfile(test)).parent, check=True)

    vars(outside)["inside"] = test
    return outside


class Clock:
    """The wall clock of every process that starts from now on. Only for use `in_namespaces`."""

    def __init__(self, world: World) -> None:
        self._offset, library, layer = (world.root / name for name in ("offset", "clock.so", "etc"))
        source = Path(__file__).with_name("clock.c")
        world.run(
            "cc", "-shared", "-fPIC", f'-DOFFSET="{self._offset}"', "-o", library, source
        ).ok()
        world.write(layer / "ld.so.preload", f"{library}\n")
        world.run("mount", "-t", "overlay", "-o", f"lowerdir={layer}:/etc", "overlay", "/etc").ok()

    def set_ahead(self, seconds: int) -> None:
        """Of the real time, which it is behind if that is negative."""
        draft = self._offset.with_suffix(".new")
        draft.write_text(str(seconds))
        draft.rename(self._offset)
