"""What a failure tells a script. Exit codes exist only here, at the edge."""

from collections.abc import Iterable

from mcphost.errors import Failure, Kind, gravest

DENIED = 4
_CODES: dict[Kind, int] = {
    "usage": 2,
    "config": 2,
    "unavailable": 3,
    "login": 3,
    "forbidden": 3,
    "denied": DENIED,
    "unknown": 5,
    "interrupted": 130,
}


def exit_code(failures: Iterable[Failure | None]) -> int:
    """That of the gravest one."""
    failure = gravest(filter(None, failures))
    if failure is None:
        return 0
    return _CODES.get(failure.kind, 1)
