"""What Anthropic documents refusing in a request to its Messages API, and ways to look into such a request."""

import base64
import json
import re

THINKING = ("thinking", "redacted_thinking")
FIELDS = {
    *("model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice", "thinking", "output_config"),
    *("cache_control", "metadata", "service_tier", "stop_sequences", "temperature", "top_p", "top_k"),
}
# For each kind of block: who may send it, the fields that it needs, and those that it may have.
BLOCKS = {
    "text": (("user", "assistant", "system", "result"), {"text"}, {"cache_control"}),
    "image": (("user", "result"), {"source"}, {"cache_control"}),
    "document": (("user", "result"), {"source"}, {"title", "context", "citations", "cache_control"}),
    "tool_use": (("assistant",), {"id", "name", "input"}, {"cache_control"}),
    "tool_result": (("user",), {"tool_use_id"}, {"content", "is_error", "cache_control"}),
    "thinking": (("assistant",), {"thinking", "signature"}, set()),
    "redacted_thinking": (("assistant",), {"data"}, set()),
}
NOT_IN_FORMATS = {"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf", "not"}


class InvalidRequestError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise InvalidRequestError(message)


def blocks_of(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content


def without_mark(block):
    return {key: value for key, value in block.items() if key != "cache_control"}


def prompt(body):
    """Each (role, block) in the order in which the model reads them."""
    parts = [("tools", tool) for tool in body.get("tools", [])]
    parts += [("system", block) for block in blocks_of(body.get("system", []))]
    for message in body["messages"]:
        parts += [(message["role"], block) for block in blocks_of(message["content"])]
    return parts


def prompt_lines(body):
    """The prompt without its cache marks. A request extends another if its lines begin with the other's."""
    return [line(role, block) for role, block in prompt(body)]


def line(role, block):
    return json.dumps([role, without_mark(block)])


def blocks(body, *types):
    return [block for role, block in prompt(body) if role in ("user", "assistant") and block["type"] in types]


def results(body):
    """The text of every tool result in a request."""
    return [blocks_of(block["content"])[0].get("text", "") for block in blocks(body, "tool_result")]


def turns(body):
    """The messages as (role, blocks). Neighbours of one role are joined, as the API joins them."""
    joined = []
    for message in body["messages"]:
        if not joined or joined[-1][0] != message["role"]:
            joined.append((message["role"], []))
        joined[-1][1].extend(blocks_of(message["content"]))
    return joined


def check_fields(value, needed, optional, where):
    for name in needed - set(value):
        raise InvalidRequestError(f"{where}{name}: Field required")
    for name in set(value) - needed - optional:
        raise InvalidRequestError(f"{where}{name}: Extra inputs are not permitted")


def check_block(block, role):
    require(block.get("type") in BLOCKS, "content: unknown type of block")
    roles, needed, optional = BLOCKS[block["type"]]
    require(role in roles, f"`{block['type']}` blocks cannot be in {role} content")
    check_fields(block, needed | {"type"}, optional, "content.")
    if block["type"] == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    if block["type"] == "image":
        check_fields(block["source"], {"type", "media_type", "data"}, set(), "image.source.")
        require(re.fullmatch("image/(jpeg|png|gif|webp)", block["source"]["media_type"]), "image: bad media_type")
    if block["type"] == "document":
        check_fields(block["source"], {"type", "media_type", "data"}, set(), "document.source.")
        require(block["source"]["media_type"] == "application/pdf", "document: bad media_type")
        require(base64.b64decode(block["source"]["data"]).startswith(b"%PDF-"), "The PDF specified was not valid.")
    if block["type"] == "tool_use":
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
        require(block["name"], "tool_use.name: String should have at least 1 character")
        require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
    if block["type"] == "tool_result":
        for inner in blocks_of(block.get("content") or []):
            check_block(inner, "result")


def check_messages(body):
    messages = body["messages"]
    require(messages, "messages: at least one message is required")
    for block in blocks_of(body.get("system", [])):
        check_block(block, "system")
    for message in messages:
        check_fields(message, {"role", "content"}, set(), "messages.")
        require(message["role"] in ("user", "assistant"), "messages: Unexpected role")
        require(message["content"], "all messages must have non-empty content")
        for block in blocks_of(message["content"]):
            check_block(block, message["role"])
    require(messages[0]["role"] == "user", 'first message must use the "user" role')
    require(messages[-1]["role"] == "user", "This model does not support assistant message prefill")


def check_calls(body):
    ids = [block["id"] for block in blocks(body, "tool_use")]
    require(len(set(ids)) == len(ids), "`tool_use` ids must be unique")
    waiting = []
    for role, content in turns(body):
        if role == "assistant":
            waiting = [block["id"] for block in content if block["type"] == "tool_use"]
            continue
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(set(answered) <= set(waiting), "unexpected `tool_use_id` found in `tool_result` blocks")
        leading = [block.get("tool_use_id", "") for block in content[: len(waiting)]]
        require(sorted(leading) == sorted(waiting), "`tool_use` ids were found without `tool_result` blocks")
        require(len(answered) == len(waiting), "each tool_use must have a single result")


def check_tools(body):
    tools = body.get("tools", [])
    for at, tool in enumerate(tools):
        where = f"tools.{at}.custom."
        check_fields(tool, {"name", "input_schema"}, {"description", "cache_control", "strict"}, where)
        require(re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]), f"{where}name: String should match pattern")
        schema = tool["input_schema"]
        require(schema.get("type") == "object", f"{where}input_schema.type: Input should be 'object'")
        unions = {"oneOf", "allOf", "anyOf"} & set(schema)
        require(not unions, f"{where}input_schema: does not support oneOf, allOf, or anyOf at the top level")
        for key in schema.get("properties", {}):
            legal = re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key)
            require(legal, f"{where}input_schema.properties: Property keys should match pattern")
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique")


def check_marks(body):
    marks = [block for _, block in prompt(body) if "cache_control" in block]
    count = len(marks) + ("cache_control" in body)
    require(count <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {count}")


def check_budget(body):
    if body.get("thinking", {}).get("type") != "enabled":
        return
    budget = body["thinking"]["budget_tokens"]
    require(1024 <= budget < body["max_tokens"], "`max_tokens` must be greater than `thinking.budget_tokens`")
    opening = None  # of the tool loop that is under way
    for role, content in turns(body):
        if role == "user" and content[0]["type"] != "tool_result":
            opening = None
        elif role == "assistant" and opening is None:
            opening = content[0]["type"]
    require(opening in (None, *THINKING), "a final `assistant` message must start with a thinking block")


def check_format(node, definitions, followed=()):
    where = "output_config.format.schema: "
    require(not NOT_IN_FORMATS & set(node), f"{where}a keyword is not supported")
    if node.get("type") == "object":
        require(node.get("additionalProperties") is False, f"{where}'additionalProperties' must be false")
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        require(name in definitions and name not in followed, f"{where}Circular reference detected")
        check_format(definitions[name], definitions, (*followed, name))
    children = [*node.get("properties", {}).values(), *node.get("anyOf", [])]
    if "items" in node:
        children.append(node["items"])
    for child in children:
        check_format(child, definitions, followed)
