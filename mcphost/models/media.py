"""Leaving images and PDFs out of a request. The reply that follows records which, so they stay out after a resume.

What is attached to the question under way is never left out, since an answer without it would pass for a true one.
"""

from collections.abc import Collection

from msgspec import structs

from mcphost.content import Image, Media, Pdf
from mcphost.data import digest
from mcphost.models.backend import Request
from mcphost.steps import Assistant, Message, User

_REFUSED = "refused_images"  # in a reply's `extras`


def without_images(message: Message) -> Message:
    """For a model that is known to take none."""
    if isinstance(message, Assistant) or not message.images:
        return message
    return structs.replace(message, text=f"{message.text}\n[You cannot see images, so it is left out.]", images=[])


def without_pdfs(message: Message) -> Message:
    """For a model that is known to take none."""
    if not isinstance(message, User) or not message.pdfs:
        return message
    return structs.replace(message, text=f"{message.text}\n[You cannot read PDFs, so it is left out.]", pdfs=[])


def media_in(messages: list[Message]) -> list[Media]:
    """Each once."""
    found: list[Media] = []
    for message in messages:
        if not isinstance(message, Assistant):
            found += message.images
        if isinstance(message, User):
            found += message.pdfs
    return list(dict.fromkeys(found))


def attached(request: Request) -> list[Media]:
    """What came with the question under way, or with a message that was sent during it."""
    of_this_turn: list[Message] = []
    for message in request.messages:
        if not isinstance(message, User):
            continue
        if message.begins_a_turn:
            of_this_turn.clear()
        of_this_turn.append(message)
    return media_in(of_this_turn)


def dispensable(request: Request) -> list[Media]:
    needed = attached(request)
    return [item for item in media_in(request.messages) if item not in needed]


def untried(request: Request, source: str) -> list[Media]:
    """Of the dispensable ones, those that `source` has not yet replied to."""
    start = 0
    for position, message in enumerate(request.messages):
        if isinstance(message, Assistant) and message.source == source:
            start = position
    taken = media_in(request.messages[:start])
    return [item for item in dispensable(request) if item not in taken]


class RefusedBefore:
    """What the replies of `source` in a conversation record as refused."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._marks: set[str] = set()

    def add(self, message: Message) -> None:
        if isinstance(message, Assistant) and message.source == self._source:
            self._marks.update(message.extras.get(_REFUSED, ()))

    def found_in(self, request: Request) -> list[Media]:
        if not self._marks:
            return []
        return [item for item in dispensable(request) if _mark(item) in self._marks]


def record_refusal(reply: Assistant, refused: list[Media]) -> Assistant:
    return structs.replace(reply, extras=reply.extras | {_REFUSED: [_mark(item) for item in refused]})


def leave_out(request: Request, refused: Collection[Media]) -> Request:
    if not refused:
        return request
    messages = [_without_refused_images(message, refused) for message in request.messages]
    messages = [_without_refused_pdfs(message, refused) for message in messages]
    return structs.replace(request, messages=messages)


def names(media: Collection[Media]) -> str:
    return ", ".join(dict.fromkeys(item.name or "an image" for item in media))


def kind_word(media: Collection[Media]) -> str:
    if all(isinstance(item, Image) for item in media):
        return "image"
    return "file"


def _without_refused_images(message: Message, refused: Collection[Media]) -> Message:
    if isinstance(message, Assistant):
        return message
    kept = [image for image in message.images if image not in refused]
    notes = _notes_on_refused(message.images, refused, "see image")
    return structs.replace(message, text=message.text + notes, images=kept)


def _without_refused_pdfs(message: Message, refused: Collection[Media]) -> Message:
    if not isinstance(message, User):
        return message
    kept = [pdf for pdf in message.pdfs if pdf not in refused]
    notes = _notes_on_refused(message.pdfs, refused, "read PDF")
    return structs.replace(message, text=message.text + notes, pdfs=kept)


def _notes_on_refused(media: Collection[Media], refused: Collection[Media], action: str) -> str:
    notes = ""
    for number, item in enumerate(media, 1):
        if item in refused:
            notes += f"\n[You cannot {action} {number}: it was refused, so it is left out.]"
    return notes


def _mark(item: Media) -> str:
    if isinstance(item, Pdf):
        return digest(item.data)[:16]
    return digest(item.mime_type, item.data)[:16]
