"""Rows that fail alike, one after another. That is more likely the run's fault than theirs."""

import re

from mcphost.errors import Failure

_REFUSALS_BEFORE_A_TEST = 5
_FAILURES_FROM_THE_START = 10
_WORD_WITH_A_DIGIT = re.compile(r"\S*\d\S*")  # such as the id of a request


class Streak:
    def __init__(self) -> None:
        self.rows: list[int] = []
        self._likeness: tuple[str, str] | None = None
        self._rows_seen = 0

    def add(self, row: int, failure: Failure | None) -> None:
        self._rows_seen += 1
        likeness = None
        if failure:
            likeness = (failure.kind, _WORD_WITH_A_DIGIT.sub("", failure.message[:2000]))
        if likeness is None or likeness != self._likeness:
            self.rows = []
        self._likeness = likeness
        if failure:
            self.rows.append(row)

    @property
    def is_of_refusals(self) -> bool:
        return self._likeness is not None and self._likeness[0] in ("model", "forbidden")

    @property
    def calls_for_a_test(self) -> bool:
        """Whether the provider should be asked something harmless: after 5 refusals, 10, 20 and so on."""
        tests, rest = divmod(len(self.rows), _REFUSALS_BEFORE_A_TEST)
        return self.is_of_refusals and rest == 0 and tests.bit_count() == 1

    @property
    def is_the_whole_run_so_far(self) -> bool:
        return len(self.rows) == self._rows_seen >= _FAILURES_FROM_THE_START
