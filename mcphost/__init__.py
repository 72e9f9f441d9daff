"""A command-line MCP host, and the Python API that it is built on. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcphost.answers import Answer
    from mcphost.api import Client, open_host
    from mcphost.errors import McphostError
    from mcphost.events import Event
    from mcphost.questions import Choice, Question
    from mcphost.tools import Call, Tool

__version__ = "0.1.0"
__all__ = ["Answer", "Call", "Choice", "Client", "Event", "McphostError", "Question", "Tool", "open_host"]

_HOMES = {
    "api": ("Client", "open_host"),
    "errors": ("McphostError",),
    "events": ("Event",),
    "answers": ("Answer",),
    "tools": ("Call", "Tool"),
    "questions": ("Choice", "Question"),
}


def __getattr__(name: str) -> Any:
    """Every command imports this package, so the API is loaded only when it is asked for."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"mcphost.{module}"), name)
    raise AttributeError(f"module 'mcphost' has no attribute '{name}'")
