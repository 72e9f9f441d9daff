"""What a script is given, and what it leaves for the user."""

import base64

import pytest

from mcphost.agent.scripts import literals
from tests.test_scripts import told

pytestmark = pytest.mark.anyio


async def test_data_is_also_read_from_a_python_literal(app, monkeypatch, recwarn):
    app.configure()
    monkeypatch.setattr(literals, "MAX_LENGTH", 20_000)
    rows = [{"id": 1, "note": "it's late", "x": None, "paid": True}]
    expected = {
        f"\n{rows}\n": rows,
        "{'pair': (1, -2.5)}": {"pair": [1, -2.5]},
        r"['\d']": [r"\d"],
        "'no list'": None,
        "[INFO] started": None,
        "[len('a')]": None,
        "[b'bytes']": None,
        "{[]: 1}": None,
        "[" * 5000: None,
        "[" + "-" * 10_000 + "1]": None,
        str(["a" * 20_000]): None,
    }
    encoded = [base64.b64encode(text.encode()) for text in expected]  # the interpreter refuses so deep a script
    code = f"""
import base64
for text in {encoded}:
    block = {{"type": "text", "text": base64.b64decode(text).decode()}}
    print((await call("s:give", {{"result": {{"content": [block]}}}}))["data"])
"""
    (text,) = await told(code)
    assert text.splitlines()[:-1] == [str(data) for data in expected.values()]
    assert not [warning for warning in recwarn if "escape" in str(warning.message)]
