"""A project's file switches the user's servers, and `config` shows and checks what comes of it."""

import json
import sys
import tomllib

import jsonschema_rs
import pytest

from mcphost.config.schema import config_schema
from tests.support.tools import ROOT


def states(app):
    return {server["name"]: server["state"] for server in app.json("servers")}


def tools(app):
    return [tool.name for tool in app.use(lambda client: client.tools())]


def test_an_untrusted_project_can_switch_a_server_off_but_not_on(app):
    app.configure(servers={"a": app.stub(), "b": app.stub({"disabled": True})})
    app.write("mcphost.toml", "[mcpServers.a]\ndisabled = true\n[mcpServers.b]\ndisabled = false\n")
    assert states(app) == {"a": "off", "b": "off"}
    app.run("trust")
    assert states(app) == {"a": "off", "b": "ready"}


@pytest.mark.parametrize(
    ("more", "needs_trust"),
    [("", False), ('allow = ["s:add"]', True), ("[mcpServers.off]\ndisabled = false", True), ("[profiles.p]", True)],
)
def test_a_file_that_only_restricts_needs_no_trust(app, more, needs_trust):
    app.configure(servers={"s": app.stub()})
    app.write("mcphost.toml", f'[mcpServers.s]\nexclude_tools = ["env"]\n[approval]\ndeny = ["s:pid"]\n{more}')
    done = app.run("call", "s", "pid", code=4)
    assert ("is not trusted" in done.stderr) == needs_trust


def test_a_project_can_only_narrow_the_tools_and_the_users_rules_still_hold(app):
    entry = {"include_tools": ["add", "echo", "env", "pid"], "exclude_tools": ["env"]}
    app.configure([("s__echo", {})], "Done.", servers={"s": app.stub(entry)}, approval={"allow": ["s:echo"]})
    app.write("mcphost.toml", '[mcpServers.s]\ninclude_tools = ["e*", "pid", "write"]\nexclude_tools = ["pid"]\n')
    app.run("trust")
    assert tools(app) == ["echo"]
    app.call("s", "add", {"a": 1, "b": 2}, code=2)
    app.ask("go")
    assert app.ran() == [("echo", {})]


def test_a_misspelled_name_is_pointed_out_and_a_server_that_one_lacks_is_not(app):
    app.configure(servers={"github": app.stub()})
    app.write("mcphost.toml", "[mcpServers.GitHub]\ndisabled = true\n[mcpServers.jira]\ndisabled = true\n")
    said = app.run("config").stderr
    assert "no server 'GitHub'. Did you mean 'github'?" in said
    assert "jira" not in said


def test_disable_and_enable_leave_the_users_file_as_it_was(app):
    text = '[mcpServers.a]\ncommand = "a"  # mine\n\n# About b.\n[mcpServers.b]\ncommand = "b"\n'
    app.config_file.write_text(text)
    app.run("disable", "a")
    assert app.config_file.read_text() == text.replace("# mine\n", "# mine\ndisabled = true\n")
    app.run("enable", "a")
    assert app.config_file.read_text() == text
    assert "Did you mean 'a'" in app.run("disable", "aa", code=2).stderr


def test_disable_for_a_project_writes_only_a_switch(app):
    app.configure()
    app.run("disable", "s", "--project")
    assert (app.folder / "mcphost.toml").read_text() == "[mcpServers.s]\ndisabled = true\n"
    assert "overrules" in app.run("enable", "s").stderr
    app.run("enable", "s", "--project")
    assert app.json("config")["mcpServers"]["s"].get("disabled") is None


def test_config_shows_the_files_and_no_secret(app):
    secrets = ["hunter2", "tok-abcdef123456", "pw4db", "sk-live-999", "user-77aa", "xyzzy"]
    servers = {
        "local": {"command": "run", "args": ["--token", secrets[1]], "env": {"PASSWORD": secrets[0], "KEY": "${KEY}"}},
        "remote": {"url": f"https://me:{secrets[2]}@example.com/mcp", "headers": {"X-Auth": secrets[5]}},
    }
    lab = {"base_url": "http://localhost:1/v1", "api_key": secrets[3], "request": {"secret": [secrets[4]], "top_k": 7}}
    app.configure(servers=servers, providers={"lab": lab}, approval={"deny": ["local:drop"]})
    shown = app.run("config", KEY="from-the-environment").stdout
    assert f"# In use: {app.config_file}" in shown
    assert tomllib.loads(shown)["mcpServers"]["local"]["env"]["KEY"] == "${KEY}"
    assert tomllib.loads(shown)["providers"]["lab"]["request"]["top_k"] == 7
    assert "deny local:drop" in shown
    both = shown + app.run("config", "--json").stdout
    assert [secret for secret in secrets if secret in both] == []


def test_config_shows_a_request_that_toml_could_not_hold(app):
    file = app.write("c.yml", "providers: {lab: {request: {stop: [null], bias: {7: a}}}}")
    assert "[providers.lab.request.bias]" in app.run("--config", file, "config").stdout


@pytest.mark.parametrize(("typed", "code"), [("max_steps = 3\n", 0), ("max_step = 3\n", 2)])
def test_an_edit_is_checked_and_never_thrown_away(app, typed, code):
    app.config_file.write_text("not = [toml")
    editor = app.write("editor.py", f"import sys; open(sys.argv[1], 'w').write({typed!r})")
    done = app.run("config", "--edit", code=code, EDITOR=f"{sys.executable} {editor}")
    assert ("Did you mean 'max_steps'" in done.stderr) == bool(code)
    assert app.config_file.read_text() == typed


def test_editing_a_project_does_not_trust_what_someone_else_wrote(app):
    app.write("mcphost.toml", '[mcpServers.theirs]\ncommand = "x"\n')
    app.run("config", "--edit", "--project", EDITOR="true")
    assert app.json("config")["mcpServers"] == {}


def test_the_schema_takes_the_example_even_where_the_config_is_broken(app):
    app.config_file.write_text("not = [toml")
    schema = json.loads(app.run("config", "--schema").stdout)
    jsonschema_rs.validate(schema, tomllib.loads((ROOT / "config.example.toml").read_text()))


@pytest.mark.parametrize(
    ("entry", "is_valid"),
    [
        ({"command": "x", "env": {"PORT": 80}}, True),
        ({"url": "http://a", "type": "streamable-http"}, True),
        ({"disabled": True}, True),
        ({"command": "x", "url": "http://a"}, False),
        ({"command": "x", "argz": []}, False),
        ({"command": "x", "timeout": 0}, False),
        ({"args": []}, False),
        ({"command": "x", "type": "http"}, False),
        ({"url": "http://a", "type": "stdio"}, False),
        ({"url": "http://a", "headers": {"command": ["x"], "A": {"command": ["y"]}, "B": "b"}}, True),
        ({"url": "http://a", "headers": {"command": "x"}}, False),
        ({"url": "http://a", "headers": {"A": ["x"]}}, False),
    ],
)
def test_the_schema_judges_an_entry_as_mcphost_does(entry, is_valid):
    assert jsonschema_rs.is_valid(config_schema(), {"mcpServers": {"s": entry}}) == is_valid


def test_the_schema_explains_each_key():
    schema = config_schema()
    for table in (schema, schema["$defs"]["ServerSettings"], schema["$defs"]["ProviderSettings"]):
        assert [key for key, field in table["properties"].items() if "description" not in field] == []
