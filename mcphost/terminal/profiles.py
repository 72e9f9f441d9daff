"""Showing the profiles."""

from mcphost.data import Json
from mcphost.terminal.plain import note, table
from mcphost.text import count


def show_profiles(profiles: list[Json]) -> None:
    if not profiles:
        note("There are no profiles. Add a table [profiles.NAME] with `mcphost config --edit`.")
        return
    rows = []
    for profile in profiles:
        model = profile.get("model", "-")
        rows.append((profile["name"], model, _servers(profile), _the_rest(profile), ", ".join(profile["from"])))
    table(("profile", "model", "servers", "also", "from"), rows)


def _servers(profile: Json) -> str:
    if "servers" not in profile:
        return "all"
    return ", ".join(profile["servers"]) or "none"


def _the_rest(profile: Json) -> str:
    parts = []
    for key, value in profile.items():
        if key in ("name", "from", "model", "servers"):
            continue
        if key in ("allow", "ask", "deny"):
            parts.append(count(len(value), f"{key} rule"))
        elif key in ("system", "template", "schema"):
            parts.append(key)
        else:
            parts.append(f"{key} {value}")
    return ", ".join(parts) or "-"
