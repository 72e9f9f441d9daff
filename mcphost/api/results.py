"""A tool's result, made ready to print."""

from mcphost.content.blobs import Blob
from mcphost.content.results import Content
from mcphost.tools import Call


def saved_parts(call: Call, conversation: str | None = None) -> list[str]:
    """The parts of a result as text. Binary ones are saved, and their paths stand for them."""

    def save(blob: Blob) -> str:
        from mcphost.store.files import save_file

        return str(save_file(blob.mime_type, blob.data, conversation))

    return Content(call.result).parts(save)
