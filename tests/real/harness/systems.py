"""The kinds of machine that errand runs on, as far as this one can play them."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import lab


@dataclass(frozen=True)
class System:
    backend: str | None  # what errand must find there
    without: tuple[str, ...] = ()  # the features that `without.c` takes away
    has_first_landlock: bool = False

    @property
    def has_mounts(self) -> bool:
        return self.backend == "namespaces"

    def wrap(self, errand: Path, folder: Path) -> Path:
        """A program that runs errand on such a system. Its files go into the folder."""
        if not self.without:
            return errand
        words = [str(compiled("without")), *self.without, "--", str(errand)]
        if self.has_first_landlock:
            words = [*preloading(compiled("first_landlock", "-shared", "-fPIC"), folder), *words]
        script = folder / "errand"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        script.chmod(0o755)
        return script


SYSTEMS = {
    "this": System("seatbelt" if sys.platform == "darwin" else "namespaces"),
    "no-namespaces": System("landlock", ("namespaces",)),
    "no-landlock": System("namespaces", ("landlock",)),
    "first-landlock": System("landlock", ("namespaces",), has_first_landlock=True),
    "no-sandbox": System(None, ("namespaces", "landlock")),
}


@cache
def compiled(name: str, *flags: str) -> Path:
    program = lab.location("ERRAND_SCRATCH") / f"{name}-{os.getpid()}"
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["cc", "-O", "-w", *flags, "-o", program, source], check=True)
    return program


def preloading(library: Path, folder: Path) -> list[str]:
    """errand clears its children's environment, so only a layer over /etc reaches them all."""
    layer = folder / "etc"
    layer.mkdir()
    (layer / "preloaded.so").write_bytes(library.read_bytes())
    (layer / "ld.so.preload").write_text("/etc/preloaded.so\n")
    mount = f'mount -t overlay -o lowerdir={layer}:/etc overlay /etc && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "preload"]
