"""The modules that a command loads, seen in a fresh interpreter."""

import subprocess
import sys


def loaded_by(*words):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "mcphost", *words], capture_output=True, text=True)
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
