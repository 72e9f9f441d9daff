"""The manual stays true: its reference, its links, its keys and its examples."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from mcphost.chat.commands import COMMANDS
from mcphost.config import settings
from mcphost.config.file import ConfigFile
from tests.make_docs import reference
from tests.support.model import results
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_the_command_reference_is_current(app):
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run python -m tests.make_docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)(?:#([^)]+))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text(), re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]


def test_every_setting_and_chat_command_is_described():
    kinds = (settings.ServerSettings, settings.ProviderSettings, settings.OAuthSettings, settings.ApprovalSettings)
    names = [name for kind in kinds for name in kind.__struct_fields__] + list(COMMANDS)
    assert [name for name in names if f"`{name}" not in MANUAL] == []


def test_the_config_examples_load():
    assert all(ConfigFile(Path("example.toml"), text).settings != settings.FileSettings() for text in blocks("toml"))


def test_the_python_example_runs(app):
    app.configure(lambda body: "Seven." if results(body) else [("shop__stock", {"item": "tea"})], servers={})
    (example,) = blocks("python")
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "ok 7\nok Seven.\nSeven."
