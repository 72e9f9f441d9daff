"""The table of commands, and the way from the words on the command line to one of them."""

import os
from importlib import import_module
from typing import Annotated

import typer

from mcphost import __version__
from mcphost.cli.options import Common, typer_command

# Each command with its module and function.
COMMANDS = {
    "chat": "talk:chat",
    "ask": "talk:ask",
    "batch": "batch:batch",
    "call": "tools:call",
    "tools": "tools:tools",
    "resources": "tools:resources",
    "prompts": "tools:prompts",
    "servers": "servers:servers",
    "logs": "servers:logs",
    "stop": "servers:stop",
    "login": "servers:login",
    "logout": "servers:logout",
    "add": "setup:add",
    "remove": "setup:remove",
    "import": "setup:import_servers",
    "search": "setup:search",
    "doctor": "setup:doctor",
    "trust": "setup:trust",
    "models": "setup:models",
    "history": "records:history",
    "audit": "records:audit",
    "approvals": "records:approvals",
}
_OWN_FLAGS = {"--help", "-h", "--version", "--install-completion", "--show-completion"}
_TAKE_A_VALUE = {"--config", "--model", "-m", "--system", "--max-steps", "--server", "--allow", "--deny", "--resume"}


def _version(wanted: bool) -> None:
    if wanted:
        print(f"mcphost {__version__}")
        raise typer.Exit


def _root(
    common: Common,
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """A command-line MCP host: chat, one-shot calls and batch queries, with approvals.

    With no command, it opens the chat, and takes its options, such as --model. Try `mcphost --demo`.
    """


def build(only: str | None = None) -> typer.Typer:
    """With `only`, just that command is loaded, which saves each run 25 ms."""
    app = typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        add_completion=only is None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(typer_command(_root))
    for name, place in COMMANDS.items():
        if only in (None, name):
            module, function = place.split(":")
            app.command(name)(typer_command(getattr(import_module(f"mcphost.cli.{module}"), function)))
    return app


def command_first(words: list[str]) -> list[str]:
    """Options may come before the command, and no command means the chat."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        if words[at] in _OWN_FLAGS:
            return words[at:]
        at += 2 if words[at] in _TAKE_A_VALUE else 1
    return [words[at], *words[:at], *words[at + 1 :]] if at < len(words) else ["chat", *words]


def _after_refusal(words: list[str], message: str) -> None:
    from mcphost.terminal.plain import note, out_json

    if "--json" in words:
        out_json({"error": {"kind": "usage", "message": message}})
    if " " in words[0]:
        note("To ask a question, write: mcphost ask 'your question'")
    elif words[0] == "add" and "--" not in words:
        note("If the option is the server's, put -- before its command: mcphost add NAME -- COMMAND ...")


def run(words: list[str]) -> int:
    words = command_first([*words[1:], "--help"] if words[:1] == ["help"] else words)
    completing = "_MCPHOST_COMPLETE" in os.environ
    try:
        build(words[0] if words[0] in COMMANDS and not completing else None)(words, prog_name="mcphost")
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else int(bool(end.code))
        if code == 2 and isinstance(refusal := end.__context__, typer.TyperException):
            _after_refusal(words, refusal.format_message())
        return code
    return 0
