"""Saying why a value does not fit a JSON Schema, quickly and without quoting a secret.

The validator's verdict takes linear time. Its list of errors does not: it holds the errors of every branch of every
union, which on a recursive schema multiply with each level of the value. So errors are listed against a copy of the
schema in which a reference only passes or fails. Each one that fails is then opened once.
"""

import re
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, ValidationErrorKind
from msgspec import Struct

from mcphost.data import Json, dumps, loads
from mcphost.schema.shape import is_marked_secret, secret_properties
from mcphost.secrets import MASK, redact_json, secret_keys

Place = tuple[str | int, ...]

_SHOWN = 5
_MOST_OPENED = 500
_LONGEST_MESSAGE = 300
_VALUE = "the value"
_NO_DETAIL = f"{_VALUE} does not fit its schema"
_QUOTABLE = re.compile(r'"[A-Za-z ]{0,12}"|-?[\d.]{1,8}|true|false|null')  # a plain word or a small number
_ROOT = "urn:mcphost:schema"


class Mismatch(Struct, frozen=True):
    place: Place
    message: str


def explain(schema: Json, value: Any, *, formats: bool) -> str:
    """What is wrong with a value that is known not to fit."""
    try:
        found = _Search(schema, value, formats).open("#", (), value)
    except RecursionError:  # a server's result can be nested to any depth
        return _NO_DETAIL
    return "; ".join(_describe(mismatch) for mismatch in found)


def _describe(mismatch: Mismatch) -> str:
    where = ".".join(map(str, mismatch.place))
    if not where:
        return mismatch.message
    return f"{where}: {mismatch.message}"


class _Search:
    def __init__(self, schema: Json, value: Any, formats: bool) -> None:
        self._schema = dumps(schema)
        self._value = value
        self._formats = formats
        self._marked = secret_properties(schema)
        self._all_secret = is_marked_secret(schema, schema)
        self._opened: dict[tuple[str, Place], list[Mismatch]] = {}

    def open(self, reference: str, place: Place, value: Any) -> list[Mismatch]:
        """Why the value at `place` does not fit the part of the schema that `reference` names. Never empty."""
        key = (reference, place)
        if key in self._opened:
            return self._opened[key]
        vague = [Mismatch(place, _NO_DETAIL)]
        validator = _part_validator(self._schema, reference, self._formats)
        if validator is None or len(self._opened) >= _MOST_OPENED:
            return vague
        self._opened[key] = vague  # for a reference that leads back to itself
        errors = list(islice(validator.iter_errors(value), _SHOWN))
        self._opened[key] = self._read_all(errors, place) or vague
        return self._opened[key]

    def _read_all(self, errors: list[ValidationError], start: Place) -> list[Mismatch]:
        found: list[Mismatch] = []
        for error in errors[:_SHOWN]:
            found += self._read(error, start)
        return list(dict.fromkeys(found))[:_SHOWN]

    def _read(self, error: ValidationError, start: Place) -> list[Mismatch]:
        place = (*start, *error.instance_path)
        kind = error.kind
        if isinstance(kind, ValidationErrorKind.Not):
            reference = _closed_reference(kind.schema)
            if reference is not None:
                return self.open(reference, place, error.instance)
        if isinstance(kind, ValidationErrorKind.AnyOf | ValidationErrorKind.OneOfNotValid) and kind.context:
            return _likeliest([self._read_all(errors, start) for errors in kind.context])
        if isinstance(kind, ValidationErrorKind.BacktrackLimitExceeded):
            return [Mismatch(place, f"{_VALUE} takes too long to check against its pattern")]
        message = error.message
        if self._may_quote(place, error.instance):
            message = message.replace(_VALUE, dumps(error.instance), 1)
        return [Mismatch(place, _shortened(message))]

    def _may_quote(self, place: Place, value: Any) -> bool:
        if self._all_secret or isinstance(value, dict | list) or not _QUOTABLE.fullmatch(dumps(value)):
            return False
        node = self._value
        for step in place:
            if isinstance(node, dict) and step in secret_keys(node, self._marked):
                return False
            if isinstance(node, list) and isinstance(step, int) and _follows_a_secret_name(node, step):
                return False
            if isinstance(node, dict):
                node = node.get(str(step))
            elif isinstance(node, list) and isinstance(step, int):
                node = node[step]
        return True


def _follows_a_secret_name(items: list[Any], index: int) -> bool:
    return index > 0 and isinstance(items[index - 1], str) and redact_json([items[index - 1], ""])[1] == MASK


def _likeliest(branches: list[list[Mismatch]]) -> list[Mismatch]:
    """The branch that was meant is the one that fits furthest down, and then the one with the least wrong."""

    def rank(found: list[Mismatch]) -> tuple[int, int]:
        return min(len(mismatch.place) for mismatch in found), -len(found)

    best_rank = max(map(rank, branches))
    best = [found for found in branches if rank(found) == best_rank]
    first, *rest = best[0]
    rivals = [found[0].message for found in best if found[0].place == first.place]
    either = ", or ".join(dict.fromkeys(rivals))
    return [Mismatch(first.place, _shortened(either)), *rest]


def _shortened(message: str) -> str:
    if len(message) < _LONGEST_MESSAGE:
        return message
    return f"{message[:100]}…{message[-150:]}"


@lru_cache(maxsize=256)
def _part_validator(schema: str, reference: str, formats: bool) -> jsonschema_rs.Validator | None:
    """For one part of the schema, with its references closed. None if the part cannot stand alone."""
    root = _with_closed_references(loads(schema))
    dialect = str(root.get("$schema", ""))
    id_keyword = "$id"
    if "draft-04" in dialect:
        id_keyword = "id"
    address = str(root.setdefault(id_keyword, _ROOT)).partition("#")[0]
    if reference.startswith("#"):
        reference = address + reference
    wrapper: Json = {"allOf": [{"$ref": reference}], "definitions": {"root": root}}
    if dialect:
        wrapper["$schema"] = dialect
    try:
        return jsonschema_rs.validator_for(wrapper, validate_formats=formats, offline=True, mask=_VALUE)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _with_closed_references(node: Any) -> Any:
    """A copy that admits the same values. Under `not`, the validator asks only whether a reference fits."""
    if isinstance(node, list):
        return [_with_closed_references(item) for item in node]
    if not isinstance(node, dict):
        return node
    copy = {key: _with_closed_references(item) for key, item in node.items()}
    for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
        if isinstance(copy.get(keyword), str):
            reference = {keyword: copy.pop(keyword)}
            # The `if` lets `unevaluatedProperties` still see what the reference covers.
            copy["allOf"] = [*copy.get("allOf", []), {"not": {"not": reference}}, {"if": reference, "then": {}}]
    return copy


def _closed_reference(negated: Any) -> str | None:
    match negated:
        case {"not": {"$ref": str(target)} | {"$dynamicRef": str(target)} | {"$recursiveRef": str(target)}}:
            return target
    return None
