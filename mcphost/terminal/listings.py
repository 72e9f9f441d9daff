"""How tools, resources, prompts and servers look, for the shell commands and the chat's alike."""

import shlex
import sys
from collections.abc import Callable, Sequence

from mcphost.api.offers import Listing
from mcphost.api.servers import ServerReport
from mcphost.content import block_text
from mcphost.data import Json
from mcphost.schema.shape import enum_values, properties
from mcphost.terminal.plain import note, out, out_json, table
from mcphost.terminal.signatures import argument_rows, marked, required_names, signature
from mcphost.text import count, shorten
from mcphost.tools import Tool

IsDenied = Callable[[Tool], bool]
_EXAMPLES: Json = {"boolean": True, "null": None, "array": [], "object": {}}


def show_tools(listing: Listing[Tool], is_denied: IsDenied, *, searched: bool, as_json: bool = False) -> None:
    _note_failures(listing)
    tools = listing.items
    if searched and not tools:
        note("No tool matches. Try other words.")
    elif not (tools or listing.failures):
        note("There are no tools. Run `mcphost import` or `mcphost add` for a server, or try --demo.")
    if as_json:
        out_json([_tool_as_json(tool) for tool in tools])
    elif sys.stdout.isatty():
        from mcphost.terminal.console import ToolEntry, print_tools

        print_tools(ToolEntry(tool.server, signature(tool), _tags(tool, is_denied), tool.summary) for tool in tools)
    else:
        for tool in tools:
            out(_tool_line(tool, is_denied))


def explain_tool(tool: Tool, is_denied: IsDenied, *, in_demo: bool, as_json: bool = False) -> None:
    if as_json:
        out_json([_tool_as_json(tool)])
        return
    paragraphs = [f"{tool.server} {signature(tool)}", tool.description]
    tags = _tags(tool, is_denied)
    if tags:
        paragraphs.append(f"Marked as: {', '.join(tags)}")
    out("\n\n".join(filter(None, paragraphs)) + "\n\n")
    rows = argument_rows(tool.schema)
    if rows:
        table(("argument", "type", "", "about"), rows)
        out("")
    examples = _json_examples(tool.schema)
    if examples:
        out(f"KEY=VALUE gives text wherever text is allowed. For another type, write KEY:=JSON: {examples}\n\n")
    words = ["mcphost", "call", tool.server, tool.name]
    if in_demo:
        words.insert(1, "--demo")
    blanks = "".join(f" {shlex.quote(name)}=…" for name in required_names(tool.schema))
    out(shlex.join(words) + blanks)


def _json_examples(schema: Json) -> str:
    """One for each argument that takes both text and another type."""
    from mcphost.schema.arguments import types_beside_text, written_pair  # a plain listing needs no validator

    examples = []
    for name, field in properties(schema).items():
        others = types_beside_text(field, schema)
        if not others:
            continue
        values = [value for value in enum_values(field, schema) if not isinstance(value, str)]
        values.append(_EXAMPLES.get(others[0], 1))
        examples.append(written_pair(name, values[0], schema))
    return " ".join(examples)


def show_resources(listing: Listing[Json], *, as_json: bool = False) -> None:
    _note_failures(listing)
    rows = []
    for resource in listing.items:
        about = shorten(resource.get("description") or resource["name"], 120)
        rows.append((resource["server"], resource.get("uri") or resource["uriTemplate"], about))
    _show(listing.items, ("server", "uri", "about"), rows, "resources", as_json=as_json)


def show_prompts(listing: Listing[Json], *, as_json: bool = False) -> None:
    _note_failures(listing)
    rows = []
    for prompt in listing.items:
        arguments = prompt.get("arguments", ())
        names = ", ".join(marked(argument["name"], required=bool(argument.get("required"))) for argument in arguments)
        rows.append((prompt["server"], f"{prompt['name']}({names})", shorten(prompt.get("description", ""), 120)))
    _show(listing.items, ("server", "prompt", "about"), rows, "prompts", as_json=as_json)


def show_prompt(prompt: Json, *, as_json: bool) -> None:
    messages = prompt["messages"]
    if as_json:
        out_json(prompt)
    elif len(messages) == 1:
        out(block_text(messages[0]["content"]))
    else:
        out("\n\n".join(f"{message['role']}: {block_text(message['content'])}" for message in messages))


def show_servers(reports: list[ServerReport], *, as_json: bool = False) -> None:
    found = [_server_as_json(report) for report in reports]
    rows = [_server_row(report) for report in reports]
    headings: tuple[str, ...] = ("server", "state", "tools", "protocol", "runs")
    if any(report.sandbox for report in reports):
        headings += ("sandbox",)
        rows = [(*row, report.sandbox or "none") for row, report in zip(rows, reports, strict=True)]
    _show(found, headings, rows, "servers", as_json=as_json)
    for report in reports:
        if report.status.error:
            note(report.status.error.message)


def _server_as_json(report: ServerReport) -> Json:
    status = report.status
    tools = None
    if status.protocol:
        tools = len(status.tools)
    return {
        "name": status.name,
        "state": status.state,
        "target": report.target,
        "transport": status.transport,
        "protocol": status.protocol,
        "tools": tools,
        "keeper": report.keeper,
        "sandbox": report.sandbox,
        "error": status.error,
    }


def _server_row(report: ServerReport) -> tuple[str, ...]:
    status = report.status
    state: str = status.state
    if report.keeper:
        state += f", kept alive (pid {report.keeper})"
    tools = protocol = ""
    if status.protocol or status.tools:
        tools = count(len(status.tools), "tool")
    if status.protocol:
        protocol = f"{status.transport} {status.protocol}"
    return status.name, state, tools, protocol, shorten(report.target, 100)


def _tool_as_json(tool: Tool) -> Json:
    return {"server": tool.server, "name": tool.name, "description": None} | tool.definition


def _tool_line(tool: Tool, is_denied: IsDenied) -> str:
    parts = [tool.server, signature(tool)]
    tags = _tags(tool, is_denied)
    if tags:
        parts.append(f"[{', '.join(tags)}]")
    parts.append(shorten(tool.summary, 120))
    return " ".join(" ".join(parts).split())


def _tags(tool: Tool, is_denied: IsDenied) -> list[str]:
    tags = tool.hints
    if is_denied(tool):
        tags.append("denied")
    return tags


def _note_failures(listing: Listing[Tool] | Listing[Json]) -> None:
    for failure in listing.failures:
        note(failure.message)


def _show(found: list[Json], header: Sequence[str], rows: Sequence[Sequence[str]], noun: str, *, as_json: bool) -> None:
    if as_json:
        out_json(found)
    elif rows:
        table(header, rows)
    else:
        note(f"There are no {noun}.")
