"""`history delete` and `audit --prune`: what they choose, and that it leaves the disk."""

import json
import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from mcphost.cli.moments import read_moment
from mcphost.errors import StoreError, UsageError
from mcphost.steps import User
from mcphost.store import Store, audit_parts, database
from mcphost.store.conversations import UsedServers
from tests.support.sqlite_work import work_of

DAY = 86400


@pytest.fixture
def store(app):
    app.configure(servers={})
    with closing(Store()) as store:
        yield store


def say(store, id, step):
    with closing(store.conversations.open(id, "ask", lambda: UsedServers([]))) as conversation:
        conversation.save(len(conversation.load()), step)


def log_calls(store, number, *, age=0, conversation=None, text="plain", tool="t"):
    with store.database.transaction():
        for n in range(number):
            store.database.run(
                "INSERT INTO audit VALUES (NULL, ?, 'ask', ?, 's', ?, ?, 'allowed', NULL, 'ok', 0, NULL)",
                *(time.time() - age, conversation, tool, json.dumps({"text": text, "n": n})),
            )


def on_disk(app, text):
    paths = [app.home / "mcphost.db", app.home / "mcphost.db-wal"]
    return any(text.encode() in read_elsewhere(path) for path in paths if path.exists())


def read_elsewhere(path):
    """Closing the file in this process would drop the locks that the open store has on it."""
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout


@pytest.mark.parametrize("words", [("history", "delete", "c1"), ("audit", "--prune", "1d")])
def test_deleted_text_leaves_the_disk_while_the_log_is_open_in_a_pager(app, store, words):
    log_calls(store, 2000)
    log_calls(store, 1, age=2 * DAY, conversation="c1", text="private-words")
    say(store, "c1", User("hello"))
    reader = app.spawn("audit", "--json")
    reader.stdout.readline()  # the rest fills the pipe, and the command waits
    app.run(*words)
    assert not on_disk(app, "private-words")
    rest = [json.loads(line)["arguments"] for line in reader.stdout]
    assert rest[:1999] == [{"text": "plain", "n": n} for n in range(1, 2000)]


def test_no_copy_is_left_of_rows_that_moved_between_pages(app, store):
    rng = random.Random(3)
    ids = [f"c{n:03}" for n in range(40)]
    for _ in range(1500):
        id = rng.choice(ids)
        say(store, id, User(f"secret-{id} " * rng.randint(1, 40)))
    rng.shuffle(ids)
    for id in ids:
        store.conversations.delete([id])
        assert not on_disk(app, f"secret-{id}")


@pytest.mark.parametrize("part_rows", [100, audit_parts.PART_ROWS])
def test_no_copy_is_left_of_pruned_entries_that_moved_between_pages(app, store, monkeypatch, part_rows):
    monkeypatch.setattr(audit_parts, "PART_ROWS", part_rows)
    rng = random.Random(3)
    days = [rng.randrange(20) for _ in range(1500)]
    for day in days:
        log_calls(store, 1, age=day * DAY, conversation="c1", text=f"secret-{day:02} " * rng.randint(1, 40))
    for day in reversed(range(1, 20)):
        assert store.audit.prune(time.time() - (day - 0.5) * DAY) == days.count(day)
        assert not on_disk(app, f"secret-{day:02}")
    assert len(app.audit("--conversation", "c1")) == days.count(0)


def test_pruning_takes_no_more_work_beside_saved_conversations(store):
    def work():
        log_calls(store, 100, age=2 * DAY)
        return work_of(store, lambda: store.audit.prune(time.time() - DAY))

    alone = work()
    for number in range(2000):
        store.conversations.add_input(f"c{number}", "typed")
    assert work() < 1.5 * alone


def test_a_time_that_is_no_number_prunes_nothing(store):
    log_calls(store, 1)
    assert store.audit.prune(float("nan")) == 0
    assert store.database.value("SELECT count(*) FROM audit") == 1


def test_a_deletion_that_another_program_holds_up_says_so_and_can_be_run_again(app, store, monkeypatch):
    monkeypatch.setattr(database, "_SCRUB_SECONDS", 0.2, raising=False)
    say(store, "c1", User("private-words"))
    with closing(sqlite3.connect(app.home / "mcphost.db")) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM steps").fetchall()
        with pytest.raises(StoreError, match="still on the disk"):
            store.conversations.delete(["c1"])
    app.run("history", "delete", "c1", code=2)
    assert not on_disk(app, "private-words")


def test_a_pruning_that_cannot_reach_the_file_says_that_the_text_is_still_there(app, store):
    say(store, "c1", User("long " * 400_000))  # so that the entry's page lies past the limit below
    log_calls(store, 1, age=2 * DAY, text="private-words " * 1000)
    store.database.empty_log()
    limit = (1_000_000, 1_000_000)
    pruning = app.spawn("audit", "--prune", "1d", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    _, errors = pruning.communicate()
    assert "may still be on the disk" in errors
    app.run("audit", "--prune", "1d")
    assert not on_disk(app, "private-words")


def test_a_pruning_with_no_temporary_room_says_so_and_loses_nothing(app, store):
    log_calls(store, 1, age=2 * DAY)
    log_calls(store, 500)
    store.database.run("PRAGMA temp.max_page_count = 5")
    with pytest.raises(StoreError, match="temporary folder"):
        store.audit.prune(time.time() - DAY)
    assert len(app.audit()) == 501


def test_twice_the_conversations_take_twice_the_work_to_delete(store):
    def work(number):
        ids = [f"c{n}" for n in range(number)]
        for id in ids:
            store.conversations.add_input(id, "typed")
        return work_of(store, lambda: store.conversations.delete(ids))

    assert work(1000) < 2.5 * work(500)


def test_the_last_entries_that_match_are_listed_across_pages(store):
    log_calls(store, 1200, tool="wanted")
    log_calls(store, 10, tool="other")
    for last, first in [(1, 1199), (700, 500), (1200, 0), (1205, 0), (10**30, 0), (None, 0)]:
        lines = store.audit.entries(None, "wanted", None, None, last)
        assert [json.loads(line)["arguments"]["n"] for line in lines] == list(range(first, 1200))


@pytest.mark.parametrize(
    "words",
    [
        ["--prune", "6m"],
        ["--prune", "0s", "--server", ""],
        ["--since", "6M"],
        ["--until", "6M"],
    ],
    ids=" ".join,
)
def test_an_age_that_can_be_misread_is_refused(app, store, words):
    log_calls(store, 1, age=DAY)
    app.run("audit", *words, code=2)
    assert store.database.value("SELECT count(*) FROM audit") == 1


@pytest.mark.parametrize("age", ["6M", "6", "1.000s", "20991231", "2099-W01", "2099-01-31+02:00"])
def test_no_other_age_with_two_readings_is_taken_for_a_deletion(age):
    with pytest.raises(UsageError):
        read_moment(age, deleting=True)


def test_ages_with_one_reading_are_taken(app, store):
    log_calls(store, 1, age=DAY)
    log_calls(store, 1, age=60)
    assert len(app.audit("--since", "30m", "--until", "2099-01-31T14:30:00.000Z")) == 1
    assert "Deleted 1 " in app.run("audit", "--prune", "30min").stderr


def test_an_empty_id_deletes_nothing(app, store):
    say(store, "c1", User("hello"))
    app.run("history", "delete", "", code=2)
    assert store.conversations.all_ids() == ["c1"]
