"""Writes the command reference and the README's picture: python -m tests.make_docs"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.terminal_theme import MONOKAI
from rich.text import Text

from mcphost.cli.app import COMMANDS, definition_of
from mcphost.cli.groups import Group
from tests.benchmarks.bench import MCPHOST, Model, config, enter_scratch_home
from tests.support.terminal import Terminal
from tests.support.tools import ROOT, node_bin

COLUMNS = 100
NOTE = """\
Launch: Tuesday 9 March
Owner: Ana
Code freeze: Monday 8 March
"""


def every_command():
    yield []
    for name in COMMANDS:
        yield [name]
        definition = definition_of(name)
        if isinstance(definition, Group):
            for sub_command in definition.commands:
                yield [name, sub_command]


def reference():
    def section(words):
        text = subprocess.check_output([MCPHOST, *words, "--help"], text=True, env=os.environ | {"COLUMNS": "110"})
        return f"## {' '.join(['mcphost', *words])}\n\n```text\n{text}```\n"

    with ThreadPoolExecutor(2) as pool:
        sections = pool.map(section, every_command())
    return "\n".join(["# Commands\n\nThis page is generated from `--help`.\n", *sections])


def picture():
    """An edit on the real filesystem server, read off a pseudo-terminal as it is approved. The model is scripted."""
    note = Path.home() / "notes/launch.md"
    note.parent.mkdir()
    note.write_text(NOTE)
    moved = NOTE.replace("Tuesday 9 March", "Thursday 11 March").replace("Monday 8 March", "Wednesday 10 March")
    path = "~/notes/launch.md"
    model = Model(
        [("files__read_text_file", {"path": path})],
        [("files__edit_file", {"path": path, "edits": [{"oldText": NOTE.strip(), "newText": moved.strip()}]})],
        "Done.",
    )
    files = {"command": str(node_bin() / "mcp-server-filesystem"), "args": ["~/notes"]}
    command = [*config("picture", {"files": files}, model), "--allow", "files:@read-only"]
    chat = Terminal(command, dict(os.environ), ".", columns=COLUMNS, rows=40)
    chat.see("1/1 server")
    chat.say(f"Move the launch in {path} to Thursday, and the freeze with it.")
    chat.at("Allow")
    chat.keys("y")
    chat.wait(lambda: chat.line.endswith("] y"))
    svg = screenshot(chat.screen, rows=chat.screen.cursor.y + 1)
    chat.enter("")
    chat.see("Done.")
    chat.leave()
    assert note.read_text() == moved
    return svg


def screenshot(screen, rows):
    with open(os.devnull, "w") as nowhere:
        console = Console(record=True, width=screen.columns, file=nowhere)
        for row in range(rows):
            line = Text()
            for column in range(screen.columns):
                cell = screen.buffer[row][column]
                line.append(cell.data, style_of(cell))
            console.print(line)
    svg = console.export_svg(title="mcphost", theme=MONOKAI)
    return re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)


def style_of(cell):
    return Style(color=colour(cell.fg), bgcolor=colour(cell.bg), bold=cell.bold, reverse=cell.reverse)


def colour(name):
    """From pyte's name to rich's."""
    if re.fullmatch("[0-9a-f]{6}", name):
        return f"#{name}"
    return name.replace("brown", "yellow").replace("bright", "bright_")


if __name__ == "__main__":
    with enter_scratch_home():
        (ROOT / "docs/commands.md").write_text(reference())
        (ROOT / "docs/chat.svg").write_text(picture())
