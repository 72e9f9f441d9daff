"""All that a caller may choose about a batch."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.schema.validation import require_usable


class BatchOptions(Struct, frozen=True, kw_only=True):
    """Each field is the command's option of that name."""

    output: str | Path | None = None  # None is standard output
    template: str | None = None
    attach: Sequence[str] = ()
    format: str | None = None
    schema: Json | None = None
    shard: str | None = None
    limit: int | None = None
    jobs: int = 1
    timeout: float | None = None
    max_failures: int | None = None
    resume: bool = False
    retry_failed: bool = False
    repeat_calls: bool = False
    overwrite: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise UsageError("`jobs` must be 1 or more.")
        if self.limit is not None and self.limit < 1:
            raise UsageError("`limit` must be 1 or more.")
        if isinstance(self.attach, str):
            raise UsageError("`attach` takes a list. Put the string in square brackets.")
        require_usable(self.schema)

    @property
    def resumes(self) -> bool:
        return self.resume or self.retry_failed or self.repeat_calls
