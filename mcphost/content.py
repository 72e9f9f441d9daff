"""The content blocks of MCP, which results, prompts and resources are made of."""

from msgspec import Struct

from mcphost.data import Json, dumps

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # those that model APIs take


class Image(Struct, frozen=True):
    mime_type: str
    data: str  # base64

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.data}"


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def result_blocks(result: Json) -> list[Json]:
    """A result's content, holding its data once: structured content counts only where there is no text."""
    blocks: list[Json] = result.get("content", [])
    structured = result.get("structuredContent")
    if structured is None or any(block.get("text") for block in blocks):
        return blocks
    others = [block for block in blocks if block["type"] != "text"]
    return [text_block(dumps(structured)), *others]


def block_data(block: Json) -> tuple[str, str] | None:
    """The media type and base64 data of a binary block."""
    if block["type"] == "resource":
        body = block["resource"]
        data = body.get("blob")
    else:
        body = block
        data = body.get("data")
    if data is None:
        return None
    return body.get("mimeType", "application/octet-stream"), data


def block_text(block: Json) -> str:
    """A block as text, with a note in place of binary data."""
    binary = block_data(block)
    if binary:
        mime_type, data = binary
        return f"[{mime_type}, {len(data) * 3 // 4:,} bytes]"
    if block["type"] == "resource_link":
        return f"[resource {block['name']}: {block['uri']}] {block.get('description', '')}".rstrip()
    return str(block.get("resource", block).get("text", ""))


def block_images(blocks: list[Json]) -> list[Image]:
    images = []
    for block in blocks:
        binary = block_data(block)
        if binary and binary[0] in IMAGE_TYPES:
            images.append(Image(*binary))
    return images
