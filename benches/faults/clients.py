"""Clients that see each job through, as a parent does whose door dies or hangs."""

import contextlib
import copy
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from acp_door import Acp
from doors import FINAL_STATES, Cli, Door, Mcp, Rest
from harness import World
from harness.served import Served
from rpc import Http, errand_mcp

from .jobs import Job

# In a door's environment: whose it is.
OWNER_VARIABLE = "CAMPAIGN_CLIENT"
SERVER = "serve"
MOST_TRIES = 30

Worker = Callable[[Job], None]


class Client:
    def __init__(self, door: str, connect: Callable[[], Worker]) -> None:
        self.door, self._connect = door, connect
        self.job: Job | None = None
        self._worker: Worker | None = None
        self._try_is_over = threading.Event()
        self._is_abandoned = False

    def abandon_door(self) -> None:
        """Goes on through a new door, and leaves the old one as it is."""
        self._is_abandoned = True
        self._try_is_over.set()

    def see_through(self, job: Job) -> str | None:
        """Returns why not, if the job never got through."""
        self.job = job
        job.door = self.door
        failure = self._try_often(job)
        self.job = None
        return failure

    def _try_often(self, job: Job) -> str | None:
        for _ in range(MOST_TRIES):
            succeeded: list[Worker] = []
            is_over = self._try_is_over = threading.Event()
            worker = None if self._is_abandoned else self._worker
            self._is_abandoned = False
            attempt = partial(self._try, worker, job, succeeded, is_over)
            # It stays blocked for good if its door does.
            threading.Thread(target=attempt, daemon=True).start()
            is_over.wait()
            self._worker = succeeded[0] if succeeded else None
            if succeeded:
                return None
            # A server takes a moment to come back.
            time.sleep(0.1)
        return f"{job.key} never got through {self.door}: {job.errors[-1:]}"

    def _try(
        self, worker: Worker | None, job: Job, succeeded: list[Worker], is_over: threading.Event
    ) -> None:
        try:
            worker = worker or self._connect()
            worker(job)
            succeeded.append(worker)
        except Exception as error:
            job.errors.append(repr(error))
        is_over.set()


def work_through(door: Door, job: Job) -> None:
    """Sends the job under its own id each time, which must never start it again."""
    try:
        job.task_id = door.start(job.prompt, id=job.key, **job.options)
    except AssertionError as failure:
        # A task that has failed by now comes back as an error, which is no refusal.
        if not re.search(rf"task_id\W+{job.key}", str(failure)):
            raise
        job.task_id = job.key
    if job.kind == "cancelled":
        time.sleep(job.cancel_after)
        door.cancel(job.key)
    while job.is_awaited and job.result is None:
        if (result := door.wait(job.key))["state"] in FINAL_STATES:
            job.result = result


def work_through_acp(door: Acp, job: Job) -> None:
    """A prompt has no id, so one that may have arrived is not sent again."""
    session = door.open_session()
    if not job.sending.acquire(blocking=False):
        return
    cancel = {"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}

    def send_cancel() -> None:
        with contextlib.suppress(OSError):
            door.server.exchange(cancel)

    if job.kind == "cancelled":
        threading.Timer(job.cancel_after, send_cancel).start()
    turn = {"sessionId": session, "prompt": [{"type": "text", "text": job.prompt}]}
    reply = door.server.exchange(
        {"jsonrpc": "2.0", "id": job.key, "method": "session/prompt", "params": turn}
    )
    if "result" in reply:
        job.result = reply["result"]["_meta"]["errand"]["result"]
        job.task_id = job.result["task_id"]
    else:
        job.task_id = reply["error"]["data"].get("task_id")
        assert job.task_id and reply["error"]["data"]["code"] != "storage_failed", reply


class Server:
    """The one `errand serve` that a state directory can have. It is started again when it dies."""

    def __init__(self, world: World) -> None:
        self._served, self._lock = Served(world), threading.Lock()

    def connect(self) -> Http:
        with self._lock:
            if self._served.running.process.poll() is not None:
                self._served.port = 0
                self._served.start()
            return Http(self._served)


def open_clients(world: World) -> list[Client]:
    """Nine clients of eight errand processes."""
    server = Server(owned(world, SERVER))

    def mcp_over_http(world: World) -> Worker:
        http = server.connect()
        http.greet_mcp()
        return partial(work_through, Mcp(world, "", http))

    doors: dict[str, tuple[int, Callable[[World], Worker]]] = {
        "CLI": (2, lambda world: partial(work_through, Cli(world))),
        "MCP": (3, lambda world: partial(work_through, Mcp(world, "", errand_mcp(world)))),
        "MCP over HTTP": (1, mcp_over_http),
        "REST": (1, lambda world: partial(work_through, Rest(world, server.connect()))),
        "ACP": (2, lambda world: partial(work_through_acp, Acp(world))),
    }
    clients: list[Client] = []
    for name, (count, connect) in doors.items():
        for _ in range(count):
            clients.append(Client(name, partial(connect, owned(world, len(clients)))))
    return clients


def owned(world: World, owner: Any) -> World:
    view = copy.copy(world)
    view.env = world.env | {OWNER_VARIABLE: str(owner)}
    return view
