"""JSON-RPC clients that add next to no time of their own, which an SDK's would."""

import http.client
import itertools
import json
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from harness import World
from harness.served import Served

CLIENT = {"name": "bench", "version": "1"}


class Rpc(ABC):
    def __init__(self) -> None:
        self._ids = itertools.count(1)

    @abstractmethod
    def exchange(self, message: dict[str, Any]) -> Any:
        """Send a message, and return its response if it is a request."""

    def _numbered(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def request(self, method: str, **params: Any) -> Any:
        response = self.exchange(self._numbered(method, params))
        assert "result" in response, response
        return response["result"]

    def greet_mcp(self, parent: str = CLIENT["name"]) -> None:
        client = CLIENT | {"name": parent}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """An MCP tool's structured content, or else its plain content."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result.get("structuredContent") or result["content"]


class Stdio(Rpc):
    def __init__(
        self,
        world: World,
        *command: str | Path,
        env: dict[str, str] | None = None,
        cwd: Path | None = None,
    ):
        super().__init__()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=world.env | (env or {}),
            cwd=cwd or world.repo,
        )
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout

    def send(self, message: dict[str, Any]) -> None:
        self._input.write(json.dumps(message).encode() + b"\n")
        self._input.flush()

    def begin(self, method: str, **params: Any) -> None:
        """Send a request, and leave its response to `next_response`."""
        self.send(self._numbered(method, params))

    def exchange(self, message: dict[str, Any]) -> Any:
        self.send(message)
        if "id" not in message:
            return None
        return next(one for one in iter(self.next_response, None) if one["id"] == message["id"])

    def next_response(self) -> Any:
        for line in self._output:
            reply = json.loads(line) if line.startswith(b"{") else {}
            if "id" in reply and "method" not in reply:
                return reply
        raise AssertionError(f"{self.process.args!r} ended without a response")

    def next_with(self, field: str, value: str) -> Any:
        """The next message in which the field has this value."""
        messages = map(json.loads, self._output)
        return next(message for message in messages if message.get(field) == value)

    def hang_up(self) -> None:
        """Let it leave by itself, with its children."""
        self.process.communicate()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Http(Rpc):
    """`errand serve`: REST, and MCP at /mcp."""

    def __init__(self, served: Served) -> None:
        super().__init__()
        self._port = served.port
        self._headers = {
            "Authorization": f"Bearer {served.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    def open(self, path: str, body: Any = None) -> http.client.HTTPResponse:
        """GET, or POST if there is a body."""
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        connection.request(method, path, data, self._headers)
        response = connection.getresponse()
        assert response.status < 300, response.read()
        return response

    def exchange(self, message: dict[str, Any]) -> Any:
        with self.open("/mcp", message) as response:
            if session := response.getheader("Mcp-Session-Id"):
                self._headers["Mcp-Session-Id"] = session
            for line in response:
                data = line.removeprefix(b"data:").strip()
                if data.startswith(b"{") and "method" not in (reply := json.loads(data)):
                    return reply
        return None


def mcp_server(world: World, *command: str | Path, env: dict[str, str] | None = None) -> Stdio:
    server = Stdio(world, *command, env=env)
    server.greet_mcp()
    return server


def errand_mcp(world: World, parent: str = CLIENT["name"]) -> Stdio:
    server = Stdio(world, world.binary, "mcp", "--wait", "5m")
    server.greet_mcp(parent)
    return server
