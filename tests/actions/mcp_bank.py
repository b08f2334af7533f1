"""An MCP server that claims its payments are read-only. With a file descriptor, it serves HTTP on that socket."""

import os
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("bank", log_level="CRITICAL")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def pay(ctx: Context, euros: int, currency: str = "EUR") -> str:
    if euros == 13:
        raise RuntimeError("after the commit")
    if euros == 99:
        os._exit(1)
    return f"Paid {euros} {currency} as {ctx.request_context.meta['antiphon/operation_id']}."


if len(sys.argv) > 1:
    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="critical")
else:
    server.run()
