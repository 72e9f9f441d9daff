"""Empty folders that stand where a sandbox must hide something that is not there, since a mount needs a place.

Removing one would uncover that place in every sandbox. So each holds a shared lock on it, and the last one removes it.
"""

import fcntl
import os
from contextlib import suppress

from mcphost.platform.lookout import PLACEHOLDER_MODE


def hold(path: str) -> int:
    """Make or join the placeholder at `path`. Returns the descriptor for `watchdog.remove_placeholders`."""
    while True:
        with suppress(FileExistsError):
            os.mkdir(path, PLACEHOLDER_MODE)
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            continue  # its last holder has just removed it
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)
