"""The manual's job, from a profile to a finished table, with its own words."""

import csv
import itertools
import json
import re
import shlex
import signal
import threading

from tests.support.tools import ROOT
from tests.test_batch_attachments import PNG, PRICES, pictures

SECTION = (ROOT / "docs/batch.md").read_text().partition("## From a profile to a table")[2]
PROFILE, SCHEMA, COMMANDS = re.findall(r"```\w+\n(.*?)```", SECTION, re.DOTALL)
DRY_RUN, THREE_ROWS, THE_REST = [shlex.split(line, comments=True)[1:] for line in COMMANDS.splitlines()]


def sorted_tickets(app):
    with open(app.folder / "sorted.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_two_hundred_tickets_with_pictures_are_tried_interrupted_resumed_and_tabled(app):
    requests = itertools.count(1)
    halfway, interrupted = threading.Event(), threading.Event()

    def sort(body):
        if next(requests) > 100:
            halfway.set()
            interrupted.wait(30)
        (picture,) = pictures(body)
        return json.dumps({"team": ["billing", "product"][int(picture) % 2], "urgent": int(picture) % 7 == 0})

    model = app.configure(sort, provider=PRICES, servers={"unused": {"command": "would-fail-the-run"}})
    app.config_file.write_text(app.config_file.read_text() + PROFILE)
    app.config_file.with_name("sorting.json").write_text(SCHEMA)
    app.write("tickets.csv", "id,text\n" + "".join(f"{n},Ticket {n} is broken\n" for n in range(200)))
    for n in range(200):
        app.write(f"shots/{n}.png", PNG + str(n).encode())

    tried = app.run(*DRY_RUN)
    assert "Sort this support ticket: Ticket 199 is broken\n[with shots/199.png]" in tried.stdout
    assert model.requests == []
    assert "without --limit and with --resume" in app.run(*THREE_ROWS).stderr
    assert [row["team"] for row in sorted_tickets(app)] == ["billing", "product", "billing"]

    run = app.spawn(*THE_REST)
    assert halfway.wait(30)
    run.send_signal(signal.SIGINT)
    assert run.wait(30) == 130
    interrupted.set()
    assert "Stopped at --max-cost" in app.run(*THE_REST, "--max-cost", "0.005", code=1).stderr
    app.run(*THE_REST)

    expected = [(str(n), "ok", ["billing", "product"][n % 2], json.dumps(n % 7 == 0)) for n in range(200)]
    assert [(row["id"], row["status"], row["team"], row["urgent"]) for row in sorted_tickets(app)] == expected
    assert len(model.requests) <= 200 + 8  # only those that Ctrl-C cut off were sent again
    assert not any("tools" in request for request in model.requests)


def test_a_run_does_not_lose_its_profile_by_accident(app):
    app.configure("Done.", servers={}, profiles={"careful": {"deny": ["*:*"]}})
    app.write("in.txt", "one\ntwo\n")
    app.run("batch", "in.txt", "-o", "out.csv", "-p", "careful", "--limit", "1")
    assert "Add -p careful" in app.run("batch", "in.txt", "-o", "out.csv", "--resume", code=2).stderr
    app.run("batch", "in.txt", "-o", "out.csv", "--resume", "-p", "none")
