"""Starting commands, and finding every process that descends from them."""

import contextlib
import grp
import json
import os
import resource
import secrets
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from .waiting import PATIENCE, wait_until


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"stdout is not JSON: {self}") from None

    def ok(self) -> "Finished":
        assert self.code == 0, f"exit {self.code}\n{self.stdout}\n{self.stderr}"
        return self


@dataclass(frozen=True)
class Running:
    """A command in the background. Its output so far can be read at any time."""

    process: subprocess.Popen[bytes]
    streams: Path

    @property
    def stdout(self) -> str:
        return (self.streams / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self.streams / "stderr").read_text(errors="replace")

    def wait(self, timeout: float = PATIENCE) -> Finished:
        return Finished(self.process.wait(timeout), self.stdout, self.stderr)


class LimitMark:
    """A random value of a resource limit that affects only real-time scheduling.

    Unlike a variable, a process group or a parent, it survives `env -i`, `setsid` and orphaning,
    and no stranger has it.
    """

    def __init__(self) -> None:
        self._mark = 2**48 + secrets.randbits(48)
        _, hard = resource.getrlimit(resource.RLIMIT_RTTIME)
        resource.setrlimit(resource.RLIMIT_RTTIME, (self._mark, hard))

    def has(self, pid: int) -> bool:
        try:
            return resource.prlimit(pid, resource.RLIMIT_RTTIME)[0] == self._mark
        except (ProcessLookupError, PermissionError):
            return False


class GroupMark:
    """The group that `firewall.py` gave this run, since macOS shows no other process's limits."""

    def __init__(self) -> None:
        if os.getgid() in (known.gr_gid for known in grp.getgrall()):
            raise RuntimeError("this run has no group of its own: start it with tests/real/offline")
        if "PYTEST_XDIST_WORKER" in os.environ:
            raise RuntimeError("workers cannot tell their processes apart on macOS: leave `-n` out")
        self._earlier = set(psutil.process_iter())

    def has(self, pid: int) -> bool:
        try:
            process = psutil.Process(pid)
            return process.gids().real == os.getgid() and process not in self._earlier
        except psutil.Error:
            return False


class Family:
    """The processes that this one starts from now on, and their descendants."""

    def __init__(self) -> None:
        self.has = (GroupMark() if sys.platform == "darwin" else LimitMark()).has

    def alive(self) -> list[psutil.Process]:
        members = []
        for pid in set(psutil.pids()) - {os.getpid()}:
            with contextlib.suppress(psutil.Error):
                if self.has(pid):
                    process = psutil.Process(pid)
                    if process.status() != psutil.STATUS_ZOMBIE:
                        members.append(process)
        return members

    def end(self) -> None:
        wait_until(lambda: not self._kill_alive(), "leftover processes to die")

    def _kill_alive(self) -> list[psutil.Process]:
        members = self.alive()
        for process in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return members
