"""All that a caller may choose about a client."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from mcphost.errors import UsageError


class Options(Struct, frozen=True, kw_only=True):
    """Each field is the command's option of that name, and wins over the profile and the config."""

    config: str | Path | None = None
    demo: bool = False
    profile: str | None = None  # None is that of MCPHOST_PROFILE, and "" is none
    model: str | None = None
    system: str | None = None
    template: str | None = None  # for `ask` and `batch`
    schema: str | Path | None = None  # a file, for `ask` and `batch`
    max_steps: int | None = None
    max_cost: float | None = None  # US dollars, for all that the client asks of models
    servers: Sequence[str] = ()  # use only these: names, globs, or several with commas between
    no_tools: bool = False
    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    yes: bool = False
    require_servers: bool = True  # whether a question needs every server that is not `optional`

    def __post_init__(self) -> None:
        for name in ("servers", "allow", "deny"):
            if isinstance(getattr(self, name), str):
                raise UsageError(f"`{name}` takes a list. Put the string in square brackets.")
        if self.no_tools and self.servers:
            raise UsageError("--no-tools and --server cannot be used together. Leave one of them out.")
        if self.max_cost is not None and not 0 < self.max_cost < float("inf"):
            raise UsageError("--max-cost takes a number of US dollars above 0, like 0.50.")
