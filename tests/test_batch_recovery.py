"""Moving, damaging and retrying a run: no call that ran is made again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.batch import jsonl, records, run_batch
from tests.support.model import Events, Refuse, results
from tests.support.web import until

PAY = ("s__write", {"path": "pay"})
SHIP = ("s__echo", {"text": "ship"})
ASK = ["batch", "in.txt", "-o", "out.jsonl"]
ANY_TOOL = ["*:*"]


def calls(count, tool="write"):
    return [{"server": "s", "tool": tool, "args": {"path": f"p{number}"}} for number in range(count)]


def tools_run(app):
    return [tool for tool, _ in app.ran()]


def output(name="out.jsonl"):
    return records(Path(name).read_text())


def alter_journal(*statements):
    with closing(sqlite3.connect("out.jsonl.journal", isolation_level=None)) as journal:
        for statement in statements:
            journal.execute(statement)


def test_a_killed_run_resumes_from_its_journal_alone(app):
    app.configure()
    # The first row holds back the whole output, so only the journal knows of the others.
    slow = {"server": "s", "tool": "slow_write", "args": {"path": "slow", "seconds": 60}}
    app.write("in.jsonl", jsonl([slow, *calls(200)]))
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--jobs", "4"]
    run = app.spawn(*command)
    until(lambda: len(app.ran()) == 201)
    run.kill()
    run.wait()
    Path("out.jsonl.journal-wal").unlink()
    run_batch("in.jsonl", resume=True, jobs=4, code=5)
    assert len(app.ran()) == 201
    assert len(output()) == 201


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("tool", ["write", "fail"])
def test_a_journal_that_is_behind_its_output_is_refused(app, name, tool):
    app.configure()
    app.write("in.jsonl", jsonl(calls(1, "fail") + calls(3, tool)))
    run_batch("in.jsonl", name, resume=True, max_failures=1, code=1)
    shutil.copy(f"{name}.journal", "early")
    run_batch("in.jsonl", name, resume=True, code=1)
    shutil.copy("early", f"{name}.journal")
    before = Path(name).read_bytes()
    assert "lacks" in app.run("batch", "in.jsonl", "-o", name, "--resume", code=2).stderr
    assert Path(name).read_bytes() == before
    assert len(app.ran()) == 4


def test_a_damaged_journal_is_refused_and_the_output_left_alone(app):
    app.configure()
    app.write("in.jsonl", jsonl(calls(60)))
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--resume"]
    run_batch("in.jsonl", resume=True)
    journal = Path("out.jsonl.journal")
    whole, before = journal.read_bytes(), Path("out.jsonl").read_bytes()
    for damaged in (b"", whole[:8192], whole[:-900], whole[:-4096] + bytes(4096), whole.replace(b'"status"', b"?" * 8)):
        journal.write_bytes(damaged)
        run = app.spawn(*command)
        assert "out.jsonl.journal" in run.communicate()[1]
        assert run.returncode != 0
        assert Path("out.jsonl").read_bytes() == before
    assert len(app.ran()) == 60


def test_an_older_journal_that_may_have_lost_its_log_is_refused(app):
    app.configure()
    app.write("in.jsonl", jsonl(calls(1) + calls(1, "fail") + calls(2)))
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--resume"]
    run_batch("in.jsonl", resume=True, max_failures=1, code=1)
    alter_journal("PRAGMA application_id = 0")
    after_a_clean_stop = Path("out.jsonl").read_text()
    Path("out.jsonl").write_text("")
    assert "journal-wal, which is missing" in app.run(*command, code=2).stderr
    Path("out.jsonl").write_text(after_a_clean_stop)
    run_batch("in.jsonl", resume=True, code=1)
    assert len(app.ran()) == 4


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_an_output_that_was_cut_short_is_written_anew(app, name):
    app.configure('Two "quoted"\nlines.', Refuse(429, headers={"Retry-After": "9999"}), "=Later.")
    app.write("in.txt", "x\n" * 4)
    run_batch("in.txt", name, resume=True, code=1)
    run_batch("in.txt", name, resume=True)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[:-7])
    run_batch("in.txt", name, resume=True)
    assert Path(name).read_bytes() == whole


def pay_then_ship(body):
    return [[PAY], [SHIP], "Done."][len(results(body))]


def test_a_retry_goes_on_from_the_last_good_step(app):
    app.configure(pay_then_ship)
    app.write("in.txt", "order\n")
    assert "--retry-failed" in app.run(*ASK, "--allow", "s:write", code=4).stderr
    run_batch("in.txt", retry_failed=True, allow=["s:write"], code=4)
    run_batch("in.txt", retry_failed=True, allow=ANY_TOOL)
    assert tools_run(app) == ["write", "echo"]
    assert [call["outcome"] for call in output()[0]["tool_calls"]] == ["ok", "ok"]


@pytest.mark.parametrize("first_attempt", [[[SHIP, PAY]], [[SHIP], [PAY]], [[PAY], [SHIP]]])
def test_a_model_that_asks_for_a_finished_call_again_gets_its_old_result(app, first_attempt):
    model = app.configure(*first_attempt, "Denied.", [PAY], "Done.")
    app.write("in.txt", "order\n")
    run_batch("in.txt", allow=["s:write"], code=4)
    run_batch("in.txt", retry_failed=True, allow=ANY_TOOL)
    assert tools_run(app).count("write") == 1
    assert '{"path": "pay"}' in results(model.requests[-1])[-1]


def test_a_retry_that_is_killed_and_resumed_still_repeats_nothing(app):
    model = app.configure([PAY], Refuse(400), Events([30]), [PAY], "Done.")
    app.write("in.txt", "order\n")
    run_batch("in.txt", allow=ANY_TOOL, code=1)
    run = app.spawn(*ASK, "--yes", "--retry-failed")
    until(lambda: len(model.requests) == 3)
    run.kill()
    run.wait()
    run_batch("in.txt", resume=True, allow=ANY_TOOL)
    assert tools_run(app) == ["write"]


def test_only_repeat_calls_sends_a_direct_call_again(app):
    app.configure(approval={"deny": ["s:write"]})
    app.write("in.jsonl", jsonl(calls(1) + calls(1, "fail") + calls(1, "crash")))
    command = ["batch", "in.jsonl", "-o", "out.jsonl"]
    said = app.run(*command, code=5).stderr
    assert "To go on with 1 failed row" in said
    assert "leaves 2 rows alone" in said
    app.configure()
    run_batch("in.jsonl", retry_failed=True, code=5)
    assert tools_run(app) == ["fail", "crash", "write"]
    app.run(*command, "--repeat-calls", code=5)
    assert tools_run(app)[3:] == ["fail", "crash"]


def test_a_failed_row_whose_steps_were_not_kept_is_retried_only_if_no_call_ran(app):
    app.configure([PAY], Refuse(400), Refuse(400), "Done.")
    app.write("in.txt", "pays\ndoes not\n")
    run_batch("in.txt", allow=ANY_TOOL, code=1)
    alter_journal("DELETE FROM steps", "PRAGMA application_id = 0")
    assert "--repeat-calls" in app.run(*ASK, "--yes", "--retry-failed", code=1).stderr
    assert [record["status"] for record in output()] == ["error", "ok"]
