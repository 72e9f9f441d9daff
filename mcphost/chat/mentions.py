"""`@server:uri` and `@path`, in text that was typed at the prompt."""

import os
import re
from collections.abc import Collection

from mcphost.api.attachments import Attachment, Source, of_file, of_resource
from mcphost.chat.completion import ask_argument
from mcphost.chat.mention_syntax import PUNCTUATION, file_named, typed_names, unescape_typed
from mcphost.chat.session import Session
from mcphost.errors import UsageError
from mcphost.steps import User
from mcphost.tools import RESOURCE_TOOL

_LIKE_A_PATH = re.compile(r"/|\w\.\w")


async def attach(session: Session, text: str, pasted: Collection[str]) -> User:
    """The message with what it mentions. `pasted` holds the mentions that came by paste, which stay text."""
    resources = {}
    for name in dict.fromkeys(typed_names(text, pasted)):
        if _is_resource(session, name):
            resources[name] = await _resource(session, name)
    attachments = _gather(session, text, pasted, resources)
    if attachments:
        session.require_model()
        with session.screen.busy():
            await session.chat.attachments.learn_limits()
    return _message(session, unescape_typed(text, pasted), attachments)


def attach_files(session: Session, text: str, pasted: Collection[str]) -> User:
    """As `attach`, for a message in mid-turn that mentions no resource."""
    attachments = _gather(session, text, pasted, {})
    return _message(session, unescape_typed(text, pasted), attachments)


def mentions_a_resource(session: Session, text: str, pasted: Collection[str]) -> bool:
    return any(_is_resource(session, name) for name in typed_names(text, pasted))


def _is_resource(session: Session, mention: str) -> bool:
    servers = [server.name for server in session.client.servers.status()]
    return Source.parse(mention, servers).server is not None


def _gather(session: Session, text: str, pasted: Collection[str], resources: dict[str, Attachment]) -> list[Attachment]:
    attachments: dict[str, Attachment] = {}
    for name in typed_names(text, pasted):
        found = resources.get(name) or _file(name)
        if found:
            attachments[found.name] = found
        else:
            _warn_not_attached(session, name)
    return list(attachments.values())


def _message(session: Session, text: str, attachments: list[Attachment]) -> User:
    if not attachments:
        return User(text)
    message = session.chat.attachments.join(text, attachments)
    for attachment in attachments:
        session.say(f"Attached {attachment.name}", "dim")
    return message


def _warn_not_attached(session: Session, name: str) -> None:
    if os.path.isdir(os.path.expanduser(name)):
        session.say(f"@{name} is a folder, so it is sent as text. Only a file can be attached.", "yellow")
    elif _LIKE_A_PATH.search(name):
        session.say(f"There is no file or server for @{name}, so it is sent as text.", "yellow")


def _file(mention: str) -> Attachment | None:
    name = file_named(mention)
    if name is None:
        return None
    return of_file(name)


async def _resource(session: Session, mention: str) -> Attachment:
    name, _, uri = mention.partition(":")
    with session.screen.busy(f"reading from {name}"):
        if all(resource.get("uri") != uri for resource in await session.client.resources(name)):
            uri = uri.rstrip(PUNCTUATION)
        if "{" in uri:
            uri = await _fill_in(session, name, uri)
        call = await session.chat.call(name, RESOURCE_TOOL, {"uri": uri})
    if call.failure:
        raise UsageError(f"@{name}:{uri} could not be read, so nothing was sent.")
    return of_resource(f"{name}:{uri}", call)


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
