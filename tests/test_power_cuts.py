"""What the system has not written to the disk is lost in a power cut. So a call that may change something waits."""

import re
import subprocess

import pytest

can_trace = subprocess.run("strace true", shell=True, capture_output=True).returncode == 0
pytestmark = pytest.mark.skipif(not can_trace, reason="needs strace, and the right to trace")

_EVENT = re.compile(r'(?P<saved>pwrite64.*db-wal)|(?P<synced>sync\(.*db-wal)|(?P<sent>write\(.*"tools/call)')


def last_event_before_each_call(trace):
    events = [found.lastgroup for found in map(_EVENT.search, trace.splitlines()) if found]
    return [events[position - 1] for position, event in enumerate(events) if event == "sent"]


def test_a_call_is_on_the_disk_before_it_leaves_unless_it_only_reads(app):
    app.configure([("s__write", {})], [("s__sleep", {"seconds": 0})], [("s__write", {"path": "a"})], "Done.")
    trace = app.root / "trace"
    traced = ["strace", "-y", "-s", "100", "-e", "trace=write,pwrite64,fsync,fdatasync", "-o", trace]
    subprocess.run([*traced, app.command, "ask", "go", "--yes"], stdin=subprocess.DEVNULL, check=True)
    assert last_event_before_each_call(trace.read_text()) == ["synced", "saved", "synced"]
