"""A program's slip is refused in plain words, and runs, loses or leaves behind nothing."""

import pytest

from mcphost import Answerers, Choice, Client, McphostError, Options

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("choice", "status"), [(Choice("deny"), "denied"), (None, "denied"), (False, "denied"), (True, "ok")]
)
async def test_only_a_known_yes_runs_a_call(app, choice, status):
    async def approve(question):
        return choice

    app.configure([("s__pid", {})], "Done.")
    async with Client(answerers=Answerers(approve=approve)) as client:
        answer = await client.ask("Go.")
    assert answer.status == status


async def test_a_closed_chat_writes_no_more(app):
    app.configure("Hi.", servers={})
    async with Client() as client:
        async with client.chat() as chat:
            await chat.ask("One.")
        with pytest.raises(McphostError, match="closed"):
            await chat.ask("Two.")


async def test_a_closed_client_says_so(app):
    app.configure()
    async with Client() as client:
        await client.tools()
    with pytest.raises(McphostError, match="closed"):
        await client.call("s", "pid")


async def test_the_doctor_leaves_no_server_behind_that_was_in_use(app):
    app.configure("Hi.")
    async with Client() as client:
        await client.call("s", "pid")
        await client.setup.doctor()
        assert len(app.processes()) == 1


async def test_a_server_that_runs_cannot_be_made_a_kept_one(app):
    app.configure()
    async with Client() as client:
        await client.call("s", "pid")
        with pytest.raises(McphostError, match="already started"):
            client.servers.keep_alive("s", 1)


@pytest.mark.parametrize("schema", [{"type": "nope"}, "schema.json"])
async def test_a_schema_that_could_check_nothing_is_refused(app, schema):
    app.configure("1", servers={})
    async with Client() as client:
        with pytest.raises(McphostError, match="JSON Schema"):
            await client.ask("Go.", schema=schema)
        with pytest.raises(McphostError, match="JSON Schema"):
            client.batch("rows.txt", schema=schema)


async def test_a_batch_needs_a_job(app):
    async with Client() as client:
        with pytest.raises(McphostError, match="jobs"):
            client.batch("rows.txt", jobs=0)


@pytest.mark.parametrize("name", ["servers", "allow", "deny"])
async def test_a_string_is_not_taken_for_a_list(name):
    with pytest.raises(McphostError, match="takes a list"):
        Options(**{name: "s:*"})


@pytest.mark.parametrize("option", ["allow", "deny"])
async def test_one_rule_is_not_taken_for_a_list_of_letters(app, option):
    with pytest.raises(McphostError, match=f"`{option}` takes a list"):
        async with app.open(**{option: "s:*"}):
            pass
