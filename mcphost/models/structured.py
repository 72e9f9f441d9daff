"""Asking a provider to hold the answer to a schema. It only helps: the answer is still checked against the original."""

from mcphost.data import Json
from mcphost.models.backend import Request
from mcphost.models.providers import Provider
from mcphost.models.schemas import repaired


def answer_format(request: Request, provider: Provider) -> Json | None:
    """The fields that both of OpenAI's APIs take, or None where the request must go without."""
    if not request.schema or provider.structured_output == "never":
        return None
    if request.tools and provider.structured_output == "without tools":
        return None
    if request.schema.get("type") != "object":  # the only root that they all take
        return None
    copy = repaired(request.schema)
    return {"name": "answer", "schema": copy, "strict": _suits_strict_mode(copy)}


def _suits_strict_mode(node: Json) -> bool:
    """OpenAI's strict mode wants a type for every value, and every object closed, with nothing optional."""
    if "anyOf" in node:
        return all(map(_suits_strict_mode, node["anyOf"]))
    if "type" not in node or "uniqueItems" in node:
        return False
    if "items" in node and not _suits_strict_mode(node["items"]):
        return False
    if "properties" not in node:
        return True
    properties = node["properties"]
    if node.get("additionalProperties") is not False or set(node.get("required", ())) != set(properties):
        return False
    return all(map(_suits_strict_mode, properties.values()))
