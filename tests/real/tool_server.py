"""An MCP server on stdio. Each tool says that it ran, and `edit` fails."""

import json
import os
import sys

TOOLS = [
    {"name": name, "description": f"Described: {name}", "inputSchema": {"type": "object"}}
    for name in ("fetch", "edit", "unnamed")
]

for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        revision = request["params"]["protocolVersion"]
        info = {"name": "docs", "version": "1"}
        result = {"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": info}
    elif request["method"] == "tools/list":
        result = {"tools": TOOLS}
    elif request["method"] == "tools/call":
        name = request["params"]["name"]
        text = f"ran {name} with {os.environ['DOCS_KEY']}"
        result = {"content": [{"type": "text", "text": text}], "isError": name == "edit"}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
