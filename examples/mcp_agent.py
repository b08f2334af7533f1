"""An agent whose tools come from an MCP server. It needs the `mcp` extra.

antiphon talk examples/mcp_agent.py
"""

import sys
from pathlib import Path

from antiphon import Agent, McpServer, run

shopping = McpServer(
    [sys.executable, str(Path(__file__).with_name("mcp_server.py"))],  # or a URL
    # A tool that is not named here counts as a write, whatever the server says of it.
    policies={
        "read_list": {"read_only": True},
        "add_item": {"confirm": "Add {item} to the list?"},
    },
)

agent = Agent("You keep the shopping list. Answer in one short sentence.", tools=[shopping])

if __name__ == "__main__":
    run(agent)
