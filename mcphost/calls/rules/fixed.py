"""The places that `deny` rules name by a fixed path, which a sandbox can hide."""

import os
import re
from collections.abc import Iterable

from mcphost.calls.rules import globs, paths
from mcphost.calls.rules.places import is_anchored
from mcphost.config.settings import Rule

_ALL_THAT_IS_IN_IT = re.compile(r"(/\*+)+/?$")


def denied_places(rules: Iterable[Rule]) -> list[str]:
    """Whichever server or tool a rule is about: what one must not touch, another should not either."""
    places = set()
    for pattern in _denied_patterns(rules):
        fixed = _ALL_THAT_IS_IN_IT.sub("", pattern)
        if is_anchored(fixed) and not globs.has_wildcard(fixed):
            places.add(paths.tidy(os.path.join("/", os.path.expanduser(fixed))))
    return sorted(places - {"/"})


def _denied_patterns(rules: Iterable[Rule]) -> set[str]:
    patterns: set[str] = set()
    for rule in rules:
        if rule.action != "deny":
            continue
        for values in rule.args.values():
            for value in values:
                if isinstance(value, str):
                    patterns |= globs.alternatives(value)
    return patterns
