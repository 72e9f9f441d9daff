"""Empty folders that stand where a sandbox must hide something that is not there, since a mount needs a place.

Removing one would uncover that place in every sandbox. So each holds a shared lock on it, and the last one removes it.
"""

import fcntl
import os
import stat
from contextlib import suppress

_MARK = stat.S_ISVTX | 0o700  # no folder of the user's has this mode, so one that a power cut left is known again


def is_placeholder(path: str) -> bool:
    """One that the user has put something in is theirs."""
    try:
        mode = os.lstat(path).st_mode & ~stat.S_ISGID
        return mode == stat.S_IFDIR | _MARK and not os.listdir(path)
    except OSError:
        return False


def hold(path: str) -> int:
    """Make or join the placeholder at `path`. Returns the descriptor for `watchdog.remove_placeholders`."""
    while True:
        with suppress(FileExistsError):
            os.mkdir(path, _MARK)
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            continue  # its last holder has just removed it
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)
