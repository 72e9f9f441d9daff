"""A tool's result, made ready to print."""

from mcphost.content import block_data, block_text, result_blocks
from mcphost.store.files import save_file
from mcphost.tools import Call


def saved_parts(call: Call, conversation: str | None = None) -> list[str]:
    """The parts of a result as text. Binary ones are saved, and their paths stand for them."""
    parts = []
    for block in result_blocks(call.result or {}):
        binary = block_data(block)
        if binary:
            parts.append(str(save_file(*binary, conversation)))
        else:
            parts.append(block_text(block))
    return parts
