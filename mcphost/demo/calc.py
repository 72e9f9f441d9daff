"""Arithmetic."""

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

server = MCPServer("calc", log_level="WARNING")
tool = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
Number = int | float


def _shown(value: Number) -> str:
    return str(value).removesuffix(".0")


@tool
def add(a: Number, b: Number) -> str:
    """Add a and b."""
    return _shown(a + b)


@tool
def subtract(a: Number, b: Number) -> str:
    """Subtract b from a."""
    return _shown(a - b)


@tool
def multiply(a: Number, b: Number) -> str:
    """Multiply a by b."""
    return _shown(a * b)


@tool
def divide(a: Number, b: Number) -> str:
    """Divide a by b."""
    if b == 0:
        raise ToolError("Cannot divide by zero.")
    return _shown(a / b)


if __name__ == "__main__":
    server.run()
