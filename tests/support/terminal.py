"""A program in a real pseudo-terminal, and the screen that a person would see."""

import time

import pexpect
import pyte


class Screen(pyte.Screen):
    """Keeps the text that scrolls off the top. With pyte's own `HistoryScreen`, drawing is many times slower."""

    def __init__(self, columns, rows):
        self._gone = []
        self._shown = {}
        super().__init__(columns, rows)

    @property
    def display(self):
        """Only the rows that have changed are read again."""
        for row in self.dirty:
            self._shown[row] = self._read(row)
        self.dirty.clear()
        return [self._shown[row] for row in range(self.lines)]

    @property
    def text(self):
        shown = [line.rstrip() for line in self.display]
        return "\n".join(self._gone + shown).rstrip()

    @property
    def input_row(self):
        """Where a person sees the cursor. A drawn one counts while the real one waits unseen above it."""
        if not self.cursor.hidden:
            return self.cursor.y
        for row in reversed(range(self.cursor.y, self.lines)):
            if any(cell.reverse and cell.data == " " and cell.fg == "default" for cell in self.buffer[row].values()):
                return row
        return self.cursor.y

    def _read(self, row):
        cells = self.buffer[row]
        characters = [" "] * self.columns
        for column, cell in cells.items():
            if column < self.columns:
                characters[column] = cell.data
        return "".join(characters)

    def index(self):
        top, bottom = self.margins or (0, self.lines - 1)
        if self.cursor.y == bottom:
            self._gone.append(self._read(top).rstrip())
        super().index()

    def erase_in_display(self, how=0, *args, **kwargs):
        super().erase_in_display(how, *args, **kwargs)
        if how == 3:
            self._gone.clear()

    def reset(self):
        super().reset()
        self._gone.clear()


class Terminal:
    def __init__(self, command, env, cwd, columns=100, rows=40):
        self.child = pexpect.spawn(command[0], command[1:], env=env, cwd=cwd, dimensions=(rows, columns))
        self.child.delaybeforesend = None
        self.screen = Screen(columns, rows)
        self.screen.write_process_input = self.child.send  # answers the program's questions about the cursor
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""

    def pump(self, seconds=0.05):
        try:
            data = self.child.read_nonblocking(65536, seconds)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self.stream.feed(data)
        return True

    @property
    def text(self):
        return self.screen.text

    def wait(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not condition():
            alive = self.pump()
            assert (alive and time.monotonic() < deadline) or condition(), f"The screen shows:\n{self.text}"

    def see(self, text, times=1):
        """Wait until `text` has been shown that often, however its lines were wrapped."""
        self.wait(lambda: "".join(self.text.split()).count("".join(text.split())) >= times)

    def at(self, start):
        """Wait until the cursor is on a line that starts like this."""
        self.wait(lambda: self.screen.display[self.screen.input_row].startswith(start))

    @property
    def line(self):
        """The one that the cursor is on."""
        return self.screen.display[self.screen.input_row].rstrip()

    @property
    def toolbar(self):
        return "\n".join(self.screen.display[self.screen.input_row + 1 :]).strip()

    def idle(self):
        """Wait for an empty prompt with no work going on."""
        self.wait(lambda: self.line == ">" and "%" in self.toolbar and "Esc" not in self.toolbar)

    def keys(self, text):
        self.child.send(text)

    def say(self, line):
        """Type a line at the prompt, and wait until it is taken."""
        self.idle()
        self.enter(line)

    def answer(self, line, prompt="Allow"):
        self.wait(lambda: self.screen.display[self.screen.input_row].startswith(prompt))
        self.enter(line)

    def enter(self, line):
        mark = len(self.raw)
        self.keys(line + "\r")
        self.wait(lambda: b"\x1b[?2004l" in self.raw[mark:])  # bracketed paste goes off when a prompt ends or moves

    def resize(self, columns, rows=40):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def finish(self):
        """Wait for the end, and return the exit code."""
        self.wait(lambda: not self.pump())
        self.child.close()
        return self.child.exitstatus

    def leave(self):
        self.idle()
        self.keys("\x04")
        return self.finish()

    def close(self):
        self.child.close(force=True)
