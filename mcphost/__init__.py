"""A command-line MCP host, and the Python API that it is built on. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcphost.answers import Answer, Usage
    from mcphost.api.asking import ServerPrompt
    from mcphost.api.batch import Tally
    from mcphost.api.chats import Chat
    from mcphost.api.client import Client, open_host
    from mcphost.api.options import Options
    from mcphost.content import Image
    from mcphost.errors import Failure, McphostError
    from mcphost.events import Event
    from mcphost.questions import Answerers, Choice, Question
    from mcphost.steps import User
    from mcphost.tools import Call, Tool

__version__ = "0.2.0"
__all__ = [
    "Answer",
    "Answerers",
    "Call",
    "Chat",
    "Choice",
    "Client",
    "Event",
    "Failure",
    "Image",
    "McphostError",
    "Options",
    "Question",
    "ServerPrompt",
    "Tally",
    "Tool",
    "Usage",
    "User",
    "open_host",
]

_HOMES = {
    "answers": ("Answer", "Usage"),
    "api.asking": ("ServerPrompt",),
    "api.batch": ("Tally",),
    "api.chats": ("Chat",),
    "api.client": ("Client", "open_host"),
    "api.options": ("Options",),
    "content": ("Image",),
    "errors": ("Failure", "McphostError"),
    "events": ("Event",),
    "questions": ("Answerers", "Choice", "Question"),
    "steps": ("User",),
    "tools": ("Call", "Tool"),
}


def __getattr__(name: str) -> Any:
    """Every command imports this package, so the API is loaded only when it is asked for."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"mcphost.{module}"), name)
    raise AttributeError(f"module 'mcphost' has no attribute '{name}'")


def __dir__() -> list[str]:
    """So that completion in a Python shell offers the names that are not loaded yet."""
    return sorted({*globals(), *__all__})
