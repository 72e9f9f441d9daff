"""`@server:uri` and `@path`, in text that was typed at the prompt."""

import base64
import mimetypes
import os
import re
from collections.abc import Collection
from pathlib import Path

from mcphost.chat.session import Session
from mcphost.content import IMAGE_TYPES, Image, block_images
from mcphost.errors import UsageError
from mcphost.files import read_bytes, read_text
from mcphost.steps import User
from mcphost.tools import RESOURCE_TOOL

MAX_ATTACHMENT_BYTES = 20 * 2**20
# Only at the start of a word, so that a@b.org stays text. Quotes hold a path with spaces.
MENTION = re.compile(r'(?<!\S)(\\?)@(?:"([^"\n]+)"|(\S+))')
_PUNCTUATION = ".,;:!?)'\""


async def attach(session: Session, text: str, pasted: Collection[str]) -> User:
    """The message with what it mentions. `pasted` holds the mentions that came by paste, which stay text."""
    attachments: dict[str, tuple[str, list[Image]]] = {}
    for match in MENTION.finditer(text):
        if not (match[1] or came_by_paste(match[0], pasted)):
            name = match[2] or match[3]
            found = await _resource(session, name) or _file(name) or _file(name.rstrip(_PUNCTUATION))
            if found:
                attachments[found[0]] = found[1:]
                session.say(f"Attached {found[0]}", "dim")
            elif os.path.isdir(os.path.expanduser(name)):
                session.say(f"@{name} is a folder, so it is sent as text. Only a file can be attached.", "yellow")
            elif re.search(r"/|\w\.\w", name):
                session.say(f"There is no file or server for @{name}, so it is sent as text.", "yellow")
    text = MENTION.sub(lambda m: m[0] if came_by_paste(m[0], pasted) else m[0].removeprefix("\\"), text)
    blocks = [f'<attachment name="{name}">\n{content}\n</attachment>' for name, (content, _) in attachments.items()]
    return User("\n\n".join([text, *blocks]), [image for _, images in attachments.values() for image in images])


def came_by_paste(mention: str, pasted: Collection[str]) -> bool:
    """Also true where a few characters were typed or deleted at its end."""
    return any(mention.startswith(other) or other.startswith(mention) for other in pasted)


def _file(name: str) -> tuple[str, str, list[Image]] | None:
    if not os.path.isfile(path := os.path.expanduser(name)):
        return None
    if (kind := mimetypes.guess_type(path)[0]) in IMAGE_TYPES:
        return name, "(an image)", [Image(kind, base64.b64encode(read_bytes(path, MAX_ATTACHMENT_BYTES)).decode())]
    return name, read_text(Path(path).absolute(), MAX_ATTACHMENT_BYTES), []


async def _resource(session: Session, mention: str) -> tuple[str, str, list[Image]] | None:
    name, _, uri = mention.partition(":")
    if not uri or all(server.name != name for server in session.client.servers.status()):
        return None
    with session.screen.busy(f"reading from {name}"):
        if all(resource.get("uri") != uri for resource in await session.client.resources(name)):
            uri = uri.rstrip(_PUNCTUATION)
        if "{" in uri:
            uri = await _fill_in(session, name, uri)
        call = await session.chat.call(name, RESOURCE_TOOL, {"uri": uri})
    if call.failure:
        raise UsageError(f"@{name}:{uri} could not be read, so nothing was sent.")
    return f"{name}:{uri}", call.text, block_images((call.result or {})["content"])


async def _fill_in(session: Session, server: str, template: str) -> str:
    from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

    from mcphost.chat.completion import ask_argument

    try:
        parsed = UriTemplate.parse(template)
    except InvalidUriTemplate as error:
        raise UsageError(f"{template} is no URI template: {error}.") from None
    values: dict[str, str] = {}
    for name in parsed.variable_names:
        if value := await ask_argument(session, server, {"type": "ref/resource", "uri": template}, name, name, values):
            values[name] = value
    return parsed.expand(values)
