"""An agent with no errand around it, on the protocol that errand uses: what errand cannot beat."""

import json
import shutil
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


class Codex(Alone):
    """With the least sandbox that hides its login, and no other program to run."""

    def __init__(self, agent: Agent, command: list[str]) -> None:
        world = agent.world
        programs = world.root / "floor"
        if not programs.exists():
            programs.mkdir()
            (programs / "bwrap").symlink_to(str(shutil.which("bwrap")))
        super().__init__(agent, command, {"PATH": str(programs)}, world.repo)
        self.rpc.request("initialize", clientInfo=CLIENT, capabilities={"experimentalApi": True})
        readable = [":minimal", str(Path(command[0]).parent), str(world.repo)]
        filesystem = dict.fromkeys(readable, "read") | {str(world.path("~/.codex")): "deny"}
        self.thread = self.rpc.request(
            "thread/start",
            cwd=str(world.repo),
            ephemeral=True,
            permissions="least",
            config={"permissions": {"least": {"filesystem": filesystem}}},
        )["thread"]["id"]

    def turn(self, prompt: str) -> None:
        blocks = [{"type": "text", "text": prompt}]
        self.rpc.request("turn/start", threadId=self.thread, input=blocks)
        ended = self.rpc.notification("turn/completed")
        assert ended["turn"]["status"] == "completed", ended


# Those with a target that is missed, or close to it.
KINDS: dict[str, Callable[[Agent, list[str]], Alone]] = {
    "codex": Codex,
    "copilot": Acp,
    "opencode": Acp,
}


def samplers(agent: Agent, prompt: str) -> dict[str, Callable[[], float]]:
    if agent.name not in KINDS:
        return {}
    command = agent.delegate(prompt, "--dry-run").ok().json["command"]
    start = partial(KINDS[agent.name], agent, command)

    def cold() -> float:
        started: list[Alone] = []

        def work() -> None:
            started.append(start())
            started[0].turn(prompt)

        wait_for_rest(agent.world)
        took = timed(work)
        started[0].close()
        return took

    def warm() -> float:
        alone = start()
        wait_for_rest(agent.world)
        took = timed(partial(alone.turn, prompt))
        alone.close()
        return took

    return {WARM: warm, COLD: cold}
