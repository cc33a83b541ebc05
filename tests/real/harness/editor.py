"""A bare ACP client of `errand acp`, which keeps every message."""

import json
import subprocess
from typing import Any, Self

from .world import World

HELLO = {
    "protocolVersion": 1,
    "clientInfo": {"name": "editor", "version": "1"},
    "clientCapabilities": {"elicitation": {"form": {}}},
}
# To errand's own requests.
REPLIES = {
    "session/request_permission": {"outcome": {"outcome": "selected", "optionId": "reject"}},
    "elicitation/create": {"action": "accept", "content": {"answer": "Mauve"}},
}


class Editor:
    """A context manager. It rejects what it is asked to permit."""

    def __init__(self, world: World, *flags: str) -> None:
        self.sent: list[Any] = []
        self.received: list[Any] = []
        self._door = subprocess.Popen(
            [world.binary, "acp", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=world.env,
            cwd=world.repo,
        )
        self.request("initialize", **HELLO)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._door.communicate()

    def request(self, method: str, /, **params: Any) -> Any:
        """The result. An error fails the test."""
        request_id = f"editor-{len(self.sent)}"
        self._send(id=request_id, method=method, params=params)
        for message in map(json.loads, self._door.stdout or ()):
            self.received.append(message)
            if message.get("method") in REPLIES:
                self._send(id=message["id"], result=REPLIES[message["method"]])
            elif message.get("id") == request_id:
                assert "result" in message, message
                return message["result"]
        raise AssertionError(f"errand acp ended without answering {method}")

    def _send(self, **message: Any) -> None:
        self.sent.append({"jsonrpc": "2.0", **message})
        print(json.dumps(self.sent[-1]), file=self._door.stdin, flush=True)
