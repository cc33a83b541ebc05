"""Tasks on real agents whose result is given only once the agent has stopped."""

from collections.abc import Callable
from functools import partial

from harness import Agent, World, fail, hold, say
from harness.spares import wait_for_rest
from logins import direct_agent
from timing import interleave, print_table, timed

AGENTS = ["claude_code", "copilot", "codex", "opencode", "dsh"]
PROMPT = "Give an opinion."


def report(rounds: int) -> None:
    columns = [measure(name, min(rounds, 3)) for name in AGENTS]
    rows: list[list[str | float]] = [
        [way, *(column.get(way, "") for column in columns)] for way in columns[0]
    ]
    print_table("Real agents from the command line (ms)", ["", *map("`{}`".format, AGENTS)], rows)


def measure(name: str, rounds: int) -> dict[str, float]:
    with World(behind_proxy=False) as world:
        agent = direct_agent(world, name)
        # An agent's first start in a HOME sets that up.
        run(agent)
        samplers: dict[str, Callable[[], float]] = {
            "A `read` task": partial(run, agent),
            "A `write` task": partial(run, agent, "--access=write"),
            "A conversation's first turn": partial(run, agent, "--keep"),
            "A task that the model's API refuses": partial(refuse, agent),
            "Cancel, to the task's end": partial(cancel, agent),
        }
        if name == "dsh":
            del samplers["A conversation's first turn"]
        return interleave(samplers, rounds)


def run(agent: Agent, *flags: str) -> float:
    agent.api.script(default=say("An opinion."))
    wait_for_rest(agent.world)
    return timed(lambda: agent.delegate(PROMPT, *flags).ok())


def refuse(agent: Agent) -> float:
    def work() -> None:
        assert agent.delegate(PROMPT).json["state"] == "failed"

    agent.api.script(default=fail(400, "Refused by the mock"))
    wait_for_rest(agent.world)
    return timed(work)


def cancel(agent: Agent) -> float:
    agent.api.script(held := hold("Thinking"))
    task = agent.start(PROMPT)
    held.wait_until_reached()

    def work() -> None:
        assert agent.world.errand("cancel", "--json", task).json["state"] == "cancelled"

    return timed(work)
