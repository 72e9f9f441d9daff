"""How far a run has come."""

from collections import Counter

from msgspec import Struct, field

from mcphost.answers import Usage
from mcphost.errors import Failure, Kind


class Tally(Struct, kw_only=True):
    """It is kept up to date while the run goes on. The rows of an earlier run count too."""

    total: int
    ok: int = 0
    failures: Counter[Kind] = field(default_factory=Counter)
    earlier: int = 0  # rows that were finished before this run
    stuck: int = 0  # failed rows that cannot be retried without repeating a call
    usage: Usage = Usage()  # of this run alone
    stopped: Failure | None = None  # why the run ended early

    @property
    def failed(self) -> int:
        return self.failures.total()

    @property
    def finished(self) -> int:
        return self.ok + self.failed

    def count(self, kind: Kind | None) -> None:
        if kind is None:
            self.ok += 1
        else:
            self.failures[kind] += 1
