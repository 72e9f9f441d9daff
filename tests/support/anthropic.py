"""Anthropic's Messages API on a script. It refuses what Anthropic documents refusing, and keeps a prompt cache."""

import hashlib
import json
import re
import time
from dataclasses import dataclass

from tests.support.anthropic_rules import (
    FIELDS,
    THINKING,
    InvalidRequestError,
    check_budget,
    check_calls,
    check_fields,
    check_format,
    check_marks,
    check_messages,
    check_tools,
    line,
    prompt,
    prompt_lines,
    require,
)
from tests.support.model import Events, Model, Refuse

LOOK_BACK = 20


@dataclass
class Thought:
    text: str = "Let me think."
    redacted: bool = False


@dataclass
class Reply:
    """A script entry, block by block. Each part is a text, a `Thought` or a (name, arguments)."""

    parts: list
    stop: str | None = None


def error(kind, message):
    return {"type": "error", "error": {"type": kind, "message": message}}


def fingerprint(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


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
