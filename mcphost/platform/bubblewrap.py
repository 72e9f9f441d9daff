"""Running a command inside Linux namespaces, by way of the system's bubblewrap."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable
from typing import Literal, NamedTuple

_INSTALL = "Install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`."
_APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
_SHELLS_SIGNAL_BASE = 128
# Not --new-session or --die-with-parent. The command already has a session without a terminal, and it must stay in
# that process group and outlive mcphost, to get SIGTERM and its time to save.
_ISOLATION = (
    *("--unshare-all", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc"),
    *("--remount-ro", "/proc"),  # root needs no capability to write the kernel's settings
)


class Mount(NamedTuple):
    """What is at `path` inside. `source` is the path outside, or the target of a link."""

    kind: Literal["read", "write", "link", "scratch", "empty", "blocked"]
    path: str
    source: str = ""


def find() -> str | None:
    if sys.platform != "linux":
        return None
    # The system's own comes first: a folder on PATH may be one that a server can write.
    return shutil.which("bwrap", path="/usr/bin:/bin") or shutil.which("bwrap")


def why_unavailable() -> str | None:
    if sys.platform != "linux":
        return "A sandbox needs bubblewrap, which only Linux has. Remove `sandbox` to run the server unconfined."
    program = find()
    if not program:
        return f"A sandbox needs bubblewrap, and `bwrap` is not on PATH. {_INSTALL}"
    command = [program, "--ro-bind", "/", "/", *_ISOLATION, "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"A sandbox needs bubblewrap, and {program} does not run ({error}). {_INSTALL}"
    if tried.returncode == 0:
        return None
    complaint = tried.stderr.decode(errors="replace").strip().rstrip(".")
    return f"bubblewrap cannot make a sandbox here ({complaint}). {_how_to_allow_namespaces(program)}"


def _how_to_allow_namespaces(program: str) -> str:
    if os.path.exists(_APPARMOR_SWITCH):
        return f"AppArmor may forbid it: give {program} a profile that allows `userns`."
    return "Allow user namespaces: see `sysctl user.max_user_namespaces`, or a container's security options."


def options(mounts: Iterable[Mount], env: dict[str, str], folder: str, *, network: bool) -> int:
    """A descriptor for `--args`. Any user can read a command line, and a variable would act on bubblewrap itself."""
    words = list(_ISOLATION)
    if network:
        words.append("--share-net")
    ordered = sorted(mounts, key=lambda mount: mount.path.count("/"))
    for mount in ordered:
        words += _mount_options(mount)
    for mount in ordered:
        if mount.kind == "empty":  # only now, since other mounts may have needed a place in it
            words += ["--remount-ro", mount.path]
    words += ["--remount-ro", "/", "--chdir", folder]
    for name, value in env.items():
        words += ["--setenv", name, value]
    return _in_memory(words)


def _mount_options(mount: Mount) -> list[str]:
    match mount.kind:
        case "read":
            return ["--ro-bind", mount.source, mount.path]
        case "write":
            return ["--bind", mount.source, mount.path]
        case "link":
            return ["--symlink", mount.source, mount.path]
        case "blocked":
            return ["--ro-bind", "/dev/null", mount.path]  # devices cannot be opened on such a mount
        case "scratch" | "empty":
            return ["--tmpfs", mount.path]


def _in_memory(words: list[str]) -> int:
    if any("\0" in word for word in words):  # it would end the word, and the rest would be an option
        raise ValueError("embedded null byte")
    descriptor = os.memfd_create("sandbox")
    with open(descriptor, "wb", closefd=False) as file:
        file.writelines(os.fsencode(word) + b"\0" for word in words)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def own_status(status: int) -> int:
    """bubblewrap reports a signal as a shell does. This gives it as a negative number, as Python does."""
    number = status - _SHELLS_SIGNAL_BASE
    if 0 < number < signal.NSIG:
        return -number
    return status


def keep_identity(path: str) -> int:
    """A descriptor that opens nothing. While it lasts, no new file can get this one's number."""
    return os.open(path, os.O_PATH | os.O_NOFOLLOW)
