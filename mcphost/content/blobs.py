"""Data that a server sends as base64, and the ways to tell it from text."""

import base64
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from mcphost.patterns import lazy_pattern

UNKNOWN_TYPE = "application/octet-stream"

_TEXT_TYPE = lazy_pattern(
    r"text/.+|application/(.+\+|x-)?(json|jsonl|ndjson|xml|yaml|toml|csv|sql|graphql|javascript|sh)", re.IGNORECASE
)
_CHARSET = lazy_pattern(r';\s*charset="?([\w-]+)', re.IGNORECASE)
_CONTROL_CHARACTER = lazy_pattern(r"[\x00-\x08\x0e-\x1a\ud800-\udfff]")
_BASE64 = lazy_pattern(r"[A-Za-z0-9+/=\r\n]+")
_DATA_URL = lazy_pattern(r"data:([\w.+-]+/[\w.+;=-]+);base64,")
# How the base64 of each format begins. Other base64 may be a cursor or a key, which a model must be able to pass on.
_OPENINGS = {
    "iVBORw0KGgo": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "JVBERi0": "application/pdf",
    "UEsDB": "application/zip",
    "SUQz": "audio/mpeg",
    "T2dnUw": "audio/ogg",
    "UklGR": UNKNOWN_TYPE,  # WebP and WAV
}
SHORTEST_TO_RECOGNISE = 64  # characters. Anything shorter could look like base64 by chance


class Blob(Struct, frozen=True):
    mime_type: str
    data: str  # base64

    def as_text(self) -> str:
        """The text that it holds, or else a note in its place."""
        text = self.decoded()
        if text is None:
            return self.as_note()
        return text

    def as_note(self) -> str:
        return f"[{self.mime_type}, {len(self.data) * 3 // 4:,} bytes]"

    def decoded(self) -> str | None:
        """None unless it is text."""
        if not _TEXT_TYPE.fullmatch(self.mime_type.partition(";")[0].strip()):
            return None
        encoding = "utf-8-sig"
        charset = _CHARSET.search(self.mime_type)
        if charset:
            encoding = charset[1]
        try:
            text = base64.b64decode(self.data + "==").decode(encoding)
        except (ValueError, LookupError):
            return None
        if _CONTROL_CHARACTER.search(text):  # some servers call everything text/plain
            return None
        return text


StandIn = Callable[[Blob], str]  # gives what is shown in a blob's place


def declared_blob(value: Any) -> Blob | None:
    """The data of an object that is shaped like one of MCP's binary blocks, valid or not."""
    if not isinstance(value, dict):
        return None
    if value.get("type") == "resource" and isinstance(value.get("resource"), dict):
        value = value["resource"]
    mime_type = value.get("mimeType") or value.get("mime_type")
    data = value.get("blob", value.get("data"))
    if not isinstance(data, str):
        return None
    is_a_resource = "blob" in value and "uri" in value
    is_a_block = is_a_resource or value.get("type") in ("image", "audio", "blob")
    is_long = len(data) >= SHORTEST_TO_RECOGNISE
    signs = [is_a_block, is_long, bool(mime_type)]
    if sum(signs) < 2:  # any one of them is common in ordinary data
        return None
    return _of_type(mime_type, data)


def recognised_blob(text: str) -> Blob | None:
    """The data of a string that is a `data:` URL, or a well-known kind of file in base64."""
    if len(text) < SHORTEST_TO_RECOGNISE:
        return None
    url = _DATA_URL.match(text)
    if url:
        return _of_type(url[1], text[url.end() :])
    for opening, mime_type in _OPENINGS.items():
        if text.startswith(opening):
            return _of_type(mime_type, text)
    return None


def _of_type(mime_type: Any, data: str) -> Blob | None:
    if not _BASE64.fullmatch(data):
        return None
    if not isinstance(mime_type, str):
        return Blob(UNKNOWN_TYPE, data)
    return Blob(mime_type, data)
