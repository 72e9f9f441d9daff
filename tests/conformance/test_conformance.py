"""The official conformance suite's client scenarios, as each revision of the spec requires them."""

import asyncio
import json
import re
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

# The scenarios that the suite marks with `allowClientError`: a client is right to give up in them.
MAY_GIVE_UP = {
    "auth/iss-normalized",
    "auth/iss-supported-missing",
    "auth/iss-unexpected",
    "auth/iss-wrong-issuer",
    "auth/metadata-issuer-mismatch",
    "auth/resource-mismatch",
    "auth/scope-retry-limit",
    "http-invalid-tool-headers",
}


def read_requirements(programs, revision):
    """Gives the required scenarios, and how many more the suite starts without scoring them."""
    path = programs.parent / f"@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    listed = yaml.safe_load(path.read_text())
    unscored = [entry for entry in listed["not_scored"] if entry["leg"] == "client"]
    return listed["client"], len(unscored)


def play_the_next(listener, scenarios):
    """Gives the scenario's name, and the message of the failure that ended it, if any."""
    connection, _ = listener.accept()
    with connection, connection.makefile("rw") as stream:
        url, scenario, context = json.loads(stream.readline())
        failure = None
        if scenario in scenarios:
            failure = asyncio.run(driver.play(url, scenario, context))
        print(json.dumps(failure), file=stream, flush=True)
    return scenario, failure


@pytest.mark.timeout(500)
@pytest.mark.parametrize(("revision", "required"), [("2026-07-28", 32), ("2025-11-25", 18)])
def test_every_required_scenario_passes(app, monkeypatch, revision, required):
    programs = tools.node_bin(22)
    scenarios, unscored = read_requirements(programs, revision)
    assert len(scenarios) == required

    listener = app.serve(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(90)
    relay = f"{sys.executable} -S {RELAY} {listener.getsockname()[1]}"
    command = [programs / "conformance", "client", "--command", relay, "--requirements", revision]
    with open("report.txt", "w") as file:
        suite = subprocess.Popen([*command, "--timeout", "500000", "--verbose"], stdout=file, stderr=file)
    app.stack.enter_context(suite)
    app.stack.callback(suite.kill)

    gave_up = {}
    for _ in range(required + unscored):  # the suite starts them all at once, but some measure time, so they queue
        monkeypatch.setenv("MCPHOST_HOME", tempfile.mkdtemp(dir=app.root))
        scenario, failure = play_the_next(listener, scenarios)
        if failure and scenario not in MAY_GIVE_UP:
            gave_up[scenario] = failure
    code = suite.wait()

    # Its exit code overlooks warnings and a client that gave up. A scenario gets a tick only without a warning.
    summary = Path("report.txt").read_text(encoding="utf-8").rpartition("SUITE SUMMARY")[2]
    ticked = re.findall(r"^✓ (\S+): ", summary, re.MULTILINE)
    assert set(scenarios) - set(ticked) == set(), summary
    assert gave_up == {}
    assert code == 0, summary
