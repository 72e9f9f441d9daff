"""`ask` with resources, a server's prompt and a time limit, and `call --file`."""

import asyncio
import json
import subprocess

import pytest
from mcp.server.mcpserver import MCPServer

from mcphost import McphostError, ServerPrompt
from tests.support.backend import ScriptedBackend

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def shop():
    server = MCPServer("shop")

    @server.resource("shop://logo", mime_type="application/octet-stream")
    def logo() -> bytes:
        return PNG

    @server.resource("shop://jingle", mime_type="audio/wav")
    def jingle() -> bytes:
        return b"RIFF\0\0\0\0WAVE"

    @server.prompt()
    def review(tone: str) -> str:
        return f"Review this, and be {tone}."

    return {"shop": server}


@pytest.mark.anyio
async def test_a_resource_is_read_as_a_logged_call_and_joins_a_servers_prompt(app):
    app.configure(servers={})
    backend = ScriptedBackend("Nice.")
    review = ServerPrompt("shop", "review", {"tone": "kind"})
    async with backend.client(allow=(), in_process=shop()) as client:
        answer = await client.ask("", attach=["shop:shop://logo"], server_prompt=review)
        for name in ("shop:shop://jingle", "shop:shop://gone"):
            with pytest.raises(McphostError, match=name) as refusal:
                await client.ask("Listen", attach=[name])
            assert refusal.value.kind == "usage"
    [question] = backend.requests[0].messages
    assert question.text.startswith('Review this, and be kind.\n\n<attachment name="shop:shop://logo">')
    assert [image.mime_type for image in question.images] == ["image/png"]
    logged = [entry["arguments"] for entry in app.audit() if entry["conversation"] == answer.conversation]
    assert logged == [{"uri": "shop://logo"}]


def test_a_denied_resource_is_exit_4_and_the_model_is_not_asked(app):
    model = app.configure("Seen.")
    answer = app.json("ask", "Look", "-a", "s:memo://today", "--deny", "s:*", code=4)
    assert "s:memo://today" in answer["error"]["message"]
    assert model.requests == []


def test_the_command_takes_a_servers_prompt_and_attaches_standard_input(app):
    model = app.configure("Seen.", servers={"m": app.modern()})
    app.run("ask", "--prompt", "m:review", "language=Rust", "-a", "-", input="fn main() {}")
    asked = model.requests[0]["messages"][-1]["content"]
    assert asked.startswith("Review my Rust code")
    assert asked.endswith("\nfn main() {}\n</attachment>")


def test_a_mention_on_a_terminal_stays_text_and_gets_a_hint(app):
    model = app.configure("Seen.", servers={})
    app.write("plan.md", "the secret plan")
    terminal = app.terminal("ask", "Read @plan.md.")
    terminal.see("--attach plan.md")
    terminal.see("Seen.")
    assert "secret plan" not in json.dumps(model.requests)


@pytest.mark.anyio
async def test_a_call_in_flight_at_the_time_limit_is_unknown(app):
    app.configure()

    async def never(request):
        await asyncio.Event().wait()

    backend = ScriptedBackend([("s__slow_write", {"seconds": 60})], never)
    async with backend.client() as client:
        await client.tools()
        in_a_call = await client.ask("Write", timeout=1.5)
        thinking = await client.ask("Think", timeout=0.3, resume=in_a_call.conversation)
    assert in_a_call.status == "unknown"
    assert [call.outcome for call in in_a_call.tool_calls] == ["unknown"]
    assert thinking.error.kind == "timeout"
    assert thinking.tool_calls == []


def test_the_time_limit_covers_a_pipe_that_never_ends(app):
    app.configure("Seen.", servers={})
    process = app.spawn("ask", "Hello", "--timeout", "0.2", "--json", stdin=subprocess.PIPE)
    assert process.wait() == 1
    assert json.load(process.stdout)["error"]["kind"] == "timeout"


def test_call_takes_a_files_text_exactly(app):
    app.configure()
    text = '\ufeff{"a": 1}\r\n\0é\n\n'
    app.write("a=b.txt", text)
    app.write("latin.txt", "é".encode("latin-1"))
    app.run("call", "s", "echo", "--file", "text=a=b.txt", "--file", "zip=-", input="0042")
    assert "latin.txt, line 1" in app.run("call", "s", "echo", "--file", "text=latin.txt", code=2).stderr
    assert app.ran() == [("echo", {"text": text, "zip": "0042"})]
