"""Putting the files of 0.1.0 back in a test's own home and working folder."""

import hashlib
import json
import os
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.model import Model

HERE = Path(__file__).parent
SERVER_COMMAND = "released-stub"
PROVIDERS = {"chat": "mock", "responses": "sealed"}  # by the API that each one speaks


def install_server(app, monkeypatch):
    """A grant holds for one launch and one tool definition, so neither may depend on the machine or the day."""
    stub = app.stub(tools_file=str(HERE / "tools.json"), probe="answer")
    script = app.root / "bin" / SERVER_COMMAND
    script.parent.mkdir()
    script.write_text(f"#!/bin/sh\nexec {shlex.join([stub['command'], *stub['args']])}\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)


def configure(app, *script, **settings):
    """Write the user's config. Returns the mock behind both providers."""
    model = app.serve(Model(*script))
    providers = {}
    for api, name in PROVIDERS.items():
        providers[name] = {"base_url": f"{model.url}/v1", "api": api}
    app.configure(servers={"s": {"command": SERVER_COMMAND}}, providers=providers, **settings)
    return model


def source(model, api):
    """How 0.1.0 marked the model that wrote a step, which alone gets the step's extras back."""
    identity = json.dumps([f"{model.url}/v1", api, "m"], separators=(",", ":"))
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def read(app, name):
    return (HERE / name).read_text(encoding="utf-8").replace("<FOLDER>", str(app.folder))


def read_dump(app, model, name):
    dump = read(app, name)
    for api in PROVIDERS:
        dump = dump.replace(f"<SOURCE:{api}>", source(model, api))
    return dump


def load(path, dump):
    """Returns the open database. Until it is closed, all of the dump is in its `-wal` file."""
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.executescript(dump)
    return database


def restore_store(app, model):
    load(app.home / "mcphost.db", read_dump(app, model, "store.sql")).close()
    shutil.copytree(HERE / "files", app.home / "files")
    shutil.copy(HERE / "project.toml", app.folder / "mcphost.toml")


def restore_batch(app, model, stop):
    """`stop` is "interrupted" for Ctrl-C, or "killed" for kill -9."""
    shutil.copy(HERE / "batch/in.jsonl", app.folder / "in.jsonl")
    shutil.copy(HERE / f"batch/{stop}.jsonl", app.folder / "out.jsonl")
    dump = read_dump(app, model, f"batch/{stop}.sql")
    journal = app.folder / "out.jsonl.journal"
    if stop == "interrupted":
        load(journal, dump).close()
        return
    # A copy of an open database is what a kill leaves. A run this short had merged none of its log.
    original = app.root / "open.journal"
    with closing(load(original, dump)):
        shutil.copy(original, journal)
        shutil.copy(f"{original}-wal", f"{journal}-wal")
