"""The content blocks of MCP, which results, prompts and resources are made of."""

from msgspec import Struct

from mcphost.content.blobs import UNKNOWN_TYPE, Blob, StandIn
from mcphost.data import Json

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # those that model APIs take
PDF_TYPE = "application/pdf"


class Image(Struct, frozen=True, omit_defaults=True):
    mime_type: str
    data: str  # base64
    name: str = ""  # of the file or resource, where it was attached

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.data}"


class Pdf(Struct, frozen=True):
    name: str
    data: str  # base64
    pages: int = 1  # roughly, to estimate its tokens by

    @property
    def url(self) -> str:
        return f"data:{PDF_TYPE};base64,{self.data}"

    @property
    def filename(self) -> str:
        """OpenAI goes by the suffix, which the name of a pipe or a resource may lack."""
        last = self.name.rpartition("/")[2] or "document"
        if last.lower().endswith(".pdf"):
            last = last[: -len(".pdf")]
        return f"{last}.pdf"


Media = Image | Pdf


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def block_data(block: Json) -> Blob | None:
    """The data of a binary block."""
    if block["type"] == "resource":
        body = block["resource"]
        data = body.get("blob")
    else:
        body = block
        data = body.get("data")
    if data is None:
        return None
    return Blob(body.get("mimeType", UNKNOWN_TYPE), data)


def block_text(block: Json, stand_in: StandIn = Blob.as_text) -> str:
    """A block as text, which is never base64."""
    blob = block_data(block)
    if blob:
        return stand_in(blob)
    if block["type"] == "resource_link":
        return f"[resource {block['name']}: {block['uri']}] {block.get('description', '')}".rstrip()
    return str(block.get("resource", block).get("text", ""))


def block_blobs(blocks: list[Json]) -> list[Blob]:
    return [blob for blob in map(block_data, blocks) if blob]


def block_images(blocks: list[Json]) -> list[Image]:
    return images_among(block_blobs(blocks))


def images_among(blobs: list[Blob]) -> list[Image]:
    return [Image(blob.mime_type, blob.data) for blob in blobs if blob.mime_type in IMAGE_TYPES]
