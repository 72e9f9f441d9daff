"""Stub servers that record their own starts."""

import json
import sys

import mcphost
from tests.servers.stub import tool

SAVE = tool("save", {"text": "string"})


def started(app):
    """By the servers' own records, since this was last asked."""
    names = sorted(entry["started"] for entry in app.ledger("started"))
    app.ledger_file.write_text("")
    return names


def named(app, *names, entry=None, **options):
    return {name: app.stub(entry, name=name, **options) for name in names}


async def ask(app, **options):
    async with mcphost.Client(mcphost.Options(**{"allow": ["*:*"]} | options)) as client:
        return await client.ask("go")


async def remember(app):
    async with app.open() as client:
        await client.servers.warm_up()
    started(app)


def changeable(app, *tools):
    """A server whose tools can change though its launch and its files do not."""
    app.write("tools.json", json.dumps(tools))
    return {"s": app.stub(name="s", tools_here=True)}


SHELF = """
import json, os, sys

def result(method):
    has = open("has.txt").read().split()
    if method == "initialize":
        capabilities = {name: {} for name in ("tools", "resources", "prompts") if "bare" not in has or name == "tools"}
        info = {"name": "s", "version": "1"}
        return {"protocolVersion": "2025-11-25", "serverInfo": info, "capabilities": capabilities}
    if method == "tools/call":
        open("has.txt", "w").write("resources")
        return {"content": []}
    if method == "resources/list" and "crash" in has:
        os._exit(1)
    lists = {"resources": [{"name": "r", "uri": "a://r"}], "prompts": [{"name": "p"}], "resourceTemplates": []}
    answer = {kind: items * (kind in has) for kind, items in lists.items()}
    return answer | {"tools": [{"name": "put", "inputSchema": {"type": "object"}}]}

for message in map(json.loads, sys.stdin):
    reply = {"result": result(message["method"])}
    if message["method"] == "server/discover":
        reply = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
"""


def shelf(app, has):
    """A server whose resources and prompts can change though its launch does not. A call gives it a resource."""
    app.write("has.txt", has)
    return {"s": {"command": sys.executable, "args": ["-S", str(app.write("shelf.py", SHELF))]}}
