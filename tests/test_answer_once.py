"""Answers that cover more than one call, and a no that stops the rest of a reply."""

import json
import shutil
import subprocess

import pytest

from mcphost import Choice
from mcphost.agent.conversation import Conversation, Unsaved
from mcphost.agent.recovery import drop_open_requests
from mcphost.errors import McphostError
from mcphost.questions import Answerers
from mcphost.steps import Assistant, ToolRequest, ToolResult, User
from mcphost.tools import Call
from tests.support import tools
from tests.support.backend import ScriptedBackend
from tests.test_prompt_cache import APIS, configure, extends

pytestmark = pytest.mark.anyio

READ = ("s__sleep", {"seconds": 0})
WRITE = ("s__write", {})
ECHO = ("s__echo", {})


class Person:
    """Answers the questions of a scripted model's calls."""

    def __init__(self):
        self.backend = ScriptedBackend()
        self.client = self.backend.client(allow=(), answerers=Answerers(self.approve))

    def chat(self):
        return self.client.chat(save=False)

    async def approve(self, question):
        self.questions.append(question)
        return self.choice

    async def asked(self, chat, *calls, answer="no", words=""):
        """The questions that one reply with these calls brings."""
        self.questions, self.choice = [], Choice(answer, words=words)
        self.backend.script += [list(calls), "Done."]
        await chat.ask("go")
        return self.questions


def write(path, **more):
    return ("s__write", {"path": path, **more})


async def test_read_only_and_server_cover_the_tools_as_they_were_for_one_chat(app):
    app.configure(approval={"ask": ["s:add"], "deny": ["s:pid"]})
    person = Person()
    async with person.client as client:
        chat = person.chat()
        assert len(await person.asked(chat, WRITE, WRITE, answer="read-only")) == 2  # it was not on offer
        assert len(await person.asked(chat, READ, READ, answer="read-only")) == 1
        assert len(await person.asked(chat, WRITE, ECHO, ("s__grow", {}), answer="server")) == 1
        [new] = await person.asked(chat, ("s__grown", {}))
        assert "this tool is new" in new.notes[0]
        [ruled] = await person.asked(chat, ("s__add", {"a": 1, "b": 2}), ("s__pid", {}))
        assert not ruled.lasting
        assert "pid" not in dict(app.ran())
        assert len(await person.asked(person.chat(), READ, WRITE)) == 2

        assert [grant.label for grant in client.approvals.grants(chat)] == ["s:@read-only", "s:*"]
        client.approvals.revoke("s:@read-only", chat)
        assert await person.asked(chat, READ) == []
        app.configure(servers={"s": app.stub({"env": {"MODE": "other"}})})
        await client.reload()
        assert len(await person.asked(chat, READ, WRITE)) == 2


async def test_allow_lasts_for_one_chat_and_beats_no_rule(app):
    app.configure(approval={"ask": ["s:echo"], "deny": ["s:pid"]})
    person = Person()
    async with person.client as client:
        chat = person.chat()
        await client.approvals.allow("s:@read-only", chat)
        assert len(await person.asked(chat, READ, WRITE)) == 1
        await client.approvals.allow("*:*", chat)
        [question] = await person.asked(chat, WRITE, ECHO)
        assert question.tool.name == "echo"
        for rule, why in [("s:pid", "deny rule"), ("s:wirte", "Did you mean 'write'"), ("s", "SERVER:TOOL")]:
            with pytest.raises(McphostError, match=why):
                await client.approvals.allow(rule, chat)
        client.approvals.revoke("*:*", chat)
        assert len(await person.asked(chat, READ, WRITE)) == 2


@pytest.mark.parametrize("action", ["allow", "ask", "deny"])
async def test_a_rule_can_name_the_read_only_tools(app, action):
    hints = {"marked": True, "@read-only": False, "worded": "false"}
    listing = [
        {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": hint}}
        for name, hint in hints.items()
    ]
    stub = app.stub(tools_file=str(app.write("tools.json", json.dumps(listing))))
    app.configure(servers={"s": stub}, approval={action: ["s:@read-only"]})
    async with app.open() as client:
        verdicts = [await client.approvals.explain("s", name) for name in hints]
    assert verdicts[0].action == action
    assert [bool(verdict.rule) for verdict in verdicts] == [True, False, False]


async def test_a_folder_covers_only_calls_whose_paths_are_surely_all_inside(app):
    app.configure()
    here, other = app.folder, app.root / "other"
    other.mkdir()
    (here / "out").symlink_to(other)
    (other / "in").symlink_to(here / "a")
    (here / "loop").symlink_to(here / "loop")
    person = Person()
    async with person.client as client:
        chat = person.chat()
        offered = await person.asked(chat, *map(write, [f"{other}/a", f"{app.root}/a", "/a", "a"]), WRITE)
        assert [question.folder for question in offered] == [str(other), None, None, None, None]
        [question] = await person.asked(chat, write(f"{here}/deep/a"), answer="folder")
        assert question.folder == str(here)

        chat = person.chat()
        inside = [write(f"{here}/b", content="// a/b"), write([f"{here}/a", f"{here}/x/../b"])]
        assert await person.asked(chat, *inside) == []
        escapes = ["../a", "out/a", "out/../a", "loop", "*/a", "$HOME", "a\0", "a "]
        outside = [write(f"{here}/{path}") for path in escapes]
        outside += [write(path) for path in (f"{here}2/a", f"{other}/in", "a", "", [f"{here}/a", "/etc/a"])]
        others = [{"destination": "/etc/a"}, {"name": "../a"}, {"command": "ls"}, {"pattern": "../*"}, {"x": {"/a": 1}}]
        others += [{"output": "report.txt"}, {"function": "() => 1"}, {"query": "VACUUM"}, {"patch": "--- a\n+++ b"}]
        outside += [write(f"{here}/a", **more) for more in others]
        outside += [WRITE, ("s__echo", {"path": f"{here}/a"})]
        questions = await person.asked(chat, *outside)
        assert [question.arguments for question in questions] == [arguments for _, arguments in outside]
        assert f"You allowed this tool under {here}" in questions[0].notes[0]

        await person.asked(chat, write(f"{other}/a"), answer="folder")
        assert {grant.folder for grant in client.approvals.grants()} == {str(here), str(other)}
        client.approvals.revoke("s:write")
        assert len(await person.asked(chat, *inside)) == 2


async def test_words_stop_the_rest_of_the_reply_and_a_plain_no_does_not(app):
    app.configure(approval={"allow": ["s:echo"]})
    person = Person()
    async with person.client:
        chat = person.chat()
        questions = await person.asked(chat, WRITE, ECHO, WRITE)
        assert [question.more_calls for question in questions] == [2, 0]
        assert app.ran() == [("echo", {})]
        assert len(await person.asked(chat, WRITE, ECHO, WRITE, words="use b")) == 1
    assert app.ran() == [("echo", {})]
    assert chat.steps[-2] == User("use b", mid_turn=True)
    assert person.backend.requests[-1].messages[-1].text == "use b"
    stopped = app.audit()[-2:]
    assert [entry["outcome"] for entry in stopped] == ["not_run"] * 2
    assert stopped[0]["rule"] == "stopped when the user denied an earlier call, of s:write"


@pytest.mark.parametrize("api", APIS)
async def test_the_request_that_carries_words_extends_the_last(app, api):
    replies = iter([[WRITE, ECHO], "Fine.", "Again."])
    model = configure(app, api, lambda body: next(replies))

    async def refuse(question):
        return Choice("no", words="use b")

    async with app.open(approve=refuse) as client, client.chat() as chat:
        assert (await chat.ask("go")).answer == "Fine."
        await chat.ask("more")
    first, second, third = model.requests
    assert '"use b"' in json.dumps(second)
    assert extends(second, first)
    assert extends(third, second)


def test_words_outlive_a_crash_and_are_passed_on_once():
    reply = Assistant(requests=[ToolRequest("a", *WRITE), ToolRequest("b", *ECHO)])
    denied = ToolResult("a", Call("s", "write", {}, "denied", words="use b"))
    conversation = Conversation(Unsaved([User("go"), reply, denied]))
    drop_open_requests(conversation)
    drop_open_requests(conversation)
    assert conversation.steps[3].request_id == "b"
    assert conversation.steps[4:] == [User("use b", mid_turn=True)]


@pytest.mark.timeout(400)
def test_a_coding_chore_takes_four_questions_and_each_edit_is_seen(app):
    tools.need(shutil.which("git"), "git")
    subprocess.run(["git", "init", "-q"], check=True)
    paths = [str(app.write(name, f"one\n{name}\n")) for name in "abc"]
    subprocess.run(["git", "add", "."], check=True)
    repo = {"repo_path": str(app.folder)}
    servers = {
        "files": {"command": str(tools.node_bin() / "mcp-server-filesystem"), "args": [str(app.folder)]},
        "git": {"command": str(tools.install_python("mcp1", *tools.PYPI) / "mcp-server-git")},
    }
    edits = [{"oldText": "one", "newText": "two"}]
    app.configure(
        [("files__read_text_file", {"path": path}) for path in paths],
        [("files__edit_file", {"path": path, "edits": edits}) for path in paths[:2]],
        [("git__git_diff_unstaged", repo)],
        [("git__git_add", repo | {"files": ["a", "b"]}), ("git__git_commit", repo | {"message": "Count on"})],
        "Committed.",
        servers=servers,
    )
    chat = app.terminal(columns=80)
    chat.say("go")
    chat.see("2 more calls")
    chat.answer("r")
    for _ in range(2):
        chat.at("Allow")
        assert "│ - one" in chat.text
        assert "│ + two" in chat.text
        chat.answer("y")
    chat.answer("s")
    chat.see("Committed.")
    assert subprocess.check_output(["git", "show", "HEAD:b"], text=True) == "two\nb\n"
    chat.say("/allow files:edit_*")
    chat.see("Allowed files:edit_* for this chat: 1 tool.")
    chat.say("/approvals")
    chat.see("files:@read-only")
    assert chat.leave() == 0
