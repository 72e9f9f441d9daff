"""Finding what a provider refused, by sending the request without it. Their words for it are too many to go by."""

from collections.abc import AsyncIterator, Awaitable, Callable

from msgspec import Struct, structs

from mcphost.content import Media, Pdf
from mcphost.errors import ModelError
from mcphost.models.backend import Request
from mcphost.models.faults import FailedInStreamError, InternalError, PassingError, RefusedError
from mcphost.models.media import attached, dispensable, leave_out, media_in, names, untried
from mcphost.steps import Assistant, User

Send = Callable[[Request], Awaitable[Assistant]]


class Omission(Struct, frozen=True):
    """What a request can do without."""

    schema: bool = False
    media: list[Media] = []

    def applied_to(self, request: Request) -> Request:
        if self.schema:
            request = structs.replace(request, schema=None)
        return leave_out(request, self.media)


def has_parts_to_omit(request: Request) -> bool:
    return bool(request.schema or media_in(request.messages))


async def omissions(request: Request, refusal: RefusedError, source: str, send_once: Send) -> AsyncIterator[Omission]:
    """What to try, with the smallest loss first."""
    if isinstance(refusal, FailedInStreamError) and has_parts_to_omit(request):
        yield Omission()  # or a mishap would be blamed on whatever is left out next
    if request.schema:
        yield Omission(schema=True)
    everything = dispensable(request)
    new = untried(request, source)
    if len(new) > 1:
        refused = [item for item in new if await _refuses(item, send_once)]
        if refused and refused != new:
            yield Omission(media=refused)
    if new:
        yield Omission(media=new)
    if everything != new:  # the server may have been started again, with another model
        yield Omission(media=everything)
    if everything and request.schema:
        yield Omission(schema=True, media=everything)


def with_what_was_attached(refusal: RefusedError, request: Request) -> RefusedError:
    """A provider speaks of a part of the request by its position, if at all."""
    needed = attached(request)
    if not needed:
        return refusal
    advice = "If that is what it refuses, attach a smaller or another kind of file, or use another model."
    return type(refusal)(f"{refusal} The question came with {names(needed)}. {advice}")


async def is_healthy(send_once: Send) -> bool:
    try:
        await send_once(_tiny_request(User("Say OK.")))
    except ModelError:
        return False
    return True


async def _refuses(item: Media, send_once: Send) -> bool:
    if isinstance(item, Pdf):
        question = User("Say OK.", pdfs=[item])
    else:
        question = User("Say OK.", [item])
    try:
        await send_once(_tiny_request(question))
    except (RefusedError, InternalError):
        return True
    except PassingError:
        return False  # which shows nothing about it
    return False


def _tiny_request(question: User) -> Request:
    return Request("", [question], max_tokens=16)
