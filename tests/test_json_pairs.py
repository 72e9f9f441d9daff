"""`KEY:=JSON`, for the arguments that `KEY=VALUE` would read as text."""

import json

import pytest

from mcphost.errors import UsageError
from mcphost.schema.arguments import split_pairs, typed_pairs
from tests.servers.stub import tool

FIELDS = {
    "value": {"type": ["string", "number"]},
    "title": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "size": {"enum": ["auto", 4]},
    "free": {},
    "name": "string",
    "count": {"type": ["integer", "null"]},
}
SET = tool("set", FIELDS)


@pytest.fixture
def unions(app):
    app.configure("Hi.", servers={"s": app.stub(tools=[SET, tool("plain", {"name": "string", "count": "integer"})])})
    return app


def test_call_takes_json_as_written_and_a_plain_value_as_text(unions):
    done = unions.run("call", "s:set", "value:=500", "title:=null", 'free:={"a": "1"}', "name=a:=1")
    assert json.loads(done.stdout) == {"value": 500, "title": None, "free": {"a": "1"}, "name": "a:=1"}
    assert typed_pairs(["value=500", "title=null"], SET["inputSchema"]) == {"value": "500", "title": "null"}


def test_json_of_the_wrong_type_is_refused_and_not_converted(unions):
    unions.run("call", "s", "set", 'count:="5"', code=2)
    assert unions.ran() == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["value:=five"], "write value=VALUE for text"),
        (["value:="], "is not JSON"),
        (["value:=NaN"], "is not JSON"),
        (["value:=1", "value=1"], "given twice"),
        (["valeu:=1"], "Did you mean 'value'"),
        ([":=1"], "is not KEY=VALUE"),
    ],
)
def test_a_wrong_pair_says_why(words, said):
    with pytest.raises(UsageError, match=said):
        typed_pairs(words, SET["inputSchema"])


def test_a_name_that_ends_in_a_colon_keeps_it():
    schema = {"properties": {"to:": {}}}
    assert typed_pairs(["to:=1"], schema) == {"to:": "1"}
    assert typed_pairs(["to::=1"], schema) == {"to:": 1}


def test_a_prompt_takes_json_only_if_it_is_text():
    assert split_pairs([r'style:="a\nb"'], ["style"]) == {"style": "a\nb"}
    with pytest.raises(UsageError, match="Write style=VALUE"):
        split_pairs(["style:=1"], ["style"])


def test_tools_shows_it_for_the_arguments_that_need_it(unions):
    assert "KEY:=JSON: value:=1 title:=null size:=4 free:=1\n" in unions.run("tools", "s", "set").stdout
    assert ":=" not in unions.run("tools", "s", "plain").stdout


def test_the_chat_takes_it_and_tab_completes_it(unions):
    chat = unions.terminal()
    chat.say("/call s set value:=500 title:=null")
    chat.wait(unions.ran)
    assert unions.ran() == [("set", {"value": 500, "title": None})]
    completions = {
        "/call s set va": "/call s set value=",
        "/call s set value:": "/call s set value:=",
        "/call s set size:=": "/call s set size:=4",
        "/call s plain count:=1 ": "/call s plain count:=1 name=",
    }
    for typed, completed in completions.items():
        chat.idle()
        chat.keys(typed)
        chat.at(f"> {typed}".rstrip())
        while chat.pump(0.3) and not chat.screen.display[chat.screen.cursor.y + 1].strip():
            pass  # until the menu is shown
        chat.keys("\t")
        chat.at(f"> {completed}")
        chat.keys("\x03")
    assert chat.leave() == 0
