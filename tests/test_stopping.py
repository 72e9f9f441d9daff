"""However a command ends, a server gets the time to save its work."""

import shutil
import signal
import subprocess
import time

import pytest

from tests.support.web import until

SAVER = {"saving": 0.8, "farewell": True}  # it fills both of its pipes before it saves


def calling(app, **options):
    app.configure(servers={"s": app.stub(**SAVER | options)})
    host = app.spawn("call", "s", "slow_write", "seconds=30")
    until(app.ledger)
    return host


def saved(app):
    until(lambda: not app.processes())
    return bool(app.ledger("saved"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (signal.SIGHUP, signal.SIGHUP),
        (signal.SIGTERM, signal.SIGHUP),
        (signal.SIGTERM, signal.SIGINT),
        (signal.SIGINT, signal.SIGTERM),
        (signal.SIGTERM, signal.SIGKILL),
    ],
)
def test_two_signals_let_a_server_save(app, first, second):
    host = calling(app)
    host.send_signal(first)
    until(lambda: app.ledger("input_ended"))
    host.send_signal(second)
    assert saved(app)


@pytest.mark.skipif(not shutil.which("timeout"), reason="needs timeout")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_server_saves_under_timeout_which_sends_each_signal_twice(app, number):
    app.configure(servers={"s": app.stub(**SAVER)})
    command = ["timeout", "60", app.command, "call", "s", "slow_write", "seconds=30"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as timeout:
        until(app.ledger)
        timeout.send_signal(number)
    assert saved(app)


def test_a_second_ctrl_c_kills(app):
    host = calling(app, saving=1.9)
    host.send_signal(signal.SIGINT)
    until(lambda: app.ledger("input_ended"))
    time.sleep(0.2)
    host.send_signal(signal.SIGINT)
    assert host.wait() == 130
    assert not saved(app)


def test_a_server_saves_after_the_command_is_killed(app):
    calling(app).kill()
    assert saved(app)


def test_a_signal_that_comes_while_a_server_saves_lets_it_finish(app):
    app.configure(servers={"s": app.stub(**SAVER)})
    host = app.spawn("call", "s", "write")
    until(lambda: app.ledger("input_ended"))
    host.terminate()
    assert saved(app)


def test_a_server_saves_when_the_terminal_window_is_closed(app):
    app.configure(servers={"s": app.stub(**SAVER)})
    terminal = app.terminal("call", "s", "slow_write", "seconds=30")
    terminal.wait(app.ledger)
    terminal.child.ptyproc.fileobj.close()
    until(lambda: app.ledger("input_ended"))
    terminal.child.kill(signal.SIGHUP)  # a shell passes its own on
    assert saved(app)


def test_a_command_that_only_read_ends_its_pipeline_while_the_server_saves(app):
    app.configure(servers={"s": app.stub(**SAVER | {"saving": 1.5})})
    subprocess.run([app.command, "call", "s", "sleep", "seconds=0"], capture_output=True, check=True)
    assert not app.ledger("saved")
    assert saved(app)


def test_the_next_command_starts_the_server_only_once_it_has_saved(app):
    app.configure(servers={"s": app.stub(**SAVER | {"saving": 1.2})})
    app.run("call", "s", "sleep", "seconds=0")
    app.run("call", "s", "write")
    lines = app.ledger_file.read_text().splitlines()
    order = [word for line in lines for word in ("started", "saved") if word in line]
    assert order == ["started", "saved", "started", "saved"]


@pytest.mark.anyio
async def test_a_python_program_lets_a_server_that_only_read_save(app):
    app.configure(servers={"s": app.stub(**SAVER)})
    async with app.open() as client:
        await client.call("s", "sleep", {"seconds": 0})
    assert app.ledger("saved")
