"""What errand itself costs: as a server that waits, and for each task."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import psutil

import peers
from doors import Cli, Mcp, instant_world, order
from harness import World, wait_until
from harness.spares import wait_for_rest
from instant_agent import time_commands
from logins import LOGINS, direct_agent
from rpc import Stdio, errand_mcp
from timing import figure, interleave, p99, print_table, timed

MIB = 2**20
TASKS_PER_ROUND = 40
ALONE = "The `demo` agent alone"
COLD = "A `demo` task over MCP, nothing pre-started"


def report_server(rounds: int) -> None:
    with World(behind_proxy=False) as world:
        for name in LOGINS:
            direct_agent(world, name)
        launchers: dict[str, Callable[[], Stdio]] = {
            "errand, with eight providers and `demo`": partial(errand_mcp, world),
            peers.PAL: partial(peers.pal, world),
            peers.CLAUDE_CODE_MCP: partial(peers.claude_code_mcp, world),
        }
        footprints = {name: footprint(world, launch) for name, launch in launchers.items()}
        samplers = {name: partial(time_to_tools, launch) for name, launch in launchers.items()}
        launches = interleave(samplers, rounds)
    rows: list[list[str | float]] = [[name, launches[name], *footprints[name]] for name in launches]
    head = ["", "Launch to `tools/list` (ms)", "Idle memory (MiB)", "Tools", "Definitions (KB)"]
    print_table("The MCP server", head, [*rows, ["Target", "15", "12", "", "10"]])


def time_to_tools(launch: Callable[[], Stdio]) -> float:
    start = time.perf_counter()
    server = launch()
    server.request("tools/list")
    took = time.perf_counter() - start
    server.close()
    return took * 1000


def footprint(world: World, launch: Callable[[], Stdio]) -> list[str | float]:
    server = launch()
    tools = server.request("tools/list")["tools"]
    wait_for_rest(world)
    resident = psutil.Process(server.process.pid).memory_info().rss
    server.close()
    size = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode())
    return [resident / MIB, str(len(tools)), size / 1000]


def report_task(rounds: int) -> None:
    samples: dict[str, list[float]] = {}
    with instant_world() as world:
        server = errand_mcp(world)
        door = Mcp(world, "MCP", server)
        over_mcp, by_command = (
            partial(one.run, "Hi", provider="demo") for one in (door, Cli(world))
        )
        samplers: dict[str, Callable[[], float]] = {
            ALONE: partial(time_demo_alone, world),
            COLD: partial(timed, over_mcp),
            "The same from the command line": partial(timed, by_command),
        }
        for _ in range(rounds * TASKS_PER_ROUND):
            for name, sample in samplers.items():
                wait_until(lambda: not any((world.state_dir / "run").glob("*")), "the teardown")
                samples.setdefault(name, []).append(sample())

        pairs = zip(samples[COLD], samples[ALONE], strict=True)
        samples["errand's share: each task over MCP, less the agent alone"] = [
            a - b for a, b in pairs
        ]

        waits = samples["The agent's last word to the waiter's reply"] = []
        for _ in range(rounds * TASKS_PER_ROUND // 2):
            sent = float(door.run(order(stamp=True))["output"])
            waits.append((time.time() - sent) * 1000)

        for _ in range(rounds):
            inside = float(door.run(order(commands=TASKS_PER_ROUND))["output"])
            extra = inside - time_commands(TASKS_PER_ROUND)
            samples.setdefault("A command in the sandbox, less the same outside", []).append(extra)

        door.start_held()
        wait_for_rest(world)
        supervisors = [psutil.Process(pid) for pid in world.processes("__supervise")]
        private = sum(process.memory_full_info().uss for process in supervisors)
        resident = psutil.Process(server.process.pid).memory_info().rss

    with instant_world(spares=1) as world:
        door = Mcp(world, "MCP", errand_mcp(world))
        door.run(order())
        warm = samples["A task over MCP, on a spare"] = []
        for _ in range(rounds * TASKS_PER_ROUND // 4):
            wait_for_rest(world)
            warm.append(timed(partial(door.run, order())))

    rows: list[list[str | float]] = [
        [name, statistics.median(taken), p99(taken), str(len(taken))]
        for name, taken in samples.items()
    ]
    print_table("errand's share of a task (ms)", ["", "Median", "p99", "Samples"], rows)
    print(
        f"\nA task's supervisor and guard hold {figure(private / MIB)} MiB of private memory. "
        f"After these tasks the server holds {figure(resident / MIB)} MiB in all."
    )


def time_demo_alone(world: World) -> float:
    """Its start and handshake. Its turn is left out, which counts against errand."""
    start = time.perf_counter()
    agent = Stdio(world, world.binary, "demo-agent")
    agent.request("initialize", protocolVersion=1)
    agent.request("session/new", cwd=str(world.repo), mcpServers=[])
    took = time.perf_counter() - start
    agent.close()
    return took * 1000
