"""A JSON Schema of the config, with which editors complete and check it. Its shape comes from the settings."""

import msgspec

from mcphost.config.settings import FileSettings, SwitchSettings
from mcphost.data import Json

# What an editor shows for each key.
_HELP = {
    "FileSettings": {
        "model": "The model, as PROVIDER/MODEL.",
        "system": "Added to the system prompt.",
        "max_steps": "The most model requests for one question.",
        "tool_search": "Whether the model searches for tools, or gets them all.",
        "code_mode": "Whether the model may write scripts that call tools.",
        "registry_url": "The MCP Registry that `search` and `add --from-registry` use.",
        "mcpServers": "The servers, by name.",
        "providers": "Model providers of your own, and changes to the built-in ones.",
        "approval": "Rules that decide a call without a question, or force one.",
        "profiles": "Named set-ups, for --profile.",
    },
    "ProfileSettings": {
        "model": "The model, as PROVIDER/MODEL.",
        "servers": "Names or globs of the servers to use. An empty list is no server and no tool.",
        "system": "Added to the system prompt.",
        "template": "The prompt, with the {fields} of a batch's row, or {prompt} for the question of `ask`.",
        "schema": "The file of a JSON Schema that answers must meet, relative to this file.",
        "allow": "More calls that run without a question.",
        "ask": "More calls that a person must approve each time.",
        "deny": "More calls that never run.",
        "max_cost": "US dollars after which no model request starts.",
        "max_steps": "The most model requests for one question.",
        "tool_search": "Whether the model searches for tools, or gets them all.",
        "code_mode": "Whether the model may write scripts that call tools.",
    },
    "ServerSettings": {
        "type": "The transport. Left out, it is found by trying.",
        "command": "The program. No shell is involved.",
        "args": "The program's arguments.",
        "env": "The program's variables.",
        "env_file": "A file of more variables.",
        "pass_env": "Names or globs of your own variables to pass on.",
        "cwd": "The program's working folder.",
        "url": "The address of a remote server.",
        "headers": "HTTP headers for a remote server.",
        "oauth": "How to log in to a remote server.",
        "disabled": "Do not use this server.",
        "optional": "Scripts go on if it fails to start.",
        "eager": "Start it with every chat, question and batch.",
        "include_tools": "Globs of the tools to keep.",
        "exclude_tools": "Globs of the tools to drop.",
        "roots": "Folders to offer it as MCP roots.",
        "max_concurrency": "The most calls at once.",
        "startup_timeout": "Seconds to start and list its tools.",
        "timeout": "Seconds that a call may go without progress.",
        "keep_alive": "Seconds to stay up between commands.",
        "sandbox": "Confine the program: true, or a table of what it may reach.",
    },
    "SandboxSettings": {
        "read": "Files and folders that it may read.",
        "write": "Files and folders that it may read and write.",
        "network": "Hosts that it may reach, as HOST, *.HOST or HOST:PORT, or true for the whole network.",
    },
    "ProviderSettings": {
        "base_url": "The address of the API.",
        "api_key": "The key, usually as ${VARIABLE}.",
        "api": "The API that it speaks.",
        "context_window": "The model's window, in tokens.",
        "max_tools": "The most tools in one request.",
        "vision": "Whether the model takes images.",
        "pdf": "Whether the model takes PDFs.",
        "timeout": "Seconds of silence before a request fails.",
        "headers": "More HTTP headers.",
        "request": "More fields for each request, such as temperature.",
        "prices": "US dollars a million tokens, by model.",
    },
    "ApprovalSettings": {
        "allow": "Calls that run without a question.",
        "ask": "Calls that a person must approve each time.",
        "deny": "Calls that never run.",
    },
}


def config_schema() -> Json:
    (root,), tables = msgspec.json.schema_components([FileSettings])
    for name, table in tables.items():
        table["additionalProperties"] = False
        for key, text in _HELP.get(name, {}).items():
            table["properties"][key]["description"] = text
    _describe_a_server(tables["ServerSettings"])
    for name in ("ServerSettings", "ProviderSettings"):
        _describe_headers(tables[name]["properties"]["headers"])
    tables["FileSettings"]["properties"]["mcpServers"]["propertyNames"] = {"pattern": "^[^:]+$"}
    top = tables.pop(root["$ref"].rpartition("/")[2])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "title": "mcphost", "$defs": tables}


def _describe_headers(table: Json) -> None:
    """Only the key `command` holds a list, and it never holds text."""
    kinds = table["additionalProperties"]["anyOf"]
    table["properties"] = {"command": {"anyOf": [kind for kind in kinds if kind.get("type") != "string"]}}
    table["additionalProperties"] = {"anyOf": [kind for kind in kinds if kind.get("type") != "array"]}


def _describe_a_server(table: Json) -> None:
    """What `ConfigFile` asks and allows beyond the types."""
    only_a_switch = {"propertyNames": {"enum": list(SwitchSettings.__struct_fields__)}, "minProperties": 1}
    table["oneOf"] = [{"required": ["command"]}, {"required": ["url"]}, only_a_switch]
    table["dependentSchemas"] = {
        "command": {"properties": {"type": {"const": "stdio"}}},
        "url": {"properties": {"type": {"not": {"const": "stdio"}}, "sandbox": {"const": False}}},
    }
    env = table["properties"]["env"]
    env["additionalProperties"] = {"anyOf": [env["additionalProperties"], {"type": ["number", "boolean"]}]}
    table["properties"]["type"]["anyOf"].append({"enum": ["streamable-http", "streamable_http", "streamableHttp"]})
