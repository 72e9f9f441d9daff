"""Batch runs: input, records, failures and resuming."""

import csv
import io
import json
import random
import resource
import signal
import time

import pytest

from mcphost.batch.rows import read_rows, shard
from mcphost.errors import UsageError
from tests.support.model import Events, Refuse, results
from tests.support.web import until


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write_then_answer(body):
    prompt = body["messages"][1]["content"]
    return f"did {prompt}" if results(body) else [("s__slow_write", {"path": prompt, "seconds": 0.02})]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'id,prompt\n007,"one, two"\nb,é\n'),
        ("a.CSV", "\ufeffsep=;\r\nMy questions;\r\n\r\n ID ;Prompt\r\n007;one, two\r\n;\r\nb;é\r\n\r\n"),
        ("a.csv", 'id, prompt,,\r007, "one, two",,\rb, é,,'),
        ("a.csv", '```csv\nid,prompt\n007,"one, two"\nb,é\n```\n'),
        ("a.tsv", "prompt\tid\none, two\t007\né\tb\n"),
        ("a.jsonl", '\ufeff{"id": "007", "prompt": "one, two"}\r\n\r\n{"ID": "b", "Prompt": "é"}'),
    ],
)
def test_files_as_people_save_them(app, name, text):
    app.write(name, text)
    assert [(row.id, row.prompt) for row in read_rows(name, None, None)] == [("007", "one, two"), ("b", "é")]


def test_one_column_and_templates(app):
    app.write("a.csv", 'prompt\nwell, why?\n"quoted, too"\n')
    assert [row.prompt for row in read_rows("a.csv", None, None)] == ["well, why?", "quoted, too"]
    app.write("a.jsonl", '{"Unit Price": 17.500, "note": "{id}", "id": 1}')
    (row,) = read_rows("a.jsonl", None, '{unit_price} {note} {{x}} {"as": "json"}')
    assert (row.id, row.prompt) == ("1", '17.500 {id} {x} {"as": "json"}')


@pytest.mark.parametrize("seed", range(20))
def test_what_a_csv_writer_wrote_is_read_back_exactly(app, seed):
    rng = random.Random(seed)
    rows = [["x" + "".join(rng.choices(',;\t|"\n\r é0\u2028', k=rng.randrange(12))) for _ in "ab"] for _ in range(20)]
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;\t|")).writerows([["note", "prompt"], *rows])
    app.write("a.csv", text.getvalue())
    assert [list(json.loads(row.input).values()) for row in read_rows("a.csv", None, None)] == rows


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "id,prompt\n1,a\n1,b\n", "line 3: the id '1' is also on line 2"),
        ("a.csv", "id,prompt\n1,a, b\n", "line 2: 3 values under 2 columns"),
        ("a.csv", 'id,prompt\n1,"a\n2,b\n', "line 2: a quote is not closed"),
        ("a.csv", "id,question\n1,a\n", "no header row with the column 'prompt' (found: id, question)"),
        ("a.csv", "id,prompt\n1,\n", "line 2: `prompt` is missing or empty"),
        ("a.csv", "prompt\né".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": \n', "line 2: not a JSON row"),
        ("a.jsonl", '{"server": "s", "tool": "t", "args": [1]}', "line 1: `args` must be a JSON object"),
        ("a.json", '[\n{"prompt": "a"}]', "is a JSON array"),
        ("a.txt", "\n\n", "has no rows"),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_bad_input_is_named_by_line(app, name, content, said):
    app.write(name, content)
    with pytest.raises(UsageError) as caught:
        read_rows(name, None, None)
    assert said in str(caught.value)


def test_shards_cover_every_row_once(app):
    app.write("a.txt", "x\n" * 300)
    rows = read_rows("a.txt", None, None)
    shares = [shard(rows, f"{share}/3") for share in (1, 2, 3)]
    assert sorted(row.line for share in shares for row in share) == list(range(1, 301))
    assert min(map(len, shares)) > 70 and shard(rows[::-1], "2/3") == shares[1][::-1]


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
    assert "30 rows" in done.stderr and app.json("history") == [] and len(app.audit()) == 30


def test_direct_rows_are_all_checked_first_and_need_no_model(app):
    app.configure(approval={"deny": ["s:write"]})
    rows = [{"server": "s", "tool": tool, "args": {"a": 1, "b": 2}} for tool in ("add", "fail", "write")]
    app.write("bad.jsonl", jsonl([*rows, {"server": "s", "tool": "add", "args": {"a": 1}}]))
    assert "line 4: Invalid arguments" in app.run("batch", "bad.jsonl", "-o", "out.jsonl", code=2).stderr
    assert app.ran() == [] and [path.name for path in app.folder.iterdir()] == ["bad.jsonl"]
    found = records(app.run("batch", "-", input=jsonl(rows), code=1).stdout)
    assert [(record["status"], record["answer"]) for record in found] == [
        ("ok", "3"),
        ("error", None),
        ("denied", None),
    ]


def test_a_terminal_gets_a_progress_bar_and_no_question(app):
    app.configure(lambda body: time.sleep(0.3) or write_then_answer(body))
    app.write("in.txt", "a\nb\n")
    run = app.terminal("batch", "in.txt", "-o", "out.jsonl")
    run.see("--jobs N is faster")
    assert run.finish() == 4 and "2 denied" in run.text and app.ran() == []


def test_a_table_is_safe_to_open_and_is_never_overwritten(app):
    app.configure("=HYPERLINK(1)", "-5")
    app.write("in.csv", "title;answer\n@cmd;0042\nb;1\n")
    command = ["batch", "in.csv", "--template", "About {title}", "-o", "out.csv"]
    app.run(*command)
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["title", "answer", "mcphost_answer", "status", "error"],
            ["'@cmd", "0042", "'=HYPERLINK(1)", "ok", ""],
            ["b", "1", "-5", "ok", ""],
        ]
    assert "exists" in app.run(*command, code=2).stderr
    assert "input too" in app.run(*command[:-1], "in.csv", "--overwrite", code=2).stderr
    app.run(*command, "--overwrite")
    assert "HYPERLINK" not in (app.folder / "out.csv").read_text()


def test_a_schema_gets_one_repair(app):
    model = app.configure('{"n": "x"}', '```json\n{"n": 1}\n```', "no", "still no", '{"n": 2}', servers={})
    app.write("schema.json", '{"type": "object", "properties": {"n": {"type": "integer"}}}')
    found = records(app.run("batch", "-", "--schema", "schema.json", input="a\nb\n", code=1).stdout)
    assert [(record["status"], record["answer"]) for record in found] == [("ok", {"n": 1}), ("error", None)]
    assert app.run("ask", "c", "--schema", "schema.json").stdout == '{"n":2}\n' and len(model.requests) == 5


def test_timeouts_failure_limits_and_retrying(app):
    model = app.configure(Events([30]), [("s__sleep", {"seconds": 30})], Refuse(400), "Fine.")
    app.write("in.txt", "a\nb\nc\nd\n")
    command = ["batch", "in.txt", "-o", "out.jsonl", "--yes"]
    assert "--max-failures" in app.run(*command, "--timeout", "1", "--max-failures", "3", code=5).stderr
    assert [record["error"]["kind"] for record in records((app.folder / "out.jsonl").read_text())] == [
        "timeout",
        "unknown",
        "model",
    ]
    app.run(*command, "--resume", code=5)
    assert len(model.requests) == 4
    app.run(*command, "--resume", "--retry-failed")
    assert [record["answer"] for record in records((app.folder / "out.jsonl").read_text())] == ["Fine."] * 4
    assert len(model.requests) == 7


def test_a_wrong_key_stops_the_run_at_once_and_loses_no_row(app):
    model = app.configure("One.", Refuse(401), "Later.")
    app.write("in.txt", "x\n" * 20)
    app.run("batch", "in.txt", "-o", "out.jsonl", code=3)
    assert len(model.requests) == 2
    app.run("batch", "in.txt", "-o", "out.jsonl", "--resume")
    assert len(model.requests) == 21
    app.write("in.txt", "y\n" * 20)
    assert "has changed" in app.run("batch", "in.txt", "-o", "out.jsonl", "--resume", code=2).stderr


def test_a_429_runs_down_no_timeout_and_an_endless_one_loses_no_row(app):
    app.configure(
        Refuse(429, headers={"Retry-After": "3"}), "One.", Refuse(429, headers={"Retry-After": "9999"}), "Later."
    )
    app.write("in.txt", "x\n" * 3)
    command = ["batch", "in.txt", "-o", "out.jsonl", "--timeout", "2", "--resume"]
    app.run(*command, code=1)
    assert [record["status"] for record in records((app.folder / "out.jsonl").read_text())] == ["ok", "error", "error"]
    app.run(*command)


def test_two_runs_cannot_write_one_output_and_a_half_done_row_goes_on(app):
    model = app.configure([("s__pid", {})], Events([30]), "Done.")
    app.write("in.txt", "a\n")
    command = ["batch", "in.txt", "-o", "out.jsonl", "--yes"]
    first = app.spawn(*command)
    until(lambda: len(model.requests) == 2)
    assert "Another run" in app.run(*command, "--overwrite", code=2).stderr
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130 and records((app.folder / "out.jsonl").read_text())[0]["status"] == "interrupted"
    app.run(*command, "--resume")
    (record,) = records((app.folder / "out.jsonl").read_text())
    assert (record["answer"], len(record["tool_calls"]), len(app.ran())) == ("Done.", 1, 1)


@pytest.mark.parametrize("seed", range(2))
def test_killed_at_random_every_row_has_one_record_and_no_call_runs_twice(app, seed):
    rng = random.Random(seed)
    app.configure(write_then_answer)
    direct = [{"server": "s", "tool": "slow_write", "args": {"path": f"d{n}", "seconds": 0.02}} for n in range(150)]
    app.write("in.jsonl", jsonl(row for n, call in enumerate(direct) for row in (call, {"prompt": f"q{n}"})))
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--yes", "--jobs", "4", "--resume"]
    for _ in range(4):
        wanted = len(app.ledger()) + rng.randint(1, 30)
        run = app.spawn(*command)
        until(lambda wanted=wanted: len(app.ledger()) >= wanted)
        run.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]))
        run.wait()
    code = app.spawn(*command).wait()
    found, ran = records((app.folder / "out.jsonl").read_text()), [arguments["path"] for _, arguments in app.ran()]
    assert [record["id"] for record in found] == [str(n) for n in range(1, 301)] and len(ran) == len(set(ran))
    assert code == (5 if any(record["status"] == "unknown" for record in found) else 0)
    for record in found:
        (call,) = record["tool_calls"]
        assert record["status"] == call["outcome"]
        assert (
            call["arguments"]["path"] in ran
            if call["outcome"] == "ok"
            else "s:slow_write" in record["error"]["message"]
        )


def test_a_full_disk_stops_the_run_and_resume_finishes_it(app):
    app.configure()
    app.write(
        "in.jsonl",
        jsonl({"server": "s", "tool": "write", "args": {"path": n, "content": "x" * 999}} for n in range(200)),
    )
    command = ["batch", "in.jsonl", "-o", "out.jsonl", "--resume"]
    run = app.spawn(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert "free space" in run.communicate()[1] and run.returncode == 1
    assert app.spawn(*command).wait() in (0, 5)
    assert len(records((app.folder / "out.jsonl").read_text())) == 200
    assert len(app.ran()) == len({arguments["path"] for _, arguments in app.ran()}) >= 199
