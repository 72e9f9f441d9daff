"""What a terminal shows of an answer: every word and number, and no control character of the answer's own."""

import asyncio
import io
import json
import random
import re
import sys
import unicodedata
from collections import Counter

import pyte
import pytest
from rich.text import Text

from mcphost.events import TextDelta
from mcphost.terminal import view
from mcphost.terminal.console import console
from mcphost.terminal.footer import LiveFooter
from mcphost.terminal.markdown import MarkdownStream
from tests.support.model import Events, delta
from tests.support.terminal import Screen

# Colours, and what the live area needs: hide and show the cursor, go up a line, clear it.
OUR_OWN_CODES = re.compile(r"\x1b\[(?:[\d;]*m|\?25[lh]|1A|2K)|\r|\n")
CONTROLS = ["\x1b[2J", "\x1b]0;t\x07", "\x9b2J", "\x08", "\x00", "\x0c", "\u202e", "\u2028", "\x7f"]
INLINE = [
    *["@"] * 12,
    *("#", "#.", "#.#", "-#", "#*#*#", "#**#", "#**#**#", "__@__", "@_@_@", "~#~", "~~@~~", "#`#`#", "@**`@`**"),
    *("*@*", "**@ @**", "***@***", "_@ @_", "`@`", "`` @ ` @ ``", "**@", "@*", "`", "*", "|", "\\", "C:\\@\\_@"),
    *("[@](http://a.test/@)", '[@](@ "@ #")', "![@ @](@/@.png '@')", "[@][@]", "[^#]", "@[#](#)", "<@ @=#>"),
    *("<http://a.test/%1B%5B2J@>", "[@](http://a.test/%C2%9B@)", "&#27;", "&amp;", "<!-- @ -->", "é@", "日本 @"),
]
STARTS = [
    *[""] * 6,
    *("- ", "+ ", "* ", "> ", "> > ", "# ", "### ", "#. ", "1. ", "1) ", "007. ", "    ", "\t", "  - ", "[@]: "),
    *("> " * 30, "- " * 30, " " * 50 + "- ", "- [ ] ", "1. ```", "> ```"),
]


class Glass(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def show(monkeypatch):
    """Streams pieces through the real view. Gives the emulated screen's text, and all that was written."""
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.setattr(view, "_FRAME", 1e-9)

    async def stream(pieces, terminal):
        turn = view.TurnView(terminal, LiveFooter(terminal))
        with turn.active():
            for piece in pieces:
                turn(TextDelta(piece))
                for _ in range(3):  # enough for one frame to be drawn
                    await asyncio.sleep(0)

    def show(pieces, columns=80):
        terminal = console.__wrapped__()
        terminal.file = Glass()
        terminal.size = (columns, 24)
        asyncio.run(stream(pieces, terminal))
        written = terminal.file.getvalue()
        screen = Screen(columns, 24)
        pyte.Stream(screen).feed(written.replace("\n", "\r\n"))
        return screen.text, written

    return show


def random_answer(rng, blocks):
    def fill(pattern):
        pattern = re.sub("@", lambda _: f"w{rng.randrange(10**4)}", pattern)
        return re.sub(r"(?<![&#])#(?![# ])", lambda _: str(rng.randrange(1000)), pattern)

    def words(most=8):
        chosen = [fill(rng.choice(INLINE)) for _ in range(rng.randint(1, most))]
        if rng.random() < 0.1:
            chosen.append(rng.choice(CONTROLS))
        return " ".join(chosen)

    def lines():
        return "\n".join(fill(rng.choice(STARTS)) + words() for _ in range(rng.randint(1, 5)))

    def table():
        columns = rng.randint(1, 4)
        rows = []
        for _ in range(rng.randint(2, 4)):
            cells = [words(2) for _ in range(columns + (rng.random() < 0.1))]
            rows.append(f"| {' | '.join(cells)} |")
        rows.insert(1, "|---" * columns + "|")
        return "\n".join(rows)

    def code():
        fence = rng.choice(["```", "~~~", "````"])
        info = rng.choice(["", "python", "raw", "json", fill("c @=#")])
        return f"{fence}{info}\n{lines()}\n{fence}"

    def long_line():
        return words(500)

    def number():
        return fill(rng.choice(["#.", "#)", "- #", "---", "==="]))

    makers = rng.choices([lines, table, code, long_line, number], [10, 4, 4, 0.5, 3], k=blocks)
    return "".join(make() + rng.choice(["\n", "\n\n", "\r\n\r\n"]) for make in makers)


def in_pieces(rng, text):
    pieces = []
    while text:
        size = rng.choice([1, 3, 20, 150, 600])
        pieces.append(text[:size])
        text = text[size:]
    return pieces


def lost_words(answer, screen, columns):
    for control in CONTROLS:
        answer = answer.replace(control, " ")
    words = Counter(re.findall(r"[^\W_]+", answer))
    if columns >= 80:
        return list(words - Counter(re.findall(r"[^\W_]+", screen)))
    # A narrow window breaks a long word over lines, with a quote's bar between the halves.
    joined = re.sub(r"[\s▌]", "", screen)
    return [word for word, times in words.items() if joined.count(word) < times]


def foreign_controls(written):
    rest = OUR_OWN_CODES.sub("", written)
    return [char for char in rest if unicodedata.category(char) in ("Cc", "Cf", "Zl")]


@pytest.mark.parametrize("columns", [5, 20, 40, 80, 140])
@pytest.mark.parametrize("seed", range(4))
def test_every_word_of_a_random_answer_is_on_the_screen_and_none_of_its_controls(show, seed, columns):
    rng = random.Random(f"{seed} {columns}")
    answer = random_answer(rng, 15)
    screen, written = show(in_pieces(rng, answer), columns)
    assert lost_words(answer, screen, columns) == []
    assert foreign_controls(written) == []


@pytest.mark.parametrize("columns", [30, 100])
def test_the_same_holds_for_the_command_in_a_real_terminal(app, columns):
    rng = random.Random(columns)
    answer = random_answer(rng, 25)
    events = []
    for piece in in_pieces(rng, answer):
        events += [delta(content=piece), 0.01]
    app.configure(Events([*events, delta("stop")]), servers={})
    terminal = app.terminal("ask", "go", columns=columns)
    assert terminal.finish() == 0
    assert lost_words(answer, terminal.text, columns) == []
    assert foreign_controls(terminal.raw.decode()) == []


@pytest.mark.parametrize(
    "answer",
    [
        *("42.", "007.", "1) a", "1. a\n1. b\n7. c", "- 5", "+ 5", "* 5", "> 5", ">= 5", "# 1", "# of rows"),
        *("2*3*4 = 24", "2**10 + 3**2", "2 *3* 4", "(a+b)*(c)*(d)", "~5~", "~~5~~", "1`2`3", "- old\n+ new"),
        *("__init__", "_private_", "a_b_c", "**/build/**", "*.tar.*", "*test*.py", r"C:\_a\*.txt \\host\.b"),
        *('[a](b "c")', "![a b](c/d.png)", "a[1](2)", "[a]: b", "&lt; &#27;", "<http://a.test/%1B%5B2J>"),
        "| a | b |\n|---|---|\n| 1 | 2 | 3 |",
        "*" * 20 + "a" + "*" * 20,
    ],
)
def test_marks_that_may_be_part_of_the_answer_are_shown_as_typed(show, answer):
    screen, _ = show(answer)
    assert screen == answer


def test_an_ordinary_answer_is_formatted(show):
    answer = (
        "## 1. Plan\n\nUse **bold**, *some stress*, `code` and [the `x` docs](https://a.test/x).\n\n"
        "- one item that is long enough to wrap at this width\n  - two\n\n> Quoted.\n\n"
        "| Name | Size |\n|---|--:|\n| **a** | 1 |\n\n```python title=x.py\ny = a *b* c\n\nz = 1\n```\nDone."
    )
    screen, _ = show(answer, 40)
    assert screen == (
        "1. Plan\n\nUse bold, some stress, code and the x\ndocs (https://a.test/x).\n\n"
        "• one item that is long enough to wrap\n  at this width\n  • two\n\n▌ Quoted.\n\n"
        "Name  Size\n──────────\na        1\n\npython title=x.py\ny = a *b* c\n\nz = 1\n\nDone."
    )


@pytest.mark.parametrize("start, unit", [("", "word "), ("", "- item\n"), ("```\n", "code\n\n"), ("```\n", "code ")])
def test_a_long_block_is_not_held_back(start, unit):
    stream = MarkdownStream()
    stream.feed(start)
    for _ in range(200):
        stream.feed(unit * 20)
        stream.take()
        assert len(stream.unfinished) < 4200


def test_the_console_spells_out_what_a_caller_forgot_to():
    terminal = console.__wrapped__()
    terminal.file = Glass()
    terminal.print(Text("a\x1b[2J\x9b"))
    assert terminal.file.getvalue() == "a\\x1b[2J\\x9b\n"


def test_json_on_a_terminal_is_spelt_out_and_is_still_the_same_json(app):
    text = "a\x9b2J\x7f\u202e\U000e0041é"
    app.configure([("s__echo", {"text": text})], text)
    id = app.json("ask", "go", "--yes")["conversation"]
    for words in (["ask", "go"], ["audit"], ["history", "show", id]):
        terminal = app.terminal(*words, "--json")
        terminal.finish()
        assert foreign_controls(terminal.raw.decode()) == []
        shown = OUR_OWN_CODES.sub("", terminal.raw.decode())
        value = json.loads(shown[shown.index("{") :])  # a spinner may come before it
        assert json.dumps(text) in json.dumps(value)
