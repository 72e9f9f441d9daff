"""A batch that ends in a table: a column for each field, a few rows first, another format, and shards as one."""

import asyncio
import csv
import json
from pathlib import Path

import pytest

import mcphost
from mcphost.batch.results import columns_to_add
from tests.support.batch import jsonl, records, run_batch

SCHEMA = {
    "type": "object",
    "properties": {"label": {"type": "string"}, "Status": {}, "tags": {"type": "array"}, "title": {}},
    "required": ["label"],
}


def classify(body):
    question = body["messages"][1]["content"]
    if "hopeless" in question:
        return "=It cannot be sorted."
    return json.dumps({"label": f"={question}", "Status": True, "tags": ["a", 1.5], "title": None})


def table(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def join(*runs, output="all.csv", **options):
    async def run():
        async with mcphost.open_host() as client:
            return client.join(runs, output, **options)

    return asyncio.run(run())


def sort_tickets(output, code=0, **options):
    return run_batch("in.csv", output, template="{title}", schema=SCHEMA, code=code, **options)


def test_each_property_gets_a_guarded_column_and_a_miss_keeps_its_text(app):
    app.configure(classify, servers={})
    app.write("in.csv", "title\nslow\nhopeless\n")
    sort_tickets("out.csv", code=1)
    header, good, missed = table("out.csv")
    assert header == ["title", "answer", "status", "error", "label", "answer_Status", "tags", "answer_title"]
    assert good[2:] == ["ok", "", "'=slow", "true", '["a",1.5]', ""]
    assert missed[:3] == ["hopeless", "'=It cannot be sorted.", "error"]
    assert missed[4:] == [""] * 4

    join("out.csv", output="out.jsonl")
    first, second = records(Path("out.jsonl").read_text())
    assert "text" not in first
    assert (second["answer"], second["text"]) == (None, "=It cannot be sorted.")


def test_a_property_never_takes_the_name_of_mcphosts_column_or_of_another_property():
    assert columns_to_add(["status"], ["status"]) == ["answer", "mcphost_status", "error", "answer_status"]
    assert columns_to_add(["id"], ["id", "answer_id"])[3:] == ["answer_answer_id", "answer_id"]


def test_such_a_table_can_be_the_next_input(app):
    model = app.configure(classify, servers={})
    app.write("in.csv", "title\nslow\n")
    sort_tickets("out.csv")
    run_batch("out.csv", "next.csv", template="Why {label}?")
    assert model.requests[-1]["messages"][1]["content"] == "Why =slow?"


def test_a_limit_runs_so_many_more_rows(app):
    model = app.configure(classify, servers={})
    app.write("in.csv", "title\na\nb\nc\nd\ne\n")
    sort_tickets("out.csv", limit=2, jobs=4)
    assert [row[0] for row in table("out.csv")] == ["title", "a", "b"]
    sort_tickets("out.csv", limit=2, resume=True)
    assert len(table("out.csv")) == 5
    with pytest.raises(mcphost.McphostError, match=r"out\.csv has 1 row to go"):
        join("out.csv")
    sort_tickets("out.csv", resume=True)
    assert [row[4] for row in table("out.csv")[1:]] == ["'=a", "'=b", "'=c", "'=d", "'=e"]
    assert len(model.requests) == 5


def test_shards_in_any_format_join_to_the_single_run_and_only_a_whole_job_joins(app):
    model = app.configure("Fine.", servers={})
    rows = [{"id": f"r{99 - n}", "prompt": f"q{n}", f"extra{n % 3}": "-x"} for n in range(12)]
    app.write("in.jsonl", jsonl(rows))
    parts = ["1.csv", "2.jsonl", "3.tsv"]
    for number, part in enumerate(parts, 1):
        run_batch("in.jsonl", part, shard=f"{number}/3")
    run_batch("in.jsonl", "single.csv")
    run_batch("in.jsonl", "other.csv", template="Say {prompt}", shard="3/3")
    asked = len(model.requests)

    assert join(*reversed(parts), "2.jsonl.journal").ok == 12
    assert Path("all.csv").read_bytes() == Path("single.csv").read_bytes()
    printed = app.run("join", *parts).stdout
    assert [record["input"] for record in records(printed)] == rows
    assert len(model.requests) == asked

    refusals = {
        ("1.csv", "2.jsonl"): "only the shards 1/3, 2/3",
        ("1.csv", "2.jsonl", "other.csv"): "differ in their input",
        ("1.csv", "single.csv"): "rows in common",
        ("all.csv",): "There is no .*all.csv.journal",
    }
    for runs, message in refusals.items():
        with pytest.raises(mcphost.McphostError, match=message):
            join(*runs, output="new.csv")
    assert not Path("new.csv").exists()
    with pytest.raises(mcphost.McphostError, match="exists"):
        join(*parts)
    with pytest.raises(mcphost.McphostError, match="is the output of a batch"):
        join(*parts, output="single.csv", overwrite=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", "Id;Subject;Body\n1;a;b\n"),
        ("in.csv", "Tickets\nsubject,body\na,b\n"),
        ("in.jsonl", '{"subject": "a", "body": "b"}'),
    ],
)
def test_a_mistyped_field_is_named_with_the_right_one(app, name, content):
    app.configure("Fine.", servers={})
    app.write(name, content)
    with pytest.raises(
        mcphost.McphostError, match=r"field 'Subjcet' of --template is missing\. Did you mean '.ubject'"
    ):
        run_batch(name, template="{body} {Subjcet}")
