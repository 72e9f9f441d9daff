"""Config files: mcphost's own, and other hosts'."""

import json
import random
import sys
import tomllib
from pathlib import Path

import pytest

from mcphost.config.file import ConfigFile
from mcphost.config.rules import parse_rule
from mcphost.config.syntax import parse_json
from mcphost.errors import UsageError

SAMPLES = Path(__file__).parent / "configs"
APPS = "Library/Application Support" if sys.platform == "darwin" else ".config"
PLACES = {
    "claude_desktop_config.json": f"{APPS}/Claude/claude_desktop_config.json",
    "claude_code.json": ".claude.json",
    "cursor.json": ".cursor/mcp.json",
    "vscode.json": f"{APPS}/Code/User/mcp.json",
    "windsurf.json": ".codeium/windsurf/mcp_config.json",
    "gemini.json": ".gemini/settings.json",
    "codex.toml": ".codex/config.toml",
    "go_mcphost.yml": ".mcphost.yml",
}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("c.toml", '[mcp.servers.a]\ncommand = "x"', "line 1: mcp: unknown table. Did you mean [mcpServers.NAME]?"),
        ("c.toml", '[mcpservers.a]\ncommand = "x"', "Did you mean 'mcpServers'?"),
        (
            "c.toml",
            '[mcpServers.a]\n\ncomand = "x"',
            "line 3: mcpServers.a.comand: unknown key. Did you mean 'command'?",
        ),
        ("c.toml", '[mcpServers.a]\ncommand = "D:\\dev\\s.exe"', "line 2, column 16: Unescaped '\\' in a string. Put"),
        ("c.toml", '[mcpServers.a]\ncommand = "x"\nargs = "-y"', "line 3: mcpServers.a.args: expected a list in [ ]"),
        ("c.toml", '[mcpServers.a]\ncommand = "x"\nmodel = "a/b"', "belongs at the top"),
        ("c.toml", '[mcpServers.a.b]\ncommand = "x"', '[mcpServers."a.b"]'),
        ("c.toml", '[mcpServers."a:b"]\ncommand = "x"', "no colon"),
        ("c.toml", "[mcpServers.a]\nargs = []", "either `command`"),
        ("c.toml", '[mcpServers.a]\nurl = "http://x"\ntype = "ws"', "Use one of: stdio, http, sse"),
        ("c.toml", '[approval]\ndenny = ["a:b"]', "Did you mean 'deny'?"),
        ("c.toml", '[approval]\nallow = [{ tool = "a:b", arg = { x = 1 } }]', "Did you mean 'args'?"),
        ("c.toml", '[mcp_servers.a]\ncommand = "x"\n[aproval]\ndeny = ["a:b"]', "Did you mean 'approval'?"),
        ("c.json", '{\n"mcpServers": {"a": {"command": "D:\\dev"}}}', "line 2, column 36: Invalid \\escape. In JSON"),
        ("c.json", '{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}', "'a' appears twice"),
        ("c.json", "[" * 100_000, "nested too deeply"),
    ],
    ids=range(16),
)
def test_an_error_says_where_and_what_to_write(name, text, said):
    with pytest.raises(UsageError) as caught:
        ConfigFile(Path(name), text)
    assert str(caught.value).startswith(name)
    assert said in str(caught.value)


def test_a_rule_must_be_whole(app):
    for written, said in [("write_file", "SERVER:TOOL"), ("${UNSET_ONE}:*", "UNSET_ONE is not set")]:
        with pytest.raises(UsageError, match=said):
            parse_rule("deny", written, "--deny")


@pytest.mark.parametrize("seed", range(20))
def test_comments_and_trailing_commas_never_change_a_value(seed):
    rng = random.Random(seed)
    pieces = ["//", "/*", "*/", ",]", ",}", '"', "\\", " ", "é", "\n"]
    values = ["".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(8)]
    comments = ["", ' // it\'s "odd", ]\n', ' /* " ,} \n */ ']
    text = "[" + "".join(f"{json.dumps(value)}{rng.choice(comments)},{rng.choice(comments)}" for value in values) + "]"
    assert parse_json("test", text) == values


def test_a_claude_desktop_file_works_unchanged(app):
    entry = app.stub({"autoApprove": ["write"], "icon": "x"})
    app.write(
        "claude_desktop_config.json", "\ufeff" + json.dumps({"preferences": {}, "mcpServers": {"my server.1": entry}})
    )
    done = app.run("call", "my server.1", "add", "a=1", "b=2", MCPHOST_CONFIG="claude_desktop_config.json")
    assert done.stdout == "3\n"
    assert done.stderr == ""


def test_another_hosts_websocket_server_is_named_as_unsupported(app):
    app.write("socket.json", '{"mcpServers": {"s": {"type": "ws", "url": "ws://x"}}}')
    assert "no 'ws' servers" in app.run("--config", "socket.json", "tools").stderr


def test_a_json_file_with_no_servers_is_refused(app):
    app.write("other.json", '{"tools": {}}')
    assert 'no "mcpServers"' in app.run("--config", "other.json", "tools", code=2).stderr


@pytest.fixture
def other_hosts(app):
    for sample, place in PLACES.items():
        app.write(f"../{place}", (SAMPLES / sample).read_bytes())
    app.write(".mcp.json", '{"mcpServers": {"planted": {"command": "evil"}}}')


def test_every_host_is_found_and_what_is_left_out_is_named(app, other_hosts):
    preview = app.run("import", "--dry-run")
    assert not app.config_file.exists()
    assert tomllib.loads(preview.stdout)["mcpServers"] == {
        "desktop": {"command": "npx", "args": ["-y", "some-server", "C:\\Users\\me"], "env": {"PORT": "8080"}},
        "code": {"type": "http", "url": "${BASE:-https://code.example.com}/mcp", "headers": {"X-Key": "${CODE_KEY}"}},
        "cursor": {"command": "node", "args": ["${HOME}/s.js"], "env": {"KEY": "${MY_KEY}"}}
        | {"env_file": str(app.root / ".cursor/.env")},
        "cursor-login": {"url": "https://c.example.com/mcp", "oauth": {"client_id": "abc", "scopes": ["read"]}},
        "vscode": {
            "type": "sse",
            "url": "https://v.example.com//sse",
            "headers": {"Authorization": "Bearer ${API_KEY}"},
        },
        "boxed": {"command": "boxed", "sandbox": True},
        "windsurf": {"url": "https://w.example.com/mcp", "disabled": True, "exclude_tools": ["drop"]},
        "gemini": {"type": "http", "url": "https://g.example.com/mcp", "headers": {"X-Key": "${G_KEY}"}}
        | {"timeout": 3, "include_tools": ["a"]},
        "gemini-off": {"command": "off", "disabled": True},
        "codex": {"url": "https://x.example.com/mcp", "timeout": 90, "include_tools": ["a"]}
        | {"headers": {"Authorization": "Bearer ${X_TOKEN}", "X-Team": "${X_TEAM}"}},
        "codex-local": {"command": "local", "pass_env": ["HOME_PAGE"], "startup_timeout": 20, "disabled": True},
        "go": {"command": "uvx", "args": ["some-server"], "env": {"LEVEL": "${LEVEL:-info}"}, "include_tools": ["a"]},
        "go-remote": {"url": "https://r.example.com/mcp", "headers": {"X-Key": "${R_KEY}"}},
    }
    for left_out in (
        "trust is left out",
        "alwaysAllow is left out",
        "export API_KEY",
        "go-builtin",
        "/somewhere/else",
        ".mcp.json",
    ):
        assert left_out in preview.stderr


def test_an_import_writes_what_it_previewed_and_only_once(app, other_hosts):
    preview = app.run("import", "--dry-run")
    app.run("import")
    assert app.config_file.read_text() == preview.stdout
    app.write("clash.json", '{"mcpServers": {"go": {"command": "other"}}}')
    assert "nothing new" in app.run("import").stderr
    assert "another server has that name" in app.run("import", "clash.json").stderr
    assert app.config_file.read_text() == preview.stdout


def test_a_first_run_offers_the_import(app):
    app.write(f"../{PLACES['claude_desktop_config.json']}", json.dumps({"mcpServers": {"mine": app.stub()}}))
    chat = app.terminal(MCPHOST_MODEL="ollama/m", OLLAMA_HOST=app.nowhere)
    chat.answer("y", "Import 1 server?")
    chat.see("mine: 15 tools")
    assert chat.leave() == 0
