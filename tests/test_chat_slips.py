"""A slip in a command, a config or a form neither ends the chat nor does what was not meant."""

from tests.test_chat import request


def test_a_command_refuses_words_that_it_would_drop(app):
    app.configure("Hi.", servers={})
    done = app.run(input="Hello.\n/export my notes.md\n/new What is a wren?\n/retry In French.\n", code=2)
    assert "Write: /export [FILE]" in done.stderr
    assert "Write: /new" in done.stderr
    assert "Write: /retry" in done.stderr
    assert not (app.folder / "my").exists()


def test_a_tilde_that_names_no_user_is_part_of_a_files_name(app):
    app.configure("Hi.", servers={})
    app.run(input="Hello.\n/export ~no-such-user.md\n")
    assert "Hello." in (app.folder / "~no-such-user.md").read_text()
    assert "~no-such-user.json" in app.run("import", "~no-such-user.json", code=2).stderr


def test_the_prompt_outlives_the_provider_of_its_model(app):
    app.configure("Hi.", servers={})
    conversation = app.ask("Hello.").conversation
    chat = app.terminal("--resume", conversation)
    chat.idle()
    app.configure(servers={})
    chat.say("/reload")
    chat.see("'mock'")
    chat.keys("still here")
    chat.at("> still here")


def test_a_form_takes_a_field_that_may_be_null_and_is_sent_only_on_a_yes(app):
    form = {"type": "object", "properties": {"note": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}
    app.configure()
    chat = app.terminal()
    chat.say("/call s request " + request("elicitation/create", message="Any note?", requestedSchema=form))
    chat.answer("y", "Answer")
    chat.answer("a wren", "note")
    chat.answer("you there?", "Send")
    chat.answer("n", "Send")
    chat.see("✓ s:request")
    assert app.ledger("answer")[0]["answer"] == {"action": "decline"}
