"""Reading the manual's examples, and running them in a shell as a reader would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def install(app, name, command):
    """Make `name` run `command`, which is shell text, in what `shell` runs."""
    program = app.root / "bin" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{command}\n")
    program.chmod(0o755)


def install_npx(app, *server):
    """An `npx -y PACKAGE ...` that fetches nothing, and runs `server` in the package's place."""
    install(app, "npx", f'shift 2; exec {shlex.join(map(str, server))} "$@"')


def search_path(app):
    return os.pathsep.join([str(app.root / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])


def shell(app, script, code=0):
    """Returns what it printed."""
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        input="",
        capture_output=True,
        text=True,
        cwd=app.folder,
        env=os.environ | {"PATH": search_path(app)},
    )
    assert done.returncode == code, script + done.stdout + done.stderr
    return done.stdout
