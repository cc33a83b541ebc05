"""Times `errand serve`: from an agent's word to the browser, to 100 streams, and at scale."""

import re
import selectors
import socket
import statistics
import sys
import time
from contextlib import ExitStack
from typing import Any

from harness import World
from harness.served import Served, chromium
from timing import p99, print_table, repeat

STREAMS = 100
STAMPS = 100
HISTORY = 100_000

# An ACP agent that says the time. Its pauses outlast the 25 ms for which a supervisor gathers
# events, so each stamp waits all of that: the worst case.
CLOCK_AGENT = f"""\
import json, sys, time

def send(**message):
    print(json.dumps(dict(jsonrpc="2.0", **message)), flush=True)

for request in map(json.loads, sys.stdin):
    if request["method"] == "session/prompt":
        time.sleep(1)
        for _ in range({STAMPS}):
            content = dict(type="text", text=f"<{{time.time() * 1000}}>\\n")
            update = dict(sessionUpdate="agent_message_chunk", content=content)
            send(method="session/update", params=dict(sessionId="s", update=update))
            time.sleep(0.06)
    send(id=request["id"], result=dict(protocolVersion=1, sessionId="s", stopReason="end_turn"))
"""

# Resolves to how old each stamp was at the start of the frame that drew it.
WATCH_STAMPS = """count => new Promise(resolve => {
    const ages = new Map();
    const look = () => {
        const text = document.querySelector('.blocks')?.textContent ?? '';
        for (const [, at] of text.matchAll(/<([\\d.]+)>/g)) {
            if (!ages.has(at)) ages.set(at, Date.now() - at);
        }
        if (ages.size < count) requestAnimationFrame(look);
        else resolve([...ages.values()]);
    };
    look();
})"""

# Resolves to the length of each frame while an element scrolls by some pixels a frame.
SCROLL = """async (element, pixels) => {
    const frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 300; ) {
        element.scrollTop += pixels;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def report(rounds: int) -> None:
    rows: list[list[str | float]] = [
        [name, statistics.median(taken), p99(taken) if len(taken) >= STAMPS else ""]
        for name, taken in measure(rounds).items()
    ]
    print_table("The dashboard (ms)", ["", "Median", "p99"], rows)


def measure(rounds: int) -> dict[str, list[float]]:
    with chromium() as browser, World(behind_proxy=False) as world:
        command = [sys.executable, "-c", CLOCK_AGENT]
        world.configure(providers={"clock": {"protocol": "acp", "command": command}})
        served = Served(world)
        figures = {f"An agent's word to {STREAMS} streams": to_streams(served)}
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.goto(served.sign_in_link())
        page.get_by_text("Live").wait_for()
        page.goto(start_clock(served))
        figures["An agent's word to the browser"] = page.evaluate(WATCH_STAMPS, STAMPS)
        return figures | at_scale(served, page, rounds)


def start_clock(served: Served) -> str:
    request = {"provider": "clock", "prompt": "Tell the time.", "cwd": str(served.world.repo)}
    return str(served.api("tasks", request)["dashboard_url"])


def to_streams(served: Served) -> list[float]:
    """The age of every stamp as it reached every stream."""
    request = (
        "GET /api/agents/stream HTTP/1.0\r\nHost: localhost\r\n"
        f"Authorization: Bearer {served.token}\r\n\r\n"
    )
    ages: list[float] = []
    with ExitStack() as streams, selectors.DefaultSelector() as selector:
        for _ in range(STREAMS):
            stream = streams.enter_context(socket.create_connection(("127.0.0.1", served.port)))
            stream.sendall(request.encode())
            assert b" 200 " in stream.recv(4096)
            selector.register(stream, selectors.EVENT_READ, (stream, bytearray()))
        start_clock(served)
        while len(ages) < STREAMS * STAMPS:
            ready = selector.select(timeout=30)
            assert ready, f"only {len(ages)} stamps arrived"
            for stream, unread in (key.data for key, _ in ready):
                unread += stream.recv(1 << 16)
                lines, _, unread[:] = unread.rpartition(b"\n")
                now = time.time() * 1000
                ages += [now - float(at) for at in re.findall(rb"<([\d.]+)>", lines)]
    return ages


def at_scale(served: Served, page: Any, rounds: int) -> dict[str, list[float]]:
    served.add_history(tasks=HISTORY, events=HISTORY)

    def open_task() -> None:
        page.goto("about:blank")
        page.goto(f"{served.url}/agents#/tasks/old-{HISTORY}")
        page.get_by_text(f"step {HISTORY}.").wait_for()

    def list_tasks(query: str) -> list[float]:
        return repeat(lambda: served.api(f"tasks?{query}"), rounds)

    return {
        f"Open a transcript of {HISTORY:,} events": repeat(open_task, rounds),
        "A frame, scrolling it": page.locator(".scroller").evaluate(SCROLL, -200),
        f"A frame, scrolling {HISTORY:,} tasks": page.locator(".rows").evaluate(SCROLL, 200),
        "200 of those tasks, from the middle": list_tasks("limit=200&before=old-50000"),
        "A search that matches none of them": list_tasks("search=absent"),
    }
