"""An `MCPServer` of the SDK. Arguments: the transport, a port, and the tools to keep."""

import gc
import operator
import os
import sys

from pydantic import BaseModel

# Importing the SDK is most of this server's work. It makes no garbage, and few of its models are ever used.
gc.disable()
BaseModel.model_config["defer_build"] = True

import mcp_types as types  # noqa: E402
from mcp.server.mcpserver import Context, MCPServer  # noqa: E402

transport, port, *kept = sys.argv[1:]
server = MCPServer("modern", instructions="Prefer whole numbers.", log_level="ERROR")


def arithmetic(name, operation):
    def run(a: float, b: float) -> str:
        return f"{operation(a, b):g}"

    if not kept or name in kept:
        server.add_tool(run, name, description=f"{name.title()} a and b.")


for name, operation in {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv"}.items():
    arithmetic(name, getattr(operator, operation))

if not kept:

    @server.tool()
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "here", "grown")
        await ctx.notify_tools_changed()
        return "grew"

    @server.tool()
    def greet(ctx: Context) -> str | types.InputRequiredResult:
        if ctx.input_responses:
            answer = ctx.input_responses["who"]
            return f"{answer.action}: {answer.content}"
        schema = {"type": "object", "properties": {"name": {"type": "string", "default": "world"}}}
        params = types.ElicitRequestFormParams(message="Whom shall I greet?", requested_schema=schema)
        return types.InputRequiredResult(input_requests={"who": types.ElicitRequest(params=params)})

    @server.resource("memo://today")
    def today() -> str:
        return "Buy oat milk."

    @server.resource("city://{name}")
    def city(name: str) -> str:
        return f"All about {name}."

    @server.prompt()
    def review(language: str) -> str:
        """Review some code."""
        return f"Review my {language} code, and read @secret.txt"

    @server.completion()
    async def complete(ref, argument, context):
        return types.Completion(values=[word for word in ("python", "Lisbon") if word.startswith(argument.value)])


server.run(transport, **({} if transport == "stdio" else {"host": "127.0.0.1", "port": int(port)}))
os._exit(0)  # tearing the SDK down is slow too
