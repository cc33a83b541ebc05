"""One workload at one size, in a world of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from acp_door import Acp
from doors import INSTANT, Door, open_doors, succeeded
from harness import World
from timing import timed

OUTSIDE = "Without errand"

Result = TypeVar("Result")
# By row, and then by column.
Samples = dict[str, dict[str, list[float]]]


class Trial:
    def __init__(self, world: World, divisor: int, rounds: int) -> None:
        self.world, self.divisor, self.rounds = world, divisor, rounds
        self.samples: Samples = defaultdict(lambda: defaultdict(list))

    def part_of(self, whole: int) -> int:
        return whole // self.divisor

    @cached_property
    def doors(self) -> list[Door]:
        """They open at first use, and so after the workload has set the world up."""
        return open_doors(self.world)

    def each_door(self) -> Iterator[Door]:
        """They take turns, once in each round."""
        for _ in range(self.rounds):
            yield from self.doors

    def take(self, row: str, column: str, work: Callable[[], Result]) -> Result:
        results = []
        self.samples[row][column].append(timed(lambda: results.append(work())))
        return results[0]

    def time_task(self, row: str, prompt: str, says: str, **options: Any) -> None:
        """Through each door that has the options. The answer must hold `says`."""

        def take(column: str, work: Callable[[], Any]) -> None:
            result = succeeded(self.take(row, column, work))
            assert says in result["output"], (row, column, result)

        for door in self.each_door():
            take(door.name, partial(door.run, prompt, **options))
        if options.keys() <= {"provider", "access"}:
            access = f"--access={options.get('access', 'read')}"
            acp = Acp(self.world, options.get("provider", INSTANT), access)
            for _ in range(self.rounds):
                take(acp.name, partial(acp.run, prompt, acp.open_session()))
            acp.server.hang_up()

    def time_first_copy(self, row: str) -> None:
        """A project's first `write` task happens once, so only one door can have it."""
        cli = self.doors[0]
        self.take(row, cli.name, partial(cli.run, "Hi", access="write"))
