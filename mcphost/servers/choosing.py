"""Which servers some names and globs stand for."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from mcphost.errors import UsageError
from mcphost.text import suggest


def choose_servers(words: Iterable[str], enabled: Mapping[str, bool]) -> set[str]:
    """Each word is a name, a glob, or several with commas between. `enabled` has every server's name.

    A server that is disabled is chosen only by its very name. Raises UsageError if a word stands for none.
    """
    chosen = set()
    for word in words:
        if word in enabled:  # a name may itself hold a comma
            chosen.add(word)
            continue
        for part in word.split(","):
            chosen.update(_matching(part.strip(), enabled))
    return chosen


def _matching(pattern: str, enabled: Mapping[str, bool]) -> list[str]:
    if pattern in enabled:
        return [pattern]
    if not pattern:
        raise UsageError("A server's name is empty. To use no server, write --no-tools, or servers = [] in a profile.")
    if not enabled:
        raise UsageError(f"There is no server '{pattern}'. Add one with `mcphost add`, or try --demo.")
    if not any(character in pattern for character in "*?["):
        raise UsageError(f"There is no server '{pattern}'. {suggest(pattern, enabled)}")
    matches = [name for name in enabled if fnmatchcase(name, pattern)]
    if not matches:
        raise UsageError(f"No server matches '{pattern}'. {suggest(pattern, enabled)}")
    switched_on = [name for name in matches if enabled[name]]
    if not switched_on:
        raise UsageError(f"Only disabled servers match '{pattern}'. To use one, give its name: {', '.join(matches)}.")
    return switched_on
