"""The same operations through each of errand's doors. Each fails unless it succeeded."""

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import World, wait_until
from harness.served import Served
from harness.systems import SYSTEMS
from rpc import Http, Rpc, errand_mcp

INSTANT = "instant"
INSTANT_STATE = "~/.instant"
UNLIMITED = {"launches_per_minute": 1_000_000, "max_concurrent": 256}
# Where a flag is not named as its option is.
FLAGS = {
    "continue_from": "--continue",
    "providers": "--provider",
    "images": "--image",
    "add_dir": "--add-dir",
    "output_schema": "--schema",
}
FINAL_STATES = {"succeeded", "failed", "timed_out", "cancelled", "orphaned"}


def instant_command() -> list[str]:
    agent = Path(__file__).with_name("instant_agent.py")
    return [str(Path(sys.executable).resolve()), "-IS", str(agent)]


def order(padding: int = 0, **fields: Any) -> str:
    """A prompt for the instant agent."""
    return "p" * padding + "Do this:\n" + json.dumps(fields)


@contextmanager
def instant_world(spares: int = 0, system: str = "this") -> Iterator[World]:
    with World(behind_proxy=False, system=SYSTEMS[system]) as world:
        provider = {
            "protocol": "acp",
            "command": instant_command(),
            "start_in": "task",
            "state_dirs": [INSTANT_STATE],
            "max_access": "write",
            "own_shell": True,
            "meter": {"tokens": "at_end"},
            **UNLIMITED,
        }
        world.configure(providers={INSTANT: provider, "demo": UNLIMITED}, spares={"max": spares})
        yield world


class Door(ABC):
    name: str

    def __init__(self, world: World) -> None:
        self.world = world

    def run(self, prompt: str, **options: Any) -> Any:
        """One task, to its result. Options are `task_start`'s."""
        return succeeded(self.wait(self.start(prompt, **options)))

    def request(self, prompt: str, options: dict[str, Any]) -> dict[str, Any]:
        provider = {} if "providers" in options else {"provider": INSTANT}
        return provider | {"prompt": prompt, "cwd": str(self.world.repo)} | options

    def start(self, prompt: str, **options: Any) -> str:
        return str(self.submit(prompt, **options)["task_id"])

    def start_held(self) -> str:
        """A task whose agent is in mid-turn."""
        task = self.start(order(say="Holding.", hold=True))
        wait_until(lambda: "Holding." in self.world.errand("logs", task).stdout, "its first word")
        return task

    @abstractmethod
    def submit(self, prompt: str, **options: Any) -> Any:
        """Returns at once, with the task, or with the `tasks` of several `providers`."""

    @abstractmethod
    def interrupt(self, task: str, message: str) -> Any: ...

    @abstractmethod
    def wait(self, task: str) -> Any: ...

    @abstractmethod
    def show(self, task: str) -> Any: ...

    @abstractmethod
    def answer(self, task: str) -> str:
        """All of it, however many pages that takes."""

    def read_through(self, task: str) -> int:
        """The answer's length."""
        return len(self.answer(task))

    @abstractmethod
    def diff(self, task: str) -> str: ...

    @abstractmethod
    def patch(self, task: str) -> str: ...

    def review(self, reviewers: int, paths: Sequence[str] = ("README.md",)) -> None:
        """Of the uncommitted work. Each reviewer finds one thing in each of those files."""
        finding = {"line": 1, "severity": "low", "title": "", "detail": ""}
        findings = [finding | {"path": path} for path in paths]
        focus = order(say=json.dumps({"summary": "", "findings": findings}))
        review = self._review([INSTANT] * reviewers, focus)
        assert len(review["findings"]) + review.get("more_findings", 0) == len(paths), review
        for merged in review["findings"]:
            assert merged["anchored"], merged
            assert len(merged["reviewers"]) == reviewers, merged

    @abstractmethod
    def _review(self, providers: list[str], focus: str) -> Any: ...

    @abstractmethod
    def cancel(self, task: str) -> Any: ...

    @abstractmethod
    def apply(self, task: str, **options: Any) -> Any:
        """Options are `task_apply`'s."""

    @abstractmethod
    def list_tasks(self, **filters: str) -> Any: ...

    @abstractmethod
    def usage(self) -> Any: ...


def succeeded(result: Any) -> Any:
    assert result["state"] == "succeeded", str(result)[:2000]
    return result


def as_flags(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = FLAGS.get(name, f"--{name}")
        for one in filter(None, value if isinstance(value, list) else [value]):
            flags.append(flag if one is True else f"{flag}={one}")
    return flags


class Cli(Door):
    name = "CLI"

    def run(self, prompt: str, **options: Any) -> Any:
        return succeeded(self._run(prompt, options))

    def submit(self, prompt: str, **options: Any) -> Any:
        return self._run(prompt, options | {"background": True})

    def interrupt(self, task: str, message: str) -> Any:
        return self._json("send", task, "--interrupt", message)

    def deny(self, task: str, request: str) -> Any:
        return self._json("deny", task, request)

    def _run(self, prompt: str, options: dict[str, Any]) -> Any:
        request = self.request("", options)
        if schema := request.get("output_schema"):
            request["output_schema"] = self.world.write("~/schema.json", json.dumps(schema))
        flags = as_flags(request)
        return self.world.errand("run", "--json", *flags, "-", stdin=prompt).ok().json

    def _json(self, *arguments: str) -> Any:
        return self.world.errand(*arguments, "--json").ok().json

    def wait(self, task: str) -> Any:
        return self.world.result(task)

    def show(self, task: str) -> Any:
        return self._json("show", task)

    def answer(self, task: str) -> str:
        return str(self.wait(task)["output"])

    def diff(self, task: str) -> str:
        return self.world.errand("diff", task).ok().stdout

    def patch(self, task: str) -> str:
        return self.world.errand("diff", task, "--patch").ok().stdout

    def _review(self, providers: list[str], focus: str) -> Any:
        return self._json("review", focus, *(f"--provider={name}" for name in providers))

    def cancel(self, task: str) -> Any:
        return self._json("cancel", task)

    def apply(self, task: str, **options: Any) -> Any:
        paths = options.pop("paths", [])
        done = self.world.errand("apply", task, "--json", *as_flags(options), "--", *paths)
        # Conflict markers make its exit status 1.
        return done.json if done.json.get("conflicts") else done.ok().json

    def list_tasks(self, **filters: str) -> Any:
        return self._json("list", *as_flags(filters))["tasks"]

    def usage(self) -> Any:
        return self._json("usage")

    def threads(self) -> Any:
        return self._json("threads", "-p", INSTANT)["threads"]

    def take_over(self, thread: str, prompt: str) -> Any:
        [imported] = self._json("import", "-p", INSTANT, thread)["conversations"]
        return self.run(prompt, continue_from=imported["conversation_id"])


class Mcp(Door):
    def __init__(self, world: World, name: str, server: Rpc) -> None:
        super().__init__(world)
        self.name, self.server = name, server

    def run(self, prompt: str, **options: Any) -> Any:
        if options.keys() - {"provider", "diff", "access", "check", "role"}:
            return super().run(prompt, **options)
        arguments = self.request(prompt, options)
        return succeeded(self.server.call(f"subagent_{arguments.pop('provider')}", **arguments))

    def submit(self, prompt: str, **options: Any) -> Any:
        return self.server.call("task_start", **self.request(prompt, options))

    def interrupt(self, task: str, message: str) -> Any:
        return self.server.call("task_send", task_id=task, message=message, interrupt=True)

    def wait(self, task: str) -> Any:
        arguments = {"task_ids": [task]}
        reply = self.server.request("tools/call", name="task_wait", arguments=arguments)
        return reply["structuredContent"]["tasks"][0]

    def show(self, task: str) -> Any:
        return self.server.call("task_wait", task_ids=[task], timeout="0s")

    def answer(self, task: str) -> str:
        return self._read(task, "answer")

    def diff(self, task: str) -> str:
        return self._read(task, "diff")

    def patch(self, task: str) -> str:
        return self._read(task, "patch")

    def _read(self, task: str, part: str) -> str:
        pages, offset = [], 0
        while offset is not None:
            page = self.server.call("task_read", task_id=task, part=part, offset=offset)
            pages.append(page["output"])
            offset = page.get("next_offset")
        return "".join(pages)

    def _review(self, providers: list[str], focus: str) -> Any:
        return self.server.call(
            "review", providers=providers, focus=focus, cwd=str(self.world.repo)
        )

    def cancel(self, task: str) -> Any:
        return self.server.request("tools/call", name="task_cancel", arguments={"task_id": task})

    def apply(self, task: str, **options: Any) -> Any:
        return self.server.call("task_apply", task_id=task, **options)

    def list_tasks(self, **filters: str) -> Any:
        return self.server.call("task_list", **filters)["tasks"]

    def usage(self) -> Any:
        return self.server.call("router_status")

    def threads(self) -> Any:
        listed = self.server.call(
            "task_list", threads_in=str(self.world.repo), provider=INSTANT, limit=100
        )
        return listed["threads"]

    def take_over(self, thread: str, prompt: str) -> Any:
        return self.run(prompt, thread_id=thread)


class Rest(Door):
    name = "REST"

    def __init__(self, world: World, http: Http) -> None:
        super().__init__(world)
        self.http = http

    def _text(self, path: str, body: Any = None) -> str:
        with self.http.open(f"/api/agents/{path}", body) as response:
            return response.read().decode()

    def submit(self, prompt: str, **options: Any) -> Any:
        return json.loads(self._text("tasks", self.request(prompt, options)))

    def interrupt(self, task: str, message: str) -> Any:
        return self._text(f"tasks/{task}/send", {"message": message, "interrupt": True})

    def deny(self, task: str, request: str) -> Any:
        return self._text(f"tasks/{task}/requests/{request}/deny", {})

    def wait(self, task: str) -> Any:
        with self.http.open(f"/api/agents/stream?cursor=0&task_id={task}") as stream:
            for line in stream:
                is_state = line.startswith(b"data:") and b'"kind":"state"' in line
                if is_state and json.loads(line[5:])["text"] in FINAL_STATES:
                    break
        return self.show(task)

    def show(self, task: str) -> Any:
        return json.loads(self._text(f"tasks/{task}"))

    def answer(self, task: str) -> str:
        return self._text(f"tasks/{task}/files/answer")

    def read_through(self, task: str) -> int:
        # Python would take twice as long to join the pieces as errand takes to send them.
        with self.http.open(f"/api/agents/tasks/{task}/files/answer") as response:
            return sum(map(len, iter(lambda: response.read(2**16), b"")))

    def diff(self, task: str) -> str:
        return self._text(f"tasks/{task}/files/diff")

    def patch(self, task: str) -> str:
        return self._text(f"tasks/{task}/files/patch")

    def _review(self, providers: list[str], focus: str) -> Any:
        request = {"providers": providers, "focus": focus, "cwd": str(self.world.repo)}
        started = json.loads(self._text("reviews", request))
        for task in started["tasks"]:
            self.wait(task["task_id"])
        return json.loads(self._text(f"reviews/{started['review_id']}"))

    def cancel(self, task: str) -> Any:
        return self._text(f"tasks/{task}/cancel", {})

    def apply(self, task: str, **options: Any) -> Any:
        return json.loads(self._text(f"tasks/{task}/apply", options))

    def list_tasks(self, **filters: str) -> Any:
        return json.loads(self._text(f"tasks?{urlencode(filters)}"))["tasks"]

    def usage(self) -> Any:
        return json.loads(self._text("usage"))


def open_doors(world: World) -> list[Door]:
    http = Http(Served(world))
    http.greet_mcp()
    stdio = Mcp(world, "MCP", errand_mcp(world))
    return [Cli(world), stdio, Mcp(world, "MCP over HTTP", http), Rest(world, http)]
