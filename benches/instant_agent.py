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


def take_turn(session: str, prompt: str) -> str:
    order = json.JSONDecoder().raw_decode(prompt.rpartition("Do this:\n")[2])[0]
    if "write" in order:
        Path(order["write"]).write_text(f"{time.time()}\n")
    if "ask" in order:
        call = {"toolCallId": "call", "kind": "execute", "title": "A command"}
        options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        asked = {"sessionId": session, "toolCall": call, "options": options}
        send(id="ask", method="session/request_permission", params=asked)
        sys.stdin.readline()
    piece = str(time.time()) if "stamp" in order else order.get("say", "x" * order.get("size", 2))
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": piece}}
    params = {"sessionId": session, "update": update}
    send(order.get("chunks", 1), method="session/update", params=params)
    if "hold" in order:
        sys.stdin.readline()
        return "cancelled"
    return "end_turn"


for request in map(json.loads, sys.stdin):
    result: dict[str, Any] = {}
    match request.get("method"):
        case "initialize":
            result = {"protocolVersion": 1, "agentCapabilities": ABILITIES}
        case "session/new" | "session/fork":
            result = {"sessionId": os.urandom(8).hex()}
        case "session/prompt":
            turn = request["params"]
            reason = take_turn(turn["sessionId"], turn["prompt"][0]["text"])
            result = {"stopReason": reason, "usage": USAGE}
    if "id" in request:
        send(id=request["id"], result=result)
