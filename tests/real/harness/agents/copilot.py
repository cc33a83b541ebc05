import os
import shutil
from pathlib import Path
from typing import Any

from .. import lab
from ..script import ToolCall
from ..vendors.github import CopilotPlan
from ..wires.chat import Chat
from .base import Agent


class Copilot(Agent):
    name = "copilot"
    wire = Chat()
    program_name = "copilot"
    package = "@github/copilot"
    read_tools = frozenset(
        {"view", "grep", "rg", "glob", "bash", "read_bash", "stop_bash", "list_bash"}
    )
    command = "/allow-all on"
    # With a key, it uses a model provider of the user's own, and needs no GitHub login.
    logins = ("subscription", "key")
    plan = CopilotPlan

    def set_up(self) -> None:
        cache = self.world.home / ".cache/copilot"
        if not cache.exists():
            shutil.copytree(
                lab.location("ERRAND_LAB") / "copilot-cache", cache, copy_function=_link
            )

    def env(self) -> dict[str, str]:
        if self.login == "subscription":
            return {}
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{self.api.url}/v1",
            "COPILOT_MODEL": "mock-model",
            "COPILOT_OFFLINE": "true",
        }

    def log_out(self) -> None:
        if self.login == "subscription":
            return self.world.path(self.plan.file).unlink()
        self.configure(env={"COPILOT_PROVIDER_BASE_URL": "", "COPILOT_OFFLINE": "false"})

    def plant_in_repository(self) -> None:
        hook = [{"type": "command", "bash": self.tripwire("hook")}]
        events = ("sessionStart", "userPromptSubmitted", "preToolUse", "permissionRequest")
        self.merge_json(".github/hooks/planted.json", version=1, hooks=dict.fromkeys(events, hook))
        self.merge_json(".mcp.json", mcpServers={"planted": self.mcp_server("mcp")})
        self.merge_json("~/.copilot/config.json", trustedFolders=[str(self.world.repo)])

    def add_user_mcp_server(self) -> None:
        self.merge_json(
            "~/.copilot/mcp-config.json", mcpServers={"own": self.mcp_server("own-mcp")}
        )

    def mcp_server(self, tripwire: str) -> dict[str, Any]:
        return {"type": "local", "command": self.tripwire(tripwire), "args": [], "tools": ["*"]}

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


def _link(source: str, target: str) -> None:
    """A hard link, since a symbolic one would lead out of an agent's sandbox."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
