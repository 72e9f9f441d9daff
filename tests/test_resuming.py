"""Finding a conversation again, with its servers and its calls."""

import asyncio
import base64
import json

import pytest

from mcphost import Client, Options
from mcphost.terminal.endings import result_lines
from mcphost.terminal.telling import telling_lines
from tests.support.model import tool_names

DOWN = "\x1b[B"
PICTURE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"picture").decode()}


async def save(question, command="chat", **options):
    async with Client(Options(allow=["*:*"], **options), command=command) as client:
        return (await client.ask(question)).conversation


async def restored(id, **options):
    async with Client(Options(**options)) as client:
        remarks = await client.restore_servers(id)
        return [server.name for server in client.servers.status() if server.state != "off"], " ".join(remarks)


@pytest.mark.anyio
async def test_a_conversation_gets_its_servers_back_unless_others_are_named(app):
    on, off = app.stub(), app.stub({"disabled": True})
    app.configure("Hi.", servers={"a": on, "b": on, "c": off})
    limited = await save("limited", servers=["a", "c"])
    usual = await save("usual")
    assert (await restored(limited))[0] == ["a", "c"]
    assert await restored(limited, servers=["b"]) == (["b"], "")
    assert await restored(usual) == (["a", "b"], "")

    app.configure("Hi.", servers={"a": off, "new": on})
    names, remarks = await restored(usual)
    assert names == ["new"]
    assert "missing or disabled: a, b." in remarks


@pytest.mark.anyio
async def test_a_chat_of_calls_alone_is_saved_but_is_not_the_one_to_continue(app):
    app.configure("Hi.")
    async with app.open() as client:
        asked = await client.ask("first")
        async with client.chat() as chat:
            await chat.call("s", "pid")
            assert client.history.find(chat.id).title == "/call s:pid"
            assert client.history.latest().id == asked.conversation
            await chat.ask("second")
        assert client.history.latest().title == "second"
    assert "s__pid" not in json.dumps(app.model.requests[-1]["messages"])


def test_a_script_that_resumes_elsewhere_is_told_and_keeps_its_servers(app, monkeypatch):
    prices = {"prices": {"m": {"input": 0, "output": 100_000}}}
    model = app.configure([("a__pid", {})], "Hi.", servers={"a": app.stub(), "b": app.stub()}, provider=prices)
    id = asyncio.run(save("first", servers=["a"]))
    model.script.insert(0, [("b__env", {})])
    asyncio.run(save("other"))
    monkeypatch.chdir(app.home)
    done = app.run("ask", "--resume", id, "again")
    assert done.stdout == "Hi.\n"
    assert f"was in {app.folder}." in done.stderr
    assert "b__pid" not in tool_names(model.requests[-1])
    assert app.run("history").stdout.splitlines()[1].split()[3:] == ["chat", "~/work", "mock/m", "$1.50", "first"]
    assert [entry["tool"] for entry in app.audit("--conversation", id[:6])] == ["pid"]


@pytest.mark.parametrize("line", ["--resume", "ask hi --resume --no-save"])
def test_with_no_id_and_no_terminal_it_says_what_to_do(app, line):
    app.configure("Hi.", servers={})
    assert "Write --resume ID" in app.run(*line.split(), code=2).stderr


def test_the_picker_groups_searches_and_leaves_nothing_behind(app, monkeypatch):
    app.configure("Basil.", "Thyme.", "Sage.", "Mint.", servers={})
    older = asyncio.run(save("older here"))
    asyncio.run(save("newer here"))
    asyncio.run(save("a one-shot", command="ask"))
    monkeypatch.chdir(app.home)
    away = asyncio.run(save("far away"))

    chat = app.terminal("--resume", "-m", "mock/m")
    chat.see("Esc leaves")
    order = ["this folder", "newer here", "older here", "other folders", "far away", "One-shot", "a one-shot"]
    assert sorted(order, key=chat.text.index) == order
    chat.keys(DOWN + "\r")
    chat.see(f"Resumed {older}")
    assert "newer here" not in chat.text

    chat.say("/resume")
    chat.see("Esc leaves")
    chat.keys("\x1b")
    chat.say("/resume")
    chat.see("Esc leaves")
    chat.keys("MINT\r")
    chat.see(f"Resumed {away}")
    chat.see(f"was in {app.home}.")


def test_any_call_is_reached_after_a_resume(app):
    calls = [("s__big", {"size": 4000}), ("s__give", {"result": {"content": [PICTURE]}})]
    model = app.configure(calls, "All done.")
    model.pages["/v1/models"] = {"data": [{"id": "m"}, {"id": "large-one"}]}
    first = app.terminal("--yes")
    first.say("go")
    first.see("Saved as")
    first.see("tokens in")
    assert [path.read_bytes() for path in app.home.rglob("*.png")] == [b"picture"]
    first.say("/call s echo " + json.dumps({"text": "word " * 30 + "END"}))
    first.see("END", times=2)
    assert first.leave() == 0

    chat = app.terminal("--continue", PAGER="tail -n 999 > paged")
    chat.say("/last list")
    chat.see("3  ok  s:echo")
    chat.say("/last 4")
    chat.see("There is no call 4.")
    chat.say("/last 1")
    chat.say("/copy")
    chat.see("Asked the terminal")
    assert b"\x1b]52;c;" + base64.b64encode(b"All done.") in chat.raw
    assert "NEEDLE" in (app.folder / "paged").read_text()
    chat.say("/undo")
    chat.see("Calls are not undone, and this turn made 2: s:big, s:give")
    chat.idle()
    chat.keys("/model larg")
    chat.see("mock/large-one")


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("```diff\nIndex: a\n====\n--- a\n+++ a\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n```", ["-old", "+new"]),
        ("--- a\n+++ a\n@@ -1 +0,0 @@\n--- sql\n--- b\n+++ b\n@@ -0,0 +1 @@\n+b", ["--- sql", "+b"]),
        ("### Result\n\n```js\none\n```\n### Page\n- two\n- three", ["one", "- two", "- three"]),
        ('{\n  "a": [\n    1\n  ]\n}', ['{ "a": [ 1 ] }']),
        ("---\n---\n---\n---", ["---", "---", "---"]),
    ],
)
def test_a_preview_holds_the_telling_lines(text, lines):
    assert telling_lines(text, 3, 80).lines == lines


@pytest.mark.parametrize(
    ("added", "shown", "ending"),
    [(2, 4, "no more changed lines"), (9, 8, "3 more changed lines"), (600, 8, "598 more lines")],
)
def test_a_diffs_preview_counts_only_the_changes_that_it_hides(added, shown, ending):
    changes = ["-one", "-two", *(f"+new {number}" for number in range(added))]
    diff = "\n".join(["--- a", "+++ a", f"@@ -1,3 +1,{added + 1} @@", " same", *changes])
    assert [line.plain.strip() for line in result_lines(diff, 80, "")] == [*changes[:shown], f"… {ending}"]
