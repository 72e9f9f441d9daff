"""The values in a registry entry: the publisher's text, with the user's own in its blanks. All in config syntax."""

import re
from collections.abc import Awaitable, Callable

from msgspec import structs

from mcphost.errors import UsageError
from mcphost.secrets.names import sounds_secret
from mcphost.setup.registry import Input

Ask = Callable[[str, Input], Awaitable[str | None]]
"""Takes a variable's name and description. Returns its value in config syntax, or None if the user has none."""

_BRACES = re.compile(r"\$?\{(?P<name>[^{}]+)\}")
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)


class Inputs:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._filled: dict[str, str] = {}  # so that a blank that comes twice is asked for once

    async def arguments(self, inputs: list[Input] | None) -> list[str]:
        words: list[str] = []
        for wanted in inputs or ():
            value = await self.value(wanted)
            if value is None:
                continue
            if wanted.type == "named" and wanted.name:
                words.append(literal(wanted.name))
            if value:
                words.append(value)
        return words

    async def table(self, inputs: list[Input] | None, *, is_http: bool = False) -> dict[str, str]:
        table = {}
        for wanted in inputs or ():
            value = await self.value(wanted, is_http=is_http)
            if value is not None:
                table[wanted.name] = value
        return table

    async def value(self, wanted: Input, *, is_http: bool = False) -> str | None:
        """None if the input is to be left out. `is_http` marks a URL or a header."""
        if wanted.value is not None:
            return await self._fill_in(wanted.value, wanted, is_http=is_http)
        answer = await self._ask(wanted.value_hint or wanted.name, wanted)
        if answer is not None:
            return answer
        if wanted.default and wanted.is_required:
            return literal(wanted.default)
        return None

    async def _fill_in(self, template: str, wanted: Input, *, is_http: bool) -> str | None:
        """The template with a value in each blank. None if one of them has no value."""
        declared = wanted.variables or {}
        text = ""
        copied = 0
        for braces in _BRACES.finditer(template):
            name = braces["name"]
            if name in declared:
                value = await self._variable(name, declared[name], wanted)
            elif _is_a_blank(braces, wanted, is_http=is_http):
                value = await self._undeclared(braces, wanted)
            else:
                continue
            if value is None:
                return None
            text += literal(template[copied : braces.start()]) + value
            copied = braces.end()
        return text + literal(template[copied:])

    async def _variable(self, name: str, variable: Input, within: Input) -> str | None:
        if name in self._filled:
            return self._filled[name]
        wanted = structs.replace(
            variable,
            name=name,
            description=variable.description or within.description,
            is_required=within.is_required or variable.is_required or variable.default is not None,
            is_secret=within.is_secret or variable.is_secret,
        )
        value = await self.value(wanted)
        if value is not None:
            self._filled[name] = value
        return value

    async def _undeclared(self, braces: re.Match[str], within: Input) -> str | None:
        name = braces["name"]
        is_secret = sounds_secret(name)
        if not braces[0].startswith("$"):
            return await self._variable(name, Input(is_required=True, is_secret=is_secret), within)
        # This looks like one of the user's own variables, which only the user may hand over.
        value = await self._variable(name, Input(is_secret=is_secret), structs.replace(within, is_required=False))
        if value is None and within.is_required:
            raise UsageError(
                f"The entry needs a value for {braces[0]}. Give it with --env {name}=VALUE,"
                f" or with --env {name} to hand over your own variable."
            )
        return value


def _is_a_blank(braces: re.Match[str], within: Input, *, is_http: bool) -> bool:
    """The schema has braces stay as text if no variable is declared. But many publishers forget to declare theirs."""
    name = braces["name"]
    if not _NAME.fullmatch(name):
        return False
    if is_http or within.is_secret or sounds_secret(name):
        return True
    return within.value == f"{{{name}}}"


def literal(text: str) -> str:
    """A publisher's text must not reach for the user's variables."""
    return text.replace("${", "$${")
