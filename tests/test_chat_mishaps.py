"""Keys at the wrong moment, signals, and a folder that goes away."""

import os
import signal
import sys

import psutil

from tests.conftest import until
from tests.support.model import Events, delta
from tests.test_typing import WRITE, Held, begin, said

PROGRAM = """
import os, signal, time
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"took Ctrl-C\\n"))  # print may not interrupt a print
signal.signal(signal.SIGHUP, signal.SIG_IGN)  # none would come if a shell had started the chat
signal.alarm(40)
open("pid", "w").write(str(os.getpid()))
print("has the terminal", flush=True)
while not os.path.exists("leave"):
    time.sleep(0.02)
os.remove("leave")
"""


def test_the_pager_and_the_editor_get_ctrl_c_and_end_with_the_chat(app):
    program = f"{sys.executable} {app.write('program.py', PROGRAM)}"
    app.configure(WRITE, "Done.")
    chat = app.terminal(PAGER=program, EDITOR=f"true; {program}")
    chat.say("go")
    for times, key in enumerate("ve", 1):
        chat.answer(key)
        chat.see("has the terminal", times)
        chat.keys("\x03")
        chat.see("took Ctrl-C", times)
        app.write("leave", "")
    chat.answer("v")
    chat.see("has the terminal", 3)
    assert "Interrupted" not in chat.text
    pager = psutil.Process(int((app.folder / "pid").read_text()))
    chat.child.kill(signal.SIGTERM)
    chat.finish()
    until(lambda: not pager.is_running())


def test_a_signal_ends_the_chat_while_a_message_is_in_the_editor(app):
    app.configure("Noted.", servers={})
    chat = app.terminal(EDITOR=f"{sys.executable} {app.write('program.py', PROGRAM)}")
    chat.idle()
    chat.keys("\x18\x05")
    chat.see("has the terminal")
    editor = psutil.Process(int((app.folder / "pid").read_text()))
    chat.child.kill(signal.SIGTERM)
    chat.finish()
    until(lambda: not editor.is_running())


def test_lines_that_are_taken_back_never_become_part_of_a_command(app):
    model = app.configure(Events([delta(content="It begins. "), 30]), "Second.", servers={})
    chat = app.terminal()
    chat.say("go")
    chat.see("It begins.")
    chat.keys("!true\rtouch joined\rand more")
    chat.see("queued: touch joined")
    chat.keys("\x1b")
    chat.see("next: touch joined and more")
    chat.enter("")
    chat.see("It exited")
    chat.enter("")
    chat.see("Second.")
    assert "touch joined\nand more\n\n<shell>\n$ true\n" in said(model.requests[1])[-1]


def test_what_is_typed_at_a_question_is_kept_and_never_runs_in_a_shell(app):
    held = Held(WRITE)
    model, chat = begin(app, held, WRITE, WRITE, "Done.")
    chat.keys("\x12g")
    chat.see("Search: g")
    held.go.set()
    chat.see("Ctrl-O")
    chat.keys("\x0f")
    chat.at("Allow")
    chat.keys("\x1b[200~!touch pasted\x1b[201~\r")
    chat.see("1 message queued")
    chat.keys("n\r!touch ")
    chat.wait(lambda: chat.line == "> !touch")
    assert "Search:" not in chat.toolbar
    chat.see("Ctrl-O")
    chat.keys("\x0f")
    chat.at("Allow")
    chat.keys("hidden\rn\r\x15")
    chat.see("Denied s:write.", 2)
    chat.at("Allow")
    chat.keys("half a thought")
    chat.see("half a thought")
    chat.keys("\x1b")
    chat.wait(lambda: chat.line == "> half a thought")
    assert said(model.requests[2]) == ["go", "!touch pasted", "hidden"]


def test_a_tab_that_comes_before_the_menu_still_completes(app):
    model = app.configure("Noted.", servers={})
    held = Held({"data": [{"id": "m"}, {"id": "rare-bird"}]})
    chat = app.terminal()
    chat.idle()
    model.pages["/v1/models"] = held
    chat.keys("/model rare")
    chat.wait(held.asked.is_set)
    chat.keys("-\t")
    chat.see("/model rare-")
    held.go.set()
    chat.wait(lambda: chat.line == "> /model mock/rare-bird")


def test_the_chat_outlives_its_folder(app):
    app.configure("Noted.", servers={})
    chat = app.terminal()
    chat.say("first")
    chat.say("/new")
    chat.idle()
    os.rmdir(app.folder)
    chat.say("second")
    chat.see("Noted.", 2)
    chat.say("/resume")
    chat.at("Resume:")
    chat.keys("\r")
    chat.see("The working folder has been deleted.")
    chat.say("/reload")
    assert chat.leave() == 0
