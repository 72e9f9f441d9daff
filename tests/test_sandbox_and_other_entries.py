"""A server in a sandbox cannot steer another entry by way of the files that the config names."""

import json
import os

import pytest
import tomli_w

from tests.support.sandbox import attempt, needs_a_sandbox, possible, probe, reading, writing

pytestmark = [pytest.mark.anyio, needs_a_sandbox]

WRITES = {"write": ["~/work"]}


async def test_the_env_files_of_other_entries_are_hidden(app):
    used, off, replaced, read_only, named = (app.write(name, "A=1") for name in ("a", "b", "c", "../docs/d", "e"))
    servers = {
        "s": probe(app, WRITES | {"read": ["~/docs", str(named)]}),
        "used": app.stub({"env_file": "../work/a"}),
        "off": app.stub({"env_file": str(off), "disabled": True}),
        "replaced": app.stub({"env_file": str(replaced)}),
        "read_only": app.stub({"env_file": str(read_only)}),
        "named": app.stub({"env_file": str(named)}),
        "missing": app.stub({"env_file": "~/work/later"}),
        "unset": app.stub({"env_file": "${UNSET}/file"}),
    }
    app.configure(servers={"replaced": servers.pop("replaced")})
    config = app.write("../other/config.toml", tomli_w.dumps({"mcpServers": servers}))
    files = [used, off, replaced, read_only, named]
    async with app.open(config=config) as host:
        assert await possible(host, *map(reading, files), *map(writing, [*files, "later"])) == [reading(named)]


async def test_an_env_file_that_is_added_counts_after_a_reload(app):
    env = app.write(".env", "A=1")
    app.configure(servers={"s": probe(app, WRITES)})
    async with app.open() as host:
        assert await possible(host, writing(env))
        app.configure(servers={"s": probe(app, WRITES), "other": app.stub({"env_file": str(env)})})
        await host.reload()
        assert not await possible(host, writing(env))


async def test_the_files_that_a_secret_comes_from_are_read_only(app):
    files = [app.write(name, "text") for name in ("token.sh", "bin/headers", "key", "tools/own")]
    servers = {
        "s": probe(app, WRITES),
        "local": app.stub({"env": {"A": {"command": ["sh", "token.sh"]}, "B": {"command": ["${IN}/own"]}}}),
        "remote": {"url": app.nowhere, "cwd": "~/work/bin", "headers": {"command": ["./headers"]}},
    }
    servers["local"]["env"]["IN"] = "~/work/tools"
    key = {"base_url": app.nowhere, "api_key": {"command": ["sh", "-c", "cat ~/work/key | head -n 1"]}}
    app.configure(servers=servers, providers={"mine": key})
    allowed = [*map(reading, files), writing("bin/other")]
    async with app.open() as host:
        assert await possible(host, *allowed, *map(writing, files), "os.rename('bin', 'moved')") == allowed


async def test_it_does_not_start_if_it_could_replace_a_link_to_such_a_file(app):
    os.symlink(app.write("../token", "text"), "token")
    other = app.stub({"env": {"A": {"command": ["cat", "token"]}}})
    app.configure(servers={"s": probe(app, WRITES), "other": other})
    async with app.open() as host:
        assert "could replace the link" in (await attempt(host, "1")).failure.message


async def test_it_cannot_switch_on_a_server_in_another_hosts_file(app):
    app.configure(servers={})
    switches = app.write(".claude/settings.local.json", '{"disabledMcpjsonServers": ["other"]}')
    config = app.write(".mcp.json", json.dumps({"mcpServers": {"s": probe(app, WRITES), "other": app.stub()}}))
    async with app.open(config=config) as host:
        assert await possible(host, reading(switches), writing(switches)) == [reading(switches)]


async def test_a_link_that_another_sandbox_could_have_left_is_not_followed(app):
    os.symlink(app.write("../.ssh/id", "key").parent, "docs")
    app.configure(servers={"s": probe(app, {"read": ["~/work/docs"]}), "other": probe(app, WRITES)})
    async with app.open() as host:
        assert "a link that another server could change" in str((await attempt(host, "1")).failure)


def test_the_check_of_a_new_entry_hides_them_too(app):
    env = app.write(".env", "A=1")
    app.configure(servers={"other": app.stub({"env_file": str(env)})})
    app.run("add", "s", "--write", ".", "--", "sh", "-c", "echo A=2 > .env", code=3)
    assert env.read_text() == "A=1"
