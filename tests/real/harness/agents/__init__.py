"""Each real agent: how it reaches its mock, how it runs alone, and what its tools are called."""

from ..vendors.base import MADE_UP_SECRET
from .base import Agent
from .claude import ClaudeCode
from .codex import Codex
from .copilot import Copilot, GeminiCopilot
from .dsh import Dsh
from .gemini import Gemini
from .opencode import OpenCode
from .qwen import Qwen

__all__ = ["AGENTS", "MADE_UP_SECRET", "Agent"]

AGENTS: dict[str, type[Agent]] = {
    agent.name: agent
    for agent in (ClaudeCode, Copilot, GeminiCopilot, Codex, OpenCode, Dsh, Gemini, Qwen)
}
