"""The time in which a command is suspended uses up none of its timeouts."""

import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.support.remote import Remote
from tests.support.web import until

TIMEOUT = 2


def suspend(process):
    process.send_signal(signal.SIGSTOP)
    time.sleep(TIMEOUT + 0.5)
    process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("keep_alive", [0, 3])
def test_an_answer_that_came_meanwhile_is_used(app, keep_alive):
    app.configure(servers={"s": app.stub({"timeout": TIMEOUT, "keep_alive": keep_alive})})
    host = app.spawn("call", "s", "slow_write", "seconds=0.5")
    until(app.ledger)
    suspend(host)
    assert host.communicate()[0] == "done\n"
    app.run("stop")


def test_so_is_one_to_a_python_program(app):
    app.configure(servers={"s": app.stub({"timeout": TIMEOUT})})
    program = """
import asyncio, mcphost
async def main():
    async with mcphost.open_host() as client:
        print((await client.call("s", "slow_write", {"seconds": 0.5})).outcome)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as process:
        until(app.ledger)
        suspend(process)
        assert process.communicate()[0] == "ok\n"


@pytest.mark.parametrize(("held", "seconds"), [("initialize", 3 * TIMEOUT), ("tools/call", TIMEOUT + 0.5)])
def test_an_http_server_is_still_waited_for(app, held, seconds):
    arrived, released = threading.Event(), threading.Event()

    def hold(request, method):
        if method == held:
            arrived.set()
            released.wait(20)
        return False

    remote = app.serve(Remote())
    remote.intercept = hold
    app.configure(servers={"s": {"url": remote.url, "timeout": TIMEOUT, "startup_timeout": 3 * TIMEOUT}})
    host = app.spawn("call", "s", "add", "a=1", "b=2")
    assert arrived.wait(20)
    host.send_signal(signal.SIGSTOP)
    released.set()
    time.sleep(seconds)
    host.send_signal(signal.SIGCONT)
    assert host.communicate()[0] == "3\n"


def test_a_batch_row_keeps_its_time(app):
    app.configure()
    app.write("rows.jsonl", '{"server": "s", "tool": "slow_write", "args": {"seconds": 0.5}}')
    host = app.spawn("batch", "rows.jsonl", "--timeout", TIMEOUT, "--yes")
    until(app.ledger)
    suspend(host)
    assert "done" in host.communicate()[0]
    assert host.returncode == 0
