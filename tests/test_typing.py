"""Typing while the model works."""

import random
import threading
import time

import psutil
import pytest

from tests.conftest import until
from tests.support.model import Events, delta
from tests.test_chat import request

WRITE = [("s__write", {"path": "/tmp/a", "content": "one"})]
ADD = [("s__add", {"a": 1, "b": 2})]


class Held:
    """A reply that the model gives only once it is let go."""

    def __init__(self, reply):
        self.reply = reply
        self.asked = threading.Event()
        self.go = threading.Event()

    def __call__(self, body):
        self.asked.set()
        self.go.wait(30)
        return self.reply


def said(body):
    return [message["content"] for message in body["messages"] if message["role"] == "user"]


def begin(app, held, *script, **settings):
    model = app.configure(held, *script, **settings)
    chat = app.terminal()
    chat.say("go")
    chat.wait(held.asked.is_set)
    return model, chat


def test_a_message_is_queued_can_be_taken_back_and_reaches_the_model_at_its_next_step(app):
    app.write("plan.md", "the plan")
    held = Held(ADD)
    model, chat = begin(app, held, "Done.", approval={"allow": ["s:add"]})
    chat.keys("use Rust\r")
    chat.see("queued: use Rust")
    chat.keys("\x1b[A")
    chat.wait(lambda: chat.line == "> use Rust" and "queued" not in chat.text)
    chat.keys("\x15read @plan.md\r/usage\rthen this\rhalf a dra")
    chat.see("queued: then this")
    held.go.set()
    chat.see("Done.", 2)
    assert said(model.requests[1]) == ["go", 'read @plan.md\n\n<attachment name="plan.md">\nthe plan\n</attachment>']
    assert model.requests[1]["messages"][-2]["role"] == "tool"
    assert said(model.requests[2])[-1] == "then this"
    assert chat.text.index("The last request filled") < chat.text.index("> then this")
    chat.wait(lambda: chat.line == "> half a dra")


def test_esc_interrupts_and_gives_back_what_was_queued(app):
    stalled = Events([delta(content="It begins. "), 30])
    model = app.configure(stalled, "Second.", servers={})
    chat = app.terminal()
    chat.say("go")
    chat.see("It begins.")
    chat.keys("first\x1b\rsecond\rthird")
    chat.see("queued: first second")
    assert "Interrupted" not in chat.text
    chat.keys("\x1b")
    chat.see("Interrupted.")
    chat.wait(lambda: chat.line == "  third")
    chat.enter("")
    chat.see("Second.")
    assert said(model.requests[1])[-1].endswith("first\nsecond\nthird")


def test_keys_go_to_a_draft_until_ctrl_o_moves_them_to_the_question(app):
    held = Held(WRITE)
    model, chat = begin(app, held, WRITE, "Done.")
    chat.keys("call the variable ")
    chat.at("> call the variable")
    held.go.set()
    chat.see("Allow?")
    chat.keys("y\r")
    chat.wait(lambda: app.ran() or "1 message queued" in chat.text)
    assert app.ran() == []

    chat.at("Allow")  # with the draft gone, it needs no Ctrl-O
    chat.keys("y\rand then ")
    chat.see("Press Ctrl-O to answer")
    chat.keys("\x0fx\r")
    chat.see("Answer with one of those letters")
    chat.at("Allow")  # asked again, it keeps the keys
    chat.keys("also the tests\r")
    chat.answer("n not there")
    chat.see("Done.")
    chat.wait(lambda: chat.line == "> and then")
    assert len(app.ran()) == 1
    assert said(model.requests[2]) == ["go", "call the variable y", "not there\n\nalso the tests"]


def test_viewing_and_editing_a_call_never_hand_the_keys_to_a_kept_draft(app):
    held = Held(WRITE)
    app.configure(held, "Done.")
    chat = app.terminal(PAGER="echo paged; cat >/dev/null", EDITOR="sed -i s/one/two/")
    chat.say("go")
    chat.keys("a draft")
    chat.at("> a draft")
    held.go.set()
    chat.see("Press Ctrl-O to answer")
    chat.keys("\x0fv\r")
    chat.wait(lambda: "paged" in chat.text or "Stop typing" in chat.text)
    assert "paged" in chat.text
    chat.at("Allow")
    chat.keys("e\r")
    chat.see("content two")
    chat.answer("y")
    chat.see("Done.")
    assert app.ran() == [("write", {"path": "/tmp/a", "content": "two"})]


def test_a_servers_form_waits_for_ctrl_o_once_and_a_search_keeps_its_keys(app):
    form = {"type": "object", "properties": {"note": {"type": "string"}}}
    app.configure()
    chat = app.terminal()
    chat.idle()
    chat.keys("/call s request " + request("elicitation/create", message="Any note?", requestedSchema=form))
    chat.keys("\ra draft\x12")
    chat.see("Answer it?")
    chat.keys("y")
    chat.see("Search: y")
    chat.keys("\x0f")
    chat.answer("y", "Answer")
    chat.answer("a wren", "note")
    chat.answer("y", "Send")
    chat.see("✓ s:request")
    chat.wait(lambda: chat.line == "> a draft")
    assert app.ledger("answer")[0]["answer"] == {"action": "accept", "content": {"note": "a wren"}}


@pytest.mark.parametrize("seed", [1, 2])
def test_random_typing_never_approves_and_all_of_it_arrives(app, seed):
    """Each round, one run of keys begins before the model's call and goes on after it."""
    chance = random.Random(seed)
    rounds = [Held(WRITE) for _ in range(3)]
    model = app.configure(*rounds, "Done.", servers={"s": app.stub() | {"eager": True}})
    chat = app.terminal()
    chat.see("● s")
    chat.say("go")
    sent = []
    for held in rounds:
        chat.wait(held.asked.is_set)
        words = ["y", "yes", "a", "c", "s", "r", "f", "always", "n", "okay", "try Y", "é y"]
        lines = chance.choices(words, k=8)
        keys = "".join(f"{line}\r" for line in lines)
        call_comes_at = chance.randrange(len(keys) // 2)
        for position, key in enumerate(keys):
            chat.keys(key)
            if position == call_comes_at:
                held.go.set()
            time.sleep(chance.uniform(0, 0.04))
            chat.pump(0)
        sent += lines
        chat.answer("n")
    chat.see("Done.")
    assert app.ran() == []
    assert "\n\n".join(said(model.requests[-1])).split("\n\n") == ["go", *sent]


def test_a_shell_command_is_shown_and_goes_with_the_next_message_only(app):
    model = app.configure("Noted.", servers={})
    chat = app.terminal(MY_API_KEY="hunter2-hunter2")
    chat.say(r"!printf 'one\033[2J\n'; echo $MY_API_KEY >&2; exit 3")
    chat.see(r"one\x1b[2J hunter2-hunter2 It exited with status 3.")
    chat.say("!seq 9000; echo END")
    chat.say("why?")
    chat.say("and now?")
    chat.see("Noted.", 2)
    first, second = said(model.requests[1])
    assert first.startswith("why?\n\n<shell>\n$ printf")
    assert "one\x1b[2J\n***\n[The user's command exited with status 3.]" in first
    assert "characters left out" in first
    assert "9000\nEND" in first
    assert second == "and now?"
    assert [saved["title"] for saved in app.json("history")] == ["why?"]

    chat.say("!sleep 61 | cat")
    shell = psutil.Process(chat.child.pid)
    chat.wait(lambda: any(child.name() == "sleep" for child in shell.children(recursive=True)))
    sleeper = next(child for child in shell.children(recursive=True) if child.name() == "sleep")
    chat.keys("\x1b")
    chat.see("It was interrupted.")
    until(lambda: not sleeper.is_running() or sleeper.status() == "zombie")
    chat.say("/new")
    chat.say("\x1b[200~!touch pasted\x1b[201~")
    chat.see("Noted.", 3)
    assert said(model.requests[2]) == ["!touch pasted"]
    assert not (app.folder / "pasted").exists()


def test_a_piped_line_never_runs_in_a_shell(app):
    model = app.configure("Noted.", servers={})
    app.run("chat", input="!touch piped\n")
    assert said(model.requests[0]) == ["!touch piped"]
    assert not (app.folder / "piped").exists()


def test_a_terminal_that_cannot_move_its_cursor_gets_a_plain_prompt(app):
    app.configure(WRITE, "Done.")
    chat = app.terminal(TERM="dumb")
    chat.at(">")
    chat.keys("go\r")
    chat.at("Allow")
    chat.keys("y\r")
    chat.see("Done.")
    assert len(app.ran()) == 1
    assert b"\x1b[J" not in chat.raw
