"""The way from the words on the command line to a command."""

import pytest

from mcphost.cli.app import SECTIONS
from tests.support.model import results


@pytest.fixture
def app(app):
    app.configure()
    return app


def test_rules_before_and_after_the_command_add_up(app):
    app.configure(lambda body: "Done." if results(body) else [("s__pid", {}), ("s__env", {})])
    app.run("--deny", "s:pid", "ask", "--deny", "s:env", "--yes", "go", code=4)
    assert app.ran() == []


def test_with_no_command_the_chat_gets_the_options(app):
    model = app.configure("Hello.", servers={})
    app.run("--system", "history", input="hi\n")
    assert "\n\nhistory\n" in model.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("line", "option"),
    [("--deny s:pid call s pid", "--deny"), ("history --limit 1 delete --all", "--limit"), ("--modle x", "--modle")],
)
def test_an_option_that_the_command_does_not_take_is_refused(app, line, option):
    error = app.json(*line.split(), code=2)["error"]
    assert f"No such option: {option}" in error["message"]


@pytest.mark.parametrize("line", ["--json history", "history --limit 1 --json search x", "approvals --json"])
def test_a_group_hands_its_options_on_and_lists_by_default(app, line):
    assert app.run(*line.split()).stdout.strip() == "[]"


def test_a_flag_of_a_sub_command_may_come_first(app):
    assert "Deleted 0" in app.run("--all", "history", "delete").stderr


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["--demo", "histroy"], "Did you mean 'history'"),
        (["history", "serch", "x"], "Did you mean 'search'"),
        (["--demo", "what is this"], "mcphost ask 'your question'"),
        (["--verbose", "add", "x", "server", "--port", "1"], "put -- before its command"),
    ],
)
def test_a_refusal_says_what_to_write(app, words, hint):
    assert hint in app.run(*words, code=2).stderr


def test_help_groups_the_commands_by_purpose(app):
    titles = [line for line in app.run("help").stdout.splitlines() if line.endswith(":")]
    assert titles == [f"{title}:" for title in ["Options", *SECTIONS]]


def test_help_reaches_a_sub_command(app):
    assert app.run("help", "history", "export").stdout.startswith("Usage: mcphost history export ")


@pytest.mark.parametrize(
    ("line", "offered"),
    [("mcphost history ex", "export"), ("mcphost --mod", "--model"), ("mcphost --demo approvals explain c", "calc")],
)
def test_tab_completes_at_every_level(app, line, offered):
    done = app.run(_MCPHOST_COMPLETE="complete_bash", COMP_WORDS=line, COMP_CWORD=str(line.count(" ")))
    assert done.stdout.split() == [offered]
