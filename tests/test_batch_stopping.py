"""What fails one row, and what stops the run so that it can be resumed."""

import asyncio
import json
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.batch import records, run_batch
from tests.support.model import Refuse, results
from tests.support.on_demand import SAVE, changeable, remember
from tests.support.remote import Remote, on_calls

COMMAND = ["batch", "in.txt", "-o", "out.jsonl", "--yes", "--resume"]


def prompt_of(body):
    return body["messages"][1]["content"]


def call_then_answer(body):
    if results(body):
        return "Done."
    return [("s__write", {"path": prompt_of(body)})]


def refusing(prompts, refusal):
    def reply(body):
        if prompt_of(body) in prompts:
            return refusal
        return "Fine."

    return reply


def write_rows(app, number):
    app.write("in.txt", "".join(f"row {n}\n" for n in range(number)))


def statuses(app):
    return [record["status"] for record in records((app.folder / "out.jsonl").read_text())]


def change_store(app, sql):
    with closing(sqlite3.connect(app.home / "mcphost.db")) as db:
        db.executescript(sql)


def test_a_store_that_fails_stops_the_run_and_no_unsent_row_is_unknown(app):
    app.configure(call_then_answer)
    write_rows(app, 40)
    app.run("audit")
    fails_after_five = "WHEN (SELECT count(*) FROM audit) >= 5 BEGIN SELECT abs(-9223372036854775808); END"
    change_store(app, f"CREATE TRIGGER full BEFORE INSERT ON audit {fails_after_five}")
    assert "free space" in app.run(*COMMAND, "--jobs", "4", code=1).stderr
    assert "unknown" not in statuses(app)
    change_store(app, "DROP TRIGGER full")
    run_batch("in.txt", resume=True, jobs=4, allow=["*:*"])
    assert statuses(app) == ["ok"] * 40
    assert sorted(arguments["path"] for _, arguments in app.ran()) == sorted(f"row {n}" for n in range(40))


@pytest.mark.parametrize(("hard_limit", "is_slowed"), [(100, True), (4096, False)])
def test_many_jobs_run_under_a_low_limit_on_open_files(app, hard_limit, is_slowed):
    app.configure(call_then_answer).pause = 0.1
    write_rows(app, 150)
    limit = (100, min(hard_limit, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    run = app.spawn(*COMMAND, "--jobs", "128", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
    said = run.communicate()[1]
    assert statuses(app) == ["ok"] * 150
    assert ("raise `ulimit -n`" in said) is is_slowed


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        (Refuse(403, {"error": {"message": "Flagged by moderation"}}), 3),
        (Refuse(400, {"error": {"message": "Cannot read \ud83d"}}), 1),
    ],
)
def test_a_refused_row_fails_alone(app, refusal, code):
    app.configure(refusing(["row 0", "row 2"], refusal), servers={})
    write_rows(app, 4)
    app.run(*COMMAND, code=code)
    assert statuses(app) == ["error", "ok", "error", "ok"]


def test_a_call_that_is_too_large_and_a_missed_schema_fail_one_row(app):
    def reply(body):
        if prompt_of(body) != "row 0":
            return "1"
        if results(body):
            return "no number"
        return [("s__pid", {})]

    remote = app.serve(Remote())
    remote.intercept = on_calls(lambda request: request.reply("too large", 413))
    app.configure(reply, servers={"s": {"url": remote.url}})
    write_rows(app, 3)
    app.write("schema.json", json.dumps({"type": "integer"}))
    app.run(*COMMAND, "--schema", "schema.json", code=3)
    assert statuses(app) == ["error", "ok", "ok"]


@pytest.mark.parametrize(("good_rows", "jobs"), [(0, 1), (0, 4), (7, 1)])
def test_a_model_that_refuses_every_question_stops_the_run_and_loses_no_row(app, good_rows, jobs):
    def no_credit(body):
        return Refuse(400, {"error": {"message": f"Your balance is too low (request {len(model.requests)})"}})

    model = app.configure(*["Fine."] * good_rows, no_credit, servers={})
    write_rows(app, 60)
    assert "refuses every question" in app.run(*COMMAND, "--jobs", jobs, code=3).stderr
    assert len(model.requests) < good_rows + 20
    model.script[:] = ["Fine."]
    run_batch("in.txt", resume=True)
    assert statuses(app) == ["ok"] * 60


def test_many_refused_rows_in_a_row_do_not_stop_a_model_that_works(app):
    refused = [f"row {n}" for n in (1, *range(10, 20))]
    app.configure(refusing(refused, Refuse(400)), servers={})
    write_rows(app, 22)
    run_batch("in.txt", resume=True, code=1)
    assert statuses(app).count("ok") == 11


def test_rows_that_fail_alike_from_the_first_never_burn_the_whole_input(app):
    app.configure(call_then_answer)
    write_rows(app, 30)
    unapproved = [word for word in COMMAND if word != "--yes"]
    assert "The first 10 rows all failed in the same way" in app.run(*unapproved, code=1).stderr
    assert statuses(app) == ["denied"] * 10
    run_batch("in.txt", resume=True, max_failures=99, code=4)
    assert statuses(app) == ["denied"] * 30


def test_a_server_that_fails_to_start_on_demand_stops_the_run(app):
    def reply(body):
        if results(body):
            return "Done."
        return [("s__save", {})]

    model = app.configure(reply, servers=changeable(app, SAVE))
    asyncio.run(remember(app))
    Path("tools.json").rename("away.json")
    app.write("in.txt", "go\n" * 4)
    assert run_batch("in.txt", allow=["s:*"], code=3).stopped
    assert len(model.requests) == 2
    Path("away.json").rename("tools.json")
    run_batch("in.txt", allow=["s:*"], resume=True)
    assert len(app.ran()) == 4
