"""The limit on a reply's length, which both the config and a single request may set."""

from mcphost.data import Json

_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def held_to(most: int | None, settings: Json) -> Json:
    """The user's own fields, with no limit above `most`. A person may have approved only that much for a server."""
    held = dict(settings)
    if not most:
        return held
    for field in _FIELDS:
        if isinstance(held.get(field), int):
            held[field] = min(held[field], most)
    return held
