"""A batch's input is read as it was typed, or refused."""

import csv
import io
import json
import random

import pytest

from mcphost.answers import Answer
from mcphost.batch import output
from mcphost.batch.options import BatchOptions
from mcphost.batch.rows import read_rows, shard
from mcphost.errors import UsageError
from tests.support.batch import jsonl, records, run_batch

PIECES = [*",;\t|\"'\n\r \\é0=@-\u2028", "\r\n", '""', "x", "word", "sep=;", "```", "{}"]


def read(name, template=None):
    return read_rows(name, BatchOptions(template=template), print)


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
    assert [(row.id, row.prompt) for row in read(name)] == [("007", "one, two"), ("b", "é")]


def test_a_table_of_one_column_may_have_commas_in_its_values(app):
    app.write("a.csv", 'prompt\nwell, why?\n"quoted, too"\n')
    assert [row.prompt for row in read("a.csv")] == ["well, why?", "quoted, too"]


def test_a_template_fills_in_fields_as_typed_and_leaves_other_braces(app):
    app.write("a.jsonl", '{"Unit Price": 17.500, "note": "{id}", "id": 1}')
    (row,) = read("a.jsonl", '{unit_price} {note} {{x}} {"as": "json"}')
    assert row.id == "1"
    assert row.prompt == '17.500 {id} {x} {"as": "json"}'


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
        ("a.csv", "id,question\n1,prompt\n2,b\n", "no header row with the column 'prompt' (found: id, question)"),
        ("a.csv", "word\napple\nprompt\npear\n", "no header row with the column 'prompt' (found: word)"),
        ("a.csv", "n,prompt\n1,a\nn,prompt\n2,b\n", "line 3: this row repeats the header"),
        ("a.csv", "a;prompt;b,prompt\n1;2;3,4\n", "can be split in more than one way"),
        ("a.csv", "prompt,,column 2\na,b,c\n", "two columns are called 'column 2'"),
        ("a.csv", "server,tool,dry_run\ns,t,true\n", 'go in `args`, like {"dry_run": ...}'),
        ("a.csv", "server,tool,args,dry_run\ns,t,,true\n", "has `dry_run` and no `args`"),
        ("a.csv", "server,tool,prompt\ns,draw,a cat\n", "both a `prompt` and a call"),
        ("a.jsonl", '{"server": "s", "tool": "t", "dry_run": false}', "has `dry_run` and no `args`"),
        ("a.jsonl", '{"server": "s", "tool": "t", "args": {}, "arguments": {"a": 1}}', "both `args` and `arguments`"),
        ("a.jsonl", '{"prompt": "a", "Prompt": "b"}', "both `prompt` and `Prompt`"),
        ("a.jsonl", '{"prompt": "a", "prompt": "b"}', "the key 'prompt' twice"),
        ("a.csv", 'prompt\nsay \\"hi\\"\n', "seems to escape with backslashes"),
        ("a.csv", "prompt\none\\, two\n", "seems to escape with backslashes"),
        ("a.txt", "\n\n", "has no rows"),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_bad_input_is_named_by_line(app, name, content, said):
    app.write(name, content)
    with pytest.raises(UsageError) as caught:
        read(name)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("name", "above", "prompt"),
    [
        ("a.csv", "id,prompt\n1,", r"Explain find -exec rm {} \;"),
        ("a.csv", "prompt\n", r"What does \| mean in grep?"),
        ("a.tsv", "id\tprompt\n1\t", r'{"text": "say \"hi\""}'),
    ],
)
def test_a_backslash_that_escapes_nothing_of_the_table_is_part_of_the_value(app, name, above, prompt):
    app.write(name, f"{above}{prompt}\n")
    assert [row.prompt for row in read(name)] == [prompt]


def test_shards_cover_every_row_once(app):
    app.write("a.txt", "x\n" * 300)
    rows = read("a.txt")
    shares = [shard(rows, f"{share}/3") for share in (1, 2, 3)]
    assert sorted(row.line for share in shares for row in share) == list(range(1, 301))
    assert min(map(len, shares)) > 70
    assert shard(rows[::-1], "2/3") == shares[1][::-1]


def test_a_value_that_equals_the_header_is_a_row(app):
    app.write("a.csv", "word\napple\nword\npear\n")
    assert [row.prompt for row in read("a.csv", "{word}")] == ["apple", "word", "pear"]


def test_a_header_cell_may_hold_a_line_break(app):
    app.write("a.csv", 'prompt,"unit\nprice"\na,1\n')
    assert [json.loads(row.input) for row in read("a.csv")] == [{"prompt": "a", "unit\nprice": "1"}]


def test_whatever_is_skipped_is_said(app):
    app.configure("Fine.", servers={})
    app.write("a.csv", "sep=;\nMy questions\nid;prompt\n1;a\n;\n2;b\n")
    done = app.run("batch", "a.csv")
    assert len(records(done.stdout)) == 2
    assert "line 1: took ';' as the separator" in done.stderr
    assert "line 2: skipped the title 'My questions'" in done.stderr
    assert "skipped 1 empty row, starting at line 5" in done.stderr


def nasty(rng):
    return "".join(rng.choices(PIECES, k=rng.randrange(4)))


def random_table(rng):
    """One in five lacks the prompt column, and may have that word in a cell."""
    header = [nasty(rng) + rng.choice("abcdefgh") + nasty(rng) for _ in range(rng.randint(1, 4))]
    at = rng.randrange(len(header))
    if rng.random() < 0.8:
        header[at] = "prompt"
    rows = []
    for _ in range(rng.randint(1, 5)):
        row = [nasty(rng) for _ in header]
        row[at] = rng.choice(["prompt", nasty(rng) + "q" + nasty(rng)])
        rows.append(rng.choices([row, header, [""] * len(header)], [20, 1, 1])[0])
    return header, rows


def random_dialect(rng):
    return {
        "dialect": rng.choice(["excel", "excel-tab", "unix"]),
        "delimiter": rng.choice(",,;;\t\t||: "),
        "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC, csv.QUOTE_NONE]),
        "lineterminator": rng.choice(["\r\n", "\n", "\r"]),
    }


def written_by_csv(table, dialect):
    """None where the module cannot write the table so that it can read it back itself."""
    text = io.StringIO(newline="")
    try:
        csv.writer(text, **dialect).writerows(table)
    except csv.Error:
        return None
    if list(csv.reader(io.StringIO(text.getvalue(), newline=""), **dialect)) != table:
        return None
    return text.getvalue()


@pytest.mark.parametrize("seed", range(5))
def test_any_table_that_the_csv_module_wrote_is_read_as_the_same_rows_or_refused(app, seed):
    rng = random.Random(seed)
    accepted = 0
    for _ in range(1000):
        header, rows = random_table(rng)
        text = written_by_csv([header, *rows], random_dialect(rng))
        if text is None:
            continue
        app.write("a.csv", text)
        said = []
        try:
            found = read_rows("a.csv", BatchOptions(), said.append)
        except UsageError:
            continue
        accepted += 1
        names = [name.strip() for name in header]
        filled = [row for row in rows if any(row)]
        assert [json.loads(row.input) for row in found] == [dict(zip(names, row, strict=True)) for row in filled], text
        assert bool(said) == (filled != rows), text
    assert accepted > 300


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl"])
def test_an_output_reads_back_as_input_again_and_again(app, name):
    rng = random.Random(0)
    prompts = ["=1+1", "'=1+1", "- a list", "-5", "'tis", *(nasty(rng) + "q" for _ in range(200))]
    given = [{"id": f"-r{at}", "prompt": text, "@status": "", "answer": "a"} for at, text in enumerate(prompts)]
    given.append({"ID": "last", "Prompt": "spelt another way"})
    app.write("in.jsonl", jsonl(given))
    first = rows = read("in.jsonl")
    for _ in range(4):
        format = output.choose_format(app.folder / name, [row.input for row in rows], [])
        app.write(
            name, format.header + b"".join(format.encode(output.record(row, Answer(answer="=2"))) for row in rows)
        )
        rows = read(name)
        assert [(row.id, row.prompt) for row in rows] == [(row.id, row.prompt) for row in first]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_output_of_calls_reads_back_and_its_answers_can_fill_a_template(app, name):
    app.configure()
    app.run("batch", "-", "-o", name, input='{"server": "s", "tool": "echo"}')
    assert [(row.tool, row.args) for row in read(name)] == [("echo", {})]
    assert [row.prompt for row in read(name, "{tool} gave {answer}")] == ["echo gave {}"]


def test_an_apostrophe_stays_in_a_table_that_is_no_output(app):
    app.write("a.csv", "prompt,answer\n'=1+1,2\n")
    assert [row.prompt for row in read("a.csv")] == ["'=1+1"]


@pytest.mark.parametrize(
    "row",
    [
        {"tool": "echo", "args": {"text": "a"}, "Flag": True},
        {"tool": "echo", "args": {"flag": False}, "flag": True},
        {"tool": "remove", "id": 7},
        {"tool": "anything", "args": {}, "dry_run": True},
    ],
)
def test_a_column_that_the_tool_could_take_is_refused(app, row):
    remove = {"name": "remove", "inputSchema": {"type": "object", "properties": {"id": {}}}}
    anything = {"name": "anything", "inputSchema": {"type": "object"}}
    app.configure(servers={"s": app.stub(more_tools=[remove, anything])})
    app.write("in.jsonl", jsonl([{"server": "s"} | row]))
    with pytest.raises(UsageError, match="arguments go in `args`"):
        run_batch("in.jsonl")
    assert app.ran() == []


def test_a_column_of_notes_may_stand_beside_args(app):
    app.configure()
    app.run("batch", "-", input=jsonl([{"server": "s", "tool": "echo", "args": {"zip": "1"}, "zip": "1", "note": "x"}]))
    assert app.ran() == [("echo", {"zip": "1"})]
