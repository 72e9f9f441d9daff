"""Servers that other people wrote, and a real model where one is named."""

import json
import secrets
import shutil
import subprocess

import pytest

from tests.conftest import SERVERS
from tests.support import tools
from tests.support.web import free_port

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(400)]


def names(tools):
    return {tool.name for tool in tools}


@pytest.mark.parametrize(("transport", "path"), [("stdio", None), ("sse", "sse"), ("streamableHttp", "mcp")])
async def test_server_everything(app, transport, path):
    program = str(tools.node_bin() / "mcp-server-everything")
    server = {"command": program}
    if path:
        port = free_port()
        app.start([program, transport], port, PORT=str(port))
        server = {"url": f"http://127.0.0.1:{port}/{path}"}
    app.configure(servers={"s": server})
    assert app.run("call", "s", "get-sum", "a=2", "b=3").stdout == "The sum of 2 and 3 is 5.\n"
    async with app.open() as client:
        if transport == "stdio":  # it takes seconds
            report = await client.call("s", "simulate-research-query", {"topic": "wrens"})
            assert "Research Report: wrens" in report.text
        resources = await client.resources("s")
        read = await client.read_resource("s", resources[0]["uri"])
        assert read.result["content"][0]["resource"]["text"]
        assert "Lima" in str(await client.offers.prompt("s", "args-prompt", {"city": "Lima"}))


async def test_server_filesystem(app):
    app.configure(
        servers={"s": {"command": str(tools.node_bin() / "mcp-server-filesystem"), "args": [str(app.folder)]}}
    )
    app.run("call", "s", "write_file", f"path={app.folder}/a.txt", "content=0042")
    assert (app.folder / "a.txt").read_text() == "0042"
    async with app.open() as client:
        assert "read_text_file" in names(await client.tools("s"))
        assert await client.resources("s") == []
    assert app.json("prompts", "s") == []


async def test_the_git_and_time_servers(app):
    tools.need(shutil.which("git"), "git")
    programs = tools.install_python("mcp1", *tools.PYPI)
    subprocess.run(["git", "init", "-q"], check=True)
    app.write("new.txt", "")
    app.configure(servers={name: {"command": str(programs / f"mcp-server-{name}")} for name in ("git", "time")})
    done = app.run("call", "time", "get_current_time", "timezone=Asia/Tokyo")
    assert json.loads(done.stdout)["datetime"].endswith("+09:00")
    assert done.stderr == ""
    async with app.open() as client:
        status = await client.call("git", "git_status", {"repo_path": str(app.folder)})
        assert "new.txt" in status.text
        assert {tool.server for tool in await client.tools()} == {"git", "time"}
        assert await client.resources() == []
        assert await client.prompts() == []


async def test_a_low_level_server_on_mcp_1(app):
    python = tools.install_python("mcp1", *tools.PYPI) / "python"
    app.configure(servers={"s": {"command": str(python), "args": [str(SERVERS / "lowlevel_v1.py")]}})
    assert app.run("prompts", "s", "hello").stdout == "Say hello.\n"
    async with app.open() as client:
        assert (await client.call("s", "shout", {"text": "hi"})).text == "HI"
        assert names(await client.tools("s")) == {"shout"}
        assert (await client.read_resource("s", "old://motto")).text == "Old but gold."


def test_an_mcpserver_on_streamable_http(app):
    app.configure(servers={"s": app.modern_at("streamable-http")})
    assert app.call("s", "multiply", {"a": 6, "b": 7}).text == "42"
    assert app.json("servers")[0]["protocol"] == "2026-07-28"
    assert app.run("resources", "s", "city://Oslo").stdout == "All about Oslo.\n"
    uri = app.json("resources", "s")[0]["uri"]
    assert app.json("resources", "s", uri)["contents"][0]["text"] == "Buy oat milk."
    assert "language=" in app.run("prompts", "s", "review", code=2).stderr
    assert "Rust" in app.run("prompts", "s", "review", "language=Rust").stdout


def configure_real_model(app, api, **stub):
    url, model = tools.OUTSIDE.get("MCPHOST_TEST_URL"), tools.OUTSIDE.get("MCPHOST_TEST_MODEL")
    if not (url and model):
        pytest.skip("set MCPHOST_TEST_URL and MCPHOST_TEST_MODEL, and MCPHOST_TEST_KEY if it needs one")
    provider = {"base_url": url, "api": api, "api_key": tools.OUTSIDE.get("MCPHOST_TEST_KEY", "none")}
    app.configure(servers={"s": app.stub(**stub)}, providers={"real": provider})
    return f"real/{model}"


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_real_model_uses_what_only_a_tool_knows(app, api):
    code = str(secrets.randbelow(9000) + 1000)
    schema = {"type": "object", "properties": {"person": {"type": "string"}}, "required": ["person"]}
    locker = {"name": "get_locker_code", "description": "Get the locker code of a person.", "inputSchema": schema}
    model = configure_real_model(app, api, tools=[locker], answer=code)
    assert code in app.run("ask", "What is the locker code of Alice?", "--model", model, "--yes").stdout


def test_a_real_model_fills_a_free_form_object(app):
    """llama.cpp makes a grammar of the schema, so the model can write only what its copy admits."""
    schema = {"type": "object", "properties": {"data": {"type": "object"}}, "required": ["data"]}
    save = {"name": "save_record", "description": "Save a record. `data` holds its fields.", "inputSchema": schema}
    model = configure_real_model(app, "chat", tools=[save], answer="Saved.")
    app.run("ask", 'Save this record exactly as it is: {"city": "Oslo"}', "--model", model, "--yes")
    assert app.ran() == [("save_record", {"data": {"city": "Oslo"}})]
