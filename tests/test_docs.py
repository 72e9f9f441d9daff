"""The manual stays true: its reference, its links, its keys and its examples."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import mcphost
from mcphost.api.batch import BatchOptions
from mcphost.chat.commands import COMMANDS
from mcphost.config import settings
from mcphost.config.file import ConfigFile
from mcphost.events import CallDrafted
from tests.make_docs import reference
from tests.support.model import results, tool_names
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
PYTHON_PAGE = (ROOT / "docs/python.md").read_text()
PRINTED_BY_EXAMPLE = {
    "Python API": "ok 7\nok Seven.\nSeven.",
    "Tools, resources and prompts": "['notes:add_note']\n- buy tea\nuser\n",
    "Questions and chats": "In India.\nName a tea.\n2 requests\n",
    "Batches": "2 of 2\n",
    "Setting up": "3\n",
}


def blocks(language, text=MANUAL):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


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


def python_examples():
    """By the heading that each stands under."""
    examples = {}
    for section in re.split(r"^#+ ", PYTHON_PAGE, flags=re.MULTILINE):
        for example in blocks("python", section):
            examples[section.partition("\n")[0]] = example
    return examples


def test_every_python_example_is_run():
    assert len(blocks("python")) == len(PRINTED_BY_EXAMPLE)


@pytest.mark.parametrize("heading", PRINTED_BY_EXAMPLE)
def test_a_python_example_prints_what_it_should(app, heading):
    def reply(body):
        if "shop__stock" not in tool_names(body):
            return "In India."
        if results(body):
            return "Seven."
        return [("shop__stock", {"item": "tea"})]

    app.configure(reply, servers={})
    printed = subprocess.check_output([sys.executable, "-c", python_examples()[heading]], text=True)
    assert printed == PRINTED_BY_EXAMPLE[heading]


def test_every_public_name_option_and_event_is_on_the_python_page():
    names = [*mcphost.__all__, *mcphost.Options.__struct_fields__, *BatchOptions.__struct_fields__]
    names += [event.__name__ for event in get_args(mcphost.Event) if event is not CallDrafted]  # a turn keeps it
    assert [name for name in names if not re.search(rf"[`\[]{name}\b", PYTHON_PAGE)] == []


@pytest.mark.parametrize("name", mcphost.__all__)
def test_a_public_name_can_be_completed_and_loaded(name):
    assert name in dir(mcphost)
    assert getattr(mcphost, name)


def test_the_architecture_names_only_paths_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text())
    missing = [path for path in paths if not ((ROOT / "mcphost" / path).exists() or (ROOT / path).exists())]
    assert paths
    assert missing == []
