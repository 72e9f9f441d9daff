"""A probe in a sandbox."""

import json
import re
import sys
from pathlib import Path

import pytest

from mcphost.servers.sandbox import why_unavailable

PROBE = Path(__file__).parents[1] / "servers/probe.py"
_REFUSAL = re.compile(r"(OS|Permission|FileNotFound|ConnectionRefused|IsADirectory|NotADirectory|URL)Error")
_PROBLEM = why_unavailable()
needs_a_sandbox = pytest.mark.skipif(bool(_PROBLEM), reason=str(_PROBLEM))


def probe(app, sandbox=True, **entry):
    """The ledger's name is there so that `app.processes` finds it."""
    args = ["-S", str(PROBE), str(app.ledger_file)]
    return {"command": sys.executable, "args": args, "sandbox": sandbox} | entry


async def attempt(host, code):
    return await host.call("s", "run", {"code": code})


async def value(host, code):
    call = await attempt(host, code)
    assert not call.failure, call.failure
    return json.loads(call.text)


async def possible(host, *codes):
    """Those that the system does not refuse."""
    done = []
    for code in codes:
        call = await attempt(host, code)
        if call.failure:
            assert _REFUSAL.match(call.failure.message), call.failure
        else:
            done.append(code)
    return done


def reading(path):
    return f"Path({str(path)!r}).read_text()"


def writing(path):
    return f"Path({str(path)!r}).write_text('new')"
