"""`add` saves a command whole, or not at all."""

import tomllib

import pytest


@pytest.mark.parametrize(
    "line",
    [
        "fs npx -y pkg",
        "gh docker run -e K=1 img",
        "own server --config server.toml",
        "own npm run serve -- --port 1",
    ],
)
def test_an_option_inside_a_command_is_refused_with_the_fix(app, line):
    name, *command = line.split()
    refused = app.run("add", "--no-check", name, *command, code=2)
    assert f"mcphost add {name} -- COMMAND" in refused.stderr
    assert not app.config_file.exists()


@pytest.mark.parametrize(
    "line", ["-- npx -y pkg", "far http://127.0.0.1:1/mcp more", "fs /data --from-registry com.example/npm"]
)
def test_words_that_fit_no_form_are_refused(app, line):
    app.configure(servers={})
    before = app.config_file.read_text()
    app.run("add", "--no-check", *line.split(), code=2)
    assert app.config_file.read_text() == before


@pytest.mark.parametrize(
    ("line", "args"),
    [("s -e A=1 -- run -y -e K=1 -- x", ["-y", "-e", "K=1", "--", "x"]), ("s -e A=1 run it", ["it"])],
)
def test_a_command_after_mcphosts_own_options_is_saved_whole(app, line, args):
    app.run("add", "--no-check", *line.split())
    saved = tomllib.loads(app.config_file.read_text())["mcpServers"]
    assert saved == {"s": {"command": "run", "args": args, "env": {"A": "1"}}}
