"""Closed and full streams, odd folders and absurd numbers each get one clear line."""

import os
import subprocess
import sys

import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

from mcphost import files
from mcphost.cli.app import COMMANDS

needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def shell(app, line, **options):
    app.configure("Hi.")
    command = ["sh", "-c", f'exec "$0" {line}', app.command]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)


def only_line(done):
    (line,) = (line for line in done.stderr.splitlines() if "is still starting" not in line)
    return line


def test_every_command_refuses_a_closed_stdout(app):
    for words in [*COMMANDS, "--help", "--version", "call s write"]:
        done = shell(app, f"{words} >&-")
        assert done.returncode == 2
        assert "Standard output is closed" in only_line(done)
    assert app.ran() == []


@pytest.mark.parametrize("closed", ["<&-", "2>&-", "<&- 2>&-"])
def test_a_command_works_without_stdin_or_stderr(app, closed):
    done = shell(app, f"ask hello --verbose {closed}")
    assert done.returncode == 0
    assert done.stdout == "Hi.\n"


def test_an_error_is_neither_misplaced_nor_hidden_when_stderr_is_closed(app):
    done = shell(app, "call s fail 2>&-")
    assert done.returncode == 1
    assert done.stdout == ""
    assert app.audit()[0]["outcome"] == "error"


@needs_dev_full
@pytest.mark.parametrize("words", ["--help", "--version", "tools --json", "call s big size=100000", "ask hello"])
def test_a_full_stdout_is_an_error(app, words):
    done = shell(app, f"{words} >/dev/full")
    assert done.returncode == 1
    assert "Cannot write to standard output: No space left" in only_line(done)


@needs_dev_full
@pytest.mark.parametrize("stream", ["1", "2"])
def test_a_full_stream_does_not_hide_an_unknown_outcome(app, stream):
    assert shell(app, f"call s crash --json {stream}>/dev/full").returncode == 5


def test_a_folder_whose_name_is_not_utf8(app):
    os.mkdir(b"caf\xe9")
    done = shell(app, "ask hello", cwd=b"caf\xe9")
    assert done.returncode == 2
    assert "not UTF-8" in only_line(done)
    assert "caf\\xe9" in done.stderr


def test_a_folder_that_was_deleted(app):
    app.configure()
    app.folder.rmdir()
    assert "no longer exists" in only_line(app.run("call", "s", "pid", code=2))


@pytest.mark.parametrize("words", ["history --limit", "audit --limit", "logs s --lines", "tools --limit"])
def test_the_largest_number_works_and_a_larger_one_is_refused(app, words):
    app.configure()
    app.run(*words.split(), 2**63 - 1)
    refused = app.run(*words.split(), 10**20, code=2)
    assert f"{words.split()[-1]} is too large" in only_line(refused)


@pytest.mark.parametrize("system", ["linux", "darwin"])
@pytest.mark.parametrize("chosen", ["", "relative", "{root}/elsewhere"])
def test_the_folders_are_those_that_platformdirs_gives(app, monkeypatch, system, chosen):
    monkeypatch.delenv("MCPHOST_HOME")
    monkeypatch.setenv("XDG_CONFIG_HOME", chosen.format(root=app.root / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", chosen.format(root=app.root / "data"))
    monkeypatch.setattr(sys, "platform", system)
    usual = {"linux": Unix, "darwin": MacOS}[system]("mcphost")
    assert files.user_config() == usual.user_config_path / "config.toml"
    assert files.data_folder() == usual.user_data_path


def test_a_tilde_that_no_shell_has_expanded_is_the_home_folder(app):
    """A shell leaves one alone after @ or =."""
    app.configure("Hi.")
    (app.root / "arguments.json").write_text('{"a": 2, "b": 3}')
    (app.root / "rows.txt").write_text("Hello\n")
    conversation = app.ask("Hello").conversation

    assert app.run("call", "s", "add", "--args", "@~/arguments.json").stdout == "5\n"
    app.run("batch", "~/rows.txt", "--output=~/rows.jsonl")
    app.run("join", "~/rows.jsonl", "--output=~/rows.csv")
    assert "Hi." in (app.root / "rows.csv").read_text()
    app.run("history", "export", conversation, "--output=~/talk.md")
    assert "Hi." in (app.root / "talk.md").read_text()
