"""A terminal that gets narrower wraps what it shows anew, as tmux and most others do."""

import pytest

from mcphost.questions import Question
from tests.test_question_layout import TOOL, screen

WRITE = [("s__write", {"path": "/tmp/a", "content": "wide " * 60})]


def read_all_output(terminal):
    """A drawing comes in pieces, and the cursor is in its place only after the last."""
    before = None
    while terminal.raw != before:
        before = terminal.raw
        terminal.pump(0.2)


def narrow(terminal, columns):
    """The cursor stays with its text. pyte by itself would only cut each row."""
    cursor = terminal.screen.cursor
    rows = []
    for number, row in enumerate(terminal.screen.display):
        if number == cursor.y:
            place = f"\x1b[{len(rows) + cursor.x // columns + 1};{cursor.x % columns + 1}H"
        row = row.rstrip() or " "
        rows += [row[start : start + columns] for start in range(0, len(row), columns)]
    terminal.resize(columns)
    terminal.stream.feed(("\x1b[2J\x1b[H" + "\r\n".join(rows).rstrip() + place).encode())


@pytest.mark.parametrize("command", ["chat", "ask"])
def test_narrowing_leaves_no_copy_of_a_question(app, command):
    app.configure(WRITE, "Done.")
    if command == "chat":
        terminal = app.terminal()
        terminal.say("go")
    else:
        terminal = app.terminal("ask", "go")
    terminal.at("Allow")
    read_all_output(terminal)
    narrow(terminal, 60)
    terminal.answer("n")
    terminal.see("Done.")
    assert "╭" not in terminal.text


def test_a_short_row_of_the_question_is_not_filled_up_to_where_it_would_wrap():
    rows = [row.plain for row in screen(Question(TOOL, {"path": "/tmp/a"}))]
    assert "│ path  /tmp/a" in rows
