"""Other people's servers, installed under .tools/ on first use."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = (ROOT / ".tools").resolve()
OUTSIDE = dict(os.environ)  # installers need the machine's own settings, which each test takes away
LOOPBACK_ONLY = {"NODE_OPTIONS": f"--require {Path(__file__).with_name('loopback.cjs')}"}
NPM = (
    "@modelcontextprotocol/server-everything@2026.8.31",
    "@modelcontextprotocol/server-filesystem",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
)
PYPI = ("mcp<2", "mcp-server-git", "mcp-server-time")


def need(found, what):
    if not found:
        if OUTSIDE.get("CI") == "true":
            pytest.fail(f"CI must have {what}")
        pytest.skip(f"needs {what}")


def node_bin(major=20):
    node = shutil.which("node", path=OUTSIDE["PATH"])
    version = node and subprocess.check_output([node, "--version"], text=True)
    need(
        node and shutil.which("npm", path=OUTSIDE["PATH"]) and int(version[1:].split(".")[0]) >= major, f"Node {major}"
    )
    return install_npm("node", *NPM)


def install_npm(name, *packages):
    folder = TOOLS / name
    _once(folder, ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(folder), *packages])
    return folder / "node_modules/.bin"


def install_python(name, *packages, python=sys.executable):
    folder = TOOLS / name
    if os.path.isabs(python):
        python = os.path.realpath(python)  # the same from every virtual environment, so that none installs it anew
    _once(folder, [python, "-m", "venv", str(folder)], [str(folder / "bin/pip"), "install", "-q", *packages])
    return folder / "bin"


def _once(folder, *commands):
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".installed", "a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != repr(commands):
            for command in commands:
                done = subprocess.run(command, env=OUTSIDE, capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr
            stamp.truncate(0)
            stamp.write(repr(commands))
