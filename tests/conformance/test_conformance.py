"""The official conformance suite's client scenarios, as each revision of the spec requires them."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.conformance import driver
from tests.support import tools

RELAY = Path(__file__).with_name("relay.py")


def play_the_client(listener):
    connection, _ = listener.accept()
    with connection, connection.makefile("rw") as stream:
        url, scenario, context = json.loads(stream.readline())
        failure = asyncio.run(driver.play(url, scenario, context))
        print(json.dumps(failure), file=stream, flush=True)


def run_scenario(suite, scenario, revision):
    """Gives the suite's exit code and its report."""
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryFile("w+") as report:
        listener.settimeout(90)
        relay = f"{sys.executable} -S {RELAY} {listener.getsockname()[1]}"
        options = ["--command", relay, "--scenario", scenario, "--spec-version", revision, "--timeout", "90000"]
        with subprocess.Popen([suite, "client", *options], stdout=report, stderr=report) as process:
            play_the_client(listener)
        report.seek(0)
        return process.returncode, report.read()


@pytest.mark.timeout(500)
@pytest.mark.parametrize(("revision", "required"), [("2026-07-28", 32), ("2025-11-25", 18)])
def test_every_required_scenario_passes(app, monkeypatch, revision, required):
    programs = tools.node_bin(22)
    listed = programs.parent / f"@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    scenarios = yaml.safe_load(listed.read_text())["client"]
    assert len(scenarios) == required

    monkeypatch.setenv("NODE_COMPILE_CACHE", str(app.root / "compiled"))
    failures = []
    for scenario in scenarios:  # one at a time, since the suite would start them all at once and some measure time
        monkeypatch.setenv("MCPHOST_HOME", tempfile.mkdtemp(dir=app.root))
        code, report = run_scenario(programs / "conformance", scenario, revision)
        if code != 0 or "OVERALL: PASSED" not in report:
            failures.append(f"{scenario}\n{report[-3000:]}")
    assert not failures, "\n".join(failures)
