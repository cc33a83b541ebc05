"""An ACP agent that takes no time to think. A prompt's last line is its order, as JSON.

`chunks` of `size` bytes make the answer, `write` names a file to edit first, and `stamp` makes
the answer the time at which it is sent.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

ABILITIES = {"loadSession": True, "sessionCapabilities": {"resume": {}, "fork": {}}}


def line(**message: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **message}) + "\n"


def answer(params: dict[str, Any]) -> None:
    text = params["prompt"][0]["text"]
    order = json.JSONDecoder().raw_decode(text, text.rindex("\n{") + 1)[0]
    if "write" in order:
        Path(order["write"]).write_text(f"{time.time()}\n")
    time.sleep(order.get("pause", 0))
    piece = str(time.time()) if "stamp" in order else order.get("say", "x" * order.get("size", 2))
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": piece}}
    params = {"sessionId": params["sessionId"], "update": update}
    sys.stdout.write(line(method="session/update", params=params) * order.get("chunks", 1))


for request in map(json.loads, sys.stdin):
    result: dict[str, Any] = {}
    match request.get("method"):
        case "initialize":
            result = {"protocolVersion": 1, "agentCapabilities": ABILITIES}
        case "session/new" | "session/fork":
            result = {"sessionId": os.urandom(8).hex()}
        case "session/prompt":
            answer(request["params"])
            usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
            result = {"stopReason": "end_turn", "usage": usage}
    if "id" in request:
        sys.stdout.write(line(id=request["id"], result=result))
    sys.stdout.flush()
