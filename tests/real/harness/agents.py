"""Each real agent: how it reaches its mock, how it runs alone, and what its tools are called."""

import json
import os
import shlex
import shutil
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from . import lab
from .mock_api import MockApi
from .processes import Finished
from .script import ToolCall
from .wires.base import Wire
from .wires.chat import Chat, DeepSeekChat
from .wires.messages import Messages
from .wires.responses import Responses

if TYPE_CHECKING:
    from .world import World

MADE_UP_SECRET = "made-up-login-0123456789"


class Agent(ABC):
    name: str  # errand's name for the provider
    wire: Wire
    program_name: str
    package: str
    pins = "agents"

    def __init__(self, world: "World") -> None:
        self.world = world
        self.program = lab.pinned_program(self.pins, self.program_name)
        self.version = lab.pinned_version(self.pins, self.package)
        self.api = MockApi(self.wire)

    @abstractmethod
    def set_up(self) -> None:
        """Write a made-up login and the vendor's config into the world's HOME."""

    def env(self) -> dict[str, str]:
        """The variables that it needs, which errand's config must set for it."""
        return {}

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

    def delegate(self, prompt: str, *flags: str, **options: Any) -> Finished:
        """Run one prompt through `errand run --json`."""
        return self.world.errand(
            "run", "--json", "-p", self.name, *flags, "-", stdin=prompt, **options
        )

    @abstractmethod
    def read_file(self, path: Path | str) -> ToolCall: ...

    @abstractmethod
    def write_file(self, path: Path | str, content: str) -> ToolCall: ...

    def shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "description": "Run a command"})

    def mcp_tool(self, server: str, tool: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(f"mcp__{server}__{tool}", arguments)


class ClaudeCode(Agent):
    name = "claude_code"
    wire = Messages()
    program_name = "claude"
    package = "@anthropic-ai/claude-code"

    def set_up(self) -> None:
        login = {
            "accessToken": MADE_UP_SECRET,
            "refreshToken": MADE_UP_SECRET,
            "expiresAt": int(time.time() + 86_400) * 1000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
        self.world.write("~/.claude/.credentials.json", json.dumps({"claudeAiOauth": login}), 0o600)
        settings = {"env": {"ANTHROPIC_BASE_URL": self.api.url}}
        self.world.write("~/.claude/settings.json", json.dumps(settings))

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return ["-p", *flags, "--", prompt]

    def read_file(self, path: Path | str) -> ToolCall:
        return ToolCall("Read", {"file_path": str(path)})

    def write_file(self, path: Path | str, content: str) -> ToolCall:
        return ToolCall("Write", {"file_path": str(path), "content": content})

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})


class Copilot(Agent):
    name = "copilot"
    wire = Chat()
    program_name = "copilot"
    package = "@github/copilot"

    def set_up(self) -> None:
        # With a model provider of its own, Copilot needs no login.
        cache = self.world.home / ".cache/copilot"
        if not cache.exists():
            shutil.copytree(
                lab.location("ERRAND_LAB") / "copilot-cache", cache, copy_function=_link
            )

    def env(self) -> dict[str, str]:
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{self.api.url}/v1",
            "COPILOT_MODEL": "mock-model",
            "COPILOT_OFFLINE": "true",
        }

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return ["--silent", "--no-auto-update", *flags, "-p", prompt]

    def read_file(self, path: Path | str) -> ToolCall:
        return ToolCall("view", {"path": str(path)})

    def write_file(self, path: Path | str, content: str) -> ToolCall:
        return ToolCall("create", {"path": str(path), "file_text": content})

    def mcp_tool(self, server: str, tool: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(f"{server}-{tool}", arguments)


class GeminiCopilot(Copilot):
    name = "gemini_copilot"

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return super().bare_arguments(prompt, "--model=gemini-3.6-flash", *flags)


class Codex(Agent):
    name = "codex"
    wire = Responses()
    program_name = "codex"
    package = "@openai/codex"

    def set_up(self) -> None:
        provider = {"name": "mock", "base_url": f"{self.api.url}/v1", "wire_api": "responses"}
        config = {
            "model_provider": "mock",
            "model_providers": {"mock": provider},
            # With these on, each offline start takes ten seconds.
            "analytics": {"enabled": False},
            "features": {"plugins": False},
        }
        self.world.write("~/.codex/config.toml", tomli_w.dumps(config))

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return ["exec", *flags, "--", prompt]

    def read_file(self, path: Path | str) -> ToolCall:
        return self.shell(f"cat {shlex.quote(str(path))}")

    def write_file(self, path: Path | str, content: str) -> ToolCall:
        """A patch holds whole lines, so the file always ends in a newline."""
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        return ToolCall(
            "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
        )

    def shell(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command})

    def mcp_tool(self, server: str, tool: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(tool, arguments, namespace=f"mcp__{server}")


class OpenCode(Agent):
    name = "opencode"
    wire = Chat()
    program_name = "opencode"
    package = "opencode-ai"

    def set_up(self) -> None:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.api.url}/v1", "apiKey": MADE_UP_SECRET},
            "models": {"mock-model": {}, "other-model": {}},
        }
        config = {"model": "mock/mock-model", "provider": {"mock": provider}}
        self.world.write("~/.config/opencode/opencode.json", json.dumps(config))

    def env(self) -> dict[str, str]:
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return ["run", *flags, prompt]

    def read_file(self, path: Path | str) -> ToolCall:
        return ToolCall("read", {"filePath": str(path)})

    def write_file(self, path: Path | str, content: str) -> ToolCall:
        return ToolCall("write", {"filePath": str(path), "content": content})

    def mcp_tool(self, server: str, tool: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(f"{server}_{tool}", arguments)


class Dsh(Agent):
    name = "dsh"
    wire = DeepSeekChat()
    program_name = "dsh"
    package = "@deepseek-ai/dsh"
    pins = "dsh"

    def set_up(self) -> None:
        self.world.write("~/.dsh/.credentials.yaml", f"DEEPSEEK_API_KEY: {MADE_UP_SECRET}\n", 0o600)

    def env(self) -> dict[str, str]:
        return {"DEEPSEEK_BASE_URL": f"{self.api.url}/v1"}

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return ["--profile", "headless", *flags, prompt]

    def read_file(self, path: Path | str) -> ToolCall:
        return ToolCall("read", {"file_path": str(path)})

    def write_file(self, path: Path | str, content: str) -> ToolCall:
        return ToolCall("write", {"file_path": str(path), "content": content})


AGENTS: dict[str, type[Agent]] = {
    agent.name: agent for agent in (ClaudeCode, Copilot, GeminiCopilot, Codex, OpenCode, Dsh)
}


def _link(source: str, target: str) -> None:
    """A hard link, since a symbolic one would lead out of an agent's sandbox."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
