"""Options that several commands share, and how a command's function becomes a typer command."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NamedTuple

import typer

from mcphost.cli import suggestions


class Common(NamedTuple):
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this config file. It may be another host's JSON.")
    ] = None
    demo: Annotated[bool, typer.Option("--demo", help="Use the two bundled servers.")] = False
    verbose: Annotated[bool, typer.Option("--verbose", help="Show each call, the SDK's log and tracebacks.")] = False


class Asking(NamedTuple):
    profile: Annotated[
        str | None,
        typer.Option("--profile", "-p", metavar="NAME", autocompletion=suggestions.profiles, help="Use this profile."),
    ] = None
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="PROVIDER/MODEL", help="Use this model.")] = None
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="Add to the system prompt.")] = None
    max_steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most model requests for one question (50).")
    ] = None
    max_cost: Annotated[
        float | None, typer.Option(metavar="DOLLARS", help="Start no model request once this much is spent.")
    ] = None
    server: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            autocompletion=suggestions.servers,
            help="Use only these servers: a,b or 'git*'. Repeatable.",
        ),
    ] = None
    no_tools: Annotated[bool, typer.Option("--no-tools", help="Use no server, and offer no tool.")] = False
    allow: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Allow calls to SERVER:TOOL, with globs. Repeatable.")
    ] = None
    deny: Annotated[list[str] | None, typer.Option(metavar="RULE", help="Deny calls to SERVER:TOOL. Repeatable.")] = (
        None
    )
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Allow every call that no deny or ask rule stops.")] = False


NO_ID = "?"  # the value of a --resume that was given none


class Resuming(NamedTuple):
    latest: Annotated[bool, typer.Option("--continue", "-c", help="Resume this folder's last conversation.")] = False
    resume: Annotated[
        str | None, typer.Option(metavar="[ID]", help="Resume a saved conversation. With no ID, choose one.")
    ] = None
    no_save: Annotated[bool, typer.Option("--no-save", help="Keep this conversation out of the history.")] = False


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ErrorAsJson = Annotated[bool, typer.Option("--json", help="Print an error as JSON.")]
Schema = Annotated[str | None, typer.Option(metavar="FILE", help="Make the answer JSON that meets this JSON Schema.")]
Project = Annotated[bool, typer.Option("--project", help="Edit ./mcphost.toml in place of your own config.")]
Server = Annotated[str, typer.Argument(metavar="SERVER", autocompletion=suggestions.servers, show_default=False)]
AnyServer = Annotated[str | None, typer.Argument(metavar="[SERVER]", autocompletion=suggestions.servers)]
ToolName = Annotated[str, typer.Argument(metavar="TOOL", autocompletion=suggestions.tools, show_default=False)]
Pairs = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", show_default=False)]
_GROUPS = (Asking, Resuming, Common)  # in the order of --help


def typer_command(function: Callable[..., Awaitable[int | None]]) -> Callable[..., None]:
    """What typer calls for a command. It runs the function to an exit code."""

    def command(**values: Any) -> None:
        from mcphost.cli import quick_imports

        quick_imports.install()  # before anything that it is to speed up

        from mcphost.cli.checks import check_start
        from mcphost.cli.running import run

        arguments = _gather_groups(function, values)

        async def work() -> int | None:
            check_start(values)
            return await function(**arguments)

        code = run(work, arguments["common"], as_json=arguments.get("as_json", False))
        raise typer.Exit(code)

    _describe(command, like=function)
    return command


def typer_callback(function: Callable[..., None]) -> Callable[..., None]:
    """What typer calls before a sub-command. It only declares options, since the sub-command gets them."""

    def callback(**values: Any) -> None:
        pass

    _describe(callback, like=function)
    return callback


def _describe(wrapper: Callable[..., None], *, like: Callable[..., Any]) -> None:
    """Give `wrapper` the other function's help and parameters, with one parameter for each option of a group."""
    own = inspect.signature(like).parameters.values()
    parameters = [parameter for parameter in own if parameter.annotation not in _GROUPS]
    for group in _GROUPS:
        if any(parameter.annotation is group for parameter in own):
            parameters += inspect.signature(group).parameters.values()
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    wrapper.__doc__ = like.__doc__
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]


def _gather_groups(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    """The function's arguments, from the value of each single option."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation in _GROUPS:
            group = parameter.annotation
            arguments[name] = group(*(values[field] for field in group._fields))
        else:
            arguments[name] = values[name]
    return arguments
