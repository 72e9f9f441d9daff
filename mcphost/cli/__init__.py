"""The `mcphost` command. Each module here parses, calls and prints, and imports what is heavy only when it runs."""

import gc
import os
import sys
from contextlib import suppress


def main() -> None:
    # Importing the SDKs makes many objects and no garbage. Collecting at the usual rate would add a tenth to it.
    gc.set_threshold(400_000, 10, 10)
    try:
        from mcphost.cli.app import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:  # before a command could take over the signal
        code = 130
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)  # all is closed by now, and tearing down the SDKs' modules would take 0.3 s
