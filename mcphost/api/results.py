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


def saved_files(call: Call, conversation: str | None) -> list[str]:
    """Save the parts of a result that cannot be shown as text, and return their paths."""
    from mcphost.store.files import save_file

    binary = [blob for blob in Content(call.result).blobs() if blob.as_text() == blob.as_note()]
    return [str(save_file(blob.mime_type, blob.data, conversation)) for blob in binary]
