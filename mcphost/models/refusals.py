"""Finding what a provider refused, by sending the request without it. Their words for it are too many to go by."""

from collections.abc import AsyncIterator, Awaitable, Callable

from msgspec import Struct, structs

from mcphost.content import Image
from mcphost.errors import ModelError
from mcphost.models.backend import Request
from mcphost.models.faults import FailedInStreamError, InternalError, PassingError, RefusedError
from mcphost.models.images import images_in, leave_out, untried_images
from mcphost.steps import Assistant, User

Send = Callable[[Request], Awaitable[Assistant]]


class Omission(Struct, frozen=True):
    """What a request can do without."""

    schema: bool = False
    images: list[Image] = []

    def applied_to(self, request: Request) -> Request:
        if self.schema:
            request = structs.replace(request, schema=None)
        return leave_out(request, self.images)


def has_parts_to_omit(request: Request) -> bool:
    return bool(request.schema or images_in(request.messages))


async def omissions(request: Request, refusal: RefusedError, source: str, send_once: Send) -> AsyncIterator[Omission]:
    """What to try, with the smallest loss first."""
    if isinstance(refusal, FailedInStreamError) and has_parts_to_omit(request):
        yield Omission()  # or a mishap would be blamed on whatever is left out next
    if request.schema:
        yield Omission(schema=True)
    everything = images_in(request.messages)
    untried = untried_images(request, source)
    if len(untried) > 1:
        refused = [image for image in untried if await _refuses(image, send_once)]
        if refused and refused != untried:
            yield Omission(images=refused)
    if untried:
        yield Omission(images=untried)
    if everything != untried:  # the server may have been started again, with another model
        yield Omission(images=everything)
    if everything and request.schema:
        yield Omission(schema=True, images=everything)


async def is_healthy(send_once: Send) -> bool:
    try:
        await send_once(_tiny_request([]))
    except ModelError:
        return False
    return True


async def _refuses(image: Image, send_once: Send) -> bool:
    try:
        await send_once(_tiny_request([image]))
    except (RefusedError, InternalError):
        return True
    except PassingError:
        return False  # which shows nothing about the image
    return False


def _tiny_request(images: list[Image]) -> Request:
    return Request("", [User("Say OK.", images)], max_tokens=16)
