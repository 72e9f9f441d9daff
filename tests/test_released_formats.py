"""A store and half-done batches that 0.1.0 wrote still open whole.

These tests go through the command alone, so that they hold whatever becomes of the code and the formats behind it.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.released import restore
from tests.support.batch import records
from tests.support.model import results

# Each conversation, with words that only it holds.
CONVERSATIONS = {
    "picture": "PLAÎT noted",
    "outcomes": "fortunes",
    "repair": "teal",
    "completions": "apples",
    "responses": "pears",
    "compacted": "lisbon",
    "own_tools": "haystack",
    "killed": "invoice",
}
UP = "\x1b[A"


@pytest.fixture(autouse=True)
def server(app, monkeypatch):
    restore.install_server(app, monkeypatch)


def open_store(app, *script, **settings):
    model = restore.configure(app, *script, **settings)
    restore.restore_store(app, model)
    return model


def old_export(app, name):
    return json.loads(restore.read(app, f"expected/{name}.json"))


def id_of(app, name):
    return old_export(app, name)["conversation"]


def for_each_conversation(command):
    """The commands run at once, which is quicker and also makes them race to upgrade the store."""
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(command, CONVERSATIONS)
        return dict(zip(CONVERSATIONS, outputs, strict=True))


def with_keys_of(old, new):
    """`new` without the keys that were added after `old` was written."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [with_keys_of(before, after) for before, after in zip(old, new, strict=True)]
    return new


def resume(app, name, **settings):
    """Ask one more question in an old conversation. Returns the request that the model got."""
    model = open_store(app, "Welcome back.", **settings)
    done = app.run("ask", "Where were we?", "--resume", id_of(app, name), "--yes")
    assert done.stdout == "Welcome back.\n"
    assert app.ran() == []
    return model.requests[0]


def said(request):
    """The text of each question and answer in a request, on either API."""
    texts = []
    for message in request.get("messages") or request["input"]:
        if message.get("role") not in ("user", "assistant"):
            continue
        content = message["content"]
        if isinstance(content, list):
            texts.append(content[0]["text"])
        elif content:
            texts.append(content)
    return texts


def said_before(app, name):
    return [message["text"] for message in old_export(app, name)["messages"] if message.get("text")]


# Looking at the store


def test_every_conversation_is_listed(app):
    open_store(app)
    old = json.loads(restore.read(app, "expected/history.json"))
    assert with_keys_of(old, app.json("history")) == old


def test_every_conversation_is_found_by_its_words(app):
    open_store(app)
    searches = for_each_conversation(lambda name: app.json("history", "search", *CONVERSATIONS[name].split()))
    for name, found in searches.items():
        assert [entry["id"] for entry in found] == [id_of(app, name)]


def test_every_conversation_is_shown_as_it_was(app):
    open_store(app)
    shown = for_each_conversation(lambda name: app.run("history", "show", id_of(app, name)).stdout)
    for name, text in shown.items():
        assert text == restore.read(app, f"expected/{name}.md")


def test_every_conversation_is_exported_as_it_was(app):
    open_store(app)
    exports = for_each_conversation(lambda name: app.json("history", "export", id_of(app, name)))
    for name, new in exports.items():
        old = old_export(app, name)
        assert with_keys_of(old, new) == old


def test_the_audit_log_keeps_its_rows(app):
    open_store(app)
    old = records(restore.read(app, "expected/audit.jsonl"))
    assert with_keys_of(old, records(app.run("audit", "--json").stdout)) == old


def test_the_audit_log_is_pruned_and_takes_new_rows(app):
    open_store(app)
    old = app.audit()
    app.run("audit", "--prune", old[8]["time"][:19] + "Z")
    app.run("call", "s", "add", "a=7", "b=8")
    *kept, new = app.audit()
    assert kept == old[8:]
    assert new["arguments"] == {"a": 7, "b": 8}


def test_a_saved_file_stays_until_its_conversation_is_deleted(app):
    open_store(app)
    [saved] = (app.home / "files" / id_of(app, "picture")).iterdir()
    app.run("history", "delete", id_of(app, "repair"))
    assert saved.read_text() == "High tide at noon.\n"
    app.run("history", "delete", id_of(app, "picture"))
    assert not saved.exists()


# Going on with a conversation


def test_a_resumed_conversation_keeps_its_image(app):
    request = resume(app, "picture")
    assert said(request) == [*said_before(app, "picture"), "Where were we?"]
    [image] = old_export(app, "picture")["messages"][0]["images"]
    assert f"data:image/png;base64,{image['data']}" in json.dumps(request)


def test_a_resumed_conversation_keeps_the_outcome_of_each_call(app):
    request = resume(app, "outcomes")
    ok, failed, denied, _image, malformed, unknown = results(request)
    assert ok == "42"
    assert "it broke" in failed
    assert "denied" in denied
    assert '{"a": oops' in malformed
    assert "unknown" in unknown
    assert said(request)[-2:] == ["Mixed fortunes.", "Where were we?"]


def test_a_resumed_conversation_keeps_its_repair_and_takes_new_steps(app):
    expected = [*said_before(app, "repair"), "Where were we?"]
    assert said(resume(app, "repair")) == expected
    saved = app.json("history", "export", id_of(app, "repair"))["messages"]
    assert [message["text"] for message in saved] == [*expected, "Welcome back."]


def test_a_model_gets_its_own_extras_back_on_chat_completions(app):
    request = resume(app, "completions")
    assert said(request) == ["Count the apples", "Three apples.", "Where were we?"]
    [asking] = [message for message in request["messages"] if "tool_calls" in message]
    assert asking["reasoning_content"] == "Small sums first."
    assert asking["reasoning_details"] == [{"type": "reasoning.encrypted", "data": "sealed-details"}]
    assert asking["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "sealed-signature"}}


def test_a_model_gets_its_own_extras_back_on_responses(app):
    request = resume(app, "responses")
    assert said(request) == ["Count the pears", "Seven pears.", "Where were we?"]
    assert results(request) == ["7"]
    sealed = [item["encrypted_content"] for item in request["input"] if item["type"] == "reasoning"]
    assert sealed == ["sealed14", "sealed15"]


def test_a_compacted_conversation_goes_on_from_its_summary(app):
    request = resume(app, "compacted")
    assert "The user plans a trip to Portugal." in said(request)[0]
    assert said(request)[-3:] == ["How do I get around?", "Take the tram.", "Where were we?"]
    assert "Lisbon" not in json.dumps(request)


def test_a_found_tool_and_a_numbered_result_are_still_within_reach(app):
    script = [[("s__big", {"size": 2}), ("read_result", {"id": 5})], "Welcome back."]
    model = open_store(app, *script, tool_search="on")
    app.run("ask", "Where were we?", "--resume", id_of(app, "own_tools"), "--yes")
    found, big, read, called_again, read_again = results(model.requests[-1])
    assert "s__big" in found
    assert "NEEDLE=7391" in read
    assert called_again == "xNEEDLE=7391y"
    assert big in read_again


def test_the_call_in_flight_is_named_unknown_and_not_repeated(app):
    model = open_store(app, [("s__slow_write", {"seconds": 60, "path": "invoice"})], "I will check.")
    done = app.run("chat", "--continue", "--yes", input="Go on\n", code=4)
    assert "s:slow_write was under way" in done.stderr
    finished, in_flight, never_sent = results(model.requests[0])
    assert finished == "11"
    assert in_flight.startswith("Outcome unknown")
    assert never_sent.startswith("Not run")
    assert app.ran() == []


# What else was remembered


def test_the_grant_still_allows_its_tool_and_no_other(app):
    open_store(app, [("s__write", {"path": "new"}), ("s__echo", {})], "Done.", model="mock/m")
    app.run("ask", "Write", code=4)
    assert app.ran() == [("write", {"path": "new"})]


def test_the_project_is_still_trusted(app):
    model = open_store(app, "Aye.", model="mock/m")
    app.run("ask", "Who are you?")
    assert "harbour master" in model.requests[0]["messages"][0]["content"]


def test_the_chat_offers_the_model_that_was_chosen_last(app):
    open_store(app)
    app.terminal().see("[mock/m]")


def test_a_server_that_is_known_to_be_legacy_is_not_probed(app):
    open_store(app)
    assert app.run("call", "s", "add", "a=1", "b=2").stdout == "3\n"
    assert app.ledger("probed") == []


def test_tab_completes_the_remembered_tools(app):
    open_store(app)
    done = app.run(_MCPHOST_COMPLETE="complete_bash", COMP_WORDS="mcphost call s sl", COMP_CWORD="3")
    assert done.stdout.split() == ["slow_write"]


def test_typed_lines_come_back_with_up(app):
    open_store(app, model="mock/m")
    chat = app.terminal()
    chat.idle()
    for line in ["Send the invoice", "How do I get around?", "/compact", "Where should I travel?", "/last"]:
        chat.keys(UP)
        chat.at(f"> {line}")


# Going on with a batch

BATCH = ["batch", "in.jsonl", "-o", "out.jsonl", "--model", "mock/m", "--yes"]


def write_once(request):
    """A model that calls a tool unless it is shown a result, so a lost step makes a call run twice."""
    if results(request):
        return "Finished later."
    return [("s__write", {"path": said(request)[0]})]


def open_batch(app, stop):
    model = restore.configure(app, write_once)
    restore.restore_batch(app, model, stop)
    return model


def output():
    return records(Path("out.jsonl").read_text())


def paths_written(app):
    return sorted(arguments.get("path", tool) for tool, arguments in app.ran())


@pytest.mark.parametrize("stop", ["interrupted", "killed"])
def test_a_half_done_batch_finishes_and_repeats_no_call(app, stop):
    model = open_batch(app, stop)
    finished_before = output()[:5]
    app.run(*BATCH, "--resume", code=5)
    assert [(record["id"], record["status"]) for record in output()] == [
        ("ok", "ok"),
        ("failed", "error"),
        ("denied", "denied"),
        ("direct-ok", "ok"),
        ("direct-failed", "error"),
        ("in-flight", "unknown"),
        ("ok-out-of-turn", "ok"),
        ("half-done", "ok"),
        ("direct-in-flight", "unknown"),
        ("not-begun", "ok"),
        ("direct-not-begun", "ok"),
    ]
    assert paths_written(app) == ["direct-not-begun", "not-begun"]
    assert {said(request)[0] for request in model.requests} == {"half-done", "not-begun"}
    assert with_keys_of(finished_before, output()[:5]) == finished_before
    half_done = output()[7]
    assert [call["arguments"] for call in half_done["tool_calls"]] == [{"path": "half-done"}]


def test_a_retry_of_an_old_batch_runs_only_the_failed_row_that_made_no_call(app):
    open_batch(app, "interrupted")
    app.run(*BATCH, "--retry-failed", code=5)
    assert paths_written(app) == ["denied", "direct-not-begun", "not-begun"]
