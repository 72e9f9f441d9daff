"""The question before a call runs."""

from rich.console import Console
from rich.text import Text

from mcphost.questions import Choice, Question
from mcphost.terminal.editing import edit_arguments
from mcphost.terminal.lines import ask_line
from mcphost.terminal.pager import page
from mcphost.terminal.preview import Preview, unfolded

_KEY_FOR_WORD = {"yes": "y", "no": "n", "": "n", "always": "a", "edit": "e"}
_APPROVALS = {"y": Choice("once"), "c": Choice("chat"), "a": Choice("always")}


async def approve(console: Console, question: Question) -> Choice:
    preview = Preview(question)
    keys = _keys(lasting=question.lasting, folded=preview.is_folded)
    console.print(preview.panel)
    console.print(_legend(keys, console.width))
    while True:
        answer = await ask_line([("bold", "Allow?"), ("", f" [{'/'.join(keys)}] ")])
        key, reason = _key_and_reason(answer or "n")
        if key == "n":
            return Choice("no", words=reason)
        if reason or key not in keys:
            console.print(Text("Answer with one of those letters. Enter alone is no.", "yellow"))
        elif key == "v":
            await page(unfolded(question))
        elif key == "e":
            arguments = await edit_arguments(console, question.arguments, question.tool.schema)
            if arguments is not None:
                return Choice("edit", arguments)
        else:
            return _APPROVALS[key]


def _keys(*, lasting: bool, folded: bool) -> dict[str, str]:
    """The keys that answer this question, each with its meaning."""
    keys = {"y": "once"}
    if lasting:
        keys["c"] = "for this chat"
        keys["a"] = "always (any arguments, scripts too)"
    keys["e"] = "edit"
    if folded:
        keys["v"] = "view all"
    keys["n"] = "no (n WHY tells the model)"
    return keys


def _legend(keys: dict[str, str], width: int) -> Text:
    """A line ends between two keys, and never inside the meaning of one."""
    lines = [Text()]
    for key, meaning in keys.items():
        entry = Text.assemble((f"{key} ", "bold cyan"), (f"{meaning}  ", "dim"))
        if lines[-1] and len(lines[-1]) + len(entry) > width:
            lines.append(Text())
        lines[-1].append(entry)
    return Text("\n").join(lines)


def _key_and_reason(answer: str) -> tuple[str, str]:
    word, _, reason = answer.strip().partition(" ")
    word = word.lower().rstrip(",:")
    return _KEY_FOR_WORD.get(word, word), reason.strip()
