"""One user's machine in miniature: a HOME, a git repository, agents and errand."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import psutil
import tomli_w

from . import lab
from .agents import AGENTS, Agent
from .processes import Family, Finished, Running
from .proxy import Proxy
from .systems import SYSTEMS, System
from .vendors.base import Subscription
from .waiting import PATIENCE, wait_until

if TYPE_CHECKING:
    from .mcp_client import McpClient

Argument = str | Path
Environment = dict[str, str]

GIT_CONFIG = """\
[user]
name = test
email = test@example.invalid
[init]
defaultBranch = main
"""


class World:
    """A context manager. A process has one world at a time.

    Its user is behind a proxy, which is the only way to the vendors' hosts.
    """

    def __init__(self, behind_proxy: bool = True, system: System = SYSTEMS["this"]) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="w", dir=lab.location("ERRAND_SCRATCH")))
        self.home = self.root / "home"
        self.repo = self.home / "project"
        self.state_dir = self.home / ".local/state/errand"
        self.config_file = self.home / ".config/errand/config.toml"
        self.system = system
        self.binary = system.wrap(lab.location("ERRAND_BIN"), self.root)
        self.env = {name: os.environ[name] for name in ("PATH", "LANG", "TERM")}
        self.env |= {"HOME": str(self.home), "TMPDIR": str(self.root / "tmp")}
        self.proxy = Proxy(self.root / "authority.pem")
        if behind_proxy:
            self.env |= self.proxy.env
        self._config: dict[str, Any] = {"providers": {}}
        self._subscriptions: dict[type[Subscription], Subscription] = {}
        self._agents: dict[str, Agent] = {}
        self._started: list[Running] = []
        self.family = Family()

        (self.root / "tmp").mkdir()
        self.write("~/.gitconfig", GIT_CONFIG)
        self.write("README.md", "A project to work in.\n")
        self.git("init")
        self.commit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.family.end()
        for running in self._started:
            running.process.wait()
        servers = [self.proxy, *(agent.api for agent in self._agents.values())]
        for server in servers:
            server.close()
        shutil.rmtree(self.root)
        errors = [error for server in servers for error in server.errors]
        if errors:
            raise BaseExceptionGroup("a mock API failed", errors)

    def agent(self, name: str, login: str | None = None) -> Agent:
        """The agent of that provider name, logged in and with a mock of its own.

        The first call chooses among the agent's `logins`, by default its subscription.
        """
        if name not in self._agents:
            agent = self._agents[name] = AGENTS[name](self, login)
            agent.set_up()
            if env := agent.env():
                agent.configure(env=env)
        agent = self._agents[name]
        assert login in (None, agent.login), f"{name} already has the login {agent.login}"
        return agent

    def subscription(self, plan: type[Subscription]) -> Subscription:
        """The user's one subscription of that kind, logged in on first use."""
        if plan not in self._subscriptions:
            self._subscriptions[plan] = plan(self)
        return self._subscriptions[plan]

    def configure(self, **keys: Any) -> None:
        """Merge keys and tables into errand's config file."""
        _merge(self._config, keys)
        self.write(self.config_file, tomli_w.dumps(self._config))

    def path(self, path: Argument) -> Path:
        """Under HOME if the path starts with `~/`, else from the repository."""
        name = str(path)
        return self.home / name[2:] if name.startswith("~/") else self.repo / name

    def write(self, path: Argument, content: str, mode: int = 0o644) -> Path:
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
        file.chmod(mode)
        return file

    def git(self, *arguments: Argument) -> str:
        return self.run("git", *arguments).ok().stdout

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("commit", "--message", "Change the project")

    def errand(self, *arguments: Argument, **options: Any) -> Finished:
        return self.run(self.binary, *arguments, **options)

    def result(self, task_id: str) -> Any:
        """Wait for a task to end."""
        return self.errand("wait", "--json", task_id).json

    def start_errand(self, *arguments: Argument, **options: Any) -> Running:
        return self.start(self.binary, *arguments, **options)

    def run(
        self,
        *command: Argument,
        stdin: str | bytes = "",
        env: Environment | None = None,
        cwd: Path | None = None,
        timeout: float = PATIENCE,
    ) -> Finished:
        """Run a command to its end, in the repository. `env` adds to the world's."""
        done = subprocess.run(
            command,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            timeout=timeout,
            start_new_session=True,
            **self._place(env, cwd),
        )
        stdout, stderr = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
        return Finished(done.returncode, stdout, stderr)

    def start(
        self,
        *command: Argument,
        stdin: str = "",
        env: Environment | None = None,
        cwd: Path | None = None,
    ) -> Running:
        """Like `run`, in the background."""
        streams = Path(tempfile.mkdtemp(prefix="streams", dir=self.root))
        with (
            self.write(streams / "stdin", stdin).open() as source,
            (streams / "stdout").open("w") as stdout,
            (streams / "stderr").open("w") as stderr,
        ):
            process = subprocess.Popen(
                command,
                stdin=source,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                **self._place(env, cwd),
            )
        self._started.append(Running(process, streams))
        return self._started[-1]

    @contextmanager
    def mcp(
        self, *flags: str, env: Environment | None = None, cwd: Path | None = None, **options: Any
    ) -> Iterator["McpClient"]:
        """Connect to `errand mcp`. Options, such as `mode="legacy"`, go to the SDK's client."""
        # The SDK takes a second to import, which most runs can do without.
        from mcp import StdioServerParameters

        from .mcp_client import connect

        server = StdioServerParameters(
            command=str(self.binary), args=["mcp", *flags], **self._place(env, cwd)
        )
        with (self.root / "mcp.stderr").open("a") as log, connect(server, log, **options) as client:
            yield client

    def processes(self, containing: str = "") -> dict[int, str]:
        """The command line, by pid, of each live process started here, however detached."""
        found = {}
        for process in self.family.alive():
            try:
                found[process.pid] = " ".join(process.cmdline())
            except psutil.NoSuchProcess:
                continue
        return {pid: line for pid, line in found.items() if containing in line}

    def wait_until_nothing_runs(self) -> None:
        try:
            wait_until(lambda: not self.processes(), timeout=30)
        except AssertionError:
            raise AssertionError(f"still running: {self.processes()}") from None

    def _place(self, env: Environment | None, cwd: Path | None) -> dict[str, Any]:
        return {"env": self.env | (env or {}), "cwd": cwd or self.repo}


def _merge(table: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        else:
            table[key] = value
