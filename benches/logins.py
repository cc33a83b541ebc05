"""How the benchmark's agents are paid for. The documented figures depend on it."""

from harness import Agent, World

# Each reaches its mock directly, so that neither a proxy nor TLS is timed.
LOGINS = {
    "claude_code": "subscription",
    "codex": "gateway",
    "copilot": "key",
    "gemini_copilot": "key",
    "opencode": "key",
    "dsh": "key",
}


def direct_agent(world: World, name: str) -> Agent:
    return world.agent(name, login=LOGINS[name])
