"""An ACP agent that takes no time to think. Its order is the JSON after `Do this:` in a prompt.

| Field            | It then                                                    |
| `chunks`, `size` | answers in so many pieces of so many bytes                 |
| `say`, `stamp`   | answers with that text, or with the time                   |
| `write`          | edits that file first                                      |
| `commands`       | runs so many empty commands, and says their median in ms   |
| `run`, `times`   | runs that command so often, and says how its output ends   |
| `shell`, `times` | does the same through errand's shell tool                  |
| `count`          | says how often its prompt has that text before the order   |
| `hold`           | ends its turn only when that is cancelled                  |
| `tool`           | calls that tool of its session's MCP server first          |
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
    "sessionCapabilities": {"resume": {}, "fork": {}, "list": {}},
    "mcpCapabilities": {"http": True},
    "promptCapabilities": {"image": True},
}
USAGE = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
LISTED_THREADS = 100
KEPT_OUTPUT = 500

servers: list[Any] = []


def send(times: int = 1, **message: Any) -> None:
    sys.stdout.write((json.dumps({"jsonrpc": "2.0", **message}) + "\n") * times)
    sys.stdout.flush()


def say(session: str, text: str, times: int = 1) -> None:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(times, method="session/update", params={"sessionId": session, "update": update})


def call_tool(name: str, **arguments: str) -> str:
    # `http.client` would take longer to import than the task takes.
    import _socket

    [server] = servers
    address, _, path = server["url"].removeprefix("http://").partition("/")
    host, _, port = address.partition(":")
    params = {"name": name, "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {header["name"]: header["value"] for header in server["headers"]}
    headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
    headers |= {"Accept": "application/json, text/event-stream", "Host": address}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = _socket.socket()
    connection.connect((host, int(port)))
    connection.sendall(f"POST /{path} HTTP/1.0\r\n{head}\r\n{body}".encode())
    return b"".join(iter(lambda: connection.recv(4096), b"")).decode()


def run_command(line: str) -> str:
    """The end of its output."""
    reader, writer = os.pipe()
    to_pipe = [(os.POSIX_SPAWN_DUP2, writer, 1)]
    pid = os.posix_spawnp("bash", ["bash", "-c", line], os.environ, file_actions=to_pipe)
    os.close(writer)
    end = b""
    while piece := os.read(reader, 2**16):
        end = (end + piece[-KEPT_OUTPUT:])[-KEPT_OUTPUT:]
    os.close(reader)
    assert os.waitpid(pid, 0)[1] == 0, line
    return end.decode()


def time_commands(count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        os.waitpid(os.posix_spawnp("bash", ["bash", "-c", "true"], os.environ), 0)
        times.append(time.perf_counter() - start)
    return sorted(times)[count // 2] * 1000


def take_turn(session: str, order: Any) -> str:
    if "commands" in order:
        order["say"] = str(time_commands(order["commands"]))
    if "tool" in order:
        assert f"ran {order['tool']}" in call_tool(order["tool"])
    for _ in range(order.get("times", 1)):
        if "run" in order:
            order["say"] = run_command(order["run"])
        if "shell" in order:
            order["say"] = call_tool("shell", command=order["shell"])[-KEPT_OUTPUT:]
            assert "[exit status 0]" in order["say"], order["say"]
    if "write" in order:
        Path(order["write"]).write_text(f"{time.time()}\n")
    if "ask" in order:
        call = {"toolCallId": "call", "kind": "fetch", "title": "A page"}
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
                servers[:] = request["params"].get("mcpServers", [])
                result = {"sessionId": os.urandom(8).hex()}
            case "session/list":
                thread = {"cwd": request["params"]["cwd"], "title": "A thread"}
                ids = (f"thread-{number:03}" for number in range(LISTED_THREADS))
                result = {"sessions": [thread | {"sessionId": one} for one in ids]}
            case "session/prompt":
                turn = request["params"]
                preface, has_order, text = turn["prompt"][0]["text"].rpartition("Do this:\n")
                order = json.JSONDecoder().raw_decode(text)[0] if has_order else {}
                if "count" in order:
                    order["say"] = f"{preface.count(order['count'])} times"
                reason = take_turn(turn["sessionId"], order)
                result = {"stopReason": reason, "usage": usage}
        if "id" in request:
            send(id=request["id"], result=result)


if __name__ == "__main__":
    serve(take_turn, USAGE)
