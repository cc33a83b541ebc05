"""How the benchmark's agents are paid for. The documented figures depend on it."""

import ssl
from pathlib import Path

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


def subscribed_agent(world: World, name: str) -> Agent:
    """Behind the world's proxy. It has as many certificates to load as it would have without."""
    machines = Path(ssl.get_default_verify_paths().cafile).read_text()
    with open(world.env["SSL_CERT_FILE"], "a") as trusted:
        trusted.write(machines)
    return world.agent(name, login="subscription")
