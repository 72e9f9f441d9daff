"""A low-level server for `mcp` 1.x, which runs in a virtual environment of its own."""

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

server = Server("old")


@server.list_tools()
async def list_tools():
    return [types.Tool(name="shout", inputSchema={"type": "object", "properties": {"text": {"type": "string"}}})]


@server.call_tool()
async def call_tool(name, arguments):
    return [types.TextContent(type="text", text=arguments["text"].upper())]


@server.list_resources()
async def list_resources():
    return [types.Resource(uri="old://motto", name="motto")]


@server.read_resource()
async def read_resource(uri):
    return "Old but gold."


@server.list_prompts()
async def list_prompts():
    return [types.Prompt(name="hello")]


@server.get_prompt()
async def get_prompt(name, arguments):
    message = types.PromptMessage(role="user", content=types.TextContent(type="text", text="Say hello."))
    return types.GetPromptResult(messages=[message])


async def main():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
