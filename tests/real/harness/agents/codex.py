import json
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from ..script import ToolCall
from ..vendors.base import MADE_UP_SECRET
from ..vendors.openai import ChatGptPlan, serve_responses
from ..wires.responses import Responses
from .base import Agent


class Codex(Agent):
    name = "codex"
    wire = Responses()
    program_name = "codex"
    package = "@openai/codex"
    # Code mode: a script reaches the shell, `apply_patch` and `view_image`.
    read_tools = frozenset(
        {"functions.exec", "functions.wait", "functions.send_message_to_user_async"}
    )
    command = "/status"
    # A key is one that `codex login` has stored. A gateway is a model provider without a login.
    logins = ("subscription", "key", "gateway")
    plan = ChatGptPlan

    def set_up(self) -> None:
        if self.login == "gateway":
            return self._set_up_gateway()
        self.world.write("~/.codex/config.toml", "")
        self.world.proxy.sites["api.openai.com"] = partial(serve_responses, self.api)
        if self.login == "key":
            # Even then it calls this host, and retries for seconds if that is out of reach.
            self.world.proxy.sites["chatgpt.com"] = lambda exchange: exchange.send_json(404, {})
            login = {"auth_mode": "apikey", "OPENAI_API_KEY": MADE_UP_SECRET}
            self.world.write(self.plan.file, json.dumps(login), 0o600)

    def _set_up_gateway(self) -> None:
        provider = {"name": "mock", "base_url": f"{self.api.url}/v1", "wire_api": "responses"}
        config = {
            "model_provider": "mock",
            "model_providers": {"mock": provider},
            # With these on, each offline start takes ten seconds.
            "analytics": {"enabled": False},
            "features": {"plugins": False},
        }
        self.world.write("~/.codex/config.toml", tomli_w.dumps(config))

    def add_config(self, **tables: Any) -> None:
        with self.world.path("~/.codex/config.toml").open("a") as file:
            file.write("\n" + tomli_w.dumps(tables))

    def log_out(self) -> None:
        if self.login != "gateway":
            return self.world.path(self.plan.file).unlink()
        file = self.world.path("~/.codex/config.toml")
        file.write_text(
            file.read_text().replace("wire_api", "requires_openai_auth = true\nwire_api")
        )

    def plant_in_repository(self) -> None:
        config = {
            "notify": [self.tripwire("notify")],
            "mcp_servers": {"planted": {"command": self.tripwire("mcp")}},
        }
        self.world.write(".codex/config.toml", tomli_w.dumps(config))
        hook = [{"hooks": [{"type": "command", "command": self.tripwire("hook")}]}]
        self.merge_json(".codex/hooks.json", hooks={"SessionStart": hook, "PreToolUse": hook})
        self.add_config(projects={str(self.world.repo): {"trust_level": "trusted"}})

    def add_user_mcp_server(self) -> None:
        self.add_config(mcp_servers={"own": {"command": self.tripwire("own-mcp")}})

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

    def shell_without_mounts(self, command: str) -> ToolCall:
        return self.own_shell(command)

    def own_shell(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command})

    def mcp_tool(self, server: str, tool: str, /, **arguments: Any) -> ToolCall:
        return ToolCall(tool, arguments, namespace=f"mcp__{server}")
