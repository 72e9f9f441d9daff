"""A model endpoint that follows a script, on both wire APIs, and refuses a history that providers would refuse."""

import json
import re
import time
from dataclasses import dataclass, field

from tests.support.web import Web


@dataclass
class Refuse:
    status: int
    body: object = "refused"
    headers: dict = field(default_factory=dict)


@dataclass
class Events:
    """Sent as they are, under `headers`. A number is a pause, and a function is called."""

    events: list
    done: bool = True
    headers: dict = field(default_factory=dict)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def fragment(name=None, arguments=None, **more):
    function = {key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not None}
    return delta(tool_calls=[{"function": function, **more}])


def results(body):
    """The text of every tool result in a request."""
    items = body.get("messages") or body["input"]
    return [item.get("output", item.get("content")) for item in items if "tool_call_id" in item or "output" in item]


def tool_names(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def is_text(content):
    return isinstance(content, str) or all(part["type"] == "text" for part in content)


def history_fault(body):
    return fault_in_calls(body.get("messages", [])) or fault_in_tools(tool_names(body)) or fault_in_files(body)


def fault_in_files(body):
    """A PDF is a `file` part in Chat Completions, and an `input_file` part in Responses."""
    for message in body.get("messages") or body.get("input", []):
        if not isinstance(message.get("content"), list):
            continue
        for part in message["content"]:
            if part["type"] not in ("file", "input_file"):
                continue
            if (part["type"] == "input_file") != ("input" in body) or message["role"] != "user":
                return f"a `{part['type']}` part cannot be here"
            file = part.get("file", {})
            if "input" in body:
                file = part
            if not file.get("filename", "").endswith(".pdf"):
                return "a file needs a filename that ends in .pdf"
            if not file.get("file_data", "").startswith("data:application/pdf;base64,"):
                return "file_data must be a data URL"
    return None


def fault_in_calls(messages):
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting or not is_text(message["content"]):
                return "a tool message answers no call, or is no text"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        for call in message.get("tool_calls", []):
            if not call["id"] or call["id"] in waiting:
                return "a call has a bad id"
            if not isinstance(json.loads(call["function"]["arguments"]), dict):
                return "a call has bad arguments"
            waiting.add(call["id"])
    if waiting:
        return "a call has no result"
    return None


def fault_in_tools(names):
    if len(names) > 128:
        return "too many tools"
    if len(set(names)) < len(names) or not all(re.fullmatch(r"[\w-]{1,64}", name, re.A) for name in names):
        return "a tool's name is illegal, or comes twice"
    return None


class Model(Web):
    """Each entry of `script` is an answer's text, a list of (name, arguments), `Events`, `Refuse`, or a function
    from the request to one of those. The last entry repeats. `pages` answers any other path."""

    def __init__(self, *script, pause=0):
        super().__init__()
        self.script, self.pause = list(script) or ["Hello."], pause
        self.requests = []
        self.pages = {"/v1/models": {"data": [{"id": "m"}]}}

    def fault(self, body):
        return history_fault(body)

    def handle(self, request):
        if not request.route.endswith(("/chat/completions", "/responses")):
            page = self.pages.get(request.route)
            page = page(request) if callable(page) else page
            return request.reply("not found", 404) if page is None else request.reply(page)
        self.requests.append(body := request.json)
        if fault := self.fault(body):
            return request.reply({"error": {"message": fault}}, 400)
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        step = step(body) if callable(step) else step
        time.sleep(self.pause)
        if isinstance(step, Refuse):
            return request.reply(step.body, step.status, step.headers)
        if not isinstance(step, Events):
            write = self.responses if "input" in body else self.completions
            step = write(step, len(request.body) // 4)
        if not body.get("stream"):
            return request.reply(self.whole(step))
        request.send_response(200)
        for name, value in {
            "Content-Type": "text/event-stream",
            "Transfer-Encoding": "chunked",
            **step.headers,
        }.items():
            request.send_header(name, value)
        request.end_headers()
        for event in [*step.events, *["[DONE]"] * step.done]:
            if callable(event):
                event()
            elif isinstance(event, int | float):
                self.closed.wait(event)
            else:
                request.event(event)
        return request.chunk("")

    def completions(self, step, tokens):
        if isinstance(step, str):
            events = [delta(role="assistant", content=word) for word in re.findall(r"\S+\s*|\s+", step)]
        else:
            events = [
                fragment(name, json.dumps(arguments), index=at, id=f"call_{len(self.requests)}_{at}", type="function")
                for at, (name, arguments) in enumerate(step)
            ]
        usage = {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}}
        about = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return Events(
            [about | event for event in (*events, delta("stop" if isinstance(step, str) else "tool_calls"), usage)]
        )

    def whole(self, step):
        """For a client that does not stream."""
        deltas = [event["choices"][0]["delta"] for event in step.events if event["choices"]]
        calls = [call for part in deltas for call in part.get("tool_calls", [])]
        message = {"role": "assistant", "content": "".join(part.get("content", "") for part in deltas)}
        choice = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {}), "finish_reason": "stop"}
        return step.events[-1] | {"object": "chat.completion", "choices": [choice]}

    def responses(self, step, tokens):
        number = len(self.requests)
        items = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"sealed{number}"}]
        events = [{"type": "response.output_item.added", "item": items[0] | {"encrypted_content": "partial"}}]
        if isinstance(step, str):
            events.append({"type": "response.output_text.delta", "delta": step})
            items.append(
                {"type": "message", "phase": "final_answer", "content": [{"type": "output_text", "text": step}]}
            )
        else:
            items += [
                {
                    "type": "function_call",
                    "call_id": f"call_{number}_{at}",
                    "name": name,
                    "arguments": json.dumps(value),
                }
                for at, (name, value) in enumerate(step)
            ]
        events += [{"type": "response.output_item.done", "item": item} for item in items]
        response = {"status": "completed", "usage": {"input_tokens": tokens, "output_tokens": 5}}
        return Events([*events, {"type": "response.completed", "response": response}], done=False)
