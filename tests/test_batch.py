"""Batch runs: records, failures and resuming."""

import csv
import json
import random
import resource
import signal
import sys
import time

import pytest

from tests.support.batch import jsonl, records, run_batch
from tests.support.model import Events, Refuse, results
from tests.support.web import until


def write_then_answer(body):
    prompt = body["messages"][1]["content"]
    if results(body):
        return f"did {prompt}"
    return [("s__slow_write", {"path": prompt, "seconds": 0.02})]


def output(app):
    return records((app.folder / "out.jsonl").read_text())


def test_rows_run_together_and_come_out_in_order(app):
    def reply(body):
        time.sleep(random.random() / 10)
        return write_then_answer(body)

    app.configure(Refuse(429, headers={"Retry-After": "1"}), reply)
    done = app.run("batch", "-", "--jobs", "8", "--allow", "s:slow_write", input="".join(f"q{n}\n" for n in range(30)))
    found = records(done.stdout)
    assert [(r["id"], r["input"], r["answer"]) for r in found] == [
        (f"{n + 1}", {"prompt": f"q{n}"}, f"did q{n}") for n in range(30)
    ]
    assert list(found[0]) == ["id", "input", "status", "answer", "error", "tool_calls", "usage", "conversation"]
    assert "30 rows" in done.stderr
    assert app.json("history") == []
    assert len(app.audit()) == 30


DIRECT_ROWS = [{"server": "s", "tool": tool, "args": {"a": 1, "b": 2}} for tool in ("add", "fail", "write")]


def test_direct_rows_are_all_checked_before_any_runs(app):
    app.configure(approval={"deny": ["s:write"]})
    app.write("bad.jsonl", jsonl([*DIRECT_ROWS, {"server": "s", "tool": "add", "args": {"a": 1}}]))
    assert "line 4: Invalid arguments" in app.run("batch", "bad.jsonl", "-o", "out.jsonl", code=2).stderr
    assert app.ran() == []
    assert [path.name for path in app.folder.iterdir()] == ["bad.jsonl"]


def test_direct_rows_need_no_model(app):
    app.configure(approval={"deny": ["s:write"]})
    found = records(app.run("batch", "-", input=jsonl(DIRECT_ROWS), code=1).stdout)
    assert [(record["status"], record["answer"]) for record in found] == [
        ("ok", "3"),
        ("error", None),
        ("denied", None),
    ]


def test_a_terminal_gets_a_progress_bar_and_no_question(app):
    app.configure(write_then_answer).pause = 0.3
    app.write("in.txt", "a\nb\n")
    run = app.terminal("batch", "in.txt", "-o", "out.jsonl")
    run.see("--jobs N is faster")
    assert run.finish() == 4
    assert "2 denied" in run.text
    assert app.ran() == []


def test_a_table_is_safe_to_open(app):
    app.configure("=HYPERLINK(1)", "-5", servers={})
    app.write("in.csv", "title;answer\n@cmd;0042\nb;1\n")
    app.run("batch", "in.csv", "--template", "About {title}", "-o", "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["title", "answer", "mcphost_answer", "status", "error"],
            ["'@cmd", "0042", "'=HYPERLINK(1)", "ok", ""],
            ["b", "1", "-5", "ok", ""],
        ]


def test_an_output_is_replaced_only_on_request_and_the_input_never(app):
    app.configure("=HYPERLINK(1)", "-5", servers={})
    app.write("in.csv", "title;answer\n@cmd;0042\nb;1\n")
    run_batch("in.csv", "out.csv", template="About {title}")
    command = ["batch", "in.csv", "--template", "About {title}", "-o", "out.csv"]
    assert "exists" in app.run(*command, code=2).stderr
    assert "input too" in app.run(*command[:-1], "in.csv", "--overwrite", code=2).stderr
    app.run(*command, "--overwrite")
    assert "HYPERLINK" not in (app.folder / "out.csv").read_text()


def test_a_schema_gets_one_repair(app):
    model = app.configure('{"n": "x"}', '```json\n{"n": 1}\n```', "no", "still no", '{"n": 2}', servers={})
    app.write("schema.json", '{"type": "object", "properties": {"n": {"type": "integer"}}}')
    found = records(app.run("batch", "-", "--schema", "schema.json", input="a\nb\n", code=1).stdout)
    assert [(record["status"], record["answer"]) for record in found] == [("ok", {"n": 1}), ("error", None)]
    assert app.run("ask", "c", "--schema", "schema.json").stdout == '{"n":2}\n'
    assert len(model.requests) == 5


def test_rows_that_timed_out_or_failed_run_again_only_when_asked(app):
    model = app.configure(Events([30]), [("s__sleep", {"seconds": 30})], Refuse(400), "Fine.")
    app.write("in.txt", "a\nb\nc\nd\n")
    command = ["batch", "in.txt", "-o", "out.jsonl", "--yes"]
    assert "--max-failures" in app.run(*command, "--timeout", "1", "--max-failures", "3", code=5).stderr
    assert [record["error"]["kind"] for record in output(app)] == [
        "timeout",
        "unknown",
        "model",
    ]
    run_batch("in.txt", resume=True, allow=["*:*"], code=5)
    assert len(model.requests) == 4
    run_batch("in.txt", resume=True, retry_failed=True, allow=["*:*"], code=5)
    assert len(model.requests) == 6
    app.run(*command, "--repeat-calls")
    assert [record["answer"] for record in output(app)] == ["Fine."] * 4
    assert len(model.requests) == 7


def test_a_wrong_key_stops_the_run_at_once_and_loses_no_row(app):
    model = app.configure("One.", Refuse(401), "Later.", servers={})
    app.write("in.txt", "x\n" * 20)
    app.run("batch", "in.txt", "-o", "out.jsonl", code=3)
    assert len(model.requests) == 2
    run_batch("in.txt", resume=True)
    assert len(model.requests) == 21


def test_a_run_does_not_resume_with_an_input_that_has_changed(app):
    app.configure("Fine.", servers={})
    app.write("in.txt", "x\n" * 20)
    run_batch("in.txt")
    app.write("in.txt", "y\n" * 20)
    assert "has changed" in app.run("batch", "in.txt", "-o", "out.jsonl", "--resume", code=2).stderr


def test_a_429_runs_down_no_timeout_and_an_endless_one_loses_no_row(app):
    brief, endless = Refuse(429, headers={"Retry-After": "3"}), Refuse(429, headers={"Retry-After": "9999"})
    app.configure(brief, "One.", endless, "Later.", servers={})
    app.write("in.txt", "x\n" * 3)
    command = ["batch", "in.txt", "-o", "out.jsonl", "--timeout", "2", "--resume"]
    app.run(*command, code=1)
    assert [record["status"] for record in output(app)] == ["ok", "error", "error"]
    run_batch("in.txt", resume=True, timeout=2)


def test_two_runs_cannot_write_one_output_and_a_half_done_row_goes_on(app):
    model = app.configure([("s__pid", {})], Events([30]), "Done.")
    app.write("in.txt", "a\n")
    command = ["batch", "in.txt", "-o", "out.jsonl", "--yes"]
    first = app.spawn(*command)
    until(lambda: len(model.requests) == 2)
    assert "Another run" in app.run(*command, "--overwrite", code=2).stderr
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130
    assert output(app)[0]["status"] == "interrupted"
    run_batch("in.txt", resume=True, allow=["*:*"])
    (record,) = output(app)
    assert record["answer"] == "Done."
    assert len(record["tool_calls"]) == 1
    assert len(app.ran()) == 1


@pytest.mark.parametrize("seed", range(2))
def test_killed_at_random_every_row_has_one_record_and_no_call_runs_twice(app, seed):
    rng = random.Random(seed)
    app.configure(write_then_answer)
    direct = [{"server": "s", "tool": "slow_write", "args": {"path": f"d{n}", "seconds": 0.02}} for n in range(100)]
    app.write("in.jsonl", jsonl(row for n, call in enumerate(direct) for row in (call, {"prompt": f"q{n}"})))
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--yes", "--jobs", "4", "--resume"]
    for _ in range(4):
        wanted = len(app.ledger()) + rng.randint(1, 30)
        run = app.spawn(*command)
        until(lambda wanted=wanted: len(app.ledger()) >= wanted)
        run.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        run.wait()
    code = app.spawn(*command).wait()
    found = output(app)
    ran = [arguments["path"] for _, arguments in app.ran()]
    assert [record["id"] for record in found] == [str(n) for n in range(1, 201)]
    assert len(ran) == len(set(ran))
    if any(record["status"] == "unknown" for record in found):
        assert code == 5
    else:
        assert code == 0
    for record in found:
        (call,) = record["tool_calls"]
        assert record["status"] == call["outcome"]
        if call["outcome"] == "ok":
            assert call["arguments"]["path"] in ran
        else:
            assert "s:slow_write" in record["error"]["message"]


def test_a_full_disk_stops_the_run_and_resume_finishes_it(app):
    app.configure()
    app.write(
        "in.jsonl",
        jsonl({"server": "s", "tool": "write", "args": {"path": n, "content": "x" * 999}} for n in range(200)),
    )
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--resume"]
    run = app.spawn(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert "free space" in run.communicate()[1]
    assert run.returncode == 1
    assert app.spawn(*command).wait() in (0, 5)
    assert len(output(app)) == 200
    paths = [arguments["path"] for _, arguments in app.ran()]
    assert len(paths) == len(set(paths))
    assert len(paths) >= 199


def test_a_record_cannot_steer_a_terminal_and_stays_json(app):
    app.configure()
    text = "a\x9b2J\x7f\u202e\U000e0041é"
    row = {"server": "s", "tool": "give", "args": {"result": {"content": [{"type": "text", "text": text}]}}}
    app.write("in.jsonl", json.dumps(row, ensure_ascii=False))
    run = app.terminal("batch", "in.jsonl")
    assert run.finish() == 0
    (line,) = [line for line in run.raw.decode().split("\r\n") if line.startswith("{")]
    assert line.replace("é", "").isascii()
    assert line.isprintable()
    assert json.loads(line)["answer"] == text


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces this limit.")
@pytest.mark.parametrize("source", ["in.jsonl", "-"])
def test_a_small_input_needs_little_memory(app, source):
    app.configure()
    path = app.write("in.jsonl", jsonl([{"server": "s", "tool": "add", "args": {"a": 1, "b": 2}}]))
    with path.open() as file:
        run = app.spawn(
            "batch", source, stdin=file, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        )
    assert [record["answer"] for record in records(run.communicate()[0])] == ["3"]
