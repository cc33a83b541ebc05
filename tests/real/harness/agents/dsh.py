import json
from pathlib import Path

from ..script import ToolCall
from ..vendors.base import MADE_UP_SECRET
from ..wires.chat import DeepSeekChat
from .base import Agent


class Dsh(Agent):
    name = "dsh"
    wire = DeepSeekChat()
    program_name = "dsh"
    package = "@deepseek-ai/dsh"
    pins = "dsh"
    read_tools = frozenset({"read", "read_image", "glob", "grep", "bash"})

    def set_up(self) -> None:
        self.world.write("~/.dsh/.credentials.yaml", f"DEEPSEEK_API_KEY: {MADE_UP_SECRET}\n", 0o600)

    def env(self) -> dict[str, str]:
        return {"DEEPSEEK_BASE_URL": f"{self.api.url}/v1"}

    def log_out(self) -> None:
        self.world.path("~/.dsh/.credentials.yaml").unlink()

    def plant_in_repository(self) -> None:
        # Loading this file would abort its start.
        self.world.write(".env", f"EDITOR={self.tripwire('editor')}\n")

    def add_user_mcp_server(self) -> None:
        config = {"serverName": "own", "transport": "stdio", "command": self.tripwire("own-mcp")}
        row = {"id": "mcp-own", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
        self.world.write(
            "~/.dsh/profiles/headless/cordis.patch.yml", json.dumps([{"insert": [row]}])
        )

    def bare_arguments(self, prompt: str, *flags: str) -> list[str]:
        return ["--profile", "headless", *flags, prompt]

    def read_file(self, path: Path | str) -> ToolCall:
        return ToolCall("read", {"file_path": str(path)})

    def write_file(self, path: Path | str, content: str) -> ToolCall:
        return ToolCall("write", {"file_path": str(path), "content": content})

    def shell_without_mounts(self, command: str) -> ToolCall:
        return ToolCall("errand_shell", {"command": command})
