"""`errand acp`, whose only operation on a task is a turn of a session."""

from typing import Any

from doors import INSTANT
from harness import World
from rpc import Stdio


class Acp:
    name = "ACP"

    def __init__(self, world: World, provider: str = INSTANT, *flags: str) -> None:
        self.world = world
        self.server = Stdio(world, world.binary, "acp", "-p", provider, *flags)
        self.server.request("initialize", protocolVersion=1, clientCapabilities={})

    def _open(self, method: str, **params: Any) -> Any:
        return self.server.request(method, cwd=str(self.world.repo), mcpServers=[], **params)

    def open_session(self) -> str:
        return str(self._open("session/new")["sessionId"])

    def begin(self, prompt: str, session: str, *more: dict[str, str]) -> None:
        blocks = [{"type": "text", "text": prompt}, *more]
        self.server.begin("session/prompt", sessionId=session, prompt=blocks)

    def collect(self, reason: str = "end_turn") -> Any:
        """The task's result, of whichever turn ends next."""
        reply = self.server.next_response()
        assert reply.get("result", {}).get("stopReason") == reason, reply
        return reply["result"].get("_meta", {}).get("errand", {}).get("result")

    def run(self, prompt: str, session: str | None = None, *more: dict[str, str]) -> Any:
        self.begin(prompt, session or self.open_session(), *more)
        return self.collect()

    def run_and_close(self, prompt: str) -> None:
        session = self.open_session()
        self.run(prompt, session)
        self.server.request("session/close", sessionId=session)

    def fork(self, session: str, prompt: str) -> None:
        self.run(prompt, self._open("session/fork", sessionId=session)["sessionId"])

    def importable_threads(self) -> list[str]:
        listed = self.server.request("session/list", cwd=str(self.world.repo))["sessions"]
        return [one["sessionId"] for one in listed if one["_meta"]["errand"]["importable"]]

    def take_over(self, thread: str, prompt: str) -> None:
        self._open("session/resume", sessionId=thread)
        self.run(prompt, thread)

    def cancel(self, *sessions: str) -> None:
        """Returns once their turns have ended."""
        for session in sessions:
            params = {"sessionId": session}
            self.server.send({"jsonrpc": "2.0", "method": "session/cancel", "params": params})
        for _ in sessions:
            self.collect("cancelled")

    def deny(self, request: Any) -> None:
        """Returns once the turn has ended."""
        outcome = {"outcome": "selected", "optionId": "reject"}
        self.server.send({"jsonrpc": "2.0", "id": request["id"], "result": {"outcome": outcome}})
        self.collect()
