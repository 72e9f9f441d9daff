"""Anthropic's Messages API on a script. It refuses what Anthropic documents refusing, and keeps a prompt cache."""

import hashlib
import json
import re
import time
from dataclasses import dataclass

from tests.support.model import Events, Model, Refuse

LOOK_BACK = 20
THINKING = ("thinking", "redacted_thinking")
FIELDS = {
    *("model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice", "thinking", "output_config"),
    *("cache_control", "metadata", "service_tier", "stop_sequences", "temperature", "top_p", "top_k"),
}
# For each kind of block: who may send it, the fields that it needs, and those that it may have.
BLOCKS = {
    "text": (("user", "assistant", "system", "result"), {"text"}, {"cache_control"}),
    "image": (("user", "result"), {"source"}, {"cache_control"}),
    "tool_use": (("assistant",), {"id", "name", "input"}, {"cache_control"}),
    "tool_result": (("user",), {"tool_use_id"}, {"content", "is_error", "cache_control"}),
    "thinking": (("assistant",), {"thinking", "signature"}, set()),
    "redacted_thinking": (("assistant",), {"data"}, set()),
}
NOT_IN_FORMATS = {"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf", "not"}


@dataclass
class Thought:
    text: str = "Let me think."
    redacted: bool = False


@dataclass
class Reply:
    """A script entry, block by block. Each part is a text, a `Thought` or a (name, arguments)."""

    parts: list
    stop: str | None = None


class InvalidRequestError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise InvalidRequestError(message)


def error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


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


def fingerprint(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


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


class Anthropic(Model):
    """Takes the script entries of `Model`, and `Reply`. With `thinks`, every plain entry opens with a thought.

    `refused` holds the reason for each request that broke a rule, and `usages` what each reply was billed.
    """

    def __init__(self, *script, pause=0, thinks=False, window=200_000, max_tokens=64_000):
        super().__init__(*script, pause=pause)
        self.thinks, self.window, self.max_tokens = thinks, window, max_tokens
        self.takes_temperature = True
        self.refused, self.usages = [], []
        self.cache = set()
        self.signed = {}  # for each signature: the block, and the prompt that came before it
        capabilities = {"image_input": {"supported": True}, "structured_outputs": {"supported": True}}
        about = {"id": "m", "max_input_tokens": window, "max_tokens": max_tokens, "capabilities": capabilities}
        self.pages = {"/v1/models": {"data": [about], "has_more": False}, "/v1/models/m": about}

    def handle(self, request):
        if "anthropic-version" not in request.headers and request.route.startswith("/v1/"):
            return self.refuse(request, "anthropic-version: header is required")
        if request.route.endswith(("/chat/completions", "/responses")):
            return request.reply("not found", 404)
        if request.route != "/v1/messages":
            return super().handle(request)
        body = request.json
        self.requests.append(body)
        fault = self.fault(body)
        if fault:
            return self.refuse(request, fault)
        step = self.next_step(body)
        time.sleep(self.pause)
        if isinstance(step, Refuse):
            return request.reply(step.body, step.status, step.headers)
        if not isinstance(step, Events):
            step = Events(self.events(step, body))
        return self.stream(request, step.events)

    def refuse(self, request, reason):
        self.refused.append(reason)
        request.reply(error("invalid_request_error", reason), 400)

    def fault(self, body):
        try:
            check_fields(body, {"model", "messages", "max_tokens"}, FIELDS, "")
            for check in (check_messages, check_calls, check_tools, check_marks, check_budget):
                check(body)
            self.check_signatures(body)
            self.check_abilities(body)
        except InvalidRequestError as invalid:
            return str(invalid)
        return None

    def check_abilities(self, body):
        asked = body["max_tokens"]
        too_many = f"max_tokens: {asked} > {self.max_tokens}, which is the maximum allowed number of output tokens"
        require(asked <= self.max_tokens, too_many)
        size = tokens(prompt_lines(body))
        require(size <= self.window, f"prompt is too long: {size} tokens > {self.window} maximum")
        require(self.takes_temperature or "temperature" not in body, "`temperature` is deprecated for this model.")
        require(0 <= body.get("temperature", 1) <= 1, "temperature: range: 0..1")
        check_fields(body.get("output_config", {}), set(), {"effort", "format"}, "output_config.")
        if "format" in body.get("output_config", {}):
            schema = body["output_config"]["format"]["schema"]
            check_format(schema, schema.get("$defs", {}))

    def check_signatures(self, body):
        lines = prompt_lines(body)
        for at, (_, block) in enumerate(prompt(body)):
            if block.get("type") not in THINKING:
                continue
            invalid = f"messages.1.content.0: Invalid `signature` in `{block['type']}` block"
            original, before = self.signed.get(block.get("signature") or block.get("data"), (None, None))
            require(block == original, invalid)
            require(before == fingerprint(lines[:at]), f"{invalid}. The block is bound to a different conversation.")

    def next_step(self, body):
        step = self.script[0]
        if len(self.script) > 1:
            self.script.pop(0)
        if callable(step):
            return step(body)
        return step

    def events(self, step, body):
        """The stream of a text, a list of calls or a `Reply`."""
        if isinstance(step, str):
            step = [step]
        if not isinstance(step, Reply):
            step = Reply([Thought()] * self.thinks + list(step))
        usage = self.use_cache(body)
        self.usages.append(usage)
        opening = {"id": "msg", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        events = [{"type": "message_start", "message": opening | {"usage": usage}}, {"type": "ping"}]
        lines = prompt_lines(body)
        stop = "end_turn"
        for index, part in enumerate(step.parts):
            block = self.block(part, index, lines)
            if block.get("text", "not a text").strip():  # a blank text cannot be sent back
                lines.append(line("assistant", block))
            if block["type"] == "tool_use":
                stop = "tool_use"
            events += block_events(index, block)
        ending = {"type": "message_delta", "delta": {"stop_reason": step.stop or stop}}
        return [*events, ending | {"usage": {"input_tokens": None, "output_tokens": 5}}, {"type": "message_stop"}]

    def block(self, part, index, lines_before):
        if isinstance(part, str):
            return {"type": "text", "text": part}
        if not isinstance(part, Thought):
            name, arguments = part
            return {"type": "tool_use", "id": f"toolu_{len(self.requests)}_{index}", "name": name, "input": arguments}
        signature = fingerprint(self.port, lines_before, part.text, part.redacted)
        block = {"type": "thinking", "thinking": part.text, "signature": signature}
        if part.redacted:
            block = {"type": "redacted_thinking", "data": signature}
        self.signed[signature] = (block, fingerprint(lines_before))
        return block

    def use_cache(self, body):
        """An entry is written at each mark, and is found only from a mark that is within the look-back of it."""
        lines = prompt_lines(body)
        marks = [at + 1 for at, (_, block) in enumerate(prompt(body)) if "cache_control" in block]
        found = 0
        for mark in marks:
            for end in range(mark, max(mark - LOOK_BACK, found), -1):
                if fingerprint(body["model"], lines[:end]) in self.cache:
                    found = end
                    break
        self.cache.update(fingerprint(body["model"], lines[:mark]) for mark in marks)
        last_mark = max(marks, default=0)
        return {
            "cache_read_input_tokens": tokens(lines[:found]),
            "cache_creation_input_tokens": tokens(lines[found:last_mark]),
            "input_tokens": tokens(lines[last_mark:]) + 3,
            "output_tokens": 1,
        }

    def stream(self, request, events):
        request.open_stream()
        for event in events:
            if callable(event):
                event()
            elif isinstance(event, int | float):
                self.closed.wait(event)
            else:
                request.event(event, event["type"])
        request.chunk("")


def tokens(lines):
    return sum(len(text) // 4 for text in lines)


def block_events(index, block):
    opening, deltas = block, []
    if block["type"] == "text":
        opening = block | {"text": ""}
        deltas = [{"type": "text_delta", "text": word} for word in re.findall(r"\S+\s*|\s+", block["text"])]
    elif block["type"] == "tool_use":
        opening = block | {"input": {}}
        text = json.dumps(block["input"]).removeprefix("{}")  # a call with no arguments streams none
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", text[:4], text[4:])]
    elif block["type"] == "thinking":
        opening = block | {"thinking": "", "signature": ""}
        deltas = [{"type": "thinking_delta", "thinking": block["thinking"]}]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return [
        {"type": "content_block_start", "index": index, "content_block": opening},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]
