"""Files and resources in a batch's rows, and a dry run of them."""

import base64
import json
import re
from pathlib import Path

import pytest

import mcphost
from tests.support.batch import records, run_batch

PNG = b"\x89PNG\r\n\x1a\n"
PRICES = {"prices": {"m": {"input": 2, "output": 10}}}


def pictures(request):
    found = re.findall(r"data:image/png;base64,([\w+/=]+)", json.dumps(request))
    return [base64.b64decode(data).removeprefix(PNG) for data in found]


def test_each_row_gets_its_own_file_as_it_is_when_the_row_runs(app):
    def reply(body):
        app.write("shots/b.png", PNG + b"changed")
        Path("shots/gone.png").unlink(missing_ok=True)
        return "Seen."

    model = app.configure(reply, servers={})
    for name in ("a", "b", "gone"):
        app.write(f"shots/{name}.png", PNG + name.encode())
    app.write("in.csv", "prompt,Shot\none,a\ntwo,gone\nthree,\nfour,b\n")
    run_batch("in.csv", attach=["shots/{shot}.png"], code=1)
    assert [pictures(request) for request in model.requests] == [[b"a"], [], [b"changed"]]
    assert "There is no file shots/gone.png" in records(Path("out.jsonl").read_text())[1]["error"]["message"]

    Path("shots/a.png").unlink()  # its row is done
    app.write("shots/gone.png", PNG + b"back")
    run_batch("in.csv", attach=["shots/{shot}.png"], retry_failed=True)
    assert pictures(model.requests[-1]) == [b"back"]
    with pytest.raises(mcphost.McphostError, match="has changed since this run began"):
        run_batch("in.csv", attach=["other/{shot}.png"], resume=True)


@pytest.mark.parametrize(
    ("cell", "attach", "message"),
    [
        ("missing.txt", "in/{file}", "line 3: There is no file in/missing.txt"),
        ("../secret.txt", "in/{file}", "line 3: the attachment in/../secret.txt leads out of in/"),
        ("a.png", "in/{file}", "line 3: .*in/a.png"),
        ("a.txt", "in/{fiel}", "line 2: the field 'fiel' of --attach is missing. Did you mean 'file'"),
    ],
)
def test_a_wrong_attachment_stops_the_run_before_any_row(app, cell, attach, message):
    model = app.configure("Seen.", servers={}, provider={"vision": False})
    for name in ("in/a.txt", "secret.txt"):
        app.write(name, "text")
    app.write("in/a.png", PNG)
    app.write("in.csv", f"prompt,file\none,a.txt\ntwo,{cell}\n")
    with pytest.raises(mcphost.McphostError, match=message):
        run_batch("in.csv", attach=[attach])
    assert model.requests == []
    assert not Path("out.jsonl").exists()


def test_a_resource_is_read_through_the_gate(app):
    model = app.configure("Seen.", servers={"maths": app.modern()})
    app.write("in.csv", "prompt,city\nWhere?,Lisbon\n")
    run_batch("in.csv", attach=["maths:city://{city}"])
    assert '<attachment name="maths:city://Lisbon">' in model.requests[0]["messages"][1]["content"]
    assert [entry["arguments"] for entry in app.audit()] == [{"uri": "city://Lisbon"}]


def test_a_dry_run_prints_and_estimates_what_is_left_and_touches_nothing(app):
    model = app.configure("Seen.", provider=PRICES)
    app.write("notes.txt", "A line of notes. " * 400)
    app.write("in.csv", "title\nEmma\nPersuasion\nSanditon\n")
    run_batch("in.csv", "out.csv", template="Sum up {title}", attach=["notes.txt"], limit=1)
    real_tokens = len(json.dumps(model.requests[0])) / 4
    before = {path: path.read_bytes() for path in Path().glob("out.*")}
    command = ["batch", "in.csv", "--template", "Sum up {title}", "-a", "notes.txt", "-o", "out.csv", "--dry-run"]

    whole = app.run(*command)
    assert whole.stdout.count("Sum up") == 3
    tokens, cost = re.search(r"3 questions: about ([\d,]+) input tokens.*\$([\d.]+)", whole.stderr).groups()
    tokens = int(tokens.replace(",", ""))
    assert 3 * real_tokens < tokens < 5 * real_tokens
    assert float(cost) == pytest.approx(tokens * 2 / 10**6, abs=0.0001)
    rest = app.run(*command, "--resume", "--limit", "1")
    assert rest.stdout == '--- row "2"\nSum up Persuasion\n[with notes.txt]\n'
    assert len(model.requests) == 1
    assert {path: path.read_bytes() for path in Path().glob("out.*")} == before
