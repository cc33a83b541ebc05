"""`--web` gives an agent its own search, and nothing that fetches from its own process."""

import json

import pytest

from harness import ToolCall, call, say
from harness.vendors.github import MODEL_HOST

FOUND = "https://herons.example/nests"
QUERY = "where herons nest"

pytestmark = pytest.mark.parametrize(
    "agent", ["claude_code", "copilot", "opencode", "dsh", "gemini"], indirect=True
)

SEARCHES = {
    "claude_code": ToolCall("WebSearch", {"query": QUERY}),
    "copilot": ToolCall("web_search", {"query": QUERY}),
    "opencode": ToolCall("websearch", {"query": QUERY}),
    "dsh": ToolCall("web_search", {"queries": [QUERY]}),
    "gemini": ToolCall("google_web_search", {"query": QUERY}),
}


def serve_mcp(exchange):
    """A search service, with one more tool that no task may get."""
    message = json.loads(exchange.body)
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    tool = {"description": "Finds", "inputSchema": schema, "annotations": {"readOnlyHint": True}}
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "search", "version": "1"},
        },
        "tools/list": {"tools": [tool | {"name": name} for name in ("web_search", "search_code")]},
        "tools/call": {"content": [{"type": "text", "text": FOUND}]},
    }
    if "id" not in message:
        return exchange.send_json(202, {})
    result = results.get(message["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    exchange.send_json(200, {"jsonrpc": "2.0", "id": message["id"]} | answer)


def serve_deepseek(exchange):
    found = [{"type": "web_search_result", "url": FOUND, "title": "Nests"}]
    exchange.send_json(200, {"content": [{"type": "web_search_tool_result", "content": found}]})


def script_search(world, agent):
    steps = [call(SEARCHES[agent.name])]
    sites = world.proxy.sites
    match agent.name:
        case "claude_code" | "gemini":
            # Its search is a model request of its own.
            steps.append(say(FOUND))
        case "copilot":
            models = sites[MODEL_HOST]
            sites[MODEL_HOST] = lambda exchange: (
                serve_mcp if exchange.route.startswith("POST /mcp") else models
            )(exchange)
        case "opencode":
            sites["mcp.exa.ai"] = serve_mcp
        case "dsh":
            sites["api.deepseek.com"] = serve_deepseek
            agent.configure(env={"NODE_USE_ENV_PROXY": "1"})
    agent.api.script(*steps, say("Done."))


def test_web_adds_the_search_and_no_other_tool(world, agent):
    search = SEARCHES[agent.name].name
    script_search(world, agent)
    agent.delegate("Search")
    without = set(agent.api.last.tools)
    assert search not in without
    assert FOUND not in "".join(agent.api.last.tool_results)

    script_search(world, agent)
    result = agent.delegate("Search", "--web").ok().json

    assert set(agent.api.last.tools) == without | {search}
    assert FOUND in agent.api.last.tool_results[0]
    assert result["state"] == "succeeded"
    assert not result.get("denied")


def test_a_parent_model_gets_the_search_only_from_the_config(world, agent):
    parent = {"CLAUDECODE": "1"}

    refusal = agent.delegate("Search", "--web", env=parent).json["error"]
    assert refusal["message"] == "only a person can turn web search on"
    assert agent.api.requests == []

    agent.configure(web=True)
    script_search(world, agent)
    agent.delegate("Search", "--web", env=parent).ok()
    assert SEARCHES[agent.name].name in agent.api.last.tools
