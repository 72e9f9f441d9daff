"""A project's file is committed, so `import --project` writes no path of this machine in it."""

import json
import shutil
import tomllib

import pytest

from mcphost.config.variables import expand


def imported(app, place, content):
    """The project's servers, and the notes."""
    path = app.write(place, json.dumps(content))

    async def act(client):
        editor = client.setup.editor(project=True)
        found = editor.plan_import(path)
        await editor.add(found)
        return [note for step in found.plans for note in step.notes]

    notes = app.use(act)
    return tomllib.loads((app.folder / "mcphost.toml").read_text())["mcpServers"], notes


def test_the_project_and_the_home_folder_become_variables(app):
    app.write("c++/key.pem", "")
    app.write("../work-old/notes", "")
    words = {
        "${workspaceFolder}": "${PWD}",
        "--root=${workspaceFolder}/c++": "--root=${PWD}/c++",
        "${workspaceFolder}:/data:ro": "${PWD}:/data:ro",
        "type=bind,src=${workspaceFolder}/a": "type=bind,src=${PWD}/a",
        "sqlite:///${workspaceFolder}/a.db": "sqlite:///${PWD}/a.db",
        "sqlite:///${userHome}/a.db": "sqlite:///${HOME}/a.db",
        "--key=${workspaceFolder}/c++/key.pem": "--key=${PWD}/c++/key.pem",
        f"{app.root}/work-old": "${HOME}/work-old",
        f"/cache:{app.root}/.cache": f"/cache:{app.root}/.cache",  # a container's home
        f"/backup{app.folder}": f"/backup{app.folder}",
    }
    entry = {
        "command": "${workspaceFolder}/bin/serve",
        "args": list(words),
        "env": {"ROOT": "${workspaceFolder}"},
        "envFile": "../.env",
        "roots": ["file://${workspaceFolder}/docs"],
    }
    servers, notes = imported(app, ".vscode/mcp.json", {"servers": {"a": entry}})
    assert not notes
    assert servers["a"] == {
        "command": "${PWD}/bin/serve",
        "args": list(words.values()),
        "env": {"ROOT": "${PWD}"},
        "env_file": "${HOME}/.env",
        "roots": ["docs"],
    }
    assert imported(app, ".vscode/mcp.json", {"servers": {"a": entry}})[1] == ["a: already there"]


def test_so_they_do_in_the_command_for_a_secret(app):
    entry = {"type": "local", "command": ["node"], "environment": {"TOKEN": "{file:keys/a.txt}"}}
    servers, _ = imported(app, "opencode.json", {"mcp": {"a": entry}})
    assert servers["a"]["env"] == {"TOKEN": {"command": ["cat", "${PWD}/keys/a.txt"]}}


def test_it_runs_in_a_colleagues_copy(app, monkeypatch):
    stub = app.stub()
    start = f"import os\nos.execv({stub['command']!r}, {[stub['command'], *stub['args']]!r})"
    app.write("start.py", start)
    entry = {"command": stub["command"], "args": ["${workspaceFolder}/start.py"]}
    imported(app, ".cursor/mcp.json", {"mcpServers": {"a": entry}})
    monkeypatch.setenv("PWD", str(app.folder))  # as when a program starts mcphost in another folder
    monkeypatch.chdir(shutil.move(app.folder, app.root / "copy"))
    assert app.call("a", "add", {"a": 1, "b": 2}, config="mcphost.toml").text == "3"


@pytest.mark.parametrize(("shells", "meaning"), [("link", "link"), ("home", "work"), ("gone", "work")])
def test_pwd_is_the_working_folder_and_keeps_the_shells_name_for_it(app, monkeypatch, shells, meaning):
    (app.root / "link").symlink_to("work")
    monkeypatch.setenv("PWD", str(app.root / shells))
    assert expand("${PWD}") == str(app.root / meaning)
