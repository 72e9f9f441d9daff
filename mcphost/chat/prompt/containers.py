"""Two pieces of layout that prompt_toolkit lacks."""

from collections.abc import Callable, Sequence
from typing import Any

from prompt_toolkit.application import get_app
from prompt_toolkit.data_structures import Point
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import AnyFormattedText
from prompt_toolkit.layout import (
    AnyContainer,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    VerticalAlign,
    Window,
)
from prompt_toolkit.layout.screen import Char, Screen


def text_lines(get: Callable[[], AnyFormattedText]) -> AnyContainer:
    """Lines that take no room while there are none."""
    window = Window(FormattedTextControl(get), dont_extend_height=True)
    return ConditionalContainer(window, Condition(lambda: bool(get())))


class ResizeProofSplit(HSplit):
    """While `is_parked`, the terminal's cursor waits unseen in the top row, and a drawn one takes its place.

    To erase, prompt_toolkit goes up from the cursor. Some terminals wrap the rows in between anew when they get
    narrower, which would leave a copy of the first rows behind. From the top row it need not go up at all.
    """

    def __init__(self, children: Sequence[AnyContainer], is_parked: Callable[[], bool]) -> None:
        super().__init__(children, align=VerticalAlign.TOP)
        self._is_parked = is_parked

    def write_to_screen(self, screen: Screen, *args: Any, **options: Any) -> None:
        super().write_to_screen(screen, *args, **options)
        if not self._is_parked():
            return
        window = get_app().layout.current_window
        cursor = screen.get_cursor_position(window)
        screen.data_buffer[cursor.y][cursor.x] = Char(" ", "reverse")
        screen.set_cursor_position(window, Point(0, 0))
        screen.show_cursor = False
