"""A shopping list as an ordinary MCP server, for `mcp_agent.py`. It knows nothing of Antiphon."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("shopping", log_level="WARNING")
items: list[str] = []


@server.tool()
def read_list() -> str:
    """Tell what is on the shopping list."""
    return f"The list has {', '.join(items)}." if items else "The list is empty."


@server.tool()
def add_item(item: str) -> str:
    """Add something to the shopping list."""
    items.append(item)
    return f"Added {item}."


if __name__ == "__main__":
    server.run()
