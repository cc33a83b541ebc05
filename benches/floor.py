"""An agent with no errand around it, on the protocol that errand uses: what errand cannot beat."""

import json
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import Agent
from harness.spares import wait_for_rest
from rpc import CLIENT, Stdio
from timing import timed

WARM = "Floor: the agent alone, pre-started"
COLD = "Floor: the agent alone, from its start"
RESUMED = "Floor: the agent alone opens the thread, answers and exits"
CLAUDE = tomllib.loads((Path(__file__).parents[1] / "providers/claude_code.toml").read_text())
NO_SANDBOX = {"sandbox": "danger-full-access"}
OPENCODE_WITHOUT_EXTRAS = {
    "agent": {"title": {"disable": True}},
    **dict.fromkeys(["formatter", "lsp", "snapshot", "autoupdate"], False),
}


class Alone(ABC):
    """Started with errand's command line, and ready for a prompt once made."""

    def __init__(self, agent: Agent, command: list[str], env: dict[str, str], cwd: Path) -> None:
        self.rpc = Stdio(agent.world, *command, env=agent.env() | env, cwd=cwd)

    @abstractmethod
    def turn(self, prompt: str) -> None: ...

    def close(self) -> None:
        self.rpc.hang_up()


class Acp(Alone):
    """In an empty directory, as under errand."""

    def __init__(self, agent: Agent, command: list[str]) -> None:
        empty = agent.world.root / "empty"
        empty.mkdir(exist_ok=True)
        env = {"OPENCODE_CONFIG_CONTENT": json.dumps(OPENCODE_WITHOUT_EXTRAS)}
        super().__init__(agent, command, env, empty)
        self.rpc.request("initialize", protocolVersion=1)
        opened = self.rpc.request("session/new", cwd=str(empty), mcpServers=[])
        self.session = opened["sessionId"]

    def turn(self, prompt: str) -> None:
        blocks = [{"type": "text", "text": prompt}]
        ended = self.rpc.request("session/prompt", sessionId=self.session, prompt=blocks)
        assert ended["stopReason"] == "end_turn", ended


class Claude(Alone):
    """With no git to run, as under errand."""

    def __init__(self, agent: Agent, command: list[str]) -> None:
        env = CLAUDE["launch_env"] | {"ANTHROPIC_BASE_URL": agent.api.url}
        env["PATH"] = str(agent.world.root / "empty")
        super().__init__(agent, command, env, agent.world.repo)
        request = {"subtype": "initialize"}
        self.rpc.send({"type": "control_request", "request_id": "1", "request": request})
        self.rpc.next_with("type", "control_response")

    def turn(self, prompt: str) -> None:
        message = {"role": "user", "content": prompt}
        self.rpc.send({"type": "user", "message": message, "client_composed": True})
        ended = self.rpc.next_with("type", "result")
        assert not ended["is_error"], ended


class Codex(Alone):
    """With no sandbox, and no other program to run."""

    def __init__(self, agent: Agent, command: list[str]) -> None:
        world = agent.world
        super().__init__(agent, command, {"PATH": str(world.root / "empty")}, world.repo)
        self.rpc.request("initialize", clientInfo=CLIENT, capabilities={"experimentalApi": True})
        self.thread = self.open_thread(world.repo)

    def open_thread(self, cwd: Path) -> str:
        opened = self.rpc.request("thread/start", cwd=str(cwd), ephemeral=True, **NO_SANDBOX)
        return str(opened["thread"]["id"])

    def turn(self, prompt: str) -> None:
        blocks = [{"type": "text", "text": prompt}]
        self.rpc.request("turn/start", threadId=self.thread, input=blocks)
        ended = self.rpc.next_with("method", "turn/completed")["params"]
        assert ended["turn"]["status"] == "completed", ended


class KeptCodex(Codex):
    def open_thread(self, cwd: Path) -> str:
        return str(self.rpc.request("thread/start", cwd=str(cwd), **NO_SANDBOX)["thread"]["id"])


class ResumedCodex(Codex):
    """An open thread is locked, so no spare may open it early, and it is free only at the exit."""

    def __init__(self, agent: Agent, command: list[str]) -> None:
        self.earlier = KeptCodex(agent, command)
        self.earlier.turn("Hello")
        self.earlier.close()
        super().__init__(agent, command)

    def open_thread(self, cwd: Path) -> str:
        return self.earlier.thread

    def turn(self, prompt: str) -> None:
        self.rpc.request("thread/resume", threadId=self.thread, excludeTurns=True, **NO_SANDBOX)
        super().turn(prompt)
        self.rpc.hang_up()


Kind = Callable[[Agent, list[str]], Alone]

# Those with a target that is missed, or close to it.
KINDS: dict[str, dict[str, Kind]] = {
    "claude_code": {WARM: Claude, COLD: Claude},
    "codex": {WARM: Codex, COLD: Codex, RESUMED: ResumedCodex},
    "copilot": {WARM: Acp, COLD: Acp},
    "opencode": {WARM: Acp, COLD: Acp},
}


def samplers(agent: Agent, prompt: str) -> dict[str, Callable[[], float]]:
    command = agent.delegate(prompt, "--dry-run").ok().json["command"]

    def cold(kind: Kind) -> float:
        started: list[Alone] = []

        def work() -> None:
            started.append(kind(agent, command))
            started[0].turn(prompt)

        wait_for_rest(agent.world)
        took = timed(work)
        started[0].close()
        return took

    def warm(kind: Kind) -> float:
        alone = kind(agent, command)
        wait_for_rest(agent.world)
        took = timed(partial(alone.turn, prompt))
        alone.close()
        return took

    kinds = KINDS.get(agent.name, {}).items()
    return {label: partial(cold if label == COLD else warm, kind) for label, kind in kinds}
