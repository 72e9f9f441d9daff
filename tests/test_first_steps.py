"""The manual's walkthrough, in its own words, with the real filesystem server."""

import csv
import shlex

from tests.support import tools
from tests.support.manual import blocks, install_npx, page, search_path, shell
from tests.support.model import results

PAGE = page("first-steps.md")
_INSTALL, ADD, CHAT, SCRIPT, BATCH, AUDIT = blocks("sh", PAGE)
(TYPED,) = blocks("text", PAGE)
(DIFF,) = blocks("diff", PAGE)
SPELLINGS = {"Wendesday": "Wednesday", "budjet": "budget", "enginer": "engineer"}


def proofread(body):
    """A model that reads the note that it is asked about, and mends it."""
    questions = [message["content"] for message in body["messages"] if message["role"] == "user"]
    path = questions[0].removeprefix("Fix the spelling in ")
    so_far = results(body)
    if not so_far:
        return [("files__read_text_file", {"path": path})]
    if len(so_far) > 1:
        return "I fixed one word."
    line = so_far[0].splitlines()[0]
    for wrong, right in SPELLINGS.items():
        if wrong in line:
            edit = {"oldText": line, "newText": line.replace(wrong, right)}
            return [("files__edit_file", {"path": path, "edits": [edit]})]
    return "Nothing to fix."


def test_a_newcomer_gets_from_a_chat_to_a_script_to_a_batch(app):
    install_npx(app, tools.node_bin() / "mcp-server-filesystem")
    app.configure(proofread, servers={})
    shell(app, ADD)
    app.folder = app.root / "practice"

    chat = app.terminal(*shlex.split(CHAT)[1:], PATH=search_path(app))
    chat.say(TYPED.removeprefix("> ").strip())
    chat.at("Allow")
    for line in DIFF.splitlines():
        chat.see(line)
    assert "Wendesday" in (app.folder / "launch.md").read_text()
    chat.answer("y")
    chat.see("I fixed one word.")
    assert chat.leave() == 0
    assert (app.folder / "launch.md").read_text() == "We ship on Wednesday.\n"

    assert shell(app, SCRIPT) == "I fixed one word.\n"
    assert (app.folder / "money.md").read_text() == "The budget is 4,000.\n"

    shell(app, BATCH)
    with open(app.folder / "fixed.csv", encoding="utf-8-sig", newline="") as table:
        answers = [row["answer"] for row in csv.DictReader(table)]
    assert answers == ["Nothing to fix.", "Nothing to fix.", "I fixed one word."]
    assert (app.folder / "team.md").read_text() == "Ana is our new engineer.\n"

    audit = shell(app, AUDIT)
    assert (audit.count("approved"), audit.count("allowed")) == (1, 2), audit
