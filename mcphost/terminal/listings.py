"""Tools, resources, prompts and servers, for the shell commands and the chat's alike."""

import asyncio
import shlex
import sys
from collections.abc import Sequence

from mcphost.api import Client
from mcphost.config.launch import target
from mcphost.content import block_text
from mcphost.data import Json, dumps
from mcphost.errors import Failure, McphostError, UsageError
from mcphost.schema.arguments import split_pairs
from mcphost.schema.shape import branches, defaults, enum_values, follow, properties, types
from mcphost.servers.keeper.control import ask_keepers
from mcphost.servers.server import Listing, Server
from mcphost.terminal.plain import note, out, out_json, result_parts, table
from mcphost.text import count, shorten, suggest
from mcphost.tools import RESOURCE_TOOL, Call, Tool


async def _reachable(client: Client, name: str | None) -> tuple[list[Server], list[Failure]]:
    """A listing shows what it can. A server that failed is reported, and fails the command."""
    host = client.host
    if name:
        await host.server(name).ready()
        return [host.servers[name]], []
    if not host.servers:
        note("There are no servers. Run `mcphost import` or `mcphost add`, or try --demo.")
    failed = await host.start()
    for server in failed:
        note(str(server.error))
    failures = [server.error.failure for server in failed if server.error and not server.settings.optional]
    return [server for server in host.active if server not in failed], failures


async def _gathered(client: Client, name: str | None, *kinds: Listing) -> tuple[list[Json], list[Failure]]:
    servers, failures = await _reachable(client, name)

    async def of(server: Server) -> list[Json]:
        try:
            return [{"server": server.name} | item for kind in kinds for item in await server.listing(kind)]
        except McphostError as error:
            if name:
                raise
            note(str(error))
            failures.append(error.failure)
            return []

    return [item for items in await asyncio.gather(*map(of, servers)) for item in items], failures


def _type(field: Json, root: Json) -> str:
    values = enum_values(field, root)
    if 0 < len(values) <= 6:
        return "|".join(map(dumps, values))
    kinds = [kind for kind in types(field, root) if kind != "null"]
    items = next((types(branch["items"], root) for branch in branches(field, root) if "items" in branch), [])
    return "|".join(f"{items[0]}[]" if kind == "array" and len(items) == 1 else kind for kind in kinds) or "any"


def _required(schema: Json) -> list[str]:
    filled = defaults(schema)
    return [name for name in follow(schema, schema).get("required") or () if name not in filled]


def _marked(name: str, required: object) -> str:
    return name if required else f"{name}?"


def signature(tool: Tool) -> str:
    schema, required = tool.schema, _required(tool.schema)
    fields = (f"{_marked(name, name in required)}: {_type(f, schema)}" for name, f in properties(schema).items())
    return f"{tool.name}({', '.join(fields)})"


def _tags(client: Client, tool: Tool) -> list[str]:
    ours = {"unsupported: needs tasks": not tool.supported, "denied": client.host.gate.hides(tool)}
    return tool.hints + [tag for tag, applies in ours.items() if applies]


async def show_tools(
    client: Client, server: str | None, search: str | None = None, limit: int | None = None, *, as_json: bool = False
) -> list[Failure]:
    servers, failures = await _reachable(client, server)
    await asyncio.gather(*(server.refresh() for server in servers))
    tools = [tool for server in servers for tool in server.tools.values()]
    if search is not None:
        from mcphost.catalog.search import Index

        if not (tools := Index(tools).search(search, limit or 10)):
            note("No tool matches. Try other words.")
    if as_json:
        out_json([_as_json(tool) for tool in tools[:limit]])
    elif sys.stdout.isatty():
        from mcphost.terminal.console import print_entries

        print_entries((f"{t.server} ", signature(t), _tags(client, t), t.summary) for t in tools[:limit])
    else:
        for tool in tools[:limit]:
            tags = f" [{', '.join(_tags(client, tool))}]".removesuffix(" []")
            out(" ".join(f"{tool.server} {signature(tool)}{tags} {shorten(tool.summary, 120)}".split()))
    return failures


def _as_json(tool: Tool) -> Json:
    return {"server": tool.server, "name": tool.name, "description": None} | tool.definition


async def explain_tool(client: Client, server: str, name: str, *, as_json: bool = False) -> None:
    tool = await client.host.tool(server, name)
    if as_json:
        return out_json([_as_json(tool)])
    schema, required = tool.schema, _required(tool.schema)
    tags = f"Marked as: {', '.join(tags)}" if (tags := _tags(client, tool)) else ""
    out("\n\n".join(filter(None, [f"{tool.server} {signature(tool)}", tool.description, tags])) + "\n\n")
    rows = []
    for key, raw in properties(schema).items():
        field = follow(raw, schema)
        need = "required" if key in required else f"default {dumps(field['default'])}" if "default" in field else ""
        kind = _type(raw, schema)
        inner = properties(field.get("items", field), schema)
        shape = f"{{{', '.join(f'{name}: {_type(part, schema)}' for name, part in inner.items())}}}" if inner else ""
        rows.append((key, kind, need, f"{field.get('description', '')} {shorten(shape, 400)}"))
    if rows:
        table(("argument", "type", "", "about"), rows)
        out("")
    words = "".join(f" {shlex.quote(key)}=…" for key in required)
    program = "mcphost" if client.host.servers[server].entry.source else "mcphost --demo"
    return out(f"{program} call {shlex.join([tool.server, tool.name])}{words}")


async def show_resources(client: Client, server: str | None, *, as_json: bool = False) -> list[Failure]:
    found, failures = await _gathered(client, server, "resources", "resourceTemplates")
    rows = [
        (r["server"], r.get("uri") or r["uriTemplate"], shorten(r.get("description") or r["name"], 120)) for r in found
    ]
    _show(found, ("server", "uri", "about"), rows, "resources", as_json)
    return failures


async def read_resource(client: Client, server: str, uri: str, *, as_json: bool = False) -> Call:
    call = await client.call(server, RESOURCE_TOOL, {"uri": uri})
    if call.result and not call.failure:
        if as_json:
            out_json({"contents": [block["resource"] for block in call.result["content"]]})
        else:
            for part in result_parts(call):
                out(part)
    return call


async def show_prompts(client: Client, server: str | None, *, as_json: bool = False) -> list[Failure]:
    found, failures = await _gathered(client, server, "prompts")
    rows = []
    for prompt in found:
        arguments = ", ".join(_marked(a["name"], a.get("required")) for a in prompt.get("arguments", ()))
        rows.append((prompt["server"], f"{prompt['name']}({arguments})", shorten(prompt.get("description", ""), 120)))
    _show(found, ("server", "prompt", "about"), rows, "prompts", as_json)
    return failures


async def find_prompt(server: Server, name: str, pairs: list[str]) -> tuple[dict[str, str], list[Json]]:
    """The arguments that `pairs` give, and those of the prompt that they leave out."""
    prompts = {prompt["name"]: prompt for prompt in await server.listing("prompts")}
    if name not in prompts:
        raise UsageError(f"Server '{server.name}' has no prompt '{name}'. {suggest(name, prompts)}")
    known = {argument["name"]: argument for argument in prompts[name].get("arguments", ())}
    given = split_pairs(pairs, known)
    if unknown := sorted(given.keys() - known.keys()):
        raise UsageError(f"The prompt has no argument '{unknown[0]}'. {suggest(unknown[0], known)}")
    return given, [argument for key, argument in known.items() if key not in given]


async def get_prompt(server: Server, name: str, given: dict[str, str], left_out: list[Json]) -> Json:
    if missing := [f"{a['name']}=…" for a in left_out if a.get("required") and a["name"] not in given]:
        raise UsageError(f"The prompt needs more arguments. Add {' '.join(missing)}")
    return await server.request("prompts/get", {"name": name, "arguments": given})


async def show_prompt(client: Client, server: str, name: str, pairs: list[str], *, as_json: bool = False) -> None:
    owner = client.host.server(server)
    result = await get_prompt(owner, name, *await find_prompt(owner, name, pairs))
    if as_json:
        return out_json({"description": result.get("description"), "messages": result["messages"]})
    said = [(message["role"], block_text(message["content"])) for message in result["messages"]]
    return out(said[0][1] if len(said) == 1 else "\n\n".join(f"{role}: {text}" for role, text in said))


async def show_servers(client: Client, *, as_json: bool = False) -> None:
    keepers, servers = await ask_keepers("status"), client.host.servers.values()
    found = [
        {
            "name": server.name,
            "state": server.state,
            "target": target(server.settings),
            "transport": server.info and server.info.transport,
            "protocol": server.info and server.info.protocol,
            "tools": len(server.tools) if server.info else None,
            "keeper": next((keeper["pid"] for keeper in keepers if keeper["server"] == server.name), None),
            "error": server.error and server.error.failure,
        }
        for server in servers
    ]
    rows = [
        (
            server.name,
            f"{server.state}, kept alive (pid {entry['keeper']})" if entry["keeper"] else server.state,
            count(len(server.tools), "tool") if server.info else "",
            f"{server.info.transport} {server.info.protocol}" if server.info else "",
            shorten(target(server.settings), 100),
        )
        for server, entry in zip(servers, found, strict=True)
    ]
    _show(found, ("server", "state", "tools", "protocol", "runs"), rows, "servers", as_json)
    for server in servers:
        if server.error:
            note(str(server.error))


def _show(found: list[Json], header: tuple[str, ...], rows: Sequence[Sequence[str]], noun: str, as_json: bool) -> None:
    if as_json:
        out_json(found)
    elif rows:
        table(header, rows)
    else:
        note(f"There are no {noun}.")
