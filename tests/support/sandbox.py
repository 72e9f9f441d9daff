"""A probe in a sandbox."""

import json
import sys
from pathlib import Path

import pytest

from mcphost.servers.sandbox import why_unavailable

PROBE = Path(__file__).parents[1] / "servers/probe.py"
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
    assert not call.error, call.error
    return json.loads(call.result["content"][0]["text"])


async def is_refused(host, code):
    """By the system, and not for a slip in the code."""
    call = await attempt(host, code)
    if not call.error:
        return False
    assert any(name in call.error.message for name in ("OSError", "Permission", "NotFound", "Refused", "IsADirectory"))
    return True
