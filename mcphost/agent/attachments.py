"""Files and resources that go with a question. Each reaches the model whole, or is refused by name."""

import base64
import html
import os
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct

from mcphost.agent.tokens import IMAGE_TOKENS, PAGE_TOKENS, fewest_tokens, tokens
from mcphost.calls.host import Host
from mcphost.calls.scope import Scope
from mcphost.content import PDF_TYPE, Image, Pdf, block_data, block_text, kinds
from mcphost.content.blobs import Blob
from mcphost.data import digest
from mcphost.errors import Failure, McphostError, UsageError
from mcphost.files import read_bytes
from mcphost.models.model import Model
from mcphost.steps import User
from mcphost.text import suggest, visible
from mcphost.threads import in_thread
from mcphost.tools import RESOURCE_TOOL, Call, CallRequest

MAX_BYTES = 20 * 2**20
_SHARE_OF_THE_WINDOW = 0.9  # the rest is for the system prompt and the answer


class Source(Struct, frozen=True):
    """`Source(path)` is a file, whatever its name looks like. `Source(uri, server)` is a resource of that server."""

    location: str
    server: str | None = None

    @classmethod
    def parse(cls, name: str, servers: Collection[str]) -> "Source":
        """`SERVER:URI` where one of `servers` has that name, and otherwise a path.

        Parse a template before it is filled in, so that a value cannot turn a file into a resource.
        """
        server, _, uri = name.partition(":")
        if uri and server in servers:
            return cls(uri, server)
        return cls(name)

    @property
    def name(self) -> str:
        if self.server is None:
            return self.location
        return f"{self.server}:{self.location}"


Name = str | os.PathLike[str] | Source
"""A string is parsed. A `Path` is always a file."""


class Attachment(Struct, frozen=True):
    name: str
    text: str
    images: list[Image] = []
    pdfs: list[Pdf] = []


class UnreadResourceError(McphostError):
    """It keeps the kind of the call's failure, so that a denial or a dead server is reported as one."""

    def __init__(self, name: str, failure: Failure) -> None:
        super().__init__(f"{name} could not be read, so nothing was sent. {failure.message}")
        self.kind = failure.kind
        if failure.kind == "tool":
            self.kind = "usage"


class Attachments:
    """With no `model`, only what no model could take is refused."""

    def __init__(self, host: Host, scope: Scope, model: Model | None) -> None:
        self._host = host
        self._scope = scope
        self._model = model

    def source(self, name: Name) -> Source:
        """`Source.parse`, with the servers of this host."""
        if isinstance(name, Source):
            return name
        if isinstance(name, str):
            return Source.parse(name, self._server_names())
        return Source(os.fspath(name))

    async def check(self, name: Name) -> int:
        """Raises UsageError if it is missing, too large, or of a kind that the model cannot take.

        Returns an estimate of its tokens, which is 0 for a resource. It reads only the start of a file, makes no
        call, and goes by what is known of the model: await `Model.prepare` first for a local model's real limits.
        """
        source = self.source(name)
        if source.server is not None:
            self._require_a_resource(source.server, source)
            return 0
        size = self._size_of_regular_file(source)
        head = _read_head(source)
        media_type = kinds.media_type(source.name, head)
        if media_type == kinds.TEXT_TYPE:
            return self._check_text(source.name, head, size)
        if media_type == PDF_TYPE:
            self._require_taken(User("", pdfs=[Pdf(source.name, "")]))
            return kinds.guess_pages(size) * PAGE_TOKENS
        self._require_taken(User("", [Image(media_type, "", source.name)]))
        return IMAGE_TOKENS

    async def message(self, text: str, names: Sequence[Name]) -> User:
        """Reads them now. Raises McphostError."""
        if isinstance(names, str | os.PathLike):
            raise UsageError("Give the attachments as a list, even where there is only one.")
        if not names:
            return User(text)
        sources = dict.fromkeys(map(self.source, names))
        attachments = [await self._read(source) for source in sources]
        await self.learn_limits()
        return self.join(text, attachments)

    async def learn_limits(self) -> None:
        if self._model:
            await self._model.prepare(self._scope.emit)

    def join(self, text: str, attachments: Sequence[Attachment]) -> User:
        """One message of what has been read. Raises UsageError unless the model can take all of it."""
        parts = [text]
        images = []
        pdfs = []
        for attachment in attachments:
            parts.append(_wrapped(attachment))
            images += attachment.images
            pdfs += attachment.pdfs
        message = User("\n\n".join(filter(None, parts)), images, pdfs=pdfs)
        self._require_taken(message)
        sizes = [_tokens_of(attachment) for attachment in attachments]
        for attachment, size in zip(attachments, sizes, strict=True):
            self._require_room(attachment.name, size)
        self._require_room(" with ".join(attachment.name for attachment in attachments), sum(sizes))
        return message

    async def _read(self, source: Source) -> Attachment:
        if source.server is None:
            self._require_a_file(source)
            return await in_thread(lambda: of_file(source.location))  # a pipe may keep it waiting
        self._require_a_resource(source.server, source)
        request = CallRequest(source.server, RESOURCE_TOOL, {"uri": source.location}, by_user=True)
        return of_resource(source.name, await self._host.call(request, self._scope))

    def _require_a_resource(self, server: str, source: Source) -> None:
        if not source.location:  # with no URI, the call would list the resources
            raise UsageError(f"'{source.name}' names no resource. Write SERVER:URI.")
        if self._host.servers.get(server).off:
            raise UsageError(f"{source.name} cannot be attached, since the server '{server}' is switched off.")

    def _server_names(self) -> list[str]:
        return [server.name for server in self._host.servers]

    def _require_a_file(self, source: Source) -> os.stat_result:
        if not source.location:
            raise UsageError("The name of an attachment is empty. Give a path, or SERVER:URI.")
        try:
            status = os.stat(os.path.expanduser(source.location))
        except FileNotFoundError:
            raise self._not_found(source.name) from None
        except OSError as error:
            raise _cannot_read(source, error) from None
        except ValueError:
            raise UsageError(f"{source.name!r} cannot be the name of a file. Check the path.") from None
        if stat.S_ISDIR(status.st_mode):
            raise UsageError(f"{source.name} is a folder. Attach the files in it one by one.")
        return status

    def _not_found(self, name: str) -> UsageError:
        start, colon, rest = name.partition(":")
        servers = self._server_names()
        if start in ("http", "https") and rest.startswith("//"):
            return UsageError(f"{name} is a web address. Download it, and attach the file.")
        if colon and start not in servers:
            return UsageError(f"There is no file {name}, and no server '{start}'. {suggest(start, servers)}")
        return UsageError(f"There is no file {name}. Check the path.")

    def _size_of_regular_file(self, source: Source) -> int:
        status = self._require_a_file(source)
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{source.name} is a pipe or a device. Save what it gives as a file.")
        _require_small(source.name, status.st_size)
        return status.st_size

    def _check_text(self, name: str, head: bytes, size: int) -> int:
        is_whole = len(head) < kinds.HEAD_BYTES
        in_the_head = tokens(kinds.decoded(name, head, is_whole=is_whole))
        unread = max(size - len(head), 0)
        self._require_room(name, in_the_head + fewest_tokens(unread))  # the rest may be unlike the start
        return in_the_head + in_the_head * unread // len(head)

    def _require_taken(self, message: User) -> None:
        if self._model:
            self._model.require_takes(message)

    def _require_room(self, name: str, needed: int) -> None:
        model = self._model
        if model and needed > model.window * _SHARE_OF_THE_WINDOW:
            raise UsageError(
                f"{name} needs about {needed:,} tokens, which leaves no room in the {model.window:,} that"
                f" {model.label} takes. Attach less, or use another model. {model.window_hint}"
            )


def of_file(name: str) -> Attachment:
    """Raises UsageError."""
    path = Path(os.path.expanduser(name))
    return _of_bytes(name, read_bytes(path, MAX_BYTES))


def of_resource(name: str, read: Call) -> Attachment:
    """What a call that read a resource gave. Raises McphostError."""
    if read.failure:
        raise UnreadResourceError(name, read.failure)
    texts = []
    images = []
    pdfs = []
    for block in (read.result or {}).get("content", []):
        blob = block_data(block)
        if blob:
            part = _of_blob(name, blob)
        else:
            part = Attachment(name, block_text(block))
        texts.append(part.text)
        images += part.images
        pdfs += part.pdfs
    if not any(texts):
        raise UsageError(f"{name} is empty. Check the URI, or leave it out.")
    return Attachment(name, "\n".join(texts), images, pdfs)


def _of_blob(name: str, blob: Blob) -> Attachment:
    text = blob.decoded()  # in the character set that its server names
    if text is not None:
        return Attachment(name, text)
    try:
        data = base64.b64decode(blob.data + "==")
    except ValueError:
        raise UsageError(f"The server sent {name} as base64 that cannot be read. Check the server.") from None
    _require_small(name, len(data))
    return _of_bytes(name, data)


def _of_bytes(name: str, data: bytes) -> Attachment:
    media_type = kinds.media_type(name, data[: kinds.HEAD_BYTES])
    if media_type == kinds.TEXT_TYPE:
        return Attachment(name, kinds.decoded(name, data))
    encoded = base64.b64encode(data).decode()
    if media_type == PDF_TYPE:
        return Attachment(name, "(a PDF)", pdfs=[Pdf(_printable(name), encoded, kinds.count_pages(data))])
    return Attachment(name, "(an image)", [Image(media_type, encoded, _printable(name))])


def _read_head(source: Source) -> bytes:
    try:
        with open(os.path.expanduser(source.location), "rb", buffering=kinds.HEAD_BYTES) as file:
            return file.read(kinds.HEAD_BYTES)
    except OSError as error:
        raise _cannot_read(source, error) from None


def _cannot_read(source: Source, error: OSError) -> UsageError:
    return UsageError(f"Cannot read {source.name}: {error.strerror}. Check the path.")


def _require_small(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_BYTES // 2**20} MB. Split it, or use a smaller one.")


def _tokens_of(attachment: Attachment) -> int:
    pages = sum(pdf.pages for pdf in attachment.pdfs)
    return tokens(attachment.text) + IMAGE_TOKENS * len(attachment.images) + PAGE_TOKENS * pages


def _wrapped(attachment: Attachment) -> str:
    """The text stays as it is. Where it could close the usual tag, it gets one that it cannot hold."""
    tag = "attachment"
    if "/attachment" in attachment.text.lower():
        tag = f"attachment-{digest(attachment.text)[:12]}"
    name = html.escape(_printable(attachment.name), quote=False).replace('"', "&quot;")
    return f'<{tag} name="{name}">\n{attachment.text}\n</{tag}>'


def _printable(name: str) -> str:
    """On one line, and fit to be stored: a file's name may hold any byte."""
    text = name.encode(errors="replace").decode()
    return visible(text).replace("\n", "\\n")
