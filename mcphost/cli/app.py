"""The table of commands, and the way from the words on the command line to one of them.

Help and Tab completion load a command's module too. So it imports what is heavy inside the command.
"""

from importlib import import_module
from typing import Annotated, Any

import typer

from mcphost import __version__
from mcphost.cli.groups import Group, HandingOn, build_command, new_app
from mcphost.cli.options import Asking, Common, Resuming, typer_callback

# The sections of --help. Each command is given as MODULE:NAME, of a function or a `Group`.
SECTIONS = {
    "Talk to a model": {
        "chat": "chat:chat",
        "ask": "ask:ask",
        "batch": "batch:batch",
        "join": "join:join",
    },
    "Use a server directly": {
        "call": "call:call",
        "tools": "offers:tools",
        "resources": "offers:resources",
        "prompts": "offers:prompts",
    },
    "Look after servers": {
        "servers": "servers:servers",
        "logs": "servers:logs",
        "stop": "servers:stop",
        "login": "servers:login",
        "logout": "servers:logout",
    },
    "Set up": {
        "add": "entries:add",
        "remove": "entries:remove",
        "enable": "config:enable",
        "disable": "config:disable",
        "import": "entries:import_servers",
        "search": "entries:search",
        "config": "config:config",
        "profiles": "profiles:profiles",
        "doctor": "setup:doctor",
        "trust": "setup:trust",
        "models": "setup:models",
    },
    "Records": {
        "history": "history:history",
        "usage": "usage:usage",
        "audit": "audit:audit",
        "approvals": "approvals:approvals",
    },
}
COMMANDS: dict[str, str] = {}
for _section in SECTIONS.values():
    COMMANDS.update(_section)


def definition_of(name: str) -> Any:
    module, attribute = COMMANDS[name].split(":")
    return getattr(import_module(f"mcphost.cli.{module}"), attribute)


def _summary(name: str) -> str:
    definition = definition_of(name)
    if isinstance(definition, Group):
        definition = definition.options
    first_line, _, _ = str(definition.__doc__).partition("\n")
    return first_line


class _Root(HandingOn):
    """Builds a command only when it is needed, which saves each run 25 ms."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in COMMANDS:
            return build_command(cmd_name, definition_of(cmd_name))
        if ctx.resilient_parsing:
            return None
        if " " in cmd_name:
            ctx.fail(f"No such command {cmd_name!r}. To ask a question, write: mcphost ask 'your question'")
        for name in COMMANDS:  # typer looks among the added ones for "Did you mean"
            self.add_command(self.get_command(ctx, name))
        return None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), _summary(name)) for name in names])


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mcphost {__version__}")
        raise typer.Exit


def _root_options(
    common: Common,
    asking: Asking,
    resuming: Resuming,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """A command-line MCP host: chat, one-shot calls and batch queries, with approvals.

    With no command, it opens the chat. Try `mcphost --demo`. The options below may also come after a command that
    takes them. `mcphost COMMAND --help` lists all of a command's options.
    """


def _no_options() -> None:
    pass


def _root(words: list[str]) -> typer.Typer:
    """Where the command comes first, none of the root's options can be in use. Building them would only take time."""
    may_have_options = not words or words[0] not in COMMANDS
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = new_app(cls=_Root, context_settings=settings, add_completion=may_have_options)
    if may_have_options:
        app.callback()(typer_callback(_root_options))
    else:
        app.callback()(_no_options)
    return app


def run(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    app = _root(words)
    try:
        app(words, prog_name="mcphost")
    except SystemExit as end:
        if isinstance(end.__context__, typer.TyperException):
            _after_refusal(words, end.__context__)
        return int(end.code or 0)
    return 0


def _after_refusal(words: list[str], refusal: typer.TyperException) -> None:
    """Typer has printed why it cannot read the words."""
    from mcphost.terminal.plain import note, out_json

    if "--json" in words:
        out_json({"error": {"kind": "usage", "message": refusal.format_message()}})
    context = getattr(refusal, "ctx", None)
    if context and context.info_name == "add" and "--" not in words:
        note("If the option is the server's, put -- before its command: mcphost add NAME -- COMMAND ...")
