"""An ACP agent that keeps its own account of what it was asked and what it spent.

Each line of the journal is `KEY WHAT TOKENS TIME`, written before errand hears of it.

| Field of the order    | It then                                                       |
| `responses`, `tokens` | makes so many responses of that cost, and answers with `key`  |
| `pause`               | takes so many seconds for each                                |
| `refuse`              | ends with a refusal                                           |
| `deaf`                | ignores a cancel, the end of its input and SIGTERM            |
| `child`               | leaves a descendant without a parent, which notes that it lives |
"""

import contextlib
import os
import select
import signal
import sys
import time
from typing import Any

sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from instant_agent import say, send, serve

JOURNAL = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)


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


def take_turn(session: str, order: Any) -> str:
    key, is_deaf = order["key"], order.get("deaf")
    note(key, "starts")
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
