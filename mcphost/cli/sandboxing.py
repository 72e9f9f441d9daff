"""The sandbox of a server that `add` writes: from its options, or from a few questions."""

import re

from mcphost.api.editing import ConfigEditor, Draft, Reach, check_hosts, folders_in_arguments, is_worth_offering
from mcphost.api.servers import sandbox_in_words
from mcphost.errors import UsageError
from mcphost.terminal.plain import note


async def choose_sandbox(
    editor: ConfigEditor, draft: Draft, wanted: bool | None, given: Reach, *, may_ask: bool
) -> Draft:
    """`wanted` is None where neither --sandbox nor --no-sandbox was given."""
    if given != Reach() and wanted is False:
        raise UsageError("--read, --write and --network are for a sandbox. Leave them out, or leave out --no-sandbox.")
    for name, settings in draft.servers.items():
        folders = folders_in_arguments(settings)
        if given.read or given.write:
            draft = editor.sandboxed(draft, name, given)
        elif wanted or given.network:
            draft = editor.sandboxed(draft, name, Reach(write=folders, network=given.network))
        elif wanted is None and may_ask and is_worth_offering(settings) and await _agrees(name):
            draft = editor.sandboxed(draft, name, await _ask_for_reach(folders))
    for name, settings in draft.servers.items():
        if settings.sandbox:
            note(f"The sandbox of {name}: {sandbox_in_words(settings)}.")
    return draft


async def _agrees(name: str) -> bool:
    note("In a sandbox, a server gets none of your files and no network, apart from what you allow.")
    return await _choose(f"Run {name} in a sandbox?", {"y": "yes", "n": "no"}) == "y"


async def _ask_for_reach(folders: list[str]) -> Reach:
    read = []
    write = []
    for folder in folders:
        note(f"Its arguments name the folder {folder}")
        answer = await _choose(
            "May it write there, only read, or neither?", {"w": "write", "r": "read", "n": "neither"}
        )
        if answer == "w":
            write.append(folder)
        elif answer == "r":
            read.append(folder)
    return Reach(read, write, await _ask_for_hosts())


async def _ask_for_hosts() -> list[str]:
    while True:
        answer = await _ask("Which hosts may it reach?", "Enter for none, * for all")
        hosts = re.findall(r"[^\s,]+", answer)
        try:
            check_hosts(hosts)
        except UsageError as error:
            note(str(error))
        else:
            return hosts


async def _choose(question: str, words: dict[str, str]) -> str:
    """One of the keys of `words`. Enter alone is the first."""
    first, *others = words
    hint = "/".join([first.upper(), *others])
    while True:
        typed = await _ask(question, hint)
        answer = typed.lower() or first
        for key, word in words.items():
            if answer in (key, word):
                return key


async def _ask(question: str, hint: str) -> str:
    from mcphost.terminal.lines import ask_line

    answer = await ask_line([("bold", question), ("", f" [{hint}] ")])
    if answer is None:
        raise UsageError("Nothing was added. To leave out the questions, use --sandbox or --no-sandbox.")
    return answer.strip()
