"""`errand serve` in a world, and a browser for its dashboard."""

import json
import shutil
import site
import sqlite3
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from . import lab
from .waiting import wait_until
from .world import World

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

MANY = "WITH RECURSIVE many(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM many WHERE n < :count) "


class Served:
    def __init__(self, world: World) -> None:
        self.world = world
        self.port = 0
        self.start()
        self.token = world.errand("token").ok().stdout.strip()

    def start(self) -> None:
        """After `kill`, it comes back on the same port."""
        running = self.running = self.world.start_errand("serve", "--json", f"--port={self.port}")

        def listens() -> bool:
            assert running.process.poll() is None, f"the server ended: {running.wait()}"
            return running.stdout.endswith("\n")

        wait_until(listens, "the server to listen")
        self.url: str = json.loads(running.stdout)["url"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self) -> None:
        self.running.process.kill()
        self.running.wait()

    def api(self, path: str, body: Any = None) -> Any:
        """GET, or POST if there is a body."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/agents/{path}", data, headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def sign_in_link(self) -> str:
        return self.world.errand("serve", "--link", "--json").ok().json["sign_in_url"]

    def add_history(self, tasks: int, events: int) -> None:
        """Store ended tasks `old-1` and up, and give the newest a transcript of that many events.

        Event N is a line of text or a tool call that holds `step N.`
        """
        with closing(sqlite3.connect(self.world.state_dir / "errand.db")) as store, store:
            now = int(time.time() * 1000)
            store.execute(
                MANY + "INSERT INTO tasks (id, supervisor, fingerprint, state, provider, access,"
                " description, parent, created_at, started_at, finished_at)"
                " SELECT 'old-' || n, '', '', 'succeeded', 'demo', 'read', 'Task number ' || n,"
                " 'cli', :now, :now, :now FROM many",
                {"count": tasks, "now": now},
            )
            [newest] = store.execute("SELECT max(seq) FROM tasks").fetchone()
            spec = {"version": 2, "head": {"prompt": "A long task."}, "options": {}}
            stored = (newest, json.dumps(spec).encode())
            store.execute("INSERT INTO texts VALUES (?, 'spec', 0, ?)", stored)
            store.execute(
                MANY + "INSERT INTO events (task, at, kind, text) SELECT :task, :now,"
                " iif(n % 4 = 1, 'tool', 'text'), iif(n % 4 = 1, 'Read step ' || n || '.',"
                " 'This is step ' || n || '.' || char(10)) FROM many",
                {"count": events, "task": newest, "now": now},
            )


def web_tool(name: str) -> Path:
    return lab.location("ERRAND_LAB") / "web/venv/bin" / name


@contextmanager
def chromium() -> Iterator[Any]:
    """Playwright's `Browser`, on the Chromium that is on PATH. Start it before any world."""
    site.addsitedir(str(next(web_tool("..").resolve().glob("lib/python*/site-packages"))))
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if not program:
        raise FileNotFoundError("chromium is not on PATH: run tests/real/install")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
