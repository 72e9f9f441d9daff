"""A command that has sub-commands: `mcphost` itself, `history` and `approvals`."""

from collections.abc import Callable
from itertools import dropwhile
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from mcphost.cli.options import NO_ID, typer_callback, typer_command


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
        args = _with_resume_filled_in(self, args)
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


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _with_resume_filled_in(self, args))


def _with_resume_filled_in(command: Any, args: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a --resume with none is given `NO_ID`."""
    if "--resume" not in args:
        return args
    with_a_value = set()
    for parameter in command.params:
        if parameter.param_type_name == "option" and not parameter.is_flag:
            with_a_value.update(parameter.opts)
    words = list(args)
    position = 0
    while position < len(words) and words[position] != "--":
        word = words[position]
        if isinstance(command, TyperGroup) and not _is_option(word):
            break  # the rest is the sub-command's
        position += 1
        if word not in with_a_value:
            continue
        has_no_value = position == len(words) or _is_option(words[position])
        if word == "--resume" and has_no_value:
            words.insert(position, NO_ID)
        position += 1
    return words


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
        app.command(name, cls=_Command)(typer_command(definition))
    return typer.main.get_command(app)
