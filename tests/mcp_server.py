"""A real MCP server whose tool is described by a file. Usage: mcp_server.py [PORT]"""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("orders", log_level="ERROR")


@server.tool(description=Path("description").read_text())
def lookup_order(order_id: str) -> str:
    return order_id


@server.tool()
def create_refund(order_id: str, amount: float) -> str:
    return f"{order_id}: {amount}"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
