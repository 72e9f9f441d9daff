"""Colouring code. A language takes up to 0.1 s to load, which would hold up the keys, so that can be done ahead."""

import threading

from rich.syntax import Syntax
from rich.text import Text

_loading = threading.Lock()  # two threads must not build one lexer's tables at once
_asked_for: set[str] = set()


def highlighted(code: str, language: str) -> Text:
    """`code` ends with a line break. Only styles are added."""
    with _loading:
        text = Syntax(code, language or "text", theme="ansi_dark", background_color="default").highlight(code)
    if text.plain != code:  # some lexers decode or drop what they read
        text = Text(code)
    text.justify = None
    text.no_wrap = False
    return text


def load_ahead(language: str) -> None:
    if language and language not in _asked_for:
        _asked_for.add(language)
        threading.Thread(target=highlighted, args=("\n", language), daemon=True).start()
