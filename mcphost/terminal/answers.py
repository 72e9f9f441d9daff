"""The keys that answer the question before a call: how they are read, listed and confirmed."""

import os
import re
from collections.abc import Collection
from pathlib import PurePath

from msgspec import Struct
from rich.text import Text

from mcphost.questions import Choice, ChoiceKind, Question
from mcphost.terminal.folding import folded, wrapped
from mcphost.text import count, shorten, visible

VIEW = "v"
KINDS: dict[str, ChoiceKind] = {
    "y": "once",
    "t": "script",
    "c": "chat",
    "r": "read-only",
    "s": "server",
    "f": "folder",
    "a": "always",
    "e": "edit",
    "n": "no",
}
_KEY_FOR_WORD = {"yes": "y", "no": "n", "": "n", "always": "a", "edit": "e"}
_NO_WITH_WORDS = re.compile(r"(no?)[\s,:.;!]\s*(.*)", re.IGNORECASE | re.DOTALL)


class Answer(Struct, frozen=True):
    key: str
    words: str = ""


def read_answer(line: str, keys: Collection[str]) -> Answer | None:
    """None if the line is no answer to a question that offers `keys`. Only a no may have words after it."""
    line = line.strip()
    key = line.lower()
    key = _KEY_FOR_WORD.get(key, key)
    if key in keys:
        return Answer(key)
    refusal = _NO_WITH_WORDS.fullmatch(line)
    if not refusal:
        return None
    start, words = refusal.groups()
    if words and start.lower() == "no":  # without its first word, "no need to push" would say the opposite
        return Answer("n", line)
    return Answer("n", words)


def keys_of(question: Question, *, view: bool) -> list[str]:
    keys = [key for key, kind in KINDS.items() if kind in question.choices]
    if view:
        keys.insert(-1, VIEW)
    return keys


def legend(question: Question, width: int, *, view: bool) -> list[Text]:
    """A row for each span of time that an answer can cover."""
    keys = keys_of(question, view=view)
    server = shorten(question.tool.server, 20)
    groups = {
        "": {"y": "once", "n": "no", "n WORDS": "no, and tell the model", "e": "edit", VIEW: "view all"},
        "For the rest of this script:": {"t": "this tool"},
        "For this chat:": {"c": "this tool", "r": f"read-only tools of {server}", "s": f"all tools of {server}"},
        "Always, in any command:": {"f": f"this tool under {_folder(question)}", "a": "this tool, any arguments"},
    }
    rows = []
    for heading, meanings in groups.items():
        entries = [_entry(key, meaning) for key, meaning in meanings.items() if key[0] in keys]
        if entries:
            rows += _in_rows(heading, entries, width)
    if question.in_script:
        rows += wrapped(Text("A script makes this call, and a no ends that script."), width)
    if question.more_calls:
        more = f"The model has asked for {count(question.more_calls, 'more call')}. n WORDS stops the rest too."
        rows += wrapped(Text(more), width)
    return rows


def decision(question: Question, choice: Choice) -> Text:
    """The line that takes the question's place."""
    label, server = question.tool.label, question.tool.server
    sentences = {
        "once": f"Allowed {label} once.",
        "script": f"Allowed {label} for the rest of this script.",
        "chat": f"Allowed {label} for this chat.",
        "read-only": f"Allowed the read-only tools of {server} for this chat.",
        "server": f"Allowed all tools of {server} for this chat.",
        "folder": f"Allowed {label} always, under {_folder(question)}.",
        "always": f"Allowed {label} always.",
        "edit": f"Edited the arguments of {label}.",
        "no": f"Denied {label}.",
    }
    sentence = sentences[choice.kind]
    if choice.words:
        sentence = f"Denied {label}, and told the model: {choice.words}"
    return Text(visible(sentence, strict=True), "dim")


def _folder(question: Question) -> str:
    folder = PurePath(question.folder or "")
    home = os.path.expanduser("~")
    if folder.is_relative_to(home) and home != "/":
        return f"~/{folder.relative_to(home)}"
    return str(folder)


def _entry(key: str, meaning: str) -> Text:
    return Text.assemble((f"{key} ", "bold cyan"), (visible(meaning, strict=True).expandtabs(4), "dim"))


def _in_rows(heading: str, entries: list[Text], width: int) -> list[Text]:
    """A row ends between two keys, and inside the meaning of one only if that alone is too long for it."""
    rows = []
    if heading:
        rows.append(Text.assemble((heading, "dim")))
    for entry in entries:
        if rows and rows[-1].cell_len + 2 + entry.cell_len <= width:
            rows[-1] = Text.assemble(rows[-1], "  ", entry)
        elif not rows and entry.cell_len <= width:
            rows.append(entry)
        elif 2 + entry.cell_len <= width:
            rows.append(Text.assemble("  ", entry))
        else:
            rows += folded(entry.plain, 3, width)
    return rows
