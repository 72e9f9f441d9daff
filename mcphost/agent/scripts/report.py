"""What the model is told of a script's calls."""

from collections import Counter
from collections.abc import Iterable

from mcphost.data import dumps
from mcphost.text import count, shorten
from mcphost.tools import Call, Outcome

_WORDS: dict[Outcome, str] = {"ok": "ok", "error": "failed", "unknown": "of unknown outcome", "not_run": "not run"}


def summary(calls: Iterable[Call]) -> str:
    """Such as "3 calls. files:read: 2 ok, 1 failed"."""
    outcomes: dict[str, Counter[Outcome]] = {}
    for call in calls:
        outcomes.setdefault(call.label, Counter())[call.outcome] += 1
    sentences = [count(sum(counted.total() for counted in outcomes.values()), "call")]
    for label, counted in outcomes.items():
        figures = [f"{number:,} {_WORDS[outcome]}" for outcome, number in counted.items()]
        sentences.append(f"{label}: {', '.join(figures)}")
    return ". ".join(sentences)


def one_by_one(calls: Iterable[Call]) -> list[str]:
    """With enough of the arguments to tell where to go on from."""
    lines = []
    for call in calls:
        values = [f"{name}={shorten(dumps(value), 100)}" for name, value in (call.arguments or {}).items()]
        if call.edited:
            values.append("(the user changed the arguments to these)")
        lines.append(" ".join([f"{_WORDS[call.outcome]}:", call.label, *values]))
    return lines


def cut_off(calls: list[Call]) -> str:
    """For a script that Ctrl-C or a crash ended."""
    opening = "The script was cut off, and will not run again. Its output is lost. These were all of its calls:"
    lines = [opening, *one_by_one(calls), f"[{summary(calls)}.]"]
    if any(call.outcome == "unknown" for call in calls):
        lines.append("Do not repeat a call of unknown outcome: check its effect, or tell the user.")
    return "\n".join(lines)
