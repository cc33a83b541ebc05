"""Runs the real agent CLIs, and errand, against scripted model APIs on loopback."""

from .agents import AGENTS, MADE_UP_SECRET, Agent
from .script import OutOfQuota, PlanWindows, ToolCall, Usage, call, cut, fail, hold, say
from .waiting import wait_until
from .world import World

__all__ = [
    "AGENTS",
    "MADE_UP_SECRET",
    "Agent",
    "OutOfQuota",
    "PlanWindows",
    "ToolCall",
    "Usage",
    "World",
    "call",
    "cut",
    "fail",
    "hold",
    "say",
    "wait_until",
]
