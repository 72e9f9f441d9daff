"""The REPL, in a real pseudo-terminal."""

import json
import signal
import time

import psutil
import pytest

from tests.support.model import Events, delta, results, tool_names
from tests.support.web import until

PNG = bytes.fromhex("89504e470d0a1a0a")


def asked(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_the_prompt_comes_before_the_servers_and_a_message_waits_for_them(app):
    model = app.configure("Hello.", servers={"slow": app.stub(delay=4), "bad": app.stub(die="no database here")})
    chat = app.terminal()
    chat.see("mock/m · 0/2 servers")
    chat.say("hi")
    chat.see("waiting for slow")
    chat.see("Hello.")
    assert "exited with status 3" in chat.text
    assert chat.text.count("no database here") == 1
    assert "slow__add" in tool_names(model.requests[0])
    chat.see("1/2 servers (1 failed) · 15 tools · context 1%")
    assert chat.leave() == 0


def test_markdown_reasoning_calls_and_tokens_at_40_columns_without_colour(app):
    answer = (
        "# Title\n\nSee [/var/log] and <b>this</b> \x1b[2J.\n\n- one\n- two\n\n```python\nprint(1)\n```\n\nThe end."
    )
    thought = Events(
        [delta(reasoning_content="Let me think."), *(delta(content=char) for char in answer), delta("stop")]
    )
    app.configure([("s__sleep", {"seconds": 1, "progress": True}), ("s__big", {"size": 400})], thought)
    chat = app.terminal("--yes", columns=40, NO_COLOR="1")
    chat.say("go")
    chat.see("working")
    chat.see("tokens in, 5 out")
    for shown in ("✓ s:sleep", "(see /last)", "Let me think.", "[/var/log]", "<b>this</b>", "\\x1b[2J", "• two"):
        chat.see(shown)
    assert chat.text.count("print(1)") == 1
    assert "NEEDLE" not in chat.text
    assert not any(cell.fg != "default" for line in chat.screen.buffer.values() for cell in line.values())
    chat.resize(70)
    chat.say("/last")
    chat.see("NEEDLE=7391")
    assert chat.leave() == 0


def test_input_piped_a_line_at_a_time(app):
    model = app.configure("One.", "Two.")
    app.write("secret.txt", "hidden")
    done = app.run(input="first @secret.txt\n\n/call s add a=1 b=2\nsecond\n/quit\nnever\n")
    assert done.stdout == "One.\n3\nTwo.\n"
    assert "hidden" not in json.dumps(model.requests)
    assert len(model.requests[1]["messages"]) == 4


def test_several_lines_a_paste_an_editor_and_history(app):
    model = app.configure("Noted.", servers={})
    app.write("secret.txt", "hidden")
    editor = app.write("edit.sh", 'echo "from the editor" > "$1"\n')
    chat = app.terminal(EDITOR=f"sh {editor}")
    entries = [
        ("one\x1b\rtwo\\\rthree\r", "one\ntwo\nthree"),
        ("\x1b[200~pasted\r/quit @secret.txt\x1b[201~\r", "pasted\n/quit @secret.txt"),
        ("\x18\x05", "from the editor"),
    ]
    for number, (keys, message) in enumerate(entries, 1):
        chat.idle()
        chat.keys(keys)
        chat.see("Noted.", number)
        assert asked(model) == message
    assert chat.leave() == 0
    chat = app.terminal()
    chat.idle()
    chat.keys("\x12pasted")
    chat.see("@secret.txt")
    chat.keys("\r\r")
    chat.see("Noted.")
    assert asked(model) == "pasted\n/quit @secret.txt"


def test_tab_completes_commands_tools_arguments_resources_and_files(app):
    app.configure("Hi.", servers={"maths": app.modern()})
    app.write("readme.txt", "")
    chat = app.terminal()
    chat.see("6 tools:")
    completed = {
        "/appr": "/approvals",
        "/call ma": "/call maths",
        "/call maths mu": "/call maths multiply",
        "/call maths add a=1 ": "/call maths add a=1 b=",
        "/maths:re": "/maths:review",
        "/maths:review language=py": "/maths:review language=python",
        "see @maths:me": "see @maths:memo://today",
        "@maths:city://L": "@maths:city://Lisbon",
        "@read": "@readme.txt",
    }
    for typed, whole in completed.items():
        chat.keys(typed)
        chat.at(f"> {typed}".rstrip())
        while chat.pump(0.3) and "\n" not in chat.toolbar:  # until the menu is open
            pass
        chat.keys("\t")
        chat.at(f"> {whole}")
        chat.keys("\x03")
        chat.idle()


def test_ctrl_c_stops_the_stream_or_the_call_and_nothing_else(app):
    calls = [("s__pid", {}), ("s__slow_write", {"seconds": 60}), ("s__write", {})]
    model = app.configure(Events([delta(content="Once upon"), 60]), calls, [calls[1]], "Still here.")
    chat = app.terminal("--yes")
    chat.say("a story")
    chat.see("Once upon")
    chat.keys("\x03")
    chat.say("three calls")
    until(lambda: chat.pump() and len(app.ledger()) == 2)
    (server,) = app.processes()
    chat.keys("\x03")
    chat.say("again")
    chat.see("the same call was made before and may have run")
    chat.at("Allow")
    chat.keys("\x03")
    chat.say("and now?")
    chat.see("Still here.")
    assert len(app.ledger("cancelled")) == 1
    assert [name for name, _ in app.ran()] == ["pid", "slow_write"]
    assert [text.split(".")[0] for text in results(model.requests[-1])[1:]] == ["Outcome unknown", "Not run", "Not run"]
    assert app.processes() == [server]
    assert chat.leave() == 0


def test_resources_files_and_prompts(app):
    model = app.configure("Seen.", "Seen.", "Seen.", [("m_RESOURCE", {})], servers={"m": app.modern()})
    app.write("secret.txt", "the file's words")
    app.write("dot.png", PNG)
    chat = app.terminal()
    chat.say("mail a@secret.txt about @m:memo://today, @m:city://{name} and @dot.png")
    chat.answer("Oslo", "name:")
    chat.see("Seen.")
    text, image = asked(model)
    assert "Buy oat milk." in text["text"]
    assert "All about Oslo." in text["text"]
    assert "file's words" not in text["text"]
    assert image["image_url"]["url"].startswith("data:image/png;base64,")
    assert "server 'm'" in model.requests[0]["messages"][0]["content"]
    assert "Prefer whole numbers." in model.requests[0]["messages"][0]["content"]

    chat.say("/m:review")
    chat.answer("Rust", "language:")
    chat.see("Seen.", 2)
    assert asked(model) == "Review my Rust code, and read @secret.txt"
    chat.say("read @secret.txt.")
    chat.see("Seen.", 3)
    assert "the file's words" in asked(model)

    (reader,) = (name for name in tool_names(model.requests[0]) if name.endswith("resource"))
    model.script[:] = [[(reader, {}), (reader, {"uri": "memo://today"})], "Read."]
    chat.say("look it up")
    chat.see("m:@resource", 3)
    chat.answer("c")
    chat.see("Read.")
    listing, memo = results(model.requests[-1])
    assert "city://{name}" in listing
    assert memo == "Buy oat milk."


def request(method, **params):
    return json.dumps({"method": method, "params": params})


FORM = {
    "type": "object",
    "properties": {
        "age": {"type": "integer", "minimum": 0},
        "size": {"type": "string", "enum": ["S", "M"], "default": "M"},
        "news": {"type": "boolean"},
        "note": {"type": "string"},
    },
    "required": ["age"],
}
SAMPLE = {"messages": [{"role": "user", "content": {"type": "text", "text": "Name a bird"}}], "maxTokens": 20}


@pytest.mark.parametrize("keep_alive", [0, 2])
def test_a_legacy_server_asks_and_its_clock_stands_still(app, keep_alive):
    model = app.configure("A wren.", servers={"s": app.stub({"timeout": 1, "keep_alive": keep_alive})})
    browser = app.write("browser", f'#!/bin/sh\necho "$1" >> {app.folder}/opened\n')
    browser.chmod(0o755)
    chat = app.terminal("--yes", BROWSER=str(browser))
    chat.say("/call s request " + request("elicitation/create", message="About you", requestedSchema=FORM))
    chat.at("Answer it?")
    time.sleep(1.5)
    for line, prompt in [("y", "Answer"), ("-1", "age"), ("41", "age"), ("", "size [M]"), ("y", "news"), ("", "note")]:
        chat.answer(line, prompt)
    chat.answer("y", "Send")
    chat.see("✓ s:request")
    for url, answer in [(f"{app.nowhere}/no", "n"), (f"{app.nowhere}/pay?order=1", "y")]:
        chat.say(
            "/call s request " + request("elicitation/create", mode="url", message="Pay", url=url, elicitationId="1")
        )
        chat.answer(answer, "Open 127.0.0.1")
    for answer in "ny":
        chat.say("/call s request " + request("sampling/createMessage", **SAMPLE))
        chat.answer(answer)
    assert chat.leave() == 0
    form, declined, visited, refused, sampled = (entry["answer"] for entry in app.ledger("answer"))
    assert form == {"action": "accept", "content": {"age": 41, "size": "M", "news": True}}
    assert declined == {"action": "decline"}
    assert visited == {"action": "accept"}
    assert (app.folder / "opened").read_text() == f"{app.nowhere}/pay?order=1\n"
    assert refused["code"] == -1
    assert sampled["content"]["text"] == "A wren."
    assert [body["messages"] for body in model.requests] == [[{"role": "user", "content": "Name a bird"}]]


def test_a_modern_server_asks(app):
    app.configure(servers={"m": app.modern()})
    call = app.terminal("call", "m", "greet")
    for line, prompt in [("y", "Answer"), ("", "name [world]"), ("y", "Send")]:
        call.answer(line, prompt)
    call.see("accept: {'name': 'world'}")
    assert call.finish() == 0
    assert app.call("m", "greet").text == "decline: None"


@pytest.mark.anyio
async def test_with_nobody_there_requests_are_declined_and_roots_need_the_config(app):
    app.configure(servers={"s": app.stub(), "rooted": app.stub({"roots": ["~/data"]})})
    async with app.open() as client:

        async def ask(server, method, **params):
            return json.loads((await client.call(server, "request", {"method": method, "params": params})).text)

        assert await ask("s", "elicitation/create", message="Hm?", requestedSchema=FORM) == {"action": "decline"}
        assert (await ask("s", "sampling/createMessage", **SAMPLE))["code"] == -1
        assert "code" in await ask("s", "roots/list")
        assert await ask("rooted", "roots/list") == {"roots": [{"uri": (app.root / "data").as_uri()}]}


def say_and_see(chat, line, expected):
    """Wait for `expected` to be shown once more than it was."""
    before = "".join(chat.text.split()).count("".join(expected.split()))
    chat.say(line)
    chat.see(expected, before + 1)


def test_commands_list_and_control_the_servers(app):
    app.configure("Hi.")
    chat = app.terminal()
    chat.see("15 tools:")
    say_and_see(chat, "/help", "Show the whole of the last call")
    say_and_see(chat, "/tols", "Did you mean '/tools'?")
    say_and_see(chat, "/tools s", "echo(text?: string")
    say_and_see(chat, "/resources", "There are no resources.")
    say_and_see(chat, "/prompts", "There are no prompts.")
    say_and_see(chat, "/approvals", "no rules and no grants")
    say_and_see(chat, "/call s crash", "may or may not have run")
    say_and_see(chat, "/logs s", "the server exited with status 7")
    say_and_see(chat, "/servers off s", "s is off.")
    say_and_see(chat, "/servers on s", "● s: 15 tools")
    say_and_see(chat, "/servers restart s", "● s: 15 tools")
    say_and_see(chat, "/servers", "stdio 2025-11-25")

    (before,) = app.processes()
    app.configure("Hi.", servers={"s": app.stub(), "new": app.stub(page=3)})
    say_and_see(chat, "/reload", "new: 15 tools")
    assert before in app.processes()
    chat.say("/quit")
    assert chat.finish() == 0


def test_commands_retry_compact_export_and_resume_a_conversation(app):
    model = app.configure("First.", "Again.", "A summary.", "Other.", servers={})
    chat = app.terminal()
    say_and_see(chat, "/etc/hosts is what?", "First.")
    say_and_see(chat, "/retry", "Again.")
    say_and_see(chat, "/usage", "over 2 requests")
    say_and_see(chat, "/compact", "a summary of the earlier conversation")
    say_and_see(chat, "/model mock/other", "The model is now mock/other.")
    say_and_see(chat, "who?", "Other.")
    assert model.requests[-1]["model"] == "other"
    assert "A summary." in json.dumps(model.requests[-1])

    say_and_see(chat, "/export out.md", "Wrote out.md.")
    say_and_see(chat, "/export out.md", "exists already")
    assert "## Assistant\n\nFirst." in (app.folder / "out.md").read_text()

    say_and_see(chat, "/new", "Started a new conversation.")
    say_and_see(chat, f"/resume {app.json('history')[0]['id'][:4]}", "3 questions")


def test_a_closed_terminal_ends_the_servers(app):
    app.configure("Hi.", servers={"s": app.stub(stubborn=True)})
    chat = app.terminal()
    chat.see("15 tools:")
    host = psutil.Process(chat.child.pid)
    host.send_signal(signal.SIGHUP)
    assert chat.finish() == 128 + signal.SIGHUP
    assert not app.processes()
