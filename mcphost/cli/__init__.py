"""The `mcphost` command. Each module here parses, calls and prints, and imports what is heavy only when it runs."""

import gc
import os
import sys

from mcphost.cli import streams


def main() -> None:
    # Importing the SDKs makes many objects and no garbage. Collecting at the usual rate would add a tenth to it.
    gc.set_threshold(400_000, 10, 10)
    code = streams.finish(_run())
    # Tearing down the SDKs' modules would take 0.3 s, and kill any server that is still saving its work.
    os._exit(code)


def _run() -> int:
    if not streams.prepare():
        print("Error: Standard output is closed. To discard the output, use >/dev/null.", file=sys.stderr)
        return 2
    try:
        from mcphost.cli.app import run

        return run(sys.argv[1:])
    except KeyboardInterrupt:  # before a command could take over the signal
        return 130
    except OSError as error:
        if not streams.output_failed():
            print(f"Error: {error}.", file=sys.stderr)
        return 1
