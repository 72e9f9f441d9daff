"""A password manager can hold the secrets, and an entry can name its own variables."""

import json

import pytest

import mcphost
from mcphost.config.launch import resolve
from mcphost.config.settings import SecretCommand, ServerEntry, ServerSettings
from mcphost.setup.sharing import Variables
from tests.support import remote
from tests.support.model import Model

pytestmark = pytest.mark.anyio

SECRET = "plain words"  # nothing but its origin says that it is one


def shell(line):
    return {"command": ["sh", "-c", line]}


def vault(app, secret=SECRET, name="vault"):
    """A command that notes each of its runs."""
    app.write(name, f"{secret}\n")
    return shell(f"echo {name} >> runs; cat {name}")


def runs(app):
    path = app.folder / "runs"
    if not path.exists():
        return []
    return path.read_text().split()


async def environment(client, server="s"):
    result = await client.call(server, "env", {})
    return json.loads(result.text)["env"]


def launch_of(**settings):
    return resolve(ServerEntry("s", ServerSettings(**settings)))


async def test_servers_that_share_a_command_get_its_output_from_one_run(app):
    entry = {"env": {"A": vault(app), "B": "<${A}>"}}
    app.configure(servers={"s": app.stub(entry), "t": app.stub(entry)})
    async with app.open(allow=["*:*"]) as client:
        assert (await environment(client))["A"] == SECRET
        assert (await environment(client, "t"))["B"] == f"<{SECRET}>"
    assert runs(app) == ["vault"]


def test_a_server_and_a_provider_share_one_run_too(app):
    app.configure("Done.", servers={"s": app.stub({"env": {"A": vault(app)}})}, provider={"api_key": vault(app)})
    app.run("ask", "go")
    assert runs(app) == ["vault"]


async def test_headers_come_from_commands_singly_or_as_a_table(app):
    web = remote.serve(app)
    table = vault(app, json.dumps({"x-team": "fetched", "X-More": "more"}), "table")
    headers = {"Authorization": "Bearer ${T}", "X-Key": vault(app), "X-Team": "written", "X-Kept": "kept"} | table
    app.configure(servers={"s": {"url": web.url, "env": {"T": vault(app)}, "headers": headers}})
    async with app.open(allow=["*:*"]) as client:
        await client.call("s", "add", {"a": 1, "b": 2})
    sent = web.seen[0][2]
    names = ["authorization", "x-key", "x-team", "x-kept", "x-more", "command"]
    assert [sent.get(name) for name in names] == [f"Bearer {SECRET}", SECRET, "fetched", "kept", "more", None]


def test_the_output_is_masked_and_never_stored(app):
    entry = {"env": {"A": vault(app)}}
    app.configure(servers={"s": app.stub(entry), "dies": app.stub(entry, die="it was $A")})
    assert "it was ***" in app.run("call", "dies", "pid", code=3).stderr
    app.run("call", "s", "echo", f"text={SECRET}")
    stored = [path for path in app.home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert stored == []


async def test_a_bad_command_fails_only_its_server_and_says_why(app):
    cases = {
        "status 4 (the vault is locked)": shell("echo the vault is locked >&2; exit 4"),
        "status 1 (read ***)": shell("A=half; echo $A-done; echo read $A-done >&2; exit 1"),
        "could not be run (No such file": {"command": ["no-such-program"]},
        "printed nothing": {"command": ["true"]},
        "printed over 64 KB": {"command": ["yes"]},
        "other than text": shell(r"printf '\377'"),
    }
    servers = {f"bad{number}": app.stub({"env": {"A": command}}) for number, command in enumerate(cases.values())}
    hanging = shell(f"sh -c 'sleep 100; true' {app.ledger_file}; true")  # the fixture looks for what is left of it
    servers["hangs"] = app.stub({"env": {"A": hanging}, "startup_timeout": 0.3})
    servers["table"] = {"url": app.nowhere, "headers": shell("echo '[1]'")}
    servers["lines"] = {"url": app.nowhere, "headers": {"X-Key": shell("echo first; echo second")}}
    app.configure(servers=servers | {"s": app.stub()})
    reasons = [*cases, "did not end within 0.3 s", "must print a JSON object", "has a line break"]
    async with app.open(allow=["*:*"]) as client:
        for name, reason in zip(servers, reasons, strict=True):
            assert reason in (await client.call(name, "pid", {})).error.message
        assert await environment(client)


async def test_a_command_runs_again_after_a_start_that_failed(app):
    app.configure(servers={"s": app.stub({"env": {"A": vault(app, "expired")}}, needs="ready")})
    async with app.open(allow=["*:*"]) as client:
        assert "ready is missing" in (await client.call("s", "pid", {})).error.message
        vault(app, "renewed")
        app.write("ready", "")
        await client.servers.restart("s")
        assert (await environment(client))["A"] == "renewed"


async def test_nothing_runs_for_a_remembered_server_or_an_unused_provider(app):
    other = app.serve(Model())
    providers = {"other": {"base_url": f"{other.url}/v1", "api_key": vault(app, name="unused")}}
    app.configure("Hi.", servers={"s": app.stub({"env": {"A": vault(app)}})}, providers=providers)
    async with app.open(allow=["*:*"]) as client:
        await client.servers.warm_up()
    assert runs(app) == ["vault"]
    app.run("ask", "go")
    async with app.open(allow=["*:*"]) as client:
        offers = {offer.provider: offer for offer in await client.setup.models()}
    assert "other/MODEL" in offers["other"].note
    assert runs(app) == ["vault"]


def test_joining_a_kept_server_runs_no_command(app):
    app.configure(servers={"s": app.stub({"env": {"A": vault(app)}, "keep_alive": 30})})
    try:
        app.run("call", "s", "pid")
        assert json.loads(app.run("call", "s", "env").stdout)["env"]["A"] == SECRET
    finally:
        app.run("stop")
    assert runs(app) == ["vault"]


def test_an_untrusted_projects_command_is_shown_and_never_runs(app):
    app.configure()
    app.write("mcphost.toml", '[mcpServers.s]\ncommand = "cat"\nenv.A = { command = ["touch", "runs"] }\n')
    app.call("s", "pid")
    assert '["touch", "runs"]' in app.run("trust").stderr
    assert not (app.folder / "runs").exists()


async def test_a_provider_gets_its_key_and_headers_from_commands(app):
    provider = {"api_key": vault(app), "headers": vault(app, '{"X-Team": "docs"}', "table")}
    model = app.configure("Hi.", servers={}, provider=provider)
    async with app.open(allow=["*:*"]) as client:
        await client.ask("go")
        await client.ask("go")
        checks = await client.setup.doctor()
    assert {(sent["authorization"], sent["x-team"]) for _, _, sent in model.seen} == {(f"Bearer {SECRET}", "docs")}
    assert [check.status for check in checks if check.name == "model"] == ["ok"]
    assert runs(app) == ["vault", "table"]


def test_a_provider_whose_command_fails_is_sent_nothing(app):
    model = app.configure("Hi.", servers={}, provider={"api_key": shell("echo locked >&2; exit 1")})
    assert "status 1 (locked)" in app.run("ask", "go", code=3).stderr
    assert model.seen == []


def test_a_command_can_ask_at_the_terminal(app):
    asking = shell('printf "Unlock: " >&2; read word < /dev/tty; echo "<$word>"')
    app.configure(servers={"s": app.stub({"env": {"A": asking}})})
    terminal = app.terminal("call", "s", "env")
    terminal.see("Unlock:")
    terminal.keys("sesame\r")
    terminal.see("<sesame>")
    assert terminal.finish() == 0


def test_the_chat_leaves_the_terminal_to_a_command_at_the_prompt_and_in_a_turn(app):
    def asking(what):
        return shell(f'stty -echo; printf "Unlock {what}: " >&2; read word; stty echo; echo "<$word>"')

    servers = {"s": app.stub({"env": {"A": asking("s")}}), "t": app.stub({"env": {"A": asking("t")}, "disabled": True})}
    model = app.configure("Hi.", servers=servers)
    terminal = app.terminal()
    terminal.see("Unlock s:")
    terminal.keys("sesame\r")
    terminal.see("● s:")
    terminal.say("/servers on t")
    terminal.see("Unlock t:")
    terminal.keys("please\r")
    terminal.see("● t:")
    assert b"sesame" not in terminal.raw
    assert b"please" not in terminal.raw
    assert terminal.leave() == 0
    assert model.requests == []


@pytest.mark.parametrize(
    "line",
    [
        'env.A = { command = "pass show a" }',
        "env.A = { command = [] }",
        'env = { command = ["pass"] }',
        'headers.A = { cmd = ["pass"] }',
        'headers.A = ["pass"]',
        "headers.command = [1]",
    ],
)
async def test_a_command_of_the_wrong_shape_is_refused_with_an_example(app, line):
    app.config_file.write_text(f'[mcpServers.s]\ncommand = "cat"\n{line}\n')
    with pytest.raises(mcphost.McphostError, match=r'line 3: .*"pass", "show"'):
        async with app.open(allow=["*:*"]) as client:
            client.servers.status()


def test_a_grant_goes_by_the_command(app):
    def fingerprint(entry):
        return launch_of(command="cat", env={"A": SecretCommand(["pass", entry])}).fingerprint

    assert fingerprint("work") != fingerprint("private")


@pytest.mark.parametrize(
    ("name", "value", "argument"),
    [
        ("PORT", "8080", "x:8080"),
        ("DATABASE", "sales", "x:sales"),
        ("AUTH_HEADER", "Bearer abcdef", "x:${AUTH_HEADER}"),
        ("DB", "postgres://me:pw@db/sales", "x:${DB}"),
        ("A", SecretCommand(["pass"]), "x:${A}"),
    ],
)
def test_an_argument_may_name_the_entrys_own_variable_but_holds_no_secret(app, name, value, argument):
    assert launch_of(command="cat", args=[f"x:${{{name}}}"], env={name: value}).settings.args == [argument]


def test_an_exported_variable_and_a_default_win_over_the_entrys_own_text(app, monkeypatch):
    monkeypatch.setenv("A", "exported")
    launch = launch_of(command="cat", args=["${A}", "${B:-default}"], env={"A": "own", "B": "own"})
    assert launch.settings.args == ["exported", "default"]


def test_an_address_and_a_header_may_name_a_variable_of_the_env_file(app):
    app.write(".env", "PLACE=example.com\nT=abcdef\n")
    settings = launch_of(url="https://${PLACE}/mcp", env_file=".env", headers={"X-Key": "${T}"}).settings
    assert (settings.url, settings.headers) == ("https://example.com/mcp", {"X-Key": "abcdef"})


def test_a_projects_file_keeps_a_command_but_no_secret_inside_it(app):
    def shared(*words):
        return Variables({}).share({"p": ServerSettings(command="cat", env={"A": SecretCommand(list(words))})})["p"]

    assert shared("pass", "show", "github").env == {"A": SecretCommand(["pass", "show", "github"])}
    with pytest.raises(mcphost.McphostError, match=r"--token \*\*\*"):
        shared("vault", "--token", "abcdef")


def test_a_shell_line_that_fails_is_named_without_its_secret(app):
    app.configure(servers={"s": app.stub({"env": {"A": shell("false --token hunter2")}})})
    assert "the command `sh -c 'false --token ***'` exited" in app.run("call", "s", "pid", code=3).stderr
