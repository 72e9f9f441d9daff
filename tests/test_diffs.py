"""An edit is seen as a diff before it is approved, and no change goes unseen or uncounted."""

import io
import os
import random
import re

import pytest
from rich.console import Console

from mcphost.questions import Question
from mcphost.terminal.diff import Diff, compare
from mcphost.terminal.parts import unfolded
from mcphost.terminal.preview import Preview
from mcphost.tools import Tool

BLOCK = "\n".join(f"line {number}" for number in range(26))
EDITED = BLOCK.replace("line 13", "line thirteen")


def question(name, **arguments):
    return Question(Tool("s", name, {"inputSchema": {}}), arguments)


def shown(name, **arguments):
    console = Console(file=io.StringIO(), width=80)
    console.print(Preview(question(name, **arguments)).box(80, 20).panel)
    return [line.strip("│ ") for line in console.file.getvalue().splitlines()]


def test_a_one_line_edit_in_a_long_block_is_seen_with_its_path_on_a_small_screen(app):
    arguments = {"path": "/tmp/a.txt", "edits": [{"oldText": BLOCK, "newText": EDITED}]}
    app.configure([("s__write", arguments)], "Done.")
    ask = app.terminal("ask", "go", columns=80)
    ask.at("Allow")
    last_screen = "\n".join(ask.text.rstrip().splitlines()[-24:])
    for wanted in ("s:write", "/tmp/a.txt", "- line 13", "+ line thirteen", "10 unchanged lines", "v view all"):
        assert wanted in last_screen
    ask.answer("y")
    assert ask.finish() == 0
    assert app.ran() == [("write", arguments)]


@pytest.mark.parametrize(
    "keys", [("old_string", "new_string"), ("search", "replace"), ("original", "updated"), ("textOld", "textNew")]
)
def test_old_and_new_text_are_known_by_their_shape(keys):
    lines = shown("anything", **dict(zip(keys, "ab", strict=True)), dryRun=False)
    assert lines[-5:-1] == ["dryRun  false", " → ".join(keys), "- a", "+ b"]


def test_a_rename_is_no_edit():
    assert "new_path  /b" in shown("move", old_path="/a", new_path="/b")


def test_a_write_over_a_file_is_compared_with_it_and_says_so(tmp_path):
    (tmp_path / "a").write_text(BLOCK)
    lines = shown("write_file", path=str(tmp_path / "a"), content=EDITED)
    assert "content, compared with that file as it is on this machine" in lines
    assert [line for line in lines if line.startswith(("-", "+"))] == ["- line 13", "+ line thirteen"]
    assert "  |   line 25" in unfolded(question("write_file", path=str(tmp_path / "a"), content=EDITED))


@pytest.mark.parametrize("case", ["missing", "relative", "pipe", "binary", "null", "append", "send"])
def test_what_is_not_surely_a_write_over_a_text_file_is_shown_as_it_is(tmp_path, monkeypatch, case):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    (tmp_path / "binary").write_bytes(b"\xff\xfe\x00")
    for name in ("relative", "append", "send"):
        (tmp_path / name).write_text("old")
    path = {"relative": "relative", "null": "/a\0b"}.get(case, str(tmp_path / case))
    tool = {"append": "append_file", "send": "send_file"}.get(case, "write_file")
    assert "content  new" in shown(tool, path=path, content="new")


@pytest.mark.parametrize(
    ("new", "seen"), [("a ", "+ a ¶"), ("\ta", "+ ⇥   a"), ("a\r", "+ a\\r¶"), ("a\x1b[2K", "+ a\\x1b[2K")]
)
def test_a_change_that_has_no_ink_is_spelt_out(new, seen):
    assert seen in shown("edit", old="a", new=new)


def test_a_long_line_is_shown_where_it_changes():
    paragraph = "word " * 200
    screen = " ".join(shown("edit", old=f"{paragraph}yes {paragraph}", new=f"{paragraph}never {paragraph}"))
    assert "word yes word" in screen
    assert "word never word" in screen


@pytest.mark.parametrize("seed", range(20))
def test_every_changed_line_is_shown_or_counted(seed):
    rng = random.Random(seed)
    old = [str(rng.randrange(30)) for _ in range(rng.choice([0, 3, 40, 400]))]
    new = list(old)
    for _ in range(rng.choice([1, 2, 60])):
        at = rng.randrange(len(new) + 1)
        new[at : at + rng.randrange(3)] = [f"new {rng.random()}"] * rng.randrange(1, 3)
    lines = compare("\n".join(old), "\n".join(new))
    assert [line.text for line in lines if line.mark != "+"] == old
    assert [line.text for line in lines if line.mark != "-"] == new

    rows = [row.plain for row in Diff(lines, 10, 76).rows]
    assert len(rows) <= 10
    for mark, word in (("-", "removed"), ("+", "added")):
        counted = sum(map(int, re.findall(rf"(\d+) more {word}", "\n".join(rows))))
        assert counted + sum(row.startswith(mark) for row in rows) == sum(line.mark == mark for line in lines)
