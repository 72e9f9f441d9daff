"""The package, installed outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tools


@pytest.mark.timeout(300)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(app, source):
    def pip(*words):
        subprocess.run([sys.executable, "-m", "pip", "-q", *map(str, words)], env=tools.OUTSIDE, check=True)

    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", app.folder, tools.ROOT)
        (package,) = app.folder.glob("mcphost-*.whl")
    else:
        tools.need(shutil.which("git") and (tools.ROOT / ".git").exists(), "a git checkout")
        package = f"git+{tools.ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    pip("--python", "env/bin/python", "install", "--no-deps", "--no-compile", package)
    # The dependencies are borrowed. A path in a .pth file brings no other .pth along, and so not the checkout.
    (site,) = app.folder.glob("env/lib/python*/site-packages")
    (site / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    words = ["env/bin/mcphost", "--demo", "call", "calc", "add", "--args", '{"a": 3, "b": 2}']
    assert subprocess.check_output(words, text=True) == "5\n"
    assert (site / "mcphost/py.typed").exists()
