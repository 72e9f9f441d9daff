"""An edit changes what it is meant to and nothing else, however the file is laid out."""

import json
import tomllib

import pytest

import mcphost
from mcphost.errors import UsageError

pytestmark = pytest.mark.anyio

LAYOUTS = {
    "sub-tables": (
        '[mcpServers.a]\ncommand = "a"\n\n[mcpServers.a.env]\nK = "v"\n\n# B\n[mcpServers.b]\ncommand = "b"\n'
    ),
    "sub-table first": (
        '[mcpServers.a.env]\nK = "v"\n[mcpServers.a]\ncommand = "a"\n# B\n[mcpServers.b]\ncommand = "b"\n'
    ),
    "sub-table apart": (
        '[mcpServers.a]\ncommand = "a"\n# B\n[mcpServers.b]\ncommand = "b"\n[mcpServers.a.env]\nK = "v"\n'
    ),
    "a table between": (
        '[mcpServers.a]\ncommand = "a"\n[approval]\ndeny = ["a:x"]\n'
        '# B\n[mcpServers.b]\ncommand = "b"\n[mcpServers.a.env]\nK = "v"\n'
    ),
    "dotted inside": '[mcpServers.a]\ncommand = "a"\nenv.K = "v"\nenv.L = "w"\n\n# B\n[mcpServers.b]\ncommand = "b"\n',
    "dotted": '[mcpServers]\na.command = "a"\na.env.K = "v"\n# B\nb.command = "b"\n',
    "dotted once": '[mcpServers]\na.command = "a"\n# B\nb.command = "b"\n',
    "dotted at the top": 'mcpServers.a.command = "a"\nmcpServers.a.args = []\n# B\nmcpServers.b.command = "b"\n',
    "dotted and a sub-table": '[mcpServers]\na.command = "a"\n# B\nb.command = "b"\n[mcpServers.a.env]\nK = "v"\n',
    "inline entries": '[mcpServers]\na = { command = "a", env = { K = "v" } }\n# B\nb = {command="b"}\n',
    "inline": '# B\nmcpServers = { a = { command = "a" }, b = { command = "b" } }\n',
    "inline and dotted": '# B\nmcpServers = { a.command = "a", a.args = [], b.command = "b" }\n',
    "quoted": '["mcpServers".\'a\']\n"command" = "a"\n# B\n[ mcpServers . "b" ]\ncommand = "b"\n',
    "no last line break": '# B\n[mcpServers.b]\ncommand = "b"\n[mcpServers.a]\ncommand = "a"',
    "a comment last": '# B\n[mcpServers.b]\ncommand = "b"\n[mcpServers.a]\ncommand = "a"\n# last',
    "long text": (
        '[mcpServers.a]\ncommand = "a"\nargs = ["""\n[mcpServers.b]\n# x"""]\n# B\n[mcpServers.b]\ncommand = "b"\n'
    ),
    "Windows": '\ufeff[mcpServers.a]\r\ncommand = "a"\r\n\r\n# B\r\n[mcpServers.b]\r\ncommand = "b"\r\n',
}
NEW = {"command": "c", "env": {"K": {"command": ["pass", "show", "k"]}}}


def text_of(app):
    return app.config_file.read_text("utf-8-sig")


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_each_edit_changes_only_its_own_part(app, layout):
    app.config_file.write_bytes(LAYOUTS[layout].encode())
    expected = tomllib.loads(text_of(app))
    servers = expected["mcpServers"]
    async with mcphost.Client() as client:
        editor = client.setup.editor()

        await editor.switch("a", on=False)
        servers["a"]["disabled"] = True
        assert tomllib.loads(text_of(app)) == expected

        await editor.switch("a", on=True)
        del servers["a"]["disabled"]
        assert tomllib.loads(text_of(app)) == expected

        await editor.add(editor.draft([json.dumps({"mcpServers": {"c.d": NEW}})]))
        servers["c.d"] = NEW
        assert tomllib.loads(text_of(app)) == expected

        await editor.remove("a")
        del servers["a"]
        assert tomllib.loads(text_of(app)) == expected
    assert "# B" in text_of(app)


async def test_the_schema_line_stays_first(app):
    app.config_file.write_text("#:schema ./mcphost.schema.json\n[approval]\n")
    async with mcphost.Client() as client:
        await client.setup.editor().set_model("ollama/m")
    assert text_of(app) == '#:schema ./mcphost.schema.json\nmodel = "ollama/m"\n[approval]\n'


async def test_a_projects_switch_costs_an_import_only_the_server_of_that_name(app):
    app.write("mcphost.toml", "[mcpServers.a]\ndisabled = true\n")
    app.write("theirs.json", json.dumps({"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}))
    async with mcphost.Client() as client:
        editor = client.setup.editor(project=True)
        found = editor.plan_import("theirs.json")
        await editor.add(found)
    assert list(found.servers) == ["b"]
    assert "a: left out, because the file already uses that name" in found.plans[0].notes[0]


async def test_a_server_that_was_disabled_since_its_import_is_already_there(app):
    entry = {"url": "https://example.com/mcp", "headers": {"command": ["auth"]}}
    app.write("theirs.json", json.dumps({"mcpServers": {"a": entry}}))
    async with mcphost.Client() as client:
        editor = client.setup.editor()
        await editor.add(editor.plan_import("theirs.json"))
        await editor.switch("a", on=False)
        assert editor.plan_import("theirs.json").plans[0].notes == ["a: already there"]


async def test_an_imported_root_stays_the_same_folder(app):
    app.write("shop/theirs.json", json.dumps({"mcpServers": {"a": {"command": "a", "roots": ["src", "file:///b"]}}}))
    async with mcphost.Client() as client:
        own = client.setup.editor().plan_import("shop/theirs.json")
        shared = client.setup.editor(project=True).plan_import("shop/theirs.json")
    assert own.servers["a"].roots == [f"{app.folder}/shop/src", "file:///b"]
    assert shared.servers["a"].roots == ["shop/src", "file:///b"]


@pytest.mark.parametrize("verb", ["add", "import"])
def test_a_headers_helper_is_named_without_its_secret(app, verb):
    entry = {"type": "http", "url": app.nowhere, "headersHelper": "get-headers --token hunter2"}
    snippet = json.dumps({"mcpServers": {"a": entry}})
    words = {"add": ["--no-check", snippet], "import": [app.write("theirs.json", snippet)]}
    assert "sh -c 'get-headers --token ***'" in app.run(verb, *words[verb]).stderr


@pytest.mark.parametrize("target", ["../elsewhere", "mcphost.toml"])
async def test_a_projects_link_that_leads_nowhere_makes_no_file(app, target):
    app.configure()
    (app.folder / "mcphost.toml").symlink_to(target)
    async with mcphost.Client() as client:
        editor = client.setup.editor(project=True)
        with pytest.raises(UsageError, match="Cannot read"):
            await editor.switch("s", on=False)
        with pytest.raises(UsageError, match="Cannot read"):
            editor.edit_by_hand(print)
    assert not (app.root / "elsewhere").exists()


def test_a_switch_for_a_server_that_one_lacks_is_explained(app):
    app.write("mcphost.toml", "[mcpServers.jira]\ndisabled = true\n")
    app.run("trust")
    assert "You have no server of that name" in app.run("enable", "jira", "--project").stderr
    assert "`mcphost remove --project`" in app.run("add", "jira", "--project", "--", "x", code=2).stderr
