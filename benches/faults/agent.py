"""An ACP agent that keeps its own account of what it was asked and what it spent.

Each line of the journal is `KEY WHAT TOKENS TIME`, written before errand hears of it.

| Field of the order    | It then                                                       |
| `responses`, `tokens` | makes so many responses of that cost, and answers with `key`  |
| `pause`               | takes so many seconds for each                                |
| `refuse`              | ends with a refusal                                           |
| `deaf`                | ignores a cancel, the end of its input and SIGTERM            |
| `child`               | leaves a descendant without a parent, which notes that it lives |
| `port`                | edits files and downloads from there, and fixes a failed check |
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from typing import Any

sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from instant_agent import say, send, serve

JOURNAL = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
# A second turn is about a failed check.
first_order: dict[str, Any] = {}


def note(key: str, what: str, tokens: int = 0) -> None:
    os.write(JOURNAL, f"{key} {what} {tokens} {time.time()}\n".encode())


def leave_descendant(key: str) -> None:
    if os.fork():
        return
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.closerange(0, 3)
    if os.fork():
        os._exit(0)
    while True:
        note(key, "lingers")
        time.sleep(0.2)


def run(key: str, what: str, line: str) -> None:
    """errand relays the shell into the commands' room."""
    done = subprocess.run(["sh", "-ec", line], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    if done.returncode == 0:
        note(key, what)


def build(key: str, port: int, way: str) -> None:
    files = f"for name in a/0 a/1 a/2 b/0 b/1; do echo {key} > work/$name; done"
    run(key, "edits", f"mkdir -p work/a work/b; {files}; echo {key} >> README.md")
    run(key, "detaches", "setsid sleep 1000 > /dev/null 2>&1 &")
    run(key, "downloads", f"curl --silent --fail {way} http://localhost:{port}/")


def take_turn(session: str, order: Any) -> str:
    if first_order:
        run(first_order["key"], "fixes", "touch work/fixed")
        say(session, first_order["key"])
        return "end_turn"
    first_order.update(order)
    key, is_deaf = order["key"], order.get("deaf")
    note(key, "starts")
    if "port" in order:
        build(key, order["port"], order["way"])
    if is_deaf:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if order.get("child"):
        leave_descendant(key)
    for _ in range(order["responses"]):
        if select.select([] if is_deaf else [sys.stdin], [], [], order["pause"])[0]:
            return "cancelled"
        note(key, "spends", order["tokens"])
        usage = {"sessionId": session, "inputTokens": order["tokens"] - 1, "outputTokens": 1}
        # Real agents too work on when nobody listens.
        with contextlib.suppress(BrokenPipeError):
            send(method="_errand/usage", params=usage)
    say(session, key)
    if order.get("refuse"):
        return "refusal"
    note(key, "answers")
    return "end_turn"


serve(take_turn)
