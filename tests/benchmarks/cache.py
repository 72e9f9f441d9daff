"""What a real llama.cpp finds in its prompt cache: python -m tests.benchmarks.cache URL [COMMAND]

URL is the server's root, such as http://127.0.0.1:8080. It should have one slot (`-np 1`) and no other client.
COMMAND is another mcphost to measure, on the chat API alone, since 0.1.0 lacks the messages API.

The replies are scripted, so that any model will do. Each request also goes to llama.cpp, for its token counts.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import httpx
import tomli_w

from tests.benchmarks.bench import MCPHOST, enter_scratch_home, stub
from tests.servers.stub import tool
from tests.support.anthropic import Anthropic
from tests.support.model import Model, tool_names

ENDPOINTS = {"chat": Model, "messages": Anthropic}
TOOLS = [
    tool("locker_code", {"name": "string"}, ["name"]),
    tool("opening_hours", {"day": "string"}),
    tool("book_court", {"hour": "integer"}),
]


def search(body):
    return [("find_tools", {"query": "locker code"})]


def call(body):
    arguments = {"name": "Alice"}
    if "call_tool" in tool_names(body):
        return [("call_tool", {"name": "gym:locker_code", "arguments": arguments})]
    return [("gym__locker_code", arguments)]  # 0.1.0 adds what it found to the list of tools


STEPS = [
    ("the question", search),
    ("after the search", call),
    ("after the call", lambda body: "It is 4711."),
    ("after --continue", lambda body: "It is 1174."),
]


def count_tokens(url, api, body):
    """The size of the prompt, and how much of it was cached."""
    body = body | {"stream": False, "max_tokens": 1}
    if api == "messages":
        usage = post(f"{url}/v1/messages", body)["usage"]
        cached = usage["cache_read_input_tokens"]
        return usage["input_tokens"] + cached, cached  # this API's input leaves out what was cached
    usage = post(f"{url}/v1/chat/completions", body)["usage"]
    return usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]


def post(url, body):
    return httpx.post(url, json=body, timeout=600).raise_for_status().json()


class Meter:
    """Gives the scripted replies in turn, and prints a row for each request."""

    def __init__(self, url, api):
        self.url, self.api = url, api
        self.sizes = []

    def reply(self, body):
        label, step = STEPS[len(self.sizes)]
        size, cached = count_tokens(self.url, self.api, body)
        row = f"{self.api:9} {label:17} {size:5} tokens, {cached:5} cached"
        if self.sizes:
            row += f", {cached / self.sizes[-1]:.0%} of the previous request"
        print(row, flush=True)
        self.sizes.append(size)
        return step(body)


def write_config(api, model, ledger):
    settings = {
        "model": "mock/m",
        "tool_search": "on",
        "providers": {"mock": {"base_url": f"{model.url}/v1", "api": api}},
        "mcpServers": {"gym": stub(tools=TOOLS, answer="4711", ledger=str(ledger))},
    }
    Path("cache.toml").write_text(tomli_w.dumps(settings))


def converse(url, api, command):
    model = ENDPOINTS[api](Meter(url, api).reply)
    ledger = Path(f"{api}.jsonl")
    write_config(api, model, ledger)
    # Without a prompt of its own, a run would find the last run's requests in the cache.
    ask = [command, "ask", "--config", "cache.toml", "--yes", "--system", f"Run {random.randint(100, 999)}."]
    for words in (["What is the locker code of Alice?"], ["--continue", "And backwards?"]):
        subprocess.run([*ask, *words], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    model.close()
    assert json.loads(ledger.read_text())["tool"] == "locker_code"


def main(url, other=None):
    command, apis = MCPHOST, ["chat", "messages"]
    if other:
        command, apis = os.path.abspath(other), ["chat"]
    with enter_scratch_home():
        for api in apis:
            converse(url.rstrip("/"), api, command)


if __name__ == "__main__":
    main(*sys.argv[1:])
