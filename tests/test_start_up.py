"""A quick command leaves unloaded whatever it does not use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.imports import loaded_by


def test_tab_completion_loads_no_event_loop(app):
    app.configure()
    typed = {"_MCPHOST_COMPLETE": "complete_bash", "COMP_WORDS": "mcphost call ", "COMP_CWORD": "2"}
    command = Path(sys.executable).with_name("mcphost")
    env = os.environ | typed | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([command], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["s"]
    assert "asyncio" not in done.stderr


@pytest.mark.parametrize("command", ["history", "audit"])
def test_reading_the_records_loads_no_host(app, command):
    app.configure()
    assert not loaded_by(command) & {"mcphost.calls.host", "mcphost.servers.server", "mcphost.secrets.patterns"}


def test_a_call_with_no_rule_loads_no_matching_and_nothing_of_conversations(app):
    app.configure()
    loaded = loaded_by("call", "s", "add", "a=1", "b=2")
    assert "mcphost.calls.rules.matching" not in loaded
    assert "mcphost.store.conversations" not in loaded


def test_a_command_loads_no_web_server_and_leaves_the_sdks_validators_unbuilt():
    script = (
        "from mcphost.cli import quick_imports; quick_imports.install()\n"
        "import sys, mcphost.servers.http.remote, mcp_types\n"
        "print('uvicorn.main' in sys.modules, mcp_types.client_request_adapter.pydantic_complete)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "False"]


def test_openai_loads_few_of_its_types_and_the_rest_when_they_are_wanted():
    script = (
        "from mcphost.cli import quick_imports; quick_imports.install()\n"
        "import sys, openai\n"
        "print('openai.types.responses.response' in sys.modules)\n"
        "print(openai.types.Batch.__name__, openai.types.responses.Response.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "Batch", "Response"]
