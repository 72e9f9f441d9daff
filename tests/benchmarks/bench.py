"""What the benchmarks share: a scratch home, the instant server, a scripted model and a stopwatch."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import tomli_w

from tests.support import model as scripted
from tests.support.model import results, tool_names
from tests.support.terminal import Terminal
from tests.support.tools import ROOT

MCPHOST = str(Path(sys.executable).with_name("mcphost"))


class Model(scripted.Model):
    """Checks and keeps nothing: its time would count as the client's, and its memory as that of each child."""

    def __init__(self, *script, pause=0):
        super().__init__(*script, pause=pause)
        self.requests, self.seen = deque(maxlen=1), deque(maxlen=1)

    def fault(self, body):
        return None


def stub(**options):
    return {"command": sys.executable, "args": ["-S", str(ROOT / "tests/servers/stub.py"), json.dumps(options)]}


def add_then_answer(body):
    """Each client has its own name for the tool."""
    if results(body):
        return "The sum is 5."
    return [(next(name for name in tool_names(body) if name.endswith("add")), {"a": 2, "b": 3})]


def enter_scratch_home():
    """Returns the folder, which is removed when the last reference to it goes."""
    scratch = tempfile.TemporaryDirectory(prefix="mcphost-bench-")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=scratch.name, MCPHOST_HOME=scratch.name, LANG="C.UTF-8", TERM="xterm-256color")
    os.chdir(scratch.name)
    return scratch


def config(name, servers, model=None, **provider):
    """The command, with a config of its own."""
    settings = {"mcpServers": servers}
    if model:
        settings |= {"model": "mock/m", "providers": {"mock": {"base_url": f"{model.url}/v1"} | provider}}
    Path(f"{name}.toml").write_text(tomli_w.dumps(settings))
    return [MCPHOST, "--config", f"{name}.toml"]


def measure(command, expect="", **env):
    """Wall seconds and peak megabytes of one run, which must succeed and print `expect`."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as report:
        watched = [sys.executable, "-IS", Path(__file__).with_name("stopwatch.py"), report.name, *command]
        status = subprocess.call(watched, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=os.environ | env)
        output.seek(0)
        printed = output.read(100_000).decode(errors="replace")
        figures = report.read().split()
    assert status == 0, f"{command}:\n{printed[-2000:]}"
    assert expect in printed, f"{command}:\n{printed[-2000:]}"
    seconds, megabytes = map(float, figures)
    return seconds, megabytes


def timed(command, expect="", **env):
    return lambda: measure(command, expect, **env)[0]


def forgetful(command, expect=""):
    """Each run has a home of its own, in which nothing is remembered."""
    return lambda: measure(command, expect, MCPHOST_HOME=tempfile.mkdtemp(dir="."))[0]


def run_offline(module, programs):
    """Run the benchmark again, in a network namespace that has only loopback, and exit."""
    found = json.dumps({name: str(path) for name, path in programs.items()})
    again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", module, found]
    sys.exit(subprocess.call(["unshare", "--map-root-user", "--net", *again]))


def to_prompt(command):
    def run():
        began = time.perf_counter()
        terminal = Terminal(command, dict(os.environ), ".")
        terminal.at(">")
        seconds = time.perf_counter() - began
        terminal.keys("typed")
        terminal.at("> typed")
        terminal.close()
        return seconds

    return run


def medians(*jobs, runs=5):
    """The jobs take turns, so that a busy moment costs them alike. A first round warms the caches."""
    rounds = [[job() for job in jobs] for _ in range(runs + (runs > 1))]
    return [statistics.median(times) for times in zip(*rounds[runs > 1 :], strict=True)]
