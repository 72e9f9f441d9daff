"""Options that several commands share, and how a command's function becomes a typer command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

from mcphost.cli import suggestions


class Common(NamedTuple):
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="Use this config file, also another host's JSON.")
    ] = None
    demo: Annotated[bool, typer.Option("--demo", help="Use the two bundled servers.")] = False
    verbose: Annotated[bool, typer.Option("--verbose", help="Show each call, the SDK's log and tracebacks.")] = False


class Asking(NamedTuple):
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="PROVIDER/MODEL", help="The model.")] = None
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="Add to the system prompt.")] = None
    max_steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most model requests for one question (50).")
    ] = None
    server: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", autocompletion=suggestions.servers, help="Use only this server. Repeatable."),
    ] = None
    allow: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Allow calls to SERVER:TOOL, with globs. Repeatable.")
    ] = None
    deny: Annotated[list[str] | None, typer.Option(metavar="RULE", help="Deny such calls. Repeatable.")] = None
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Allow every call that no deny or ask rule stops.")] = False


class Resuming(NamedTuple):
    latest: Annotated[bool, typer.Option("--continue", "-c", help="Go on with the last one in this folder.")] = False
    resume: Annotated[str | None, typer.Option(metavar="ID", help="Go on with a saved conversation.")] = None
    no_save: Annotated[bool, typer.Option("--no-save", help="Keep this conversation out of the history.")] = False


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Schema = Annotated[str | None, typer.Option(metavar="FILE", help="Make the answer JSON that meets this JSON Schema.")]
Project = Annotated[bool, typer.Option("--project", help="Edit ./mcphost.toml in place of your own config.")]
Server = Annotated[str, typer.Argument(metavar="SERVER", autocompletion=suggestions.servers, show_default=False)]
AnyServer = Annotated[str | None, typer.Argument(metavar="[SERVER]", autocompletion=suggestions.servers)]
Pairs = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", show_default=False)]
_GROUPS = (Common, Asking, Resuming)


def typer_command(function: Callable[..., Any]) -> Callable[..., None]:
    """Spread each group of options among the parameters, and run the function to an exit code if it is async."""
    own = inspect.signature(function).parameters
    groups = {name: parameter.annotation for name, parameter in own.items() if parameter.annotation in _GROUPS}

    def command(**values: Any) -> None:
        if not inspect.iscoroutinefunction(function):
            return
        from mcphost.cli.checks import check_start
        from mcphost.cli.running import run

        options = dict(values)
        for name, group in groups.items():
            values[name] = group(*(values.pop(field) for field in group._fields))

        async def work() -> Any:
            check_start(options)
            return await function(**values)

        raise typer.Exit(run(work, values["common"], as_json=values.get("as_json", False)))

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    for group in sorted(groups.values(), key=lambda group: group is Common):
        parameters += inspect.signature(group).parameters.values()
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__doc__ = function.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command
