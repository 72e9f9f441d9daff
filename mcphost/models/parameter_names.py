"""Stand-ins for the names of parameters, such as `$top`, for which Claude refuses the whole request.

Every model gets them, since any gateway may have Claude behind it. Only the wire sees them.
"""

import re

from msgspec import structs

from mcphost.data import Json, digest, dumps
from mcphost.models.backend import Request
from mcphost.steps import Assistant, Message, ToolRequest

_LEGAL = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ILLEGAL_CHARACTER = re.compile(r"[^A-Za-z0-9_.-]")

Renaming = dict[str, str]


class StandIns:
    def __init__(self, tools: list[Json]) -> None:
        self._by_tool: dict[str, Renaming] = {}
        for tool in tools:
            renaming = _choose(list(tool["parameters"].get("properties", ())))
            if renaming:
                self._by_tool[tool["name"]] = renaming

    def put_in(self, request: Request) -> Request:
        if not self._by_tool:
            return request
        tools = [self._in_definition(tool) for tool in request.tools]
        messages = [self._in_message(message) for message in request.messages]
        return structs.replace(request, tools=tools, messages=messages)

    def take_out(self, call: ToolRequest) -> ToolRequest:
        real_names = {stand_in: name for name, stand_in in self._by_tool.get(call.name, {}).items()}
        arguments = _renamed(call.arguments, real_names)
        if len(arguments) < len(call.arguments):  # it gave a parameter under both of its names
            return structs.replace(call, arguments={}, malformed=dumps(call.arguments))
        return structs.replace(call, arguments=arguments)

    def _in_definition(self, tool: Json) -> Json:
        renaming = self._by_tool.get(tool["name"])
        if not renaming:
            return tool
        parameters = dict(tool["parameters"])
        properties = _renamed(parameters["properties"], renaming)
        for name, stand_in in renaming.items():
            about = properties[stand_in].get("description", "")
            properties[stand_in] = properties[stand_in] | {"description": f"{about} (stands for {name})".strip()}
        parameters["properties"] = properties
        if "required" in parameters:
            parameters["required"] = [renaming.get(name, name) for name in parameters["required"]]
        return tool | {"parameters": parameters}

    def _in_message(self, message: Message) -> Message:
        if not isinstance(message, Assistant):
            return message
        calls = []
        for call in message.requests:
            arguments = _renamed(call.arguments, self._by_tool.get(call.name, {}))
            calls.append(structs.replace(call, arguments=arguments))
        return structs.replace(message, requests=calls)


def _choose(names: list[str]) -> Renaming:
    renaming: Renaming = {}
    for name in names:
        if _LEGAL.fullmatch(name):
            continue
        stand_in = _ILLEGAL_CHARACTER.sub("_", name)[:55]
        if not stand_in.strip("_") or stand_in in names or stand_in in renaming.values():
            stand_in += f"_{digest(name)[:8]}"
        renaming[name] = stand_in
    return renaming


def _renamed(values: Json, renaming: Renaming) -> Json:
    return {renaming.get(name, name): value for name, value in values.items()}
