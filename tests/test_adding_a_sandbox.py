"""How a new entry gets a sandbox: from `add`'s options or questions, or from VS Code's settings."""

import re
import sys
import tomllib

import pytest

from mcphost.api.editing import check_hosts
from mcphost.config.file import ConfigFile
from mcphost.errors import UsageError
from tests.support.sandbox import PROBE, needs_a_sandbox
from tests.test_dialects import SCRIPT, read

COMMAND = ["--", sys.executable, "-S", str(PROBE)]


def sandbox_of(path, name):
    return tomllib.loads(path.read_text())["mcpServers"][name].get("sandbox")


def test_the_options_write_the_key_and_a_folder_in_the_arguments_is_granted(app):
    app.configure(servers={})
    notes = str(app.write("notes/a.md", "").parent)
    cases = {
        ("--sandbox",): {"write": [notes]},
        ("--read", "notes", "--write", "~/out", "--network", "*.a.test"): {
            "read": [notes],
            "write": ["~/out"],
            "network": ["*.a.test"],
        },
        ("--network", "*"): {"write": [notes], "network": True},
        (): None,
    }
    for number, (options, sandbox) in enumerate(cases.items()):
        app.run("add", f"s{number}", "--no-check", *options, *COMMAND, f"--root={notes}", "/", str(app.root))
        assert sandbox_of(app.config_file, f"s{number}") == sandbox
    app.run("add", "shared", "--no-check", "--project", "--write", notes, "--", "node")
    assert sandbox_of(app.folder / "mcphost.toml", "shared") == {"write": ["notes"]}


@pytest.mark.parametrize("host", ["a*.test", "https://a.test", "a, or network = true/"])
def test_a_wrong_host_is_quoted_whole_with_the_advice_that_suits_where_it_was_written(app, host):
    with pytest.raises(UsageError, match=rf"^'{re.escape(host)}' .*\. For the whole network, write '\*'\.$"):
        check_hosts([host])
    app.configure(servers={"s": SCRIPT | {"sandbox": {"network": [host]}}})
    with pytest.raises(UsageError, match=r"\. For the whole network, write network = true\.$"):
        ConfigFile(app.config_file)


def test_options_that_cannot_hold_add_nothing(app):
    app.configure(servers={})
    assert "is a URL" in app.run("add", "a", app.nowhere, "--sandbox", code=2).stderr
    assert "more than a host" in app.run("add", "a", "--network", "https://a.test", *COMMAND, code=2).stderr
    assert "--no-sandbox" in app.run("add", "a", "--no-sandbox", "--read", ".", *COMMAND, code=2).stderr
    assert tomllib.loads(app.config_file.read_text())["mcpServers"] == {}


@needs_a_sandbox
def test_a_terminal_is_offered_one_and_the_check_runs_inside_it(app):
    keys = app.write("notes/keys/id", "secret").parent
    app.configure(servers={}, approval={"deny": [{"tool": "*:*", "args": {"path": f"{keys}/"}}]})
    # It starts only where it can read the notes, and not their keys.
    check = f"import os\nif not os.path.isdir('{keys.parent}') or os.path.exists('{keys}/id'): os._exit(9)\n"
    script = app.write("bin/start.py", check + PROBE.read_text())
    add = app.terminal("add", "s", "--", sys.executable, str(script), str(keys.parent))
    add.answer("", "Run s in a sandbox?")
    add.answer("r", "May it write")
    add.answer("http://a.test", "Which hosts")
    add.see("more than a host")
    add.answer("a.test, b.test:8443", "Which hosts")
    assert add.finish() == 0, add.text
    assert sandbox_of(app.config_file, "s") == {"read": [str(keys.parent)], "network": ["a.test", "b.test:8443"]}

    refused = app.run("add", "t", "--sandbox", "--", sys.executable, script, code=3)
    assert "To allow it more, use --read" in refused.stderr


WRITES = {"filesystem": {"allowWrite": ["${workspaceFolder}/out"]}, "network": {"allowedDomains": ["*.a.test"]}}


@pytest.mark.parametrize(
    ("for_all", "is_disabled"),
    [
        ({}, False),
        ({"filesystem": {"denyRead": ["${userHome}/.ssh"], "denyWrite": ["src"], "allowWrite": ["/"]}}, False),
        ({"network": {"deniedDomains": ["b.test"]}}, False),
        ({"filesystem": {"denyRead": [".env"]}}, True),
        ({"filesystem": {"denyWrite": ["**/*.lock"]}}, True),
        ({"network": {"deniedDomains": ["admin.a.test"]}}, True),
    ],
)
def test_vscodes_sandbox_carries_over_and_never_allows_what_it_denied(app, for_all, is_disabled):
    entries = {"on": SCRIPT | {"sandboxEnabled": True, "sandbox": WRITES}, "off": SCRIPT | {"sandbox": WRITES}}
    servers, notes = read(app, ".vscode/mcp.json", {"servers": entries, "sandbox": for_all})
    project = str(app.folder)
    assert servers["on"]["sandbox"] == {"read": [project], "write": [f"{project}/out"], "network": ["*.a.test"]}
    assert servers["on"].get("disabled", False) == is_disabled
    assert ("which VS Code denies" in notes) == is_disabled
    assert "sandbox" not in servers["off"]


def test_another_spelling_of_vscodes_switch_confines_too(app):
    servers, _ = read(app, ".vscode/mcp.json", {"servers": {"s": SCRIPT | {"sandbox_enabled": True}}})
    assert servers["s"].get("sandbox")


def test_a_misspelled_key_leaves_the_server_out_rather_than_unconfined(app):
    servers, notes = read(app, "servers.json", {"mcpServers": {"a": SCRIPT, "b": SCRIPT | {"sandbx": True}}})
    assert list(servers) == ["a"]
    assert "Did you mean 'sandbox'" in notes


def test_our_own_key_holds_in_a_json_file_too(app):
    entries = {"empty": SCRIPT | {"sandbox": {}}, "hosts": SCRIPT | {"sandbox": {"network": ["a.test"]}}}
    servers, _ = read(app, "servers.json", {"mcpServers": entries})
    assert [server["sandbox"] for server in servers.values()] == [True, {"network": ["a.test"]}]
