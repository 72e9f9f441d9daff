"""`@server:uri` and `@path`, in text that was typed at the prompt."""

import base64
import mimetypes
import os
import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from mcphost.chat.completion import ask_argument
from mcphost.chat.session import Session
from mcphost.content import IMAGE_TYPES, Image, block_images
from mcphost.errors import UsageError
from mcphost.files import read_bytes, read_text
from mcphost.steps import User
from mcphost.tools import RESOURCE_TOOL

MAX_ATTACHMENT_BYTES = 20 * 2**20
# Only at the start of a word, so that a@b.org stays text. Quotes hold a path with spaces.
_MENTION = re.compile(r'(?<!\S)(?P<escape>\\?)@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>\S+))')
_LIKE_A_PATH = re.compile(r"/|\w\.\w")
_PUNCTUATION = ".,;:!?)'\""


class _Attachment(Struct, frozen=True):
    name: str
    text: str
    images: list[Image]


async def attach(session: Session, text: str, pasted: Collection[str]) -> User:
    """The message with what it mentions. `pasted` holds the mentions that came by paste, which stay text."""
    resources = {}
    for name in _typed_names(text, pasted):
        if _is_resource(session, name):
            resources[name] = await _resource(session, name)
    return _with_attachments(session, text, pasted, resources)


def attach_files(session: Session, text: str, pasted: Collection[str]) -> User:
    """As `attach`, for a message that mentions no resource."""
    return _with_attachments(session, text, pasted, {})


def mentions_a_resource(session: Session, text: str, pasted: Collection[str]) -> bool:
    return any(_is_resource(session, name) for name in _typed_names(text, pasted))


def _typed_names(text: str, pasted: Collection[str]) -> list[str]:
    names = []
    for mention in _MENTION.finditer(text):
        if not (mention["escape"] or _came_by_paste(mention[0], pasted)):
            names.append(mention["quoted"] or mention["bare"])
    return names


def _is_resource(session: Session, mention: str) -> bool:
    name, _, uri = mention.partition(":")
    return bool(uri) and any(server.name == name for server in session.client.servers.status())


def _with_attachments(session: Session, text: str, pasted: Collection[str], resources: dict[str, _Attachment]) -> User:
    attachments: dict[str, _Attachment] = {}
    for name in _typed_names(text, pasted):
        found = resources.get(name) or _file(name) or _file(name.rstrip(_PUNCTUATION))
        if found:
            attachments[found.name] = found
            session.say(f"Attached {found.name}", "dim")
        else:
            _warn_not_attached(session, name)

    parts = [_unescape_typed(text, pasted)]
    images = []
    for attachment in attachments.values():
        parts.append(f'<attachment name="{attachment.name}">\n{attachment.text}\n</attachment>')
        images += attachment.images
    return User("\n\n".join(parts), images)


def find_mentions(text: str) -> list[str]:
    return [mention[0] for mention in _MENTION.finditer(text)]


def escape_pasted(text: str, pasted: Collection[str]) -> str:
    """For the history. Once recalled, a pasted mention would pass for a typed one."""

    def escape(mention: re.Match[str]) -> str:
        if not mention["escape"] and _came_by_paste(mention[0], pasted):
            return f"\\{mention[0]}"
        return mention[0]

    return _MENTION.sub(escape, text)


def _unescape_typed(text: str, pasted: Collection[str]) -> str:
    def unescape(mention: re.Match[str]) -> str:
        if _came_by_paste(mention[0], pasted):
            return mention[0]
        return mention[0].removeprefix("\\")

    return _MENTION.sub(unescape, text)


def _came_by_paste(mention: str, pasted: Collection[str]) -> bool:
    """Also true where a few characters were typed or deleted at its end."""
    return any(mention.startswith(other) or other.startswith(mention) for other in pasted)


def _warn_not_attached(session: Session, name: str) -> None:
    if os.path.isdir(os.path.expanduser(name)):
        session.say(f"@{name} is a folder, so it is sent as text. Only a file can be attached.", "yellow")
    elif _LIKE_A_PATH.search(name):
        session.say(f"There is no file or server for @{name}, so it is sent as text.", "yellow")


def _file(name: str) -> _Attachment | None:
    path = os.path.expanduser(name)
    if not os.path.isfile(path):
        return None
    media_type, _ = mimetypes.guess_type(path)
    if media_type in IMAGE_TYPES:
        data = base64.b64encode(read_bytes(path, MAX_ATTACHMENT_BYTES)).decode()
        return _Attachment(name, "(an image)", [Image(media_type, data)])
    text = read_text(Path(path).absolute(), MAX_ATTACHMENT_BYTES)
    return _Attachment(name, text, [])


async def _resource(session: Session, mention: str) -> _Attachment:
    name, _, uri = mention.partition(":")
    with session.screen.busy(f"reading from {name}"):
        if all(resource.get("uri") != uri for resource in await session.client.resources(name)):
            uri = uri.rstrip(_PUNCTUATION)
        if "{" in uri:
            uri = await _fill_in(session, name, uri)
        call = await session.chat.call(name, RESOURCE_TOOL, {"uri": uri})
    if call.failure:
        raise UsageError(f"@{name}:{uri} could not be read, so nothing was sent.")
    result = call.result or {}
    return _Attachment(f"{name}:{uri}", call.text, block_images(result["content"]))


async def _fill_in(session: Session, server: str, template: str) -> str:
    from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

    try:
        parsed = UriTemplate.parse(template)
    except InvalidUriTemplate as error:
        raise UsageError(f"{template} is not a valid URI template: {error}.") from None
    ref = {"type": "ref/resource", "uri": template}
    values: dict[str, str] = {}
    for name in parsed.variable_names:
        value = await ask_argument(session, server, ref, name, label=name, known=values)
        if value:
            values[name] = value
    return parsed.expand(values)
