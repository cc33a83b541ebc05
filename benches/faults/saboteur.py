"""Kills and stops the processes of a world, and no others."""

import contextlib
import fcntl
import os
import random
import struct
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from signal import SIGCONT, SIGKILL, SIGSTOP, pidfd_send_signal

import psutil

from harness import World

from .building import CHECK, Origin
from .clients import OWNER_VARIABLE, SERVER, Client

KILL, PAUSE, STOP = "SIGKILL", "SIGSTOP, then SIGCONT", "SIGSTOP for good"
BLOWS = {KILL: 5, PAUSE: 3, STOP: 2}
PAIR, SPARE, WRITER = "Guard and supervisor", "Spare", "Holder of the write lock"
KEEPER, COMMAND_SERVER, RELAY, COMMAND = "Sandbox's keeper", "Command server", "Relay", "Command"
CHECKING, CONNECTION = "Supervisor during a check", "Connection through the proxy"
TARGETS = {"Door": 4, "Guard": 3, "Supervisor": 4, PAIR: 4, "Agent": 3, SPARE: 2, WRITER: 2}
TARGETS |= {KEEPER: 2, COMMAND_SERVER: 2, RELAY: 3, COMMAND: 2, CHECKING: 3, CONNECTION: 2}
PARTIAL_APPLY, APPLY, UNDO = "Partial apply", "Apply", "Undo"
OVERSEERS = ("Guard", "Supervisor")

# Seconds. No second server can start while one is stopped, so it is then killed.
SERVER_STOP = 3
# Seconds for which a strike waits for a target.
HUNT = 0.3
# SQLite's write lock is this byte of the `-shm` file.
WRITE_LOCK = 120
FLOCK = struct.Struct("hhqqi4x")


@dataclass(frozen=True)
class Strike:
    target: str
    # A second one for the second process of a pair.
    blows: list[str]
    delay: float
    pause: float
    pick: float


def draw_strike(chance: random.Random) -> Strike:
    [target] = chance.choices(list(TARGETS), list(TARGETS.values()))
    blows = chance.choices(list(BLOWS), list(BLOWS.values()), k=2)
    return Strike(target, blows, chance.uniform(0, 0.03), chance.uniform(0, 1.5), chance.random())


@dataclass(frozen=True)
class Victim:
    process: psutil.Process
    role: str
    # A door's client, or else the id of the supervisor that it belongs to.
    owner: str


class Saboteur:
    def __init__(self, world: World, clients: list[Client], origin: Origin) -> None:
        self._world, self._clients, self._origin = world, clients, origin
        self._timers: list[threading.Timer] = []
        self.tally = Counter[tuple[str, str]]()
        # The roles that were killed, by supervisor.
        self.killed: dict[str, list[str]] = {}

    def strike(self, strike: Strike) -> None:
        time.sleep(strike.delay)
        give_up = time.monotonic() + HUNT
        if strike.target == CONNECTION:
            while not (is_cut := self._origin.cut_one()) and time.monotonic() < give_up:
                time.sleep(0.01)
            self.tally[CONNECTION, KILL] += is_cut
            return
        while not (victims := self._choose(strike)) and time.monotonic() < give_up:
            time.sleep(0.01)
        for victim, blow in zip(victims, strike.blows, strict=False):
            if self._hit(victim, blow, strike.pause):
                self.tally[strike.target, blow] += 1

    def finish(self) -> None:
        for timer in self._timers:
            timer.join()

    def kill_doors(self) -> None:
        for victim in self.census():
            if victim.role == "Door":
                self._hit(victim, KILL, 0)

    def census(self) -> list[Victim]:
        return [one for process in self._world.family.alive() if (one := identify(process))]

    def _choose(self, strike: Strike) -> list[Victim]:
        if strike.target == WRITER:
            return self._find_writer()
        everyone = self.census()
        if strike.target == SPARE:
            spares = {marker.name for marker in (self._world.state_dir / "spares").glob("*")}
            fitting = [one for one in everyone if one.owner in spares]
        elif strike.target == CHECKING:
            checking = {one.owner for one in everyone if is_check(one.process)}
            fitting = [
                one for one in everyone if one.role == "Supervisor" and one.owner in checking
            ]
        else:
            role = "Supervisor" if strike.target == PAIR else strike.target
            fitting = [one for one in everyone if one.role == role]
        fitting = [one for one in fitting if not is_stopped(one.process)]
        if not fitting:
            return []
        chosen = fitting[int(strike.pick * len(fitting))]
        if strike.target != PAIR:
            return [chosen]
        pair = [one for one in everyone if one.owner == chosen.owner and one.role in OVERSEERS]
        # The guard first, or it would undo what is done to the supervisor.
        return sorted(pair, key=lambda one: one.role)

    def _find_writer(self) -> list[Victim]:
        """Stops it at once, since it holds the lock only for a moment."""
        query = FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, WRITE_LOCK, 1, 0)
        with (self._world.state_dir / "errand.db-shm").open("rb") as locks:

            def holder() -> int:
                return int(FLOCK.unpack(fcntl.fcntl(locks, fcntl.F_GETLK, query))[4])

            if not (pid := next(filter(None, (holder() for _ in range(5000))), 0)):
                return []
            with self._handle(pid) as handle:
                process = psutil.Process(pid)
                pidfd_send_signal(handle, SIGSTOP)
                victim = identify(process)
                if victim and holder() == pid:
                    return [victim]
                pidfd_send_signal(handle, SIGCONT)
        return []

    def _hit(self, victim: Victim, blow: str, pause: float) -> bool:
        if blow == KILL:
            self.killed.setdefault(victim.owner, []).append(victim.role)
        if not self._send(victim, SIGKILL if blow == KILL else SIGSTOP):
            return False
        if blow == PAUSE:
            self._send_later(victim, SIGCONT, pause)
        elif blow == STOP and victim.owner == SERVER:
            self._send_later(victim, SIGKILL, SERVER_STOP)
        elif blow == STOP and victim.role == "Door":
            self._clients[int(victim.owner)].abandon_door()
        return True

    def _send_later(self, victim: Victim, signal: int, delay: float) -> None:
        self._timers.append(threading.Timer(delay, self._send, (victim, signal)))
        self._timers[-1].start()

    def _send(self, victim: Victim, signal: int) -> bool:
        with self._handle(victim.process.pid) as handle:
            # That compares start times, so the handle is of the very process that was chosen.
            if victim.process.is_running():
                pidfd_send_signal(handle, signal)
                return True
        return False

    @contextlib.contextmanager
    def _handle(self, pid: int) -> Iterator[int]:
        """A pidfd, which names one process for good. It is -1, and useless, unless that is ours."""
        handle = -1
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            handle = os.pidfd_open(pid)
        try:
            with contextlib.suppress(OSError, psutil.Error):
                yield handle if self._world.family.has(pid) else -1
        finally:
            if handle >= 0:
                os.close(handle)


def identify(process: psutil.Process) -> Victim | None:
    with contextlib.suppress(psutil.Error, OSError):
        command, environment = process.cmdline(), process.environ()
        if command[1:2] == ["__supervise"]:
            # A process on its way to becoming either leads no session yet.
            is_guard = os.getsid(process.pid) == process.pid
            return Victim(process, "Guard" if is_guard else "Supervisor", command[2])
        if command[1:2] == ["__sandbox"]:
            # A forked keeper has its supervisor's environment, without the mark.
            above = identify(psutil.Process(process.ppid()))
            return above and Victim(process, role_in_sandbox(process), above.owner)
        if supervisor := environment.get("ERRAND_DELEGATED"):
            return Victim(process, role_in_sandbox(process), supervisor)
        if OWNER_VARIABLE in environment and process.ppid() == os.getpid():
            return Victim(process, "Door", environment[OWNER_VARIABLE])
    return None


def role_in_sandbox(process: psutil.Process) -> str:
    is_in_room = os.readlink(f"/proc/{process.pid}/ns/pid") != os.readlink("/proc/self/ns/pid")
    command = process.cmdline()
    if command[1:2] == ["__sandbox"]:
        return COMMAND_SERVER if is_in_room else KEEPER
    if is_in_room:
        return COMMAND
    return RELAY if command[:1] == ["sh"] or command[1:2] == ["__relay"] else "Agent"


def is_check(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(CHECK in word for word in process.cmdline())
    return False


def is_stopped(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.status() == psutil.STATUS_STOPPED)
    return False
