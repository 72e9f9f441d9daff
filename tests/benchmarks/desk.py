"""Times a question beside pi, with ten real servers in the config: python -m tests.benchmarks.desk

Needs Linux, Node 22, git, `unshare` and `ip`. pi and the servers are installed under .tools/, and then run in a network
namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.bench import (
    Model,
    config,
    enter_scratch_home,
    forgetful,
    measure,
    medians,
    run_offline,
    stub,
    timed,
)
from tests.support import anthropic, anthropic_rules, tools
from tests.support.model import results

NPM = (
    "@modelcontextprotocol/server-filesystem",
    "@modelcontextprotocol/server-memory",
    "@modelcontextprotocol/server-everything",
    "@modelcontextprotocol/server-sequential-thinking",
    "@playwright/mcp",
    "@upstash/context7-mcp",
)
PYPI = ("mcp<2", "mcp-server-git", "mcp-server-time", "mcp-server-fetch")
THINKING = 0.3  # seconds that the model takes for each reply
NOTE = "The kettle is on."


def install():
    return {
        "pi": tools.install_npm("pi", "@earendil-works/pi-coding-agent@1.11.0") / "pi",
        "npm": tools.install_npm("desk", *NPM),
        "pypi": tools.install_python("desk-python", *PYPI),
    }


def desk(programs):
    folder = Path("project").absolute()
    subprocess.run(["git", "init", "-q", str(folder)], check=True)
    (folder / "note.txt").write_text(NOTE)
    commands = {
        "files": ["{npm}/mcp-server-filesystem", str(folder)],
        "memory": ["{npm}/mcp-server-memory"],
        "everything": ["{npm}/mcp-server-everything"],
        "thinking": ["{npm}/mcp-server-sequential-thinking"],
        "browser": ["{npm}/playwright-mcp"],
        "docs": ["{npm}/context7-mcp"],
        "git": ["{pypi}/mcp-server-git", "--repository", str(folder)],
        "time": ["{pypi}/mcp-server-time"],
        "fetch": ["{pypi}/mcp-server-fetch"],
    }
    servers = {name: {"command": words[0].format(**programs), "args": words[1:]} for name, words in commands.items()}
    return servers | {"s": stub()}


def calling(call, read_results=results):
    """A model that makes this call, if there is one, and answers with its result."""

    def reply(body):
        if call and not read_results(body):
            return [call]
        return f"Answer: {read_results(body)}"

    return reply


def ours(name, servers, call, api="chat"):
    model = Model(calling(call), pause=THINKING)
    if api == "messages":
        model = anthropic.Anthropic(calling(call, anthropic_rules.results), pause=THINKING)
        model.fault = lambda body: None
    return [*config(name, servers, model, api=api), "ask", "Well?", "--yes"]


def pi(programs, name, servers, call, expect):
    folder = Path(f"pi-{name}").absolute()
    folder.mkdir()
    model = Model(calling(call), pause=THINKING)
    rig = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "none", "models": [{"id": "m"}]}
    (folder / "models.json").write_text(json.dumps({"providers": {"rig": rig}}))
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    command = [programs["pi"], "-p", "--model", "rig/m", "Well?"]
    return timed(command, expect, PI_CODING_AGENT_DIR=str(folder), PI_OFFLINE="1")


def peak_megabytes(command):
    """Of the command and all that it starts, together."""
    run = threading.Thread(target=measure, args=[command])
    run.start()
    peak = 0
    while run.is_alive():
        with suppress(psutil.Error):
            peak = max(peak, sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)))
        run.join(0.01)
    return peak / 2**20


def compare(programs):
    ten = desk(programs)
    one = {"s": stub()}
    path = {"path": os.path.abspath("project/note.txt")}
    read = ("files__read_text_file", path)
    pi_reads = ("codemode", {"code": f"return await tools.mcp__files__read_text_file({json.dumps(path)})"})
    numbers = {"a": 2000, "b": 345}
    # pi is set up in the way that is fastest for each question.
    direct = {"s": stub() | {"exposure": "direct"}}
    questions = [
        ("Ten servers, one call", ten, read, NOTE, ten, pi_reads),
        ("Ten servers, no call", ten, None, "Answer", ten, None),
        ("One instant server, one call", one, ("s__add", numbers), "2345", direct, ("mcp__s__add", numbers)),
    ]
    print("| Question | pi | chat | messages | responses | First run |\n|---|---|---|---|---|---|")
    for number, (title, servers, call, expect, pi_servers, pi_call) in enumerate(questions):
        commands = [ours(f"{api}{number}", servers, call, api) for api in ("chat", "messages", "responses")]
        jobs = [timed(command, expect) for command in commands]
        theirs, *mine = medians(
            pi(programs, number, pi_servers, pi_call, expect), *jobs, forgetful(commands[0], expect)
        )
        cells = " | ".join(f"{seconds:.2f} s ({seconds / theirs:.2f})" for seconds in mine)
        print(f"| {title} | {theirs:.2f} s | {cells} |", flush=True)

    print(f"\nTen servers, one call: {peak_megabytes(ours('memory', ten, read)):.0f} MB, servers included")
    hundred = one | {f"idle{number}": stub(number=number) for number in range(100)}
    with_them, without = medians(timed(ours("hundred", hundred, None)), timed(ours("one", one, None)), runs=15)
    print(f"100 idle servers add {with_them - without:.3f} s")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        run_offline(__spec__.name, install())
    with enter_scratch_home():
        compare(json.loads(sys.argv[1]))
