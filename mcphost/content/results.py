"""A tool's result as text. Its structured content may repeat its blocks, add to them, or stand alone.

All of this depends on the result alone, so a stored conversation reads the same in every run.
"""

from contextlib import suppress
from typing import Any

from mcphost.content import block_blobs, block_data, block_text
from mcphost.content.blobs import SHORTEST_TO_RECOGNISE, Blob, StandIn, declared_blob, recognised_blob
from mcphost.data import Json, dumps, loads

_SAME_AS_ABOVE = "[the text above]"
_FIELDS_OF_A_BLOCK = {"type", "data", "mimeType", "resource", "annotations", "_meta"}


class Content:
    def __init__(self, result: Json | None) -> None:
        result = result or {}
        self._blocks: list[Json] = result.get("content", [])
        self._structured = result.get("structuredContent")
        self._has_text = any(block.get("text") for block in self._blocks)
        # By their base64. The blocks come last, so that their media types win.
        declared = [*_declared_blobs(self._structured), *block_blobs(self._blocks)]
        self._declared = {blob.data: blob for blob in declared if blob.data}

    def parts(self, stand_in: StandIn = Blob.as_text) -> list[str]:
        """For a person or a script: the blocks, and the structured content only where there is no text."""
        if self._structured is None or self._has_text:
            return self._block_texts(stand_in)
        if self._declared and self._is_all_in_the_blocks():
            return self._block_texts(stand_in)
        others = [block_text(block, stand_in) for block in self._blocks if block["type"] != "text"]
        return [dumps(self._without_base64(self._structured, stand_in, {})), *others]

    def all_parts(self) -> list[str]:
        """For a model: everything, once."""
        texts = self._block_texts(Blob.as_text)
        if self._structured is None or self._is_all_in_the_blocks():
            return texts
        repeats = {text: _SAME_AS_ABOVE for text in texts if len(text) >= SHORTEST_TO_RECOGNISE}
        for blob in block_blobs(self._blocks):
            if blob.as_text() in repeats:
                repeats[blob.data] = _SAME_AS_ABOVE
        structured = self._without_base64(self._structured, Blob.as_text, repeats)
        return [*filter(None, texts), dumps(structured)]

    def has_more(self) -> bool:
        """Whether there is structured content that `parts` does not show."""
        return self._has_text and self._structured is not None and not self._is_all_in_the_blocks()

    def has_links(self) -> bool:
        return any(block["type"] == "resource_link" for block in self._blocks)

    def blobs(self) -> list[Blob]:
        """Those of the blocks, and then any that only the structured content holds."""
        blobs = block_blobs(self._blocks)
        seen = {blob.data for blob in blobs}

        def collect(blob: Blob) -> str:
            if blob.data not in seen:
                seen.add(blob.data)
                blobs.append(blob)
            return ""

        self._without_base64(self._structured, collect, {})
        return blobs

    def _block_texts(self, stand_in: StandIn) -> list[str]:
        return [self._without_copies(block_text(block, stand_in), stand_in) for block in self._blocks]

    def _without_copies(self, text: str, stand_in: StandIn) -> str:
        """The spec asks servers to repeat their structured content as text, and its base64 comes along."""
        for data, blob in self._declared.items():
            if len(data) >= SHORTEST_TO_RECOGNISE and data in text:
                inside_a_string = dumps(stand_in(blob))[1:-1]
                text = text.replace(data, inside_a_string)
        return text

    def _without_base64(self, value: Any, stand_in: StandIn, repeats: dict[str, str]) -> Any:
        if isinstance(value, list):
            return [self._without_base64(item, stand_in, repeats) for item in value]
        if isinstance(value, dict):
            return {key: self._without_base64(item, stand_in, repeats) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        if value in repeats:
            return repeats[value]
        blob = self._declared.get(value) or recognised_blob(value)
        if blob:
            return stand_in(blob)
        return value

    def _is_all_in_the_blocks(self) -> bool:
        """Only a sure repeat counts, since to say a thing twice is better than to lose it."""
        if not self._blocks:
            return False
        if self._structured == {}:
            return True
        forms = [self._structured]
        if isinstance(self._structured, dict) and len(self._structured) == 1:
            forms += self._structured.values()  # SDKs wrap a value, as {"result": ...} or {"content": ...}
        return any(map(self._is_in_the_blocks, forms))

    def _is_in_the_blocks(self, value: Any) -> bool:
        if any(_says(block, value) for block in self._blocks):
            return True
        has_a_block_for_each_item = isinstance(value, list) and len(value) == len(self._blocks)
        return has_a_block_for_each_item and all(map(_says, self._blocks, value))


def _declared_blobs(structured: Any) -> list[Blob]:
    blobs = []
    nodes = [structured]
    for node in nodes:
        blob = declared_blob(node)
        if blob:
            blobs.append(blob)
        if isinstance(node, dict):
            nodes.extend(node.values())
        elif isinstance(node, list):
            nodes.extend(node)
    return blobs


def _says(block: Json, value: Any) -> bool:
    if value == block:
        return True
    blob = block_data(block)
    if blob and value == blob.data:
        return True
    if blob and blob == declared_blob(value) and value.keys() <= _FIELDS_OF_A_BLOCK:
        return True
    text = block_text(block)
    return bool(value == text) or value in _json_in(text)


def _json_in(text: str) -> list[Any]:
    """The value that a text is, or that it holds after a heading or in a code fence."""
    with suppress(ValueError):
        return [loads(text)]
    braces = text[text.find("{") : text.rfind("}") + 1]
    brackets = text[text.find("[") : text.rfind("]") + 1]
    values = []
    for candidate in (braces, brackets):
        with suppress(ValueError):
            values.append(loads(candidate))
    return values
