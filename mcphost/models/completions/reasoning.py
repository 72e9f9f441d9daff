"""OpenRouter's `reasoning_details`. It streams a block in pieces, and the signature holds only for the whole."""

from mcphost.data import Json

_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}  # an encrypted block comes whole


def whole_blocks(pieces: list[Json]) -> list[Json]:
    blocks: list[Json] = []
    for piece in pieces:
        block = _block_to_continue(blocks, piece)
        if block is None:
            blocks.append(dict(piece))
            continue
        field = _TEXT_FIELDS[piece["type"]]
        text = (block.get(field) or "") + (piece.get(field) or "")
        block.update({key: value for key, value in piece.items() if value})
        block[field] = text
    return blocks


def _block_to_continue(blocks: list[Json], piece: Json) -> Json | None:
    field = _TEXT_FIELDS.get(piece.get("type", ""))
    at_its_index = [block for block in blocks if block.get("index") == piece.get("index")]
    if not field or not at_its_index:
        return None
    block = at_its_index[-1]
    if block.get("type") != piece["type"]:
        return None
    if block.get("signature") and piece.get(field):  # a signature closes a block, and some streams use one index
        return None
    for key in ("id", "signature"):
        if block.get(key) and piece.get(key) and block[key] != piece[key]:
            return None
    return block
