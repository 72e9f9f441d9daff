"""Tokens and money in words. A cost that is not known is never shown as zero."""

from mcphost.answers import Usage
from mcphost.api.records import DailyUsage
from mcphost.terminal.plain import note, table
from mcphost.text import count, dollars


def describe_cost(usage: Usage, unknown: str = "cost unknown") -> str:
    if usage.cost is not None:
        return dollars(usage.cost)
    if usage.known_cost:
        return f"at least {dollars(usage.known_cost)}"
    return unknown


def describe_tokens(usage: Usage) -> str:
    parts = []
    if usage.input_tokens or usage.output_tokens or not usage.unreported:
        tokens_in = f"{usage.input_tokens:,} tokens in"
        if usage.cached_tokens:
            tokens_in += f" ({usage.cached_tokens:,} cached)"
        parts += [tokens_in, f"{usage.output_tokens:,} out"]
    if usage.unreported:
        parts.append(f"{count(usage.unreported, 'request')} with no usage reported")
    return ", ".join(parts)


def brief_figures(usage: Usage) -> list[str]:
    """For a line that has little room: the share of the input that was cached, and the cost."""
    if usage == Usage():
        return []
    figures = []
    if usage.cached_tokens:
        figures.append(f"{usage.cached_tokens * 100 // usage.input_tokens}% cached")
    figures.append(describe_cost(usage))
    return figures


def show_usage(days: list[DailyUsage]) -> None:
    if not days:
        note("No request to a model is recorded for that time.")
        return
    rows = [_row(day.day, day.model, day.requests, day.usage) for day in days]
    total = sum((day.usage for day in days), Usage())
    if len(days) > 1:
        rows.append(_row("total", "", sum(day.requests for day in days), total))
    table(("day", "model", "requests", "in", "cached", "out", "cost"), rows)
    if total.unreported:
        note(f"The figures lack {count(total.unreported, 'request')} with no usage reported.")


def _row(day: str, model: str, requests: int, usage: Usage) -> list[str]:
    counts = (requests, usage.input_tokens, usage.cached_tokens, usage.output_tokens)
    return [day, model, *(f"{number:,}" for number in counts), describe_cost(usage, "unknown")]
