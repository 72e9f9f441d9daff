"""A command that has sub-commands: `mcphost` itself, `history` and `approvals`."""

from collections.abc import Callable
from itertools import dropwhile
from typing import Any, NamedTuple

import typer
from typer.core import TyperGroup

from mcphost.cli.options import typer_callback, typer_command


class Group(NamedTuple):
    options: Callable[..., None]  # its docstring is the help, and its parameters may come before a sub-command
    commands: dict[str, Callable[..., Any]]  # the first one runs when none is named


class HandingOn(TyperGroup):
    """Hands the options before a sub-command on to it, as they were typed.

    So only the sub-command reads them: it adds up those that repeat, and refuses those that it does not take.
    The group declares an option to list it in its help, and to tell the option's value from a command's name.
    Typer does not export the types of these methods, hence `Any`.
    """

    ignore_unknown_options = True
    _words: list[str]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._words = list(args)
        _, left_over, _ = self.make_parser(ctx).parse_args(list(args))
        is_completing = ctx.resilient_parsing
        if not left_over and not is_completing:
            self._words.append(self._default(ctx))
        return super().parse_args(ctx, list(self._words))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        """`args` are the options that the group does not know, then the sub-command and its words."""
        from_the_name = list(dropwhile(_is_option, args))
        names_a_command = bool(from_the_name) and from_the_name[0] in self.list_commands(ctx)
        if _is_option(args[0]) and not names_a_command:
            if ctx.resilient_parsing:
                return None, None, []
            # In `--modle x`, the fault is the option. The default command says so, where we would blame the x.
            return super().resolve_command(ctx, [self._default(ctx), *self._words])
        before = self._words[: -len(from_the_name)]
        name, command, after = super().resolve_command(ctx, from_the_name)
        return name, command, before + after

    def _default(self, ctx: Any) -> str:
        return self.list_commands(ctx)[0]


def _is_option(word: str) -> bool:
    return word.startswith("-")


def new_app(**settings: Any) -> typer.Typer:
    """One that never loads rich."""
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        subcommand_metavar="[COMMAND] [ARGS]...",
        **settings,
    )


def build_command(name: str, definition: Callable[..., Any] | Group) -> Any:
    app = new_app(name=name, cls=HandingOn, add_completion=False)
    if isinstance(definition, Group):
        app.callback()(typer_callback(definition.options))
        for sub_name, function in definition.commands.items():
            app.command(sub_name)(typer_command(function))
    else:
        app.command(name)(typer_command(definition))
    return typer.main.get_command(app)
