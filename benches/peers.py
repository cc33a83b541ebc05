"""Other ways to delegate, as `benches/pins` and `tests/real/pins/acpx` pin them."""

from harness import World, lab
from logins import direct_agent
from rpc import Stdio, mcp_server

PAL = "pal-mcp-server"
CLAUDE_CODE_MCP = "@steipete/claude-code-mcp"
ACPX = "acpx"


def pal(world: World, env: dict[str, str] | None = None) -> Stdio:
    # It does not start without a model API of its own, which `clink` then leaves alone.
    own_api = {"CUSTOM_API_URL": f"{direct_agent(world, 'codex').api.url}/v1", "LOG_LEVEL": "ERROR"}
    program = lab.location("ERRAND_LAB") / "pal/bin/pal-mcp-server"
    return mcp_server(world, program, env=own_api | (env or {}))


def claude_code_mcp(world: World, env: dict[str, str] | None = None) -> Stdio:
    return mcp_server(world, lab.pinned_program("claude-code-mcp", "claude-code-mcp"), env=env)


def acpx(world: World, agent: str, prompt: str, env: dict[str, str]) -> str:
    program = lab.pinned_program("acpx", "acpx")
    return world.run(program, "--format=quiet", agent, "exec", prompt, env=env).ok().stdout
