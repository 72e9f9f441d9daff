"""Looking at a child that a library started, and will reap."""

import os
import sys


def has_exited(pid: int) -> bool:
    """Its exit status is left for the library to collect."""
    try:
        if sys.platform == "darwin":  # Python has `waitid` there only from 3.13
            os.getpgid(pid)  # unlike Linux, macOS does not find a zombie
            return False
        return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except (ChildProcessError, ProcessLookupError):
        return True
