"""The audit log is read a page at a time, and no entry is lost or repeated at a page's edge."""

import json
from contextlib import closing

import pytest

from mcphost.store import Store

ENTRIES = 2000


@pytest.fixture
def store(app):
    with closing(Store()) as store:
        insert = "INSERT INTO audit (time, command, server, tool, decision, outcome) VALUES (0, '', ?, ?, '', '')"
        with store.database.transaction():
            for number in range(ENTRIES):
                store.database.run(insert, f"s{number % 2}", str(number))
        yield store


@pytest.mark.parametrize("last", [1, 499, 500, 501, 1000, 1500])
def test_the_last_entries_of_a_server_come_oldest_first(store, last):
    lines = store.audit.entries("s0", None, None, None, last)
    numbers = [int(json.loads(line)["tool"]) for line in lines]
    assert numbers == list(range(0, ENTRIES, 2))[-last:]


def test_a_filter_that_matches_nothing_gives_nothing(store):
    assert not list(store.audit.entries("other", None, None, None, 50))
