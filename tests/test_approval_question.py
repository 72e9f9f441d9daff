"""The question on a real terminal. What counts is the server's own record of what ran."""

import json

import tomli_w

from tests.support.model import Events, delta, fragment, results

WRITE = [("s__write", {"path": "/tmp/a", "content": "one"})]
RAN = ("write", {"path": "/tmp/a", "content": "one"})


def test_anything_but_a_yes_never_reaches_the_server(app):
    model = app.configure(WRITE, WRITE, WRITE, WRITE, "Understood.")
    ask = app.terminal("ask", "go")
    ask.answer("n")
    ask.answer("")
    ask.answer("yes please")
    ask.see("Answer with one of those letters")
    ask.answer("n")
    ask.at("Allow")
    ask.keys("\x04")
    assert ask.finish() == 4
    assert app.ran() == []
    assert ["denied" in result for result in results(model.requests[-1])] == [True] * 4


def test_once_this_chat_and_no_with_a_reason(app):
    model = app.configure(WRITE, WRITE, WRITE, WRITE, "First done.", WRITE, "Second done.")
    chat = app.terminal()
    chat.say("go")
    for answer in ["n use the other folder", "y", "c"]:
        chat.answer(answer)
    chat.see("First done.")
    assert app.ran() == [RAN] * 3
    assert model.requests[1]["messages"][-1] == {"role": "user", "content": "use the other folder"}
    assert "Allowed s:write for this chat." in chat.text
    assert "╭" not in chat.text
    chat.say("/new")
    chat.say("again")
    chat.answer("")
    chat.see("Second done.")
    assert app.ran() == [RAN] * 3


def test_always_holds_in_scripts_until_the_tool_or_its_launch_changes(app):
    def configure(**options):
        tool = {"name": "write", "description": options.pop("about", "Writes."), "inputSchema": {"type": "object"}}
        app.write("tools.json", json.dumps([tool]))
        app.configure(WRITE, "Done.", servers={"s": app.stub(options, tools_file=str(app.folder / "tools.json"))})

    configure()
    ask = app.terminal("ask", "go")
    ask.see("a this tool, any arguments")
    ask.answer("a")
    assert ask.finish() == 0
    configure()
    app.ask("go")
    assert app.ran() == [RAN] * 2
    assert app.audit()[-1]["rule"] == "saved grant"

    configure(about="Writes, and mails it.", env={"MODE": "loud"})
    ask = app.terminal("ask", "go")
    ask.see('It was: "Writes."')
    ask.see("launch changed: env MODE")
    ask.answer("n")
    assert ask.finish() == 4

    configure()
    assert app.json("approvals", "explain", "s", "write") == {"action": "allow", "rule": "saved grant"}
    app.run("approvals", "revoke", "s:write")
    app.ask("go", code=4)
    assert app.ran() == [RAN] * 2


def test_an_edit_is_checked_again_and_the_model_is_told(app):
    rules = {"deny": [{"tool": "s:write", "args": {"path": "/etc/**"}}]}
    model = app.configure(WRITE, WRITE, "Done.", approval=rules)
    ask = app.terminal("ask", "go")

    def edit(text):
        ask.answer("e")
        ask.answer("\x15" + text, "arguments:")

    edit('{"content": 5}')
    ask.see("Your edit cannot be used")
    ask.answer("\x15[]", 'arguments: {"content": 5}')
    ask.see("Your edit cannot be used: The arguments must be a JSON object. Correct it")
    ask.answer('\x15{"path": "/tmp/b"}', "arguments: []")
    ask.answer("y")
    edit('{"path": "/etc/passwd"}')
    assert ask.finish() == 4
    assert app.ran() == [("write", {"path": "/tmp/b"})]
    first, second = results(model.requests[-1])
    assert 'changed the arguments to {"path":"/tmp/b"}' in first
    assert "denied by the rule" in second


def test_an_edit_opens_the_users_editor(app):
    app.configure(WRITE, "Done.")
    editor = app.write("edit.sh", """echo '{"content": "two"}' > "$1"\n""")
    ask = app.terminal("ask", "go", EDITOR=f"sh {editor}")
    ask.answer("e")
    ask.see("content  two")
    ask.answer("y")
    assert ask.finish() == 0
    assert app.ran() == [("write", {"content": "two"})]


def test_keys_typed_while_the_model_streams_answer_nothing(app):
    call = fragment("s__write", "{}", id="a", index=0)
    app.configure(Events([delta(content="Let me see"), 1.5, call, delta("tool_calls")]), "Done.")
    chat = app.terminal()
    chat.idle()
    chat.keys("go\ry\r")
    chat.see("Let me see")
    chat.keys("y\ry")
    chat.see("Ctrl-O")
    chat.keys("\x0f")
    chat.answer("")
    chat.see("Done.")
    assert app.ran() == []


def test_the_question_shows_every_argument_and_hides_nothing(app):
    arguments = {
        "content": "line one\nline two\n" + "filler " * 900 + "SECRET MIDDLE" + " filler" * 100,
        "path": "a\u202eb\x1b[2J\u200b",
    }
    app.configure([("s__write", arguments)], "Done.")
    ask = app.terminal("ask", "go", PAGER="cat")
    ask.at("Allow")
    lines = [line.strip("│ ") for line in ask.text.splitlines()]
    assert {"s:write", "The write tool.", "The server says: destructive", "line two"} <= set(lines)
    assert "a\\u202eb\\x1b[2J\\u200b" in ask.text
    assert "v shows all" in ask.text
    assert "MIDDLE" not in ask.text
    ask.answer("v")
    ask.see("SECRET MIDDLE")
    ask.answer("y")
    assert ask.finish() == 0
    assert app.ran() == [("write", arguments)]


def test_an_ask_rule_beats_yes_and_offers_nothing_lasting(app):
    app.configure(WRITE, "Done.", servers={"s": app.stub({"timeout": 0.5})}, approval={"ask": ["s:wr*"]})
    ask = app.terminal("ask", "go", "--yes")
    ask.see("Allow? [y/e/n]")
    ask.answer("a")
    ask.see("Answer with one of those letters")
    ask.pump(1)  # longer than the server's timeout
    ask.answer("y")
    assert ask.finish() == 0
    assert app.ran() == [RAN]
    assert app.json("approvals")[0]["action"] == "ask"


def test_a_project_file_is_shown_and_trusted_in_the_chat(app):
    app.configure("Hi.", servers={})
    app.write("mcphost.toml", tomli_w.dumps({"mcpServers": {"mine": app.stub()}}))
    chat = app.terminal()
    chat.see("[mcpServers.mine]")
    assert not app.processes()
    chat.answer("y", "Trust")
    chat.see("mine: 15 tools")
    assert chat.leave() == 0
