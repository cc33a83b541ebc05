"""An ACP agent that takes no time to think. Its order is the JSON after `Do this:` in a prompt.

| Field            | It then                                                    |
| `chunks`, `size` | answers in so many pieces of so many bytes                 |
| `say`, `stamp`   | answers with that text, or with the time                   |
| `write`          | edits that file first                                      |
| `hold`           | ends its turn only when that is cancelled                  |
| `ask`            | asks for a permission, and ends its turn after the verdict |
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ABILITIES = {
    "loadSession": True,
    "sessionCapabilities": {"resume": {}, "fork": {}},
    "promptCapabilities": {"image": True},
}
USAGE = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}


def send(times: int = 1, **message: Any) -> None:
    sys.stdout.write((json.dumps({"jsonrpc": "2.0", **message}) + "\n") * times)
    sys.stdout.flush()


def say(session: str, text: str, times: int = 1) -> None:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(times, method="session/update", params={"sessionId": session, "update": update})


def take_turn(session: str, order: Any) -> str:
    if "write" in order:
        Path(order["write"]).write_text(f"{time.time()}\n")
    if "ask" in order:
        call = {"toolCallId": "call", "kind": "execute", "title": "A command"}
        options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        asked = {"sessionId": session, "toolCall": call, "options": options}
        send(id="ask", method="session/request_permission", params=asked)
        sys.stdin.readline()
    piece = str(time.time()) if "stamp" in order else order.get("say", "x" * order.get("size", 2))
    say(session, piece, order.get("chunks", 1))
    if "hold" in order:
        sys.stdin.readline()
        return "cancelled"
    return "end_turn"


def serve(take_turn: Callable[[str, Any], str], usage: Any = None) -> None:
    """`take_turn` gets a session and its order, and returns the reason to stop."""
    for request in map(json.loads, sys.stdin):
        result: dict[str, Any] = {}
        match request.get("method"):
            case "initialize":
                result = {"protocolVersion": 1, "agentCapabilities": ABILITIES}
            case "session/new" | "session/fork":
                result = {"sessionId": os.urandom(8).hex()}
            case "session/prompt":
                turn = request["params"]
                text = turn["prompt"][0]["text"].rpartition("Do this:\n")[2]
                reason = take_turn(turn["sessionId"], json.JSONDecoder().raw_decode(text)[0])
                result = {"stopReason": reason, "usage": usage}
        if "id" in request:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    serve(take_turn, USAGE)
