"""The audit log is kept in parts, and reads as one."""

import json
import random
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from mcphost.errors import UsageError
from mcphost.store import Store, audit, audit_parts
from mcphost.tools import Call
from tests.support.sqlite_work import work_of
from tests.test_deleting import on_disk

PART_ROWS = 10
ENDED = Call("s", "t", {}, outcome="ok")


@pytest.fixture
def store(app, monkeypatch):
    monkeypatch.setattr(audit_parts, "PART_ROWS", PART_ROWS)
    monkeypatch.setattr(audit, "_PAGE_ROWS", 4)
    with closing(Store()) as store:
        yield store


@pytest.fixture
def log(store):
    def log(tool, *, at=0, server="s", conversation=None, text=""):
        call = Call(server, str(tool), {"text": text}, outcome="unknown")
        return store.audit.add(call, at, "ask", conversation, private=False, secret_names=())

    return log


def read(store, server=None, since=None, until=None, last=None, conversation=None):
    return [json.loads(line) for line in store.audit.entries(server, None, since, until, last, conversation)]


def tools(entries):
    return [entry["tool"] for entry in entries]


@pytest.mark.parametrize("seed", range(10))
def test_any_run_of_calls_and_prunings_reads_like_a_list(store, log, seed):
    rng = random.Random(seed)
    expected = []
    for number in range(300):
        entry = SimpleNamespace(tool=str(number), server=rng.choice("ab"), outcome="unknown")
        entry.time = number + rng.choice([0, 0, 0, -30, 30])  # a clock may be set back or forward
        entry.row = log(entry.tool, at=entry.time, server=entry.server)
        expected.append(entry)

        ended = rng.choice(expected)
        ended.outcome = "ok"
        store.audit.complete(ended.row, ENDED)

        if rng.random() < 0.05:
            moment = number + rng.randint(-100, 40)
            kept = [entry for entry in expected if entry.time >= moment]
            assert store.audit.prune(moment) == len(expected) - len(kept)
            expected = kept

        whole = [(entry["tool"], entry["outcome"]) for entry in read(store)]
        assert whole == [(entry.tool, entry.outcome) for entry in expected]
        since = rng.randint(0, number)
        last = rng.randint(1, 30)
        matching = [entry.tool for entry in expected if entry.server == "a" and entry.time >= since]
        assert tools(read(store, "a", since=since, last=last)) == matching[-last:]


def test_a_call_whose_entry_was_pruned_does_not_complete_another(store, log):
    under_way = log("slow")
    store.audit.prune(1)
    log("next", at=2)
    store.audit.complete(under_way, ENDED)
    assert [entry["outcome"] for entry in read(store)] == ["unknown"]


def test_an_entry_is_known_by_its_number_and_its_time_together(store, log):
    rows = [log(number, at=number + 0.1) for number in range(25)]
    assert store.audit.holds(rows[3], 3.1)
    assert not store.audit.holds(rows[3], 4.1)


def test_cutting_a_part_reuses_its_room_in_the_file(store, log):
    for number in range(9):
        log(number, at=number, text="long " * 20_000)
    pages = store.database.value("PRAGMA page_count")
    store.audit.prune(1)
    assert store.database.value("PRAGMA page_count") < 1.1 * pages


def test_a_reader_goes_on_when_parts_are_closed_and_cut_under_it(store, log):
    for number in range(35):
        log(number, at=number)
    lines = store.audit.entries(None, None, None, None, None)
    first_page = [next(lines) for _ in range(4)]
    for number in range(35, 50):
        log(number, at=number)
    store.audit.prune(15)
    seen = tools(map(json.loads, [*first_page, *lines]))
    assert seen == [str(number) for number in [*range(4), *range(15, 35)]]


def test_a_conversation_is_found_in_every_part(store, log):
    for number in range(25):
        log(number, conversation="abc")
    assert len(read(store, conversation="a")) == 25


def test_the_start_of_two_ids_in_different_parts_is_refused(store, log):
    for number in range(PART_ROWS):
        log(number, conversation="abc")
    log("last", conversation="abd")
    with pytest.raises(UsageError, match="More than one"):
        read(store, conversation="ab")


def test_a_deleted_conversation_loses_its_arguments_in_every_part(app, store, log):
    for number in range(25):
        log(number, conversation="c1", text="private-words")
    store.conversations.delete(["c1"])
    assert not on_disk(app, "private-words")


def test_twice_the_conversations_in_twice_the_parts_take_twice_the_work_to_forget(store, log):
    def work(number):
        store.audit.prune(1)
        ids = [f"c{n}" for n in range(number)]
        for id in ids:
            log("t", conversation=id)
        with store.database.transaction():
            return work_of(store, lambda: store.audit.forget_arguments(ids))

    assert work(400) < 2.5 * work(200)


def test_a_call_is_logged_though_its_part_cannot_be_closed(store, log):
    fails = "SELECT abs(-9223372036854775808)"
    store.database.run(f"CREATE TRIGGER full BEFORE INSERT ON audit_parts BEGIN {fails}; END")
    for number in range(25):
        log(number)
    assert tools(read(store)) == [str(number) for number in range(25)]


def work_to_prune_one(store, log, entries):
    for number in range(entries):
        log(number, at=number)
    return work_to_prune(store, 1)


def work_to_prune(store, before):
    return work_of(store, lambda: store.audit.prune(before))


def test_pruning_takes_no_more_work_when_more_entries_stay(store, log, monkeypatch):
    monkeypatch.setattr(audit_parts, "PART_ROWS", 200)
    with_few = work_to_prune_one(store, log, 400)
    store.audit.prune(10**6)
    assert work_to_prune_one(store, log, 4000) < 2 * with_few


def test_a_log_in_one_table_is_rewritten_only_once(store, log, monkeypatch):
    monkeypatch.setattr(audit_parts, "PART_ROWS", 10**9)
    for number in range(4000):
        log(number, at=number)
    monkeypatch.setattr(audit_parts, "PART_ROWS", 200)
    first = work_to_prune(store, 1)
    assert work_to_prune(store, 2) < first / 10


WRITER = """
import sys
from mcphost.store import Store, audit_parts
from mcphost.tools import Call

audit_parts.PART_ROWS = 10
log = Store().audit
for number in range(200):
    sent = Call(sys.argv[1], str(number), {}, outcome="unknown")
    row = log.add(sent, 0, "ask", None, private=False, secret_names=())
    log.complete(row, Call(sys.argv[1], str(number), {}, outcome="ok"))
"""


def test_several_processes_lose_no_entry_while_they_close_parts(store):
    writers = {server: subprocess.Popen([sys.executable, "-c", WRITER, server]) for server in "abcd"}
    assert [writer.wait() for writer in writers.values()] == [0] * 4
    for server in writers:
        entries = [(entry["tool"], entry["outcome"]) for entry in read(store, server)]
        assert entries == [(str(number), "ok") for number in range(200)]
