"""Erasing and drawing again without leaving a copy behind, also in a terminal that has just got narrower."""

from collections.abc import Callable, Sequence
from typing import Any, TextIO

from prompt_toolkit.application import get_app
from prompt_toolkit.data_structures import Point
from prompt_toolkit.layout import AnyContainer, HSplit, VerticalAlign
from prompt_toolkit.layout.screen import Char, Screen
from prompt_toolkit.output import ColorDepth, Output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.utils import get_bell_environment_variable, get_term_environment_variable


def terminal_output(terminal: TextIO) -> Output:
    output = _Output.from_pty(
        terminal,
        term=get_term_environment_variable(),
        default_color_depth=ColorDepth.from_env(),
        enable_bell=get_bell_environment_variable(),
    )
    output.enable_cpr = False  # the terminal's reply about its cursor would come in among the keys
    return output


class _Output(Vt100_Output):
    def erase_down(self) -> None:
        """In two parts: tmux takes an erase from the top left corner for `clear`, and keeps all in its scrollback."""
        self.cursor_forward(1)
        super().erase_down()
        self.cursor_backward(1)
        self.erase_end_of_line()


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
