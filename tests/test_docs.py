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
from tests.support import tools
from tests.support.manual import PAGES, blocks, page
from tests.support.model import results, tool_names
from tests.support.tools import ROOT

MANUAL = "\n".join(path.read_text() for path in PAGES)
PYTHON_PAGE = page("python.md")
PRINTED_BY_EXAMPLE = {
    "Python API": "ok 7\nok Seven.\nSeven.",
    "Tools, resources and prompts": "['notes:add_note']\n- buy tea\nuser\n",
    "Questions and chats": "In India.\nName a tea.\n2 requests\n",
    "Batches": "2 of 2\n",
    "Setting up": "3\n",
}


def test_the_command_reference_is_current(app):
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run python -m tests.make_docs"


@pytest.mark.parametrize("source", PAGES, ids=lambda source: source.name)
def test_links_lead_somewhere(source):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", source.read_text()):
        target = source.parent / (path or source.name)
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in ["", *anchors]


def test_the_picture_shows_no_path_of_the_machine_that_made_it():
    picture = re.sub(r"<[^>]*>", "", page("chat.svg"))
    assert not re.search(r"/(tmp|home|Users|private|var)/", picture)


def test_every_setting_and_chat_command_is_described():
    kinds = (settings.ServerSettings, settings.ProviderSettings, settings.OAuthSettings, settings.ApprovalSettings)
    names = [name for kind in kinds for name in kind.__struct_fields__] + list(COMMANDS)
    assert [name for name in names if f"`{name}" not in MANUAL] == []


def test_the_config_examples_load():
    for text in blocks("toml", MANUAL):
        assert ConfigFile(Path("example.toml"), text).settings != settings.FileSettings()


def test_the_code_mode_example_finds_the_note(app):
    (code,) = blocks("py", MANUAL)
    wanted = app.write("notes/plan.md", "The deadline is Friday.")
    app.write("notes/tea.md", "Buy tea.")
    files = {"command": str(tools.node_bin() / "mcp-server-filesystem"), "args": [str(wanted.parent)]}
    script = [("run_script", {"code": code.replace("/home/me", str(app.folder))})]
    model = app.configure(script, "Found.", servers={"files": files})
    app.ask("Which note has the deadline?", allow=["files:@read-only"])
    (printed,) = results(model.requests[-1])
    assert re.findall(r"\S+\.md", printed) == [str(wanted)]


def python_examples():
    """By the heading that each stands under."""
    examples = {}
    for section in re.split(r"^#+ ", PYTHON_PAGE, flags=re.MULTILINE):
        for example in blocks("python", section):
            examples[section.partition("\n")[0]] = example
    return examples


def test_every_python_example_is_run():
    assert len(blocks("python", MANUAL)) == len(PRINTED_BY_EXAMPLE)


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
