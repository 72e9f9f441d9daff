"""Leaving images out of a request. The reply that follows records which, so that they stay out, after a resume too."""

from collections.abc import Collection

from msgspec import structs

from mcphost.content import Image
from mcphost.data import digest
from mcphost.models.backend import Request
from mcphost.steps import Assistant, Message

_REFUSED = "refused_images"  # in a reply's `extras`


def without_images(message: Message) -> Message:
    """For a model that is known to take none."""
    if isinstance(message, Assistant) or not message.images:
        return message
    return structs.replace(message, text=f"{message.text}\n[You cannot see images, so it is left out.]", images=[])


def images_in(messages: list[Message]) -> list[Image]:
    """Each once."""
    found: list[Image] = []
    for message in messages:
        if not isinstance(message, Assistant):
            found += message.images
    return list(dict.fromkeys(found))


def untried_images(request: Request, source: str) -> list[Image]:
    """Those that `source` has not yet replied to."""
    start = 0
    for position, message in enumerate(request.messages):
        if isinstance(message, Assistant) and message.source == source:
            start = position
    taken = images_in(request.messages[:start])
    return [image for image in images_in(request.messages[start:]) if image not in taken]


def refused_before(request: Request, source: str) -> list[Image]:
    marks: set[str] = set()
    for message in request.messages:
        if isinstance(message, Assistant) and message.source == source:
            marks.update(message.extras.get(_REFUSED, ()))
    if not marks:
        return []
    return [image for image in images_in(request.messages) if _mark(image) in marks]


def record_refusal(reply: Assistant, refused: list[Image]) -> Assistant:
    return structs.replace(reply, extras=reply.extras | {_REFUSED: [_mark(image) for image in refused]})


def leave_out(request: Request, refused: Collection[Image]) -> Request:
    if not refused:
        return request
    return structs.replace(request, messages=[_without(message, refused) for message in request.messages])


def _without(message: Message, refused: Collection[Image]) -> Message:
    if isinstance(message, Assistant):
        return message
    text = message.text
    kept = []
    for number, image in enumerate(message.images, 1):
        if image in refused:
            text += f"\n[You cannot see image {number}: it was refused, so it is left out.]"
        else:
            kept.append(image)
    return structs.replace(message, text=text, images=kept)


def _mark(image: Image) -> str:
    return digest(image.mime_type, image.data)[:16]
