"""Writes the command reference and the README's picture: python -m tests.make_docs"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.text import Text

from mcphost.cli.app import COMMANDS, definition_of
from mcphost.cli.groups import Group
from tests.benchmarks.bench import MCPHOST, Model, config, enter_scratch_home
from tests.support.terminal import Terminal
from tests.support.tools import ROOT

COLOURS = {"brown": "yellow", "brightblack": "bright_black"}  # pyte's names, to rich's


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
    """A real run of the demo servers, read off a pseudo-terminal. Only the model is scripted."""
    model = Model(
        [("calc__multiply", {"a": 17, "b": 24})],
        [("notes__add_note", {"text": "Order 408 tiles\n(17 rows of 24)"})],
        "You need **408** tiles. I have put that in your notes.",
    )
    command = [*config("picture", {}, model), "--demo", "--allow", "calc:*"]
    chat = Terminal(command, dict(os.environ), ".", columns=104, rows=24)
    chat.see("2/2 servers")
    chat.say("How many tiles are 17 rows of 24? Make a note of it.")
    chat.answer("y")
    chat.see("tokens in")
    chat.idle()
    chat.see("2/2 servers")
    with open(os.devnull, "w") as nowhere:
        console = Console(record=True, width=104, file=nowhere)
        for row in range(chat.screen.lines):
            line = Text()
            for cell in (chat.screen.buffer[row][column] for column in range(chat.screen.columns)):
                line.append(cell.data, f"{COLOURS.get(cell.fg, cell.fg)}{' bold' * cell.bold}")
            console.print(line)
    chat.leave()
    return re.sub(r"@font-face \{.*?\}\s*", "", console.export_svg(title="mcphost"), flags=re.DOTALL)


if __name__ == "__main__":
    with enter_scratch_home():
        (ROOT / "docs/commands.md").write_text(reference())
        (ROOT / "docs/chat.svg").write_text(picture())
