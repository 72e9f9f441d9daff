"""A sandbox in the config, the question and the listings, and its server from start to stop."""

import os
import signal
import time

import pytest

from mcphost.errors import McphostError
from mcphost.platform import bubblewrap
from mcphost.servers.keeper.control import ask_keepers
from tests.support.imports import loaded_by
from tests.support.sandbox import attempt, needs_a_sandbox, probe, value
from tests.support.web import free_port, until
from tests.test_answer_once import Person

pytestmark = pytest.mark.anyio

RUN = ("s__run", {"code": "1"})


async def stop_keepers(_client):
    await ask_keepers("stop")


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"url": "http://127.0.0.1:1", "sandbox": {}}, "runs elsewhere"),
        ({"command": "x", "sandbox": {"wirte": []}}, "write"),
        ({"command": "x", "sandbox": {"network": ["https://a.test/b"]}}, "sandbox.network"),
    ],
)
async def test_a_mistake_in_the_key_is_an_error(app, entry, reason):
    app.configure(servers={"s": entry})
    with pytest.raises(McphostError, match=reason):
        async with app.open() as host:
            host.servers.status()


@pytest.mark.parametrize("has_a_broken_one", [False, True])
async def test_without_a_working_bubblewrap_nothing_starts(app, monkeypatch, has_a_broken_one):
    found = None
    if has_a_broken_one:
        found = str(app.write("bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1"))
        os.chmod(found, 0o755)
    monkeypatch.setattr(bubblewrap, "find", lambda: found)
    app.configure(servers={"s": app.stub({"sandbox": True})})
    async with app.open() as host:
        assert "bubblewrap" in (await host.call("s", "echo")).failure.message
        checks = {check.name: check for check in await host.setup.doctor()}
    assert "bubblewrap" in checks["sandbox"].detail
    assert checks["server s"].status == "failed"
    assert not app.ledger_file.exists()


def test_a_server_without_one_loads_none_of_it(app):
    app.configure()
    assert not [name for name in loaded_by("call", "s", "pid") if "sandbox" in name or "bubblewrap" in name]


@needs_a_sandbox
@pytest.mark.parametrize("answer", ["always", "chat"])
async def test_grants_last_until_the_sandbox_is_loosened(app, answer):
    app.write("inner/file", "")
    person = Person()
    app.configure(servers={"s": probe(app, {"write": ["~/work"], "network": ["*.a.test"]})})

    async def asked_under(sandbox):
        app.configure(servers={"s": probe(app, sandbox)})
        await client.reload()
        return await person.asked(chat, RUN)

    async with person.client as client:
        chat = person.chat()
        [question] = await person.asked(chat, RUN, answer=answer)
        assert question.sandbox == "writes ~/work; reaches *.a.test"
        assert not await asked_under({"read": ["~/work/inner"], "network": ["*.b.a.test"]})
        for looser in ({"read": ["~"]}, {"network": ["b.test"]}, {"network": True}, False):
            [question] = await asked_under(looser)
            assert question.notes


@needs_a_sandbox
async def test_adding_a_sandbox_keeps_grants(app):
    app.configure(servers={"s": probe(app, False)})
    person = Person()
    async with person.client as client:
        assert await person.asked(person.chat(), RUN, answer="always")
        app.configure(servers={"s": probe(app)})
        await client.reload()
        assert not await person.asked(person.chat(), RUN)


@needs_a_sandbox
async def test_a_crash_is_told_as_it_is_outside_and_leaves_no_daemon(app):
    app.configure(servers={"s": probe(app)})
    daemon = ["/bin/sh", "-c", "sleep 60; :", str(app.ledger_file)]
    async with app.open() as host:
        await value(host, f"subprocess.Popen({daemon!r}, start_new_session=True).pid")
        assert "exited with status 7" in (await attempt(host, "os._exit(7)")).failure.message
        assert "by signal 9" in (await attempt(host, "os.kill(os.getpid(), 9)")).failure.message
        assert await value(host, "1") == 1
    until(lambda: not app.processes())


@needs_a_sandbox
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_gets_its_time_to_save_however_mcphost_ends(app, number):
    app.configure(servers={"s": probe(app, {"write": ["~/work"]}, env={"SAVE_TO": "saved"})})
    command = app.spawn("call", "s", "run", "code=[Path('began').touch(), time.sleep(1)]")
    until((app.folder / "began").exists)
    command.send_signal(number)
    until(lambda: sorted(os.listdir(app.folder)) == ["began", "saved"])


@needs_a_sandbox
def test_a_keeper_holds_it_until_the_deny_rules_change(app):
    servers = {"s": probe(app, {"network": ["a.test"]}, keep_alive=30)}
    app.configure(servers=servers)
    app.stack.callback(app.run, "stop")
    port = free_port()
    code = f"code=fetch('http://127.0.0.1:{port}')"
    assert f'network = ["a.test", "127.0.0.1:{port}"]' in app.run("call", "s", "run", code, code=1).stderr
    app.configure(servers=servers, max_steps=3)
    [report] = app.json("servers")
    assert report["keeper"]
    assert report["sandbox"] == "none of your files; reaches a.test"
    app.configure(servers=servers, approval={"deny": [{"tool": "*:*", "args": {"path": "~/.ssh/**"}}]})
    until(lambda: not app.processes())


@needs_a_sandbox
def test_a_keeper_ends_when_there_is_another_env_file_to_hide(app):
    servers = {"s": probe(app, {"write": ["~/work"]}, keep_alive=60)}
    app.configure(servers=servers)
    app.stack.callback(app.use, stop_keepers)
    app.call("s", "run", {"code": "1"})
    app.configure(servers=servers | {"other": app.stub({"env_file": "~/work/.env"})})
    until(lambda: not app.processes())


def test_a_keeper_without_one_ends_when_its_entry_gets_one(app):
    servers = {"s": app.stub({"keep_alive": 60})}
    app.configure(servers=servers)
    app.stack.callback(app.use, stop_keepers)
    first = app.call("s", "pid").text
    app.config_file.write_text("half = ")
    time.sleep(0.4)  # for the keeper to look at it
    app.configure(servers=servers | {"other": probe(app)}, approval={"deny": ["s:write"]})
    time.sleep(0.4)
    assert app.call("s", "pid").text == first
    app.configure(servers={"s": servers["s"] | {"sandbox": True}})
    until(lambda: not app.processes())


@needs_a_sandbox
def test_a_hidden_file_that_is_replaced_stops_it_while_mcphost_is_suspended(app):
    env = app.write(".env", "old")
    rules = {"deny": [{"tool": "s:other", "args": {"path": str(env)}}]}
    app.configure(servers={"s": probe(app, {"write": ["~/work"]})}, approval=rules)
    command = app.spawn("call", "s", "run", "code=[Path('began').touch(), time.sleep(60)]")
    until((app.folder / "began").exists)
    command.send_signal(signal.SIGSTOP)
    app.write("saved", "new").replace(env)
    until(lambda: not app.processes())
    command.send_signal(signal.SIGCONT)
    assert f"was stopped because {env}" in command.communicate()[1]


@needs_a_sandbox
def test_the_question_shows_the_sandbox(app):
    app.configure([RUN], "Done.", servers={"s": probe(app, {"read": ["~/work"]})})
    terminal = app.terminal("ask", "go")
    terminal.see("Sandbox: reads ~/work; no network")
