"""Each feature at its smallest, through each door."""

import base64
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from acp_door import Acp
from doors import INSTANT, Cli, Door, Mcp, Rest, instant_world, open_doors, order, succeeded
from harness import World, wait_until
from timing import print_table, timed

SMALL = "A task"
FOLLOW_UP = "A conversation's next turn"
ROUTED = "A task on a route that skips a provider"
FORK = "A fork"
THREADS = "List an agent's own threads"
IMPORT = "Import one, and its next turn"
WITH_IMAGE = "A task with an image"
WITH_TOOL = "A task that uses an MCP server's tool"
CANCEL = "Cancel, to the task's end"
DENY = "Deny a request, to the end"
WRITE = "A `write` task"
FAILS_ONCE = "test -e /tmp/tried || { touch /tmp/tried; false; }"
IMAGE = "picture.png"
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
TOOL_SERVER = {
    "command": [
        sys.executable,
        "-IS",
        str(Path(__file__).parents[1] / "tests/real/tool_server.py"),
    ],
    "env": {"DOCS_KEY": "made-up-key"},
}

Take = Callable[[str, Callable[[], Any]], Any]


def report(rounds: int) -> None:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def take(door: str, feature: str, work: Callable[[], Any]) -> Any:
        results = []
        samples[feature][door].append(timed(lambda: results.append(work())))
        return results[0]

    with instant_world() as world:
        world.configure(routes={"either": {"providers": ["dsh_desktop", INSTANT]}})
        world.configure(providers={"asking": {"extends": INSTANT, "approvals": "ask"}})
        equipped = {"extends": INSTANT, "mcp_servers": {"docs": TOOL_SERVER}}
        world.configure(providers={"equipped": equipped})
        world.write("~/.config/errand/roles/careful.md", "Be careful.")
        world.path(IMAGE).write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100_000))
        world.commit()
        doors, acp = open_doors(world), AcpDoors(world)
        for _ in range(rounds):
            for door in doors:
                exercise(door, partial(take, door.name))
            acp.exercise(partial(take, Acp.name))

    names = [door.name for door in doors] + [Acp.name]
    rows = [
        [feature, *(statistics.median(taken[name]) if taken[name] else "" for name in names)]
        for feature, taken in samples.items()
    ]
    print_table("Features (ms)", ["", *names], rows)


def exercise(door: Door, take: Take) -> None:
    task = take(SMALL, lambda: door.run(order()))["task_id"]
    take("Read its answer", lambda: door.answer(task))
    take(ROUTED, lambda: door.run(order(), provider="either"))

    kept = door.run(order(), keep=True)["task_id"]
    latest = take(FOLLOW_UP, lambda: door.run(order(), continue_from=kept))["task_id"]
    take(FORK, lambda: door.run(order(), fork=latest))
    # The REST API has no import.
    if isinstance(door, Cli | Mcp):
        threads = take(THREADS, door.threads)
        unbound = next(thread for thread in threads if not thread.get("conversation_id"))
        take(IMPORT, partial(door.take_over, unbound["thread_id"], order()))

    door.wait(take("Start in the background", lambda: door.start(order())))
    take("Two providers at once", lambda: run_group(door))
    take(WITH_IMAGE, lambda: door.run(order(), images=[str(door.world.path(IMAGE))]))
    using = partial(door.run, order(tool="fetch"), provider="equipped")
    take(WITH_TOOL, using)
    take("A structured answer", lambda: door.run(order(say='{"ok": true}'), output_schema=SCHEMA))

    held = door.start_held()
    ended = take(CANCEL, lambda: (door.cancel(held), door.wait(held))[1])
    assert ended["state"] == "cancelled", ended
    held = door.start_held()
    steer = partial(door.interrupt, held, order())
    take("Interrupt with a message, to the end", lambda: (steer(), succeeded(door.wait(held))))
    # No MCP tool replies to a request for permission.
    if isinstance(door, Cli | Rest):
        asking = door.start(order(ask=True), provider="asking")
        pending = wait_until(lambda: Cli(door.world).show(asking).get("pending"), "the request")
        deny = partial(door.deny, asking, pending[0]["request_id"])
        take(DENY, lambda: (deny(), succeeded(door.wait(asking))))

    edit = order(write="README.md")
    wrote = take(WRITE, lambda: door.run(edit, access="write"))["task_id"]
    assert "README.md" in take("Read its diff", lambda: door.diff(wrote))
    take("Apply it", lambda: door.apply(wrote))
    take("A task with a diff attached", lambda: door.run(order(), diff="HEAD"))
    take("A `write` task with a check", lambda: door.run(edit, access="write", check="true"))
    retried = partial(door.run, edit, access="write", check=FAILS_ONCE)
    assert take("One whose check passes at the second try", retried)["check"]["tries"] == 2
    take("A review by two agents", lambda: door.review(2))
    take("A task with a role", lambda: door.run(order(), role="careful"))


def run_group(door: Door) -> None:
    for task in door.submit(order(), providers=[INSTANT, "asking"])["tasks"]:
        succeeded(door.wait(task["task_id"]))


class AcpDoors:
    """An `errand acp` serves one provider, with options that are given as it starts."""

    def __init__(self, world: World) -> None:
        self.plain, self.routed = Acp(world), Acp(world, "either")
        self.equipped, self.asking = Acp(world, "equipped"), Acp(world, "asking")
        self.writing = Acp(world, INSTANT, "--access=write")

    def exercise(self, take: Take) -> None:
        def first_turn(door: Acp, prompt: str, *more: dict[str, str]) -> Callable[[], Any]:
            return partial(door.run, prompt, door.open_session(), *more)

        acp = self.plain
        session = acp.open_session()
        take(SMALL, partial(acp.run, order(), session))
        take(FOLLOW_UP, partial(acp.run, order(), session))
        take(FORK, partial(acp.fork, session, order()))
        take(IMPORT, partial(acp.take_over, take(THREADS, acp.importable_threads)[0], order()))
        take(ROUTED, first_turn(self.routed, order()))
        data = base64.b64encode(acp.world.path(IMAGE).read_bytes()).decode()
        image = {"type": "image", "mimeType": "image/png", "data": data}
        take(WITH_IMAGE, first_turn(acp, order(), image))
        take(WITH_TOOL, first_turn(self.equipped, order(tool="fetch")))
        take(WRITE, first_turn(self.writing, order(write="README.md")))

        acp.begin(order(hold=True), session)
        acp.server.next_with("method", "session/update")
        take(CANCEL, partial(acp.cancel, session))
        self.asking.begin(order(ask=True), self.asking.open_session())
        request = self.asking.server.next_with("method", "session/request_permission")
        take(DENY, partial(self.asking.deny, request))
