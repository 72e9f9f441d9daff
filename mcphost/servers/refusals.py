"""A server's JSON-RPC error, in words."""

from typing import Any

from mcphost.data import dumps

_MISSING_CAPABILITY = -32021
_VISIT_FIRST = -32042


def describe_refusal(server: str, code: int, message: str, data: Any) -> str:
    sentences = [f"Server '{server}' answered: {message} (code {code})."]
    pages = _pages_to_open(code, data)
    if pages:
        sentences += [f"Open {url} and try again." for url in pages]
    elif _adds_something(data, message):
        sentences.append(f"Details: {dumps(data)}")
    if code == _MISSING_CAPABILITY and _needs_a_person(data):
        sentences.append("It has a question to ask, so run it on a terminal.")
    return " ".join(sentences)


def _adds_something(data: Any, message: str) -> bool:
    if data in (None, {}, []):
        return False
    if isinstance(data, str):
        return data not in message
    return True


def _pages_to_open(code: int, data: Any) -> list[str]:
    """A server may refuse a call until the user has visited some pages."""
    if code != _VISIT_FIRST or not isinstance(data, dict):
        return []
    elicitations = data.get("elicitations")
    if not isinstance(elicitations, list):
        return []
    return [item["url"] for item in elicitations if isinstance(item, dict) and "url" in item]


def _needs_a_person(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    required = data.get("requiredCapabilities")
    return isinstance(required, dict) and ("elicitation" in required or "sampling" in required)
