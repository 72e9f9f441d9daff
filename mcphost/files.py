"""Where mcphost keeps things, and how it reads and writes the user's files."""

import io
import os
import sys
from pathlib import Path
from typing import BinaryIO

from mcphost.data import MAX_MESSAGE_BYTES
from mcphost.errors import UsageError

_CHUNK_BYTES = 2**20


def _home() -> Path | None:
    home = os.environ.get("MCPHOST_HOME")
    if not home:
        return None
    return Path(os.path.expanduser(home)).absolute()


def _usual_folder(variable: str, on_linux: str) -> Path:
    """Where `platformdirs` would put it. To import that for two folders would add 3% to a quick command."""
    chosen = os.environ.get(variable, "")
    if os.path.isabs(chosen):
        return Path(chosen, "mcphost")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/mcphost"
    return Path.home() / on_linux / "mcphost"


def user_config() -> Path:
    return (_home() or _usual_folder("XDG_CONFIG_HOME", ".config")) / "config.toml"


def data_folder(*parts: str) -> Path:
    """A folder of mcphost's state, made on first use for the user alone."""
    folder = _home() or _usual_folder("XDG_DATA_HOME", ".local/share")
    for part in ("", *parts):
        folder /= part
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def private(path: str, flags: int) -> int:
    """An `opener` for files that only the user may read."""
    return os.open(path, flags, 0o600)


def read_bytes(path: Path | str, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    """The content of a file, or of standard input for "-"."""
    try:
        with _open(path) as file:
            data = _read_past(file, limit)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise UsageError(f"{_name(path)} is over the limit of {limit // 2**20} MB. Split it, or use a smaller one.")
    return data


def _open(path: Path | str) -> BinaryIO:
    if path == "-":
        return open(sys.stdin.fileno(), "rb", closefd=False)
    return open(path, "rb")


def _read_past(file: BinaryIO, limit: int) -> bytes:
    """In chunks, because one read sets aside all the memory that it is asked for, however short the file is."""
    data = io.BytesIO()
    while data.tell() <= limit:
        chunk = file.read(_CHUNK_BYTES)
        data.write(chunk)
        if len(chunk) < _CHUNK_BYTES:  # a terminal would wait for a second Ctrl-D if it were read again
            break
    return data.getvalue()


def read_text(path: Path | str, limit: int = MAX_MESSAGE_BYTES) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{_name(path)}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{_name(path)}, line {line}: there is a NUL character. Remove it, or save as UTF-8 text.")
    return text


def write_atomically(path: Path, text: str) -> None:
    """Replace a file whole or not at all, through any symbolic link, keeping its permissions."""
    from mcphost.platform.disk import sync_file, sync_folder

    target = Path(os.path.realpath(path))  # `resolve` raises no OSError for a loop of links
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with open(draft, "w", encoding="utf-8", newline="", opener=private) as file:
            file.write(text)
            file.flush()
            sync_file(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
        sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def _name(path: Path | str) -> str:
    if path == "-":
        return "Standard input"
    return str(path)


def write_new(path: Path, text: str) -> None:
    """Write a file that is not there yet, for the user alone."""
    try:
        with open(path, "x", encoding="utf-8", opener=private) as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} exists already. Choose another name.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check the folder.") from None
