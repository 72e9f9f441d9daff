"""A rule as it is written, to one that can be matched. `calls/rules` does the matching."""

from typing import Literal

from mcphost.config.settings import Rule, RuleSettings, Scalar
from mcphost.config.variables import expand
from mcphost.data import dumps
from mcphost.errors import ConfigError

Action = Literal["deny", "ask", "allow"]


def parse_rule(action: Action, written: str | RuleSettings, origin: str) -> Rule:
    if isinstance(written, str):
        written = RuleSettings(written)
    text = written.tool
    if written.args:
        text = f"{written.tool} {dumps(written.args)}"
    try:
        server, tool = _server_and_tool(expand(written.tool))
        if action == "allow" and "*" in written.args:
            raise ConfigError('only `deny` and `ask` take the key "*". Name each argument')
        args = {key: _patterns(value) for key, value in written.args.items()}
    except ConfigError as error:
        raise ConfigError(f"{origin}: in the {action} rule '{text}', {error}.") from None
    return Rule(action, server, tool, args, text, origin)


def _server_and_tool(text: str) -> tuple[str, str]:
    server, _, tool = text.partition(":")
    if not (server and tool):
        raise ConfigError(f"a rule is SERVER:TOOL, like '{server or '*'}:*' or '*:{tool or server or '*'}'")
    return server.strip(), tool.strip()


def _patterns(written: Scalar | list[Scalar]) -> list[Scalar]:
    if not isinstance(written, list):
        written = [written]
    return [_expanded(pattern) for pattern in written]


def _expanded(pattern: Scalar) -> Scalar:
    if isinstance(pattern, str):
        return expand(pattern)
    return pattern
