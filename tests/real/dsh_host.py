"""The real `dsh web` with errand's host plugin loaded, and a client for the plugin's socket."""

import http.client
import json
import secrets
import socket
import uuid
from pathlib import Path
from typing import Any

from harness import World, wait_until
from harness.processes import Running
from harness.waiting import PATIENCE

PLUGIN = Path(__file__).resolve().parents[2] / "providers/dsh-host/index.mjs"
USUAL_NAME = "dsh-mcp"


class RefusedError(Exception):
    """Reads as `<HTTP status> <code>: <message>`."""


class Bridge:
    """A private state directory, by default the usual one. Keywords replace config keys."""

    def __init__(self, world: World, name: str = USUAL_NAME, **keys: Any) -> None:
        self.state = world.home / f".{name}-state"
        self.workspaces = world.home / f".{name}-work"
        self.socket = self.state / "bridge.sock"
        self.token = secrets.token_hex(32)
        self.state.mkdir(mode=0o700)
        self.workspaces.mkdir(mode=0o700)
        config = {
            "version": 1,
            "stateDir": str(self.state),
            "workspaceRoot": str(self.workspaces),
            "allowedTools": [],
            "allowedPresets": ["standard"],
            "repositories": [],
            "maxSessions": 8,
            "maxTasks": 100,
            "maxPromptBytes": 65536,
            "maxOutputBytes": 262144,
            "taskTimeoutMs": 300000,
        }
        self.config_file = world.write(self.state / "config.json", json.dumps(config | keys), 0o600)
        self.token_file = world.write(self.state / "auth.token", f"{self.token}\n", 0o600)
        self.row: dict[str, Any] = {"id": f"host-{name}", "name": str(PLUGIN)}
        if name != USUAL_NAME:
            self.row["config"] = {"configPath": str(self.config_file)}

    def ready(self) -> dict[str, Any]:
        """`ready.json`, or nothing while it is missing or half written."""
        try:
            return json.loads((self.state / "ready.json").read_text())
        except (FileNotFoundError, ValueError):
            return {}

    def wait_for(self, host: Running) -> None:
        def settled() -> bool:
            assert host.process.poll() is None, f"DSH exited: {host.stderr}"
            return self.ready().get("pid") == host.process.pid

        wait_until(settled, f"DSH to serve {self.socket}")

    def call(self, operation: str, **params: Any) -> Any:
        with self.send(operation, params) as response:
            return result_of(response)

    def send(
        self, operation: str, params: Any, headers: dict[str, str] | None = None, **envelope: Any
    ) -> http.client.HTTPResponse:
        """Send one request on a connection of its own, which closes with the response."""
        body = {"version": 1, "operation": operation, "params": params} | envelope
        usual = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(PATIENCE)
            connection.sock.connect(str(self.socket))
            connection.request("POST", "/v1/call", json.dumps(body), usual | (headers or {}))
            return connection.getresponse()

    def session(self, **params: Any) -> str:
        return self.call("create_session", **params)["sessionId"]

    def submit(self, session: str, prompt: str = "Do it.", request: str | None = None) -> str:
        request = request or str(uuid.uuid4())
        task = self.call("submit_task", sessionId=session, prompt=prompt, requestId=request)
        return task["taskId"]

    def finish(self, task: str) -> dict[str, Any]:
        wait_until(lambda: self.call("get_result", taskId=task)["complete"], "the task to end")
        return self.call("get_result", taskId=task)

    def run(self, prompt: str = "Do it.", **session_params: Any) -> dict[str, Any]:
        """One task in a new session, which is then closed."""
        session = self.session(**session_params)
        result = self.finish(self.submit(session, prompt))
        self.call("close_session", sessionId=session)
        return result


def result_of(response: http.client.HTTPResponse) -> Any:
    reply = json.loads(response.readline())
    if not reply["ok"]:
        raise RefusedError("{} {code}: {message}".format(response.status, **reply["error"]))
    return reply["result"]


def start_dsh_web(world: World, *bridges: Bridge, **variables: str) -> Running:
    """Start DSH on `world.agent("dsh")`'s mock, loading the plugin once for each bridge.

    With no bridge, only the user's own DSH config applies. Follow with `Bridge.wait_for`.
    """
    rows = [bridge.row for bridge in bridges]
    patch = world.write(world.root / f"{uuid.uuid4()}.json", json.dumps([{"insert": rows}]))
    dsh = world.agent("dsh")
    flags = ("--patch", patch, "--no-open", "--port", "0")
    return world.start(dsh.program, "web", *flags, env=dsh.env() | variables, cwd=world.home)
