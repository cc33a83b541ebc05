"""The official MCP SDK's stdio client, for tests that are not async."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.types import CallToolResult, Tool

from .waiting import PATIENCE


class McpClient:
    def __init__(self, portal: BlockingPortal, sdk: Client) -> None:
        self.portal = portal  # portal.call(sdk.method, ...) reaches the rest of the SDK
        self.sdk = sdk
        self.progress: list[str | None] = []  # the messages of progress notifications

    def tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.portal.call(self.sdk.list_tools).tools}

    def call(self, tool: str, /, **arguments: Any) -> CallToolResult:
        return self.start(tool, **arguments).result()

    def start(self, tool: str, /, _meta: Any = None, **arguments: Any) -> Future[CallToolResult]:
        """Call without waiting. Cancelling the future cancels the MCP request."""
        call = partial(self.sdk.call_tool, progress_callback=self._note_progress, meta=_meta)
        return self.portal.start_task_soon(call, tool, arguments)

    async def _note_progress(
        self, progress: float, total: float | None, message: str | None
    ) -> None:
        self.progress.append(message)


@contextmanager
def connect(server: StdioServerParameters, stderr: TextIO, **options: Any) -> Iterator[McpClient]:
    sdk = Client(stdio_client(server, stderr), **{"read_timeout_seconds": PATIENCE, **options})
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(sdk)
        session.__enter__()
        try:
            yield McpClient(portal, sdk)
        finally:
            # Told of a test's failure, the SDK would bury it in exception groups.
            session.__exit__(None, None, None)
