"""Gathering the streamed fragments of Chat Completions tool calls.

In OpenAI's stream, `index` says which call a fragment belongs to, and the id and the name come once. Other servers
depart from that in the ways that the rules here name. A tool must never run with arguments other than those that the
model wrote, so a fragment that could belong to either of two calls fails the reply.
"""

import re

from msgspec import Struct

from mcphost.data import Json, as_text
from mcphost.models.arguments import one_object
from mcphost.models.drafts import DraftWatch
from mcphost.models.wire import BadEndingError, tool_request
from mcphost.steps import ToolRequest

_UNCLEAR = "it streamed tool calls in pieces that cannot be put together with certainty"
_OBJECT_AFTER_OBJECT = re.compile(r"}\s*{")


class _Fragment(Struct, frozen=True):
    index: int | None
    id: str
    name: str
    arguments: str
    signature: Json | None


class _Draft:
    """A call so far."""

    def __init__(self, index: int | None, id: str) -> None:
        self.index = index
        self.id = id
        self.later_ids: set[str] = set()
        self.name = ""
        self.second_heading: _Fragment | None = None  # the latest fragment, if it only repeated the name
        self.extras: Json = {}
        self.begun = False  # whether it has any arguments yet
        self._pieces: list[str] = []
        self._whole: bool | None = False  # None: not worked out since the latest piece

    @property
    def arguments(self) -> str:
        return "".join(self._pieces)

    @property
    def whole(self) -> bool:
        """Whether the arguments are a complete JSON object."""
        if self._whole is None:
            self._whole = one_object(self.arguments) is not None
        return self._whole

    def has_id(self, id: str) -> bool:
        return bool(id) and (id == self.id or id in self.later_ids)

    def take(self, fragment: _Fragment) -> None:
        self.id = self.id or fragment.id
        if fragment.arguments and fragment.id not in ("", self.id):
            self.later_ids.add(fragment.id)
        self.second_heading = None
        if fragment.name and fragment.name == self.name and not fragment.arguments:
            self.second_heading = fragment
        if fragment.name != self.name:  # LM Studio streams a name in pieces; others repeat it whole
            self.name += fragment.name
        if fragment.signature:  # Gemini may send it in a fragment of its own
            self.extras = {"extra_content": fragment.signature}
        self._pieces.append(fragment.arguments)
        written = fragment.arguments.strip()
        if written:
            self.begun = True
            self._whole = False
        if written.endswith("}"):
            self._whole = None


class CallGatherer:
    """Its methods raise BadEndingError where the calls are in doubt."""

    def __init__(self, watch: DraftWatch) -> None:
        self._watch = watch
        self._drafts: list[_Draft] = []

    def add(self, raw: Json) -> None:
        fragment = _read(raw)
        if fragment.name:
            draft = self._place_named(fragment)
        elif fragment.arguments or fragment.signature or fragment.id:
            draft = self._place_nameless(fragment)
        else:
            return
        draft.take(fragment)
        self._watch.saw(draft, draft.name, fragment.arguments)

    @property
    def may_be_unfinished(self) -> bool:
        """Whether the model could still have been writing a call."""
        if not self._drafts:
            return False
        if not self._drafts[-1].whole:
            return True
        return not all(draft.begun for draft in self._drafts)

    def requests(self) -> list[ToolRequest]:
        drafts = _without_repeats(self._drafts)
        if _a_call_has_no_name(drafts) or _one_call_may_look_like_two(drafts) or _arguments_went_astray(drafts):
            raise BadEndingError(_UNCLEAR)
        requests: list[ToolRequest] = []
        for draft in drafts:
            requests.append(tool_request(draft.id, draft.name, draft.arguments, draft.extras, requests))
        return requests

    def _place_named(self, fragment: _Fragment) -> _Draft:
        neighbours = self._at_index(fragment.index)
        if not neighbours:
            return self._open(fragment)
        draft = _last_with_id(neighbours, fragment.id) or neighbours[-1]
        if fragment.id in draft.later_ids and fragment.name != draft.name:
            raise BadEndingError(_UNCLEAR)  # what was taken for a change of id was another call
        if _has_a_new_id(fragment, draft) or _names_another_tool(fragment, draft) or _calls_it_again(fragment, draft):
            return self._open(fragment)
        return draft

    def _place_nameless(self, fragment: _Fragment) -> _Draft:
        """A new id does not open a call here: Poolside changes a call's id after its first fragment."""
        neighbours = self._at_index(fragment.index)
        draft = _last_with_id(neighbours, fragment.id)
        if draft is None:
            draft = self._place_without_known_id(fragment, neighbours)
        if draft.second_heading and _begins_more_arguments(fragment, draft):
            second = self._open(draft.second_heading)
            second.take(draft.second_heading)
            return second
        return draft

    def _place_without_known_id(self, fragment: _Fragment, neighbours: list[_Draft]) -> _Draft:
        if not neighbours:
            return self._open(fragment)  # its name may yet come
        if _last_with_id(self._drafts, fragment.id):
            raise BadEndingError(_UNCLEAR)  # the index points to one call, and the id to another
        *earlier, latest = neighbours
        if any(_could_continue(fragment, draft) for draft in earlier):
            raise BadEndingError(_UNCLEAR)
        return latest

    def _at_index(self, index: int | None) -> list[_Draft]:
        """There may be several: Gemini leaves `index` out, and some servers give every call 0."""
        return [draft for draft in self._drafts if _same_index(index, draft.index)]

    def _open(self, fragment: _Fragment) -> _Draft:
        draft = _Draft(fragment.index, fragment.id)
        self._drafts.append(draft)
        return draft


def _read(raw: Json) -> _Fragment:
    function = raw.get("function") or {}
    arguments = function.get("arguments")
    if arguments is None:
        arguments = ""
    return _Fragment(
        index=raw.get("index"),
        id=str(raw.get("id") or ""),
        name=function.get("name") or "",
        arguments=as_text(arguments),  # some servers send an object in place of its text
        signature=raw.get("extra_content"),
    )


def _same_index(one: int | None, other: int | None) -> bool:
    return one is None or other is None or one == other


def _last_with_id(drafts: list[_Draft], id: str) -> _Draft | None:
    for draft in reversed(drafts):
        if draft.has_id(id):
            return draft
    return None


# Where a fragment goes when its index does not settle it.


def _has_a_new_id(fragment: _Fragment, draft: _Draft) -> bool:
    """A name under a new id opens a call."""
    return bool(fragment.id and draft.id) and not draft.has_id(fragment.id)


def _names_another_tool(fragment: _Fragment, draft: _Draft) -> bool:
    """Ids may be empty, as from Gemini and LM Studio. Then only the name shows that a call begins."""
    if draft.name in ("", fragment.name):
        return False
    if draft.begun:
        return True
    # It may be the next piece of the name, unless each is already a SERVER__TOOL.
    return "__" in draft.name and "__" in fragment.name


def _calls_it_again(fragment: _Fragment, draft: _Draft) -> bool:
    """The same name with more arguments, after arguments that were complete."""
    return fragment.name == draft.name and bool(fragment.arguments.strip()) and draft.whole


def _begins_more_arguments(fragment: _Fragment, draft: _Draft) -> bool:
    """A name that comes again after a complete call is an echo, unless new arguments follow it."""
    return fragment.arguments.lstrip().startswith("{") and draft.whole


def _could_continue(fragment: _Fragment, draft: _Draft) -> bool:
    if not fragment.arguments or draft.whole:
        return False
    return draft.begun or fragment.arguments.lstrip().startswith("{")


# What can be judged only once every fragment is in.


def _without_repeats(drafts: list[_Draft]) -> list[_Draft]:
    """Some servers send a finished call once more, under its id."""
    kept: list[_Draft] = []
    for draft in drafts:
        first = _last_with_id(kept, draft.id)
        if first and _look_alike(first, draft) and first.arguments == draft.arguments:
            first.extras = first.extras or draft.extras
        else:
            kept.append(draft)
    return kept


def _look_alike(one: _Draft, other: _Draft) -> bool:
    return one.name == other.name and _same_index(one.index, other.index)


def _a_call_has_no_name(drafts: list[_Draft]) -> bool:
    """What it holds may be the arguments of another call."""
    return not all(draft.name for draft in drafts)


def _one_call_may_look_like_two(drafts: list[_Draft]) -> bool:
    """A server that repeats the name may also change the id, or send `{}` ahead of the real arguments."""
    for position, draft in enumerate(drafts):
        for later in drafts[position + 1 :]:
            if not _look_alike(draft, later):
                continue
            if not draft.whole:
                return True
            if draft.has_id(later.id) and one_object(draft.arguments) == {}:
                return True
    return False


def _arguments_went_astray(drafts: list[_Draft]) -> bool:
    """One call has two sets of arguments, and another has none."""
    if all(draft.begun for draft in drafts):
        return False
    return any(not draft.whole and _OBJECT_AFTER_OBJECT.search(draft.arguments) for draft in drafts)
