"""A server's stderr and log messages, kept in two files of bounded size."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from mcphost.files import data_folder, private
from mcphost.secrets import redact

MAX_FILE_BYTES = 512 * 1024
MAX_LINE = 4000
_MAX_LINES_AT_ONCE = 1000


def _paths(server: str) -> tuple[Path, Path]:
    """The older file, then the current one."""
    folder = data_folder("logs")
    stem = quote(server, safe="")[:200]
    return folder / f"{stem}.old", folder / f"{stem}.log"


def read_log(server: str) -> list[str]:
    lines = []
    for path in _paths(server):
        if path.exists():
            lines += path.read_text("utf-8", "replace").splitlines()
    return lines


class ServerLog:
    def __init__(self, server: str) -> None:
        self._old, self._path = _paths(server)
        self._unfinished = b""
        self._tail: deque[str] = deque(maxlen=8)

    def feed(self, data: bytes) -> None:
        """Take stderr as it comes. Only whole lines are written, so that no secret is split past its mask."""
        finished, _, rest = (self._unfinished + data).rpartition(b"\n")
        self._unfinished = rest[: 4 * MAX_LINE]
        written = self.write(finished.decode(errors="replace"))
        self._tail.extend(written)

    def note(self, text: str) -> None:
        """A line of mcphost's own, which an error then shows among those of stderr."""
        self._tail.extend(self.write(text))

    def write(self, text: str) -> list[str]:
        """Returns the lines as they were written: masked, and cut to size."""
        lines = [line[:MAX_LINE] for line in redact(text).splitlines() if line.strip()]
        lines = lines[-_MAX_LINES_AT_ONCE:]
        if lines:
            with suppress(OSError):  # a full disk must not stop the server
                self._append(lines)
        return lines

    def _append(self, lines: list[str]) -> None:
        stamp = time.strftime("%Y-%m-%d %H:%M:%S")
        with open(self._path, "a", encoding="utf-8", errors="replace", opener=private) as file:
            file.writelines(f"{stamp} {line}\n" for line in lines)
            if file.tell() > MAX_FILE_BYTES:
                self._path.replace(self._old)

    def stderr_tail(self) -> str:
        """The last lines of stderr, ready to follow a sentence."""
        self.feed(b"\n")
        return "".join(f"\n  | {line[:300]}" for line in self._tail)
