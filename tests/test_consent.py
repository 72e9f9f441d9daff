"""What a yes covers: a grant's folder, a project's trust and the choice of a model."""

import json
import shlex
import sys
import tomllib

import pytest

from mcphost import Choice
from mcphost.config.launch import resolve
from mcphost.config.settings import ServerEntry, ServerSettings
from mcphost.data import digest
from tests.conftest import SERVERS
from tests.support.model import Model, results
from tests.support.terminal import Terminal


def write_then_answer(body):
    if results(body):
        return "Done."
    return [("s__write", {})]


@pytest.mark.anyio
@pytest.mark.parametrize(("script", "elsewhere"), [("server.py", "denied"), (str(SERVERS / "stub.py"), "ok")])
async def test_a_grant_stays_in_its_folder_if_the_launch_depends_on_it(app, monkeypatch, script, elsewhere):
    async def always(question):
        return Choice("always")

    async def status_in(folder, approve=None):
        monkeypatch.chdir(app.folder / folder)
        async with app.open(approve=approve) as host:
            return (await host.ask("go")).status

    for folder in "ab":
        app.write(f"{folder}/server.py", (SERVERS / "stub.py").read_bytes())
    app.configure(write_then_answer, servers={"s": {"command": sys.executable, "args": ["-S", script]}})
    assert await status_in("a", always) == "ok"
    assert await status_in("a") == "ok"
    assert await status_in("b") == elsewhere


@pytest.mark.parametrize(
    ("line", "files", "depends"),
    [
        ("./run", [], True),
        ("sh -c 'python3 $PWD/srv.py'", [], True),
        ("""sh -c 'python3 "$(pwd)/srv.py"'""", [], True),
        ("env NODE_ENV=test serve --log-level info", ["test/a.js", "info/a"], False),
        ("env PYTHONPATH=test serve", ["test/a.py"], True),
        ("python3 -m app.server", ["app/server.py"], True),
        ("python3 -m app.server", [], False),
        ("node server", ["server.js"], True),
        ("npx -y @scope/files .", [], True),
        ("npx -y @scope/files /data", ["package.json", "src/a.js"], False),
        ("npx -y @scope/files@1.2 /data", ["node_modules/@scope/files/a.js"], True),
        ("uvx mcp-server-sqlite --db-path=new.db", [], True),
        ("uvx mcp-server-time --local-timezone Asia/Tokyo", ["pyproject.toml"], False),
        ("uv run serve", ["../pyproject.toml"], True),
        ("uv --directory /opt/app run serve", ["pyproject.toml"], False),
        ("npm start", ["package.json"], True),
        ("docker compose run app", ["compose.yaml"], True),
        ("docker run -i ghcr.io/owner/image:1.0", ["compose.yaml"], False),
        ("mcp-remote https://example.com/tools.json", [], False),
    ],
)
def test_only_a_launch_that_depends_on_the_folder_changes_its_identity(app, line, files, depends):
    for name in files:
        app.write(name, "")
    command, *args = shlex.split(line)
    stored = digest({"command": command, "args": args, "cwd": None, "env": {}, "pass_env": [], "url": None})
    launch = resolve(ServerEntry("s", ServerSettings(command=command, args=args)))
    assert (launch.fingerprint != stored) is depends


@pytest.mark.parametrize(("name", "depends"), [("NODE_ENV", False), ("PYTHONPATH", True), ("VIRTUAL_ENV", True)])
def test_a_variable_that_chooses_a_mode_names_no_file(app, name, depends):
    app.write("test/a.js", "")
    launch = resolve(ServerEntry("s", ServerSettings(command="serve", env={name: "test"})))
    assert launch.depends_on_folder is depends


async def rule_actions(client):
    return [rule.action for rule in client.approvals.rules()]


@pytest.mark.parametrize("line", ["{} trust 2>&1 | cat", "{} trust </dev/null", "{} trust >/dev/null 2>&1"])
@pytest.mark.parametrize(("answer", "actions"), [("n", []), ("y", ["allow"])])
def test_a_person_at_a_terminal_is_asked_to_trust_however_the_streams_are_led(app, line, answer, actions):
    app.write("mcphost.toml", '[approval]\nallow = ["*:*"]\n')
    shell = app.serve(Terminal(["sh", "-c", line.format(app.command)], None, app.folder))
    shell.see('allow = ["*:*"]')
    shell.answer(answer, "Trust")
    shell.finish()
    assert app.use(rule_actions) == actions


def test_a_script_at_a_terminal_gives_its_trust_with_yes(app):
    app.write("mcphost.toml", '[approval]\nallow = ["*:*"]\n')
    assert app.terminal("trust", "--yes").finish() == 0


@pytest.fixture
def local(app):
    local = app.serve(Model("Hello."))
    app.configure(servers={}, providers={"lmstudio": {"base_url": f"{local.url}/v1"}})
    return local


def test_a_model_that_is_picked_without_a_yes_does_not_last(app, local):
    chat = app.terminal()
    chat.answer("1", "Choose a model")
    chat.answer("", "Use it from now on")
    chat.say("/model")
    chat.answer("1", "Choose a model")
    chat.answer("n", "Use it from now on")
    assert chat.leave() == 0
    assert "No model is chosen" in app.run("ask", "hi", code=2).stderr


def test_a_model_that_is_picked_with_a_yes_is_written_in_the_config(app, local):
    chat = app.terminal()
    chat.answer("1", "Choose a model")
    chat.answer("y", "Use it from now on")
    chat.say("/model lmstudio/other")
    assert chat.leave() == 0
    assert tomllib.loads(app.config_file.read_text())["model"] == "lmstudio/m"
    assert json.loads(app.run("ask", "hi", "--json").stdout)["answer"] == "Hello."
    assert local.requests[-1]["model"] == "m"
