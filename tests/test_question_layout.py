"""What the question shows on a small screen, and which lines answer it."""

import random
import re

import pytest
from rich.text import Text

from mcphost.questions import Question
from mcphost.terminal.answers import Answer, keys_of, read_answer
from mcphost.terminal.approval import Sheet
from mcphost.terminal.folding import folded
from mcphost.terminal.preview import Preview
from mcphost.tools import Tool

TOOL = Tool("s", "write", {"inputSchema": {}, "description": "Writes. " * 200})


def screen(question, columns=80, rows=23):
    return Text.from_ansi(Sheet(question).draw(columns, rows)).split("\n")


def random_text(rng):
    words = ["word ", "漢字", "\n", "\t", "\x1b", "x" * 90]
    return "".join(rng.choices(words, k=rng.choice([1, 5, 300])))


@pytest.mark.parametrize("seed", range(12))
def test_the_tool_its_path_and_the_keys_fit_whatever_else_there_is(seed):
    rng = random.Random(seed)
    arguments = {f"{'key' * rng.randrange(40)}{n}": random_text(rng) for n in range(rng.choice([0, 3, 50]))}
    arguments["edits"] = [{"old": random_text(rng), "new": random_text(rng)} for _ in range(rng.choice([0, 1, 9]))]
    arguments["path"] = "/tmp/the/main/path.txt"
    notes = [random_text(rng) for _ in range(rng.choice([0, 1, 30]))]
    question = Question(TOOL, arguments, notes=notes, folder="/deep" * rng.choice([1, 99]), more_calls=2)
    columns, rows = rng.choice([(80, 23), (80, 23), (50, 19), (160, 49)])
    lines = screen(question, columns, rows)
    assert len(lines) <= rows
    assert max(line.cell_len for line in lines) <= columns
    for wanted in ("s:write", "main/path.txt", "n WORDS no, and tell the model", "v view all", "2 more calls"):
        assert any(wanted in line.plain for line in lines)


@pytest.mark.parametrize("number", [10, 14, 15, 16, 17, 18, 19, 200])
def test_every_value_is_shown_or_counted(number):
    text = "\n".join(line.plain for line in screen(Question(TOOL, {f"k{n}": "seen" for n in range(number)})))
    counted = sum(map(int, re.findall(r"(\d+) more value", text)))
    assert text.count("seen") + counted == number


def test_every_edit_is_shown_or_counted():
    edits = [{"old": "before", "new": "after"}] * 30
    text = "\n".join(line.plain for line in screen(Question(TOOL, {"edits": edits})))
    assert text.count("+ after") + int(re.search(r"(\d+) more edits", text)[1]) == 30


@pytest.mark.parametrize("room", [2, 3, 9])
def test_every_line_of_a_long_value_is_shown_or_counted(room):
    text = "\n".join(row.plain for row in folded("seen\n" * 40, room, 60))
    assert text.count("seen") + int(re.search(r"(\d+) more lines", text)[1]) == 40


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"query": "SELECT 1 FROM t"}, "SELECT"),
        ({"command": "if true; then ls; fi"}, "then"),
        ({"code": "import os"}, "import"),
        ({"path": "/nowhere/a.rs", "content": "fn main() {}"}, "fn"),
    ],
)
def test_code_is_highlighted(arguments, word):
    row = Preview(Question(TOOL, arguments)).box(80, 20).panel.renderables[-2]
    assert word in [row.plain[span.start : span.end] for span in row.spans]


def test_only_the_answers_that_apply_are_offered():
    reading = Tool("s", "read", {"annotations": {"readOnlyHint": True}})
    assert keys_of(Question(TOOL, {}), view=False) == list("ycsaen")
    assert keys_of(Question(reading, {}, folder="/a"), view=True) == list("ycrsfaevn")
    assert keys_of(Question(reading, {}, lasting=False), view=False) == list("yen")


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        (" Y ", Answer("y")),
        ("", Answer("n")),
        ("No.", Answer("n")),
        ("n use b", Answer("n", "use b")),
        ("n, use b\nand c", Answer("n", "use b\nand c")),
        ("no need to push", Answer("n", "no need to push")),
        ("a bit shorter", None),
        ("yes please", None),
        ("now run it", None),
        ("r", None),
    ],
)
def test_which_lines_are_answers(line, answer):
    assert read_answer(line, "ycaen") == answer
