"""Servers that a keeper holds between commands."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

from mcphost import platform
from mcphost.servers.keeper import control as keepers
from tests.support.imports import loaded_by
from tests.support.web import until


@pytest.fixture
def kept(app):
    app.configure(
        [("s__pid", {})], "Done.", servers={"s": app.stub({"keep_alive": 60})}, approval={"deny": ["s:write"]}
    )
    yield app
    app.run("stop")


def pid(app, **options):
    return int(app.run("call", "s", "pid", **options).stdout)


def test_twenty_racing_commands_share_one_server_which_every_command_uses(kept):
    racers = [kept.spawn("call", "s", "pid") for _ in range(20)]
    (shared,) = {racer.communicate()[0] for racer in racers}
    assert kept.json("ask", "go", "--yes")["tool_calls"][0]["result"]["content"][0]["text"] == shared.strip()
    assert shared.strip() in kept.run("batch", "-", input='{"server": "s", "tool": "pid"}').stdout
    assert kept.json("servers")[0]["keeper"]
    assert len(kept.processes()) == 1
    assert len(kept.audit()) == 22
    assert not loaded_by("call", "s", "pid") & {"mcp", "pydantic", "rich"}
    assert "Stopped s." in kept.run("stop", "s").stderr
    assert not kept.processes()
    assert kept.json("servers")[0]["keeper"] is None
    assert not kept.processes()


def test_another_environment_or_folder_gets_another_server(kept, monkeypatch):
    first = pid(kept)
    assert pid(kept, UNRELATED="1") == first
    copy = kept.write("copy.toml", kept.config_file.read_text())
    assert pid(kept, MCPHOST_CONFIG=str(copy)) == first
    assert pid(kept, TZ="Asia/Tokyo") != first
    monkeypatch.chdir(kept.root)
    assert pid(kept) != first


def test_a_denial_an_error_and_ctrl_c_are_as_without_it_and_keep_the_server(kept):
    first = pid(kept)
    kept.run("call", "s", "write", code=4)
    kept.run("call", "s", "fail", code=1)
    slow = kept.spawn("call", "s", "sleep", "seconds=30")
    until(lambda: len(kept.ledger()) == 3)
    slow.send_signal(signal.SIGINT)
    assert slow.wait() == 130
    assert until(lambda: kept.ledger("cancelled"))
    assert pid(kept) == first


def test_a_server_that_crashed_or_lost_its_keeper_is_started_again(kept):
    first = pid(kept)
    assert "last words" in kept.run("call", "s", "crash", code=5).stderr
    assert pid(kept) != first
    os.kill(kept.json("servers")[0]["keeper"], signal.SIGKILL)
    until(lambda: not kept.processes())
    assert pid(kept) != first


def test_commands_queue_for_max_concurrency_off_the_clock(kept):
    entry = {"keep_alive": 60, "max_concurrency": 1, "timeout": 1}
    kept.configure(servers={"s": kept.stub(entry)})
    slow = kept.spawn("call", "s", "sleep", "seconds=4", "progress=true")
    until(kept.ledger)
    pid(kept)
    first, second = kept.ledger()
    assert second["time"] - first["time"] >= 4
    assert slow.wait() == 0


def test_secrets_stay_masked_in_a_kept_servers_log(kept):
    kept.configure(servers={"bad": kept.stub({"keep_alive": 60, "pass_env": ["MY_TOKEN"]}, die="got $MY_TOKEN")})
    kept.run("call", "bad", "pid", code=3, MY_TOKEN="hush-hush")
    assert "got ***" in kept.run("logs", "bad").stdout


def test_it_is_never_on_unasked_and_ends_when_idle(app):
    app.configure()
    assert pid(app)
    assert not app.processes()
    first = int(app.run("call", "s:pid", "--keep-alive", "5").stdout)
    assert pid(app) == first
    assert int(app.run("call", "s", "pid", "--keep-alive", "0").stdout) != first
    until(lambda: not app.processes())


def test_a_kept_server_that_cannot_start_says_why(app):
    app.configure(servers={"bad": app.stub(die="no luck")})
    assert "no luck" in app.run("call", "bad", "pid", "--keep-alive", "2", code=3).stderr


def test_stop_ends_a_suspended_keeper(kept):
    pid(kept)
    keeper = psutil.Process(kept.json("servers")[0]["keeper"])
    keeper.suspend()
    try:
        assert "Stopped s." in kept.run("stop").stderr
        assert not kept.processes()
    finally:
        with suppress(psutil.NoSuchProcess):
            keeper.resume()


@pytest.mark.anyio
async def test_stop_kills_a_keeper_that_hangs_and_its_server_still_saves(kept, monkeypatch):
    kept.configure(servers={"s": kept.stub({"keep_alive": 60}, saving=0.7)})
    pid(kept)
    psutil.Process(kept.json("servers")[0]["keeper"]).suspend()
    monkeypatch.setattr(platform, "resume", lambda pid: None)  # as with a keeper that is stuck for good
    monkeypatch.setitem(keepers._PATIENCE, "stop", 0.5)
    (stopped,) = await keepers.ask_keepers("stop")
    assert stopped["server"] == "s"
    assert kept.ledger("saved")


def test_doctor_starts_a_kept_server_afresh(kept):
    database = kept.write("database", "")
    kept.configure(servers={"s": kept.stub({"keep_alive": 60}, needs=str(database))})
    first = pid(kept)
    database.unlink()
    assert "database is missing" in kept.run("doctor", code=3).stdout
    assert pid(kept) == first


def test_a_call_from_another_folder_says_that_it_gets_a_fresh_server(kept, monkeypatch):
    kept.configure()
    kept.run("call", "s", "pid", "--keep-alive", "60")
    assert kept.run("call", "s", "pid").stderr == ""
    monkeypatch.chdir(kept.root)
    (line,) = kept.run("call", "s", "pid").stderr.splitlines()
    assert f"kept alive in another folder, {kept.folder}" in line
