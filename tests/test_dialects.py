"""Another host's entry means here what it means there."""

import json
import subprocess
import sys
import tomllib

import msgspec
import pytest

from mcphost.config.file import ConfigFile
from mcphost.errors import UsageError
from tests.support import remote

SCRIPT = {"command": "node", "args": ["server.js"]}
REMOTE = {"url": "https://example.com/mcp"}


def read(app, place, content):
    """The servers and the notes of a file."""
    if not isinstance(content, str):
        content = json.dumps(content)
    file = ConfigFile(app.write(place, content), foreign=True)
    return msgspec.to_builtins(file.settings.servers), "\n".join(file.notes)


def server(app, place, entry, table="mcpServers", **others):
    servers, notes = read(app, place, {table: {"a": entry}, **others})
    assert "a" in servers, notes
    return servers["a"]


@pytest.mark.parametrize(
    ("place", "table"),
    [
        (".mcp.json", "mcpServers"),
        (".vscode/mcp.json", "servers"),
        (".cursor/mcp.json", "mcpServers"),
        (".gemini/settings.json", "mcpServers"),
        (".zed/settings.json", "context_servers"),
        ("opencode.json", "mcp"),
        (".opencode/opencode.jsonc", "mcp"),
    ],
)
def test_a_projects_paths_start_at_the_project(app, place, table):
    project = app.folder / "shop"
    assert server(app, f"shop/{place}", SCRIPT, table)["cwd"] == str(project)
    placed = server(app, f"shop/{place}", SCRIPT | {"cwd": "./tools", "envFile": ".env"}, table)
    assert placed["cwd"] == str(project / "tools")
    assert placed["env_file"] == str(project / ".env")


def test_an_imported_server_with_a_relative_script_runs_from_any_folder(app):
    stub = app.stub()
    app.write("shop/start.py", f"import os\nos.execv({stub['command']!r}, {[stub['command'], *stub['args']]!r})")
    entry = f'[mcp_servers.a]\ncommand = "{sys.executable}"\nargs = ["start.py"]\ncwd = "."'
    app.write("shop/.codex/config.toml", entry)
    app.run("import", "shop/.codex/config.toml")
    assert app.run("call", "a", "add", "a=1", "b=2").stdout == "3\n"


def test_the_users_own_server_runs_where_the_host_is_started(app):
    text = '[mcp_servers]\na = { command = "a", cwd = "." }\nb = { command = "b", cwd = "../tools" }'
    servers, _ = read(app, "../.codex/config.toml", text)
    assert servers == {"a": {"command": "a"}, "b": {"command": "b", "cwd": "${PWD}/../tools"}}


def test_claude_codes_server_for_one_folder_stays_in_it(app):
    content = {"mcpServers": {"all": SCRIPT}, "projects": {str(app.folder): {"mcpServers": {"here": SCRIPT}}}}
    servers, _ = read(app, "../.claude.json", content)
    assert servers == {"all": SCRIPT, "here": SCRIPT | {"cwd": str(app.folder)}}


def test_a_shared_file_gets_no_path_of_this_machine(app):
    app.write(".mcp.json", json.dumps({"mcpServers": {"a": SCRIPT, "b": SCRIPT | {"cwd": "tools"}}}))
    written = tomllib.loads(app.run("import", ".mcp.json", "--project", "--dry-run").stdout)
    assert written["mcpServers"] == {"a": SCRIPT, "b": SCRIPT | {"cwd": "tools"}}


def test_a_relative_path_in_a_file_of_no_known_host_is_pointed_out(app):
    app.write("theirs.json", json.dumps({"mcpServers": {"a": {"command": "./serve"}}}))
    assert "a: it has a relative path" in app.run("import", "theirs.json", "--dry-run").stderr


def test_a_plugins_bare_table_finds_its_own_files(app):
    app.write("plugin/.claude-plugin/plugin.json", "{}")
    entry = {"command": "${CLAUDE_PLUGIN_ROOT}/serve", "args": ["${CLAUDE_PROJECT_DIR:-.}"]}
    servers, _ = read(app, "plugin/.mcp.json", {"a": entry})
    assert servers == {"a": {"command": f"{app.folder}/plugin/serve", "args": ["${PWD}"]}}


@pytest.mark.parametrize(
    ("place", "table", "entry", "meaning"),
    [
        ("c.json", "mcpServers", REMOTE | {"transport": {"type": "http"}}, REMOTE | {"type": "http"}),
        ("c.json", "mcpServers", {"transport": SCRIPT | {"type": "stdio"}}, SCRIPT),
        ("c.json", "mcpServers", SCRIPT | {"enabled": "false"}, SCRIPT | {"disabled": True}),
        ("c.json", "mcpServers", SCRIPT | {"disabled": True, "enabled": True}, SCRIPT | {"disabled": True}),
        ("c.json", "mcpServers", SCRIPT | {"tools": ["read"]}, SCRIPT | {"include_tools": ["read"]}),
        ("c.json", "mcpServers", {"httpUrl": REMOTE["url"], "url": "https://old"}, REMOTE | {"type": "http"}),
        (".mcp.json", "mcpServers", REMOTE | {"timeout": "3000"}, REMOTE | {"timeout": 3}),
        (
            "c.json",
            "mcpServers",
            REMOTE | {"oauth": {"callbackPort": 8123, "scopes": "read write"}},
            REMOTE | {"oauth": {"redirect_uri": "http://localhost:8123/callback", "scopes": ["read", "write"]}},
        ),
        ("c.json", "servers", {"command": "a", "args": ["${input:path}"]}, {"command": "a", "args": ["${INPUT_PATH}"]}),
        ("c.json", "context_servers", {"command": {"path": "node", "args": ["server.js"]}, "settings": {}}, SCRIPT),
        ("c.json", "context_servers", SCRIPT | {"source": "custom", "enabled": False}, SCRIPT | {"disabled": True}),
        (
            "c.json",
            "mcp",
            {"type": "local", "command": ["sh", "${x}"], "environment": {"K": "{env:KEY}"}, "timeout": 2000},
            {"command": "sh", "args": ["$${x}"], "env": {"K": "${KEY}"}, "startup_timeout": 2},
        ),
        (
            "c.json",
            "mcp",
            REMOTE | {"type": "remote", "oauth": {"scope": "read write"}},
            REMOTE | {"oauth": {"scopes": ["read", "write"]}},
        ),
    ],
)
def test_an_entry_keeps_its_meaning(app, place, table, entry, meaning):
    assert server(app, place, entry, table) == meaning


@pytest.mark.parametrize(
    ("table", "entry", "cause"),
    [
        ("context_servers", {"settings": {"token": "x"}}, "a Zed extension starts it"),
        ("servers", {"command": "${config:python.path}"}, "only VS Code knows the value of ${config:python.path}"),
        ("mcp", {"type": "remote", "url": "{file:./address}"}, "cannot fill in {file:./address}"),
        ("mcpServers", SCRIPT | {"enabled": "perhaps"}, "enabled should be true or false"),
    ],
)
def test_an_entry_that_cannot_keep_its_meaning_is_left_out_with_the_cause(app, table, entry, cause):
    servers, notes = read(app, "c.json", {table: {"a": entry, "b": SCRIPT}})
    assert list(servers) == ["b"]
    assert cause in notes


def test_a_name_with_a_colon_never_replaces_another_server(app):
    servers, notes = read(app, "c.json", {"mcpServers": {"a-b": SCRIPT, "a:b": REMOTE}})
    assert servers == {"a-b": SCRIPT}
    assert "'a-b' is taken" in notes


@pytest.mark.parametrize(
    ("place", "switches", "content"),
    [
        ("../.gemini/settings.json", "../.gemini/mcp-server-enablement.json", {"off": {"enabled": False}}),
        (".gemini/settings.json", "../.gemini/mcp-server-enablement.json", {"off": {"enabled": False}}),
        (".mcp.json", ".claude/settings.local.json", {"disabledMcpjsonServers": ["Off"]}),
    ],
)
def test_a_server_that_another_file_switches_off_arrives_disabled(app, place, switches, content):
    app.write(switches, json.dumps(content))
    servers, _ = read(app, place, {"mcpServers": {"Off": REMOTE, "on": REMOTE}})
    assert servers == {"Off": REMOTE | {"disabled": True}, "on": REMOTE}


def test_no_server_arrives_enabled_when_the_switches_cannot_be_read(app):
    app.write("../.gemini/mcp-server-enablement.json", "{")
    servers, notes = read(app, "../.gemini/settings.json", {"mcpServers": {"a": REMOTE}})
    assert servers["a"]["disabled"]
    assert "mcp-server-enablement.json, line 1" in notes


@pytest.mark.parametrize(
    ("rules", "meaning"),
    [
        ({"tools": {"a_*": False}}, {"disabled": True}),
        ({"tools": {"ab_*": False, "bash": False}}, {}),
        ({"tools": {"a_drop*": False}}, {"exclude_tools": ["drop*"]}),
        ({"permission": {"*": "deny", "a_read": "ask"}}, {"include_tools": ["read"]}),
        ({"tools": {"a*": False}, "permission": {"a_*": "allow"}}, {}),
    ],
)
def test_tools_that_opencode_takes_away_stay_away(app, rules, meaning):
    assert server(app, "opencode.json", REMOTE | {"type": "remote"}, "mcp", **rules) == REMOTE | meaning


def test_only_the_dialect_of_the_file_is_loaded(app):
    app.write("c.json", '{"context_servers": {}}')
    program = (
        "import sys, pathlib; from mcphost.config.file import ConfigFile;"
        "ConfigFile(pathlib.Path('c.json')); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "mcphost.config.dialects.zed" in loaded
    assert "mcphost.config.dialects.opencode" not in loaded


def test_an_imported_headers_helper_runs_in_its_project_and_its_headers_are_sent(app):
    web = remote.serve(app)
    app.write("shop/headers.sh", """printf '{"X-Key": "%s-%s"}' "$1" "$CLAUDE_CODE_MCP_SERVER_NAME" """)
    line = "word=key; sh headers.sh ${word}"
    entry = {"type": "http", "url": web.url, "headersHelper": line, "headers": {"X-Key": "old", "X-Team": "docs"}}
    app.write("shop/.mcp.json", json.dumps({"mcpServers": {"a": entry}}))
    assert "a: to get its secrets, it runs" in app.run("import", "shop/.mcp.json").stderr
    app.run("call", "a", "add", "a=1", "b=2")
    sent = web.seen[0][2]
    assert sent["x-key"] == "key-a"
    assert sent["x-team"] == "docs"


def test_a_secret_that_opencode_reads_from_a_file_stays_in_it(app):
    entry = REMOTE | {"type": "remote", "headers": {"Authorization": "Bearer {file:./token}"}}
    assert server(app, "opencode.json", entry, "mcp") == REMOTE | {
        "headers": {"Authorization": "Bearer ${FILE_1}"},
        "env": {"FILE_1": {"command": ["cat", str(app.folder / "token")]}},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mcpServers:\n  a: {command: x}\n  a: {command: y}", "line 3: the key 'a' appears twice"),
        ("```yaml\nmcpServers: {}\n```", "Remove the Markdown fence"),
    ],
)
def test_a_faulty_yaml_file_is_refused_with_the_cause(app, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(app, "c.yml", text)


def test_importing_an_empty_file_says_so(app):
    app.write("empty.json", "")
    assert "it has no servers" in app.run("import", "empty.json").stderr
