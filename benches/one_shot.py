"""One prompt to a real agent: by hand, through errand and through its peers."""

import itertools
import os
import re
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import floor
import peers
from harness import Agent, World, say
from harness.spares import wait_for_rest, wait_for_spare
from logins import direct_agent, subscribed_agent
from rpc import Rpc, errand_mcp
from timing import figure, interleave, print_table, timed

PROMPT = "Give an opinion."
ANSWER = "An opinion from the mock."

BARE = "The bare CLI"
REPEAT = "errand over MCP, repeat call, after a session of the user's own"
AT_ONCE = "errand over MCP, right after the last call"
IN_A_ROW = "errand over MCP, mean of four calls in a row"
FIRST = "errand over MCP, a parent's first call ever"
RETURNING = "errand over MCP, its first call after it connects again"
FIRST_WRITE = "errand over MCP, the first `write` task"
WRITE = "errand over MCP, a later `write` task"
FOLLOW_UP = "errand over MCP, a kept conversation's next turn"
COMMAND = "`errand run`"

# Codex looks at each skill that it finds, through whatever sandbox it has.
WITH_SKILLS = "codex, with ten skills in the repository"
SKILL = "---\nname: skill-{0}\ndescription: A skill.\n---\nIts text.\n"

# With a key, Copilot spends half of its first turn on loading the machine's certificates. On its
# subscription, which it reaches through the mock's proxy, it has done that as it logged in.
ON_SUBSCRIPTION = "copilot, on its subscription"

# What a person who wants a quick, read-only answer would pass.
BARE_FLAGS = {
    "claude_code": [
        "--restricted",
        "--strict-mcp-config",
        "--disable-slash-commands",
        "--no-session-persistence",
        "--tools=Read,Glob,Grep",
    ],
    "copilot": [
        "--disable-builtin-mcps",
        "--no-custom-instructions",
        "--available-tools=view,grep,glob",
    ],
    "codex": ["--sandbox=read-only", "--ephemeral", "-cskills.bundled.enabled=false"],
    "opencode": ["--title=Opinion"],
    "dsh": [],
}
# Without it, Claude Code spends its start and its exit on telemetry. The peers get it too.
QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def report(agents: list[str], rounds: int) -> None:
    columns = {name: measure(name, rounds) for name in agents}
    ways = [BARE, REPEAT, floor.WARM, RETURNING, FIRST, floor.COLD]
    ways += [AT_ONCE, IN_A_ROW, FIRST_WRITE, WRITE, FOLLOW_UP, floor.RESUMED, COMMAND]
    ways += [peers.PAL, peers.CLAUDE_CODE_MCP, peers.ACPX]
    rows = [[way, *(cell(column, way) for column in columns.values())] for way in ways]
    head = ["", *(re.sub(r"^\w+", r"`\g<0>`", name) for name in columns)]
    title = "One answer (ms, and times as fast as the bare CLI)"
    print_table(title, head, [row for row in rows if any(row[1:])])
    if "claude_code" in agents and os.geteuid() == 0:
        print(
            f"\n{peers.CLAUDE_CODE_MCP} is left out: it passes `--dangerously-skip-permissions`, "
            "which Claude Code refuses to root."
        )


def cell(column: dict[str, float], way: str) -> str:
    if way not in column:
        return ""
    ratio = "" if way == BARE else f" ({column[BARE] / column[way]:.2f}x)"
    return figure(column[way]) + ratio


def measure(column: str, rounds: int) -> dict[str, float]:
    name = column.partition(",")[0]
    with World(behind_proxy=column == ON_SUBSCRIPTION) as world:
        for number in range(10 if column == WITH_SKILLS else 0):
            world.write(f".agents/skills/{number}/SKILL.md", SKILL.format(number))
        agent = (subscribed_agent if column == ON_SUBSCRIPTION else direct_agent)(world, name)
        agent.api.script(default=say(ANSWER))
        # Under `--restricted`, Claude Code reads no settings, and so not its mock's address.
        flags, env = BARE_FLAGS[name], QUIET | {"ANTHROPIC_BASE_URL": agent.api.url}
        ways: dict[str, Callable[[], object]] = {
            BARE: lambda: agent.bare(PROMPT, *flags, env=env).ok().stdout,
            COMMAND: lambda: agent.delegate(PROMPT).ok().stdout,
            **peer_ways(agent),
        }
        # An agent's first start in a HOME sets that up.
        for way in ways.values():
            way()
        samplers = {label: partial(sample, world, way) for label, way in ways.items()}
        others = floor.samplers(agent, PROMPT) | Calls(agent, ways[BARE]).samplers()
        return interleave(samplers | others, rounds)


def sample(world: World, way: Callable[[], object]) -> float:
    wait_for_rest(world)
    return timed(partial(expect_answer, way))


def expect_answer(way: Callable[[], object]) -> None:
    reply = str(way())
    assert ANSWER in reply, reply


class Calls:
    """Calls to a new `errand mcp`, which take their turns in this order."""

    def __init__(self, agent: Agent, own_session: Callable[[], object]) -> None:
        self.agent, self.world = agent, agent.world
        self.own_session = own_session
        self.parents = (f"parent-{number}" for number in itertools.count())

    def samplers(self) -> dict[str, Callable[[], float]]:
        ways = {FIRST: self.first, REPEAT: self.repeat, AT_ONCE: self.next, IN_A_ROW: self.in_a_row}
        ways |= {FIRST_WRITE: self.write, WRITE: self.write}
        if self.agent.name != "dsh":
            ways[FOLLOW_UP] = self.follow_up
        return ways | {RETURNING: self.returning}

    def first(self) -> float:
        self.parent = next(self.parents)
        self._connect()
        return sample(self.world, self._call)

    def repeat(self) -> float:
        wait_for_spare(self.world)
        self.own_session()
        wait_for_spare(self.world)
        return self.next()

    def write(self) -> float:
        return sample(self.world, partial(self._call, access="write"))

    def follow_up(self) -> float:
        def take_turn(**options: object) -> Any:
            started = self.server.call("task_start", prompt=PROMPT, **options)
            return self.server.call("task_wait", task_ids=[started["task_id"]])["tasks"][0]

        first = take_turn(provider=self.agent.name, keep=True)
        return sample(self.world, partial(take_turn, continue_from=first["task_id"]))

    def returning(self) -> float:
        self.server.close()
        wait_for_rest(self.world)
        self._connect()
        wait_for_spare(self.world)
        took = self.next()
        self.server.close()
        return took

    def next(self) -> float:
        return timed(partial(expect_answer, self._call))

    def in_a_row(self) -> float:
        return statistics.mean(self.next() for _ in range(4))

    def _connect(self) -> None:
        self.server = errand_mcp(self.world, parent=self.parent)
        self.server.request("tools/list")

    def _call(self, **options: str) -> object:
        return self.server.call(f"subagent_{self.agent.name}", prompt=PROMPT, **options)


def peer_ways(agent: Agent) -> dict[str, Callable[[], object]]:
    """Those that reach this agent with what is pinned. Servers are started once, untimed."""
    world, env = agent.world, agent.env() | QUIET
    ways: dict[str, Callable[[], object]] = {}
    if agent.name in ("claude_code", "codex"):
        pal: Rpc = peers.pal(world, env)
        ways[peers.PAL] = partial(pal.call, "clink", prompt=PROMPT, cli_name=agent.program_name)
    if agent.name == "claude_code" and os.geteuid() != 0:
        wrapper = peers.claude_code_mcp(world, env)
        arguments = {"prompt": PROMPT, "workFolder": str(world.repo)}
        ways[peers.CLAUDE_CODE_MCP] = partial(wrapper.call, "claude_code", **arguments)
    if agent.name == "copilot":
        ways[peers.ACPX] = partial(peers.acpx, world, "copilot", PROMPT, env)
    return ways
