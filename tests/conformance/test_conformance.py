"""The official conformance suite's client scenarios, as each revision of the spec requires them."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import tools

DRIVER = f"{sys.executable} {Path(__file__).with_name('driver.py')}"


@pytest.mark.timeout(500)
@pytest.mark.parametrize(("revision", "required"), [("2026-07-28", 32), ("2025-11-25", 18)])
def test_every_required_scenario_passes(app, revision, required):
    programs = tools.node_bin(22)
    listed = programs.parent / f"@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    scenarios = yaml.safe_load(listed.read_text())["client"]
    failed = {}
    for scenario in scenarios:  # one at a time, since the suite would start them all at once and some measure time
        command = [programs / "conformance", "client", "--command", DRIVER, "--scenario", scenario]
        done = subprocess.run(
            [*command, "--spec-version", revision, "--timeout", "90000"], capture_output=True, text=True
        )
        if done.returncode or "OVERALL: PASSED" not in done.stdout + done.stderr:
            failed[scenario] = (done.stdout + done.stderr)[-3000:]
    assert len(scenarios) == required and not failed, "\n".join(f"{name}\n{text}" for name, text in failed.items())
