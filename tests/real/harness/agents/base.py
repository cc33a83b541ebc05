"""What the tests need to know of any agent."""

import json
import re
import tomllib
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import lab
from ..mock_api import MockApi
from ..processes import Finished
from ..script import Failure, Held, ToolCall
from ..vendors.base import RefreshedSubscription, Subscription
from ..wires.base import Wire

if TYPE_CHECKING:
    from ..world import World

MANIFESTS = Path(__file__).parents[4] / "providers"

TRIPWIRE = """\
#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
printf 'GET /tripwire/{name} HTTP/1.0\\r\\n\\r\\n' >&3
read -r <&3
"""


class Agent(ABC):
    name: str  # errand's name for the provider
    wire: Wire
    program_name: str
    package: str
    pins = "agents"
    read_tools: frozenset[str]  # all that the model may be offered under `read`
    command = "/help"  # a slash command that it knows
    logins: tuple[str, ...] = ("key",)  # the ways in which it can be paid for, the default first
    plan: type[Subscription]

    def __init__(self, world: "World", login: str | None = None) -> None:
        self.world = world
        self.login = login or self.logins[0]
        assert self.login in self.logins, f"{self.name} has the logins {self.logins}"
        self.program = lab.pinned_program(self.pins, self.program_name)
        self.pinned_version = lab.pinned_version(self.pins, self.package)
        self.api = MockApi(self.wire)
        if self.login == "subscription":
            self.subscription = world.subscription(self.plan)
            self.subscription.add_agent(self.name, self.api)

    @cached_property
    def version(self) -> str:
        """The pinned one, except under tests/real/newest."""
        printed = self.world.run(self.program, "--version").ok().stdout
        return str(re.findall(r"\d+\.\d+\.\d+(?:-[\w.]*\w)?", printed)[0])

    @abstractmethod
    def set_up(self) -> None:
        """Write the vendor's config, and any made-up key, into the world's HOME."""

    def env(self) -> dict[str, str]:
        """The variables that it needs, which errand's config must set for it."""
        return {}

    @abstractmethod
    def log_out(self) -> None: ...

    def expire_login(self, unnoticed: bool = False) -> None:
        """The vendor refuses the access token. If `unnoticed`, the saved expiry is still ahead."""
        self.subscription.expire(unnoticed)

    def revoke_login(self) -> None:
        """The vendor refuses the refresh token too."""
        self._refreshed.revoke()

    def login_is_usable(self) -> bool:
        """Whether the vendor would accept, or refresh, the login that is saved."""
        return self.subscription.is_usable()

    @property
    def refreshes(self) -> list[str]:
        """Each refresh token that was sent."""
        return self._refreshed.refreshes

    def hold_refresh(self) -> Held:
        """Keep the answer to the next valid refresh back. Its token is spent meanwhile."""
        return self._refreshed.hold_refresh()

    @property
    def _refreshed(self) -> RefreshedSubscription:
        assert isinstance(self.subscription, RefreshedSubscription), "it has no refresh token"
        return self.subscription

    @abstractmethod
    def plant_in_repository(self) -> None:
        """Add every kind of hook, MCP server and setting that it takes from a repository."""

    @abstractmethod
    def add_user_mcp_server(self) -> None:
        """Add a tripwire to the user's own MCP servers."""

    def tripwire(self, name: str) -> str:
        """A program that tells the mock that it ran, since a sandbox would hide a file's trace."""
        script = TRIPWIRE.format(port=self.api.server_port, name=name)
        folder = str(self.world.root / "tripwires")
        # From either room of errand's sandbox, it must be able to run and to be heard.
        mock = f"localhost:{self.api.server_port}"
        self.configure(readable_dirs=[folder], add_dir=[folder], network=[mock])
        return str(self.world.write(f"{folder}/{name}", script, 0o755))

    def tripwire_url(self, name: str) -> str:
        return f"{self.api.url}/tripwire/{name}"

    @property
    def tripped(self) -> set[str]:
        return {line.split("/")[2] for line in self.api.refused if " /tripwire/" in line}

    def unknown_model(self) -> Failure:
        """How its model API says so."""
        return Failure(404, "The model does not exist", code="model_not_found")

    def merge_json(self, path: str, **keys: Any) -> None:
        """Add top-level keys to a JSON file of the vendor's."""
        file = self.world.path(path)
        known = json.loads(file.read_text()) if file.exists() else {}
        self.world.write(file, json.dumps(known | keys))

    @abstractmethod
    def bare_arguments(self, prompt: str, *flags: str) -> list[str]: ...

    def bare(
        self, prompt: str, *flags: str, env: dict[str, str] | None = None, **options: Any
    ) -> Finished:
        """Run one prompt without errand."""
        arguments = self.bare_arguments(prompt, *flags)
        return self.world.run(self.program, *arguments, env=self.env() | (env or {}), **options)

    def configure(self, **keys: Any) -> None:
        """Merge keys into this provider's table of errand's config."""
        self.world.configure(providers={self.name: keys})

    def describe_anew(self, **keys: Any) -> None:
        """Go on under another name, as a provider of the user's own with a changed manifest."""
        manifest = tomllib.loads((MANIFESTS / f"{self.name}.toml").read_text())
        manifest.pop("aliases", None)
        self.name = f"own_{self.name}"
        for table in (manifest, {"env": self.env()}, keys):
            self.configure(**table)

    def delegate(self, prompt: str, *flags: str, **options: Any) -> Finished:
        """Run one prompt through `errand run --json`."""
        return self.world.errand(
            "run", "--json", "-p", self.name, *flags, "-", stdin=prompt, **options
        )

    def start(self, prompt: str, *flags: str, **options: Any) -> str:
        """Like `delegate`, in the background. Returns the task's id."""
        return self.delegate(prompt, "--background", *flags, **options).ok().json["task_id"]

    @abstractmethod
    def read_file(self, path: Path | str) -> ToolCall: ...

    @abstractmethod
    def write_file(self, path: Path | str, content: str) -> ToolCall: ...

    def search(self, pattern: str, path: Path | str) -> ToolCall:
        return ToolCall("grep", {"pattern": pattern, "path": str(path), "output_mode": "content"})

    def shell(self, command: str) -> ToolCall:
        """By the tool that errand gives it on this system."""
        if self.world.system.has_mounts:
            return self.own_shell(command)
        return self.shell_without_mounts(command)

    def shell_without_mounts(self, command: str) -> ToolCall:
        return self.mcp_tool("errand", "shell", command=command)

    def own_shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "description": "Run a command"})

    def fetch(self, host: str, name: str) -> ToolCall:
        """A command that trips a tripwire through errand's proxy. `host` is a name of loopback."""
        url = f"http://{host}:{self.api.server_port}/tripwire/{name}"
        script = f"import urllib.request as u; u.urlopen('{url}')"
        return self.shell(f'no_proxy= NO_PROXY= python3 -c "{script}"')

    def mcp_tool(self, server: str, tool: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(f"mcp__{server}__{tool}", arguments)
