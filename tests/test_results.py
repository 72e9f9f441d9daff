"""A model gets all the data of a result, each piece once. Nobody gets base64 for text."""

import base64
import json
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.backend import ScriptedBackend

pytestmark = pytest.mark.anyio


def encoded(content):
    return base64.b64encode(content).decode()


def text(value):
    return {"type": "text", "text": value}


def blob(mime_type, content):
    return {"type": "resource", "resource": {"uri": "x://y", "mimeType": mime_type, "blob": encoded(content)}}


def result(structured, *blocks):
    return {"content": list(blocks), "structuredContent": structured}


PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 3 + b"\0"
PNG = encoded(PICTURE)
IMAGE = {"type": "image", "mimeType": "image/png", "data": PNG}
NOTE = "[image/png, 777 bytes]"
LONG = "A long page. " * 10
CURSOR = encoded(bytes(range(200)))
SUMMARISED = result({"projects": ["ant", "bee"]}, text("Found 2 projects."))
CSV = blob("text/csv", "city\nTromsø".encode())


async def told(app, results):
    """What the model gets for each result."""
    app.configure()
    backend = ScriptedBackend([("s__give", {"result": given}) for given in results], "Done.")
    async with backend.client() as client:
        await client.ask("go")
    return backend.requests[-1].messages[2:]


async def check_texts(app, cases):
    outputs = await told(app, [given for given, _ in cases])
    assert [output.text for output in outputs] == [expected for _, expected in cases]
    return outputs


async def test_the_model_gets_structured_content_that_the_text_lacks(app):
    cases = [
        (SUMMARISED, 'Found 2 projects.\n{"projects":["ant","bee"]}'),
        (SUMMARISED | {"isError": True}, 'The tool failed: Found 2 projects.\n{"projects":["ant","bee"]}'),
        (result({"passed": 2, "failed": 0}, text("2 of 20")), '2 of 20\n{"passed":2,"failed":0}'),
        (result({"page": LONG, "next": 2}, text(LONG)), LONG + '\n{"page":"[the text above]","next":2}'),
        (result({"cursor": CURSOR}, text("More.")), f'More.\n{{"cursor":"{CURSOR}"}}'),
    ]
    await check_texts(app, cases)


async def test_structured_content_that_repeats_the_text_is_left_out(app):
    cases = [
        (result({"a": "é", "b": 2}, text('{"b": 2.0, "a": "\\u00e9"}')), '{"b": 2.0, "a": "\\u00e9"}'),
        (result({"a": 1, "b": 2}, text('Found:\n{"a": 1, "b": 2}')), 'Found:\n{"a": 1, "b": 2}'),
        (result({"content": "Hello"}, text("Hello")), "Hello"),
        (result({"result": 42}, text("42")), "42"),
        (result({"result": ["7", {"a": 1}]}, text("7"), text('{"a": 1}')), '7\n{"a": 1}'),
        (result({}, text("Done")), "Done"),
    ]
    await check_texts(app, cases)


async def test_a_blob_is_text_only_if_it_says_so_and_is(app):
    cases = [
        ({"content": [CSV]}, "city\nTromsø"),
        (result({"content": [CSV]}, CSV), "city\nTromsø"),
        ({"content": [blob("text/plain; charset=latin-1", b"\xf8")]}, "ø"),
        ({"content": [blob("application/ld+json", b"[1]")]}, "[1]"),
        ({"content": [blob("text/plain", b"\xff\xfe\xfd")]}, "[text/plain, 3 bytes]"),
        ({"content": [blob("text/plain", b"\0\1\2")]}, "[text/plain, 3 bytes]"),
        ({"content": [blob("text/plain; charset=hex", b"abc")]}, "[text/plain; charset=hex, 3 bytes]"),
        ({"content": [blob("application/pdf", b"PDF")]}, "[application/pdf, 3 bytes]"),
    ]
    await check_texts(app, cases)


async def test_a_picture_reaches_the_model_once_and_as_a_picture_wherever_it_is(app):
    results = [
        result({"content": [IMAGE]}, IMAGE),
        result({"shot": PNG, "width": 3}, text("Taken."), IMAGE),
        result({"shot": IMAGE}, text(json.dumps({"shot": IMAGE}))),
        result({"shot": PNG}, text("Taken.")),
        result({"shot": f"data:image/png;base64,{PNG}"}),
        {"content": [IMAGE | {"type": "blob"}]},
    ]
    for given, output in zip(results, await told(app, results), strict=True):
        assert PNG[:40] not in output.text, given
        assert NOTE in output.text, given
        assert [image.data for image in output.images] == [PNG], given


def call(app, given):
    return app.run("call", "s", "give", "--args", json.dumps({"result": given}))


def test_call_keeps_its_output_and_says_when_json_has_more(app):
    app.configure()
    done = call(app, SUMMARISED)
    assert done.stdout == "Found 2 projects.\n"
    assert "--json" in done.stderr
    assert call(app, result({"result": 42}, text("42"))).stderr == ""


def test_call_prints_a_path_in_place_of_the_base64_in_structured_content(app):
    app.configure()
    printed = json.loads(call(app, result({"shot": PNG, "width": 3})).stdout)
    assert Path(printed["shot"]).read_bytes() == PICTURE


def test_a_later_run_sends_the_same_results(app):
    calls = [("s__give", {"result": SUMMARISED}), ("s__give", {"result": result({"b": 1, "a": PNG}, CSV)})]
    model = app.configure(calls, "Done.")
    first = app.ask("go", yes=True)
    app.run("ask", "again", "--resume", first.conversation, "--yes")
    before = model.requests[1]["messages"]
    assert model.requests[2]["messages"][: len(before)] == before


@pytest.mark.timeout(400)
def test_the_filesystem_servers_media_is_a_file_for_call_and_a_note_in_a_batch(app):
    program = tools.node_bin() / "mcp-server-filesystem"
    app.configure(servers={"s": {"command": str(program), "args": [str(app.folder)]}})
    path = str(app.write("a.png", PICTURE))
    done = app.run("call", "s", "read_media_file", f"path={path}")
    assert Path(done.stdout.strip()).read_bytes() == PICTURE
    assert done.stderr == ""
    app.write("rows.jsonl", json.dumps({"server": "s", "tool": "read_media_file", "args": {"path": path}}))
    assert json.loads(app.run("batch", "rows.jsonl").stdout)["answer"] == NOTE
