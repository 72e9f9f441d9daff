"""The questions of setting up: trusting a project's file, importing servers, choosing a model, and AGENTS.md."""

from typing import TYPE_CHECKING

from mcphost.terminal.plain import note
from mcphost.text import count, shorten, visible

if TYPE_CHECKING:
    from mcphost.api.editing import Needed, Plan
    from mcphost.api.setup import InstructionsFile, Offer, ProjectFile

HOW_TO_GET_A_MODEL = (
    "For a local model, install Ollama and run: ollama pull qwen3\n"
    "For a hosted one, export its key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY."
)
NO_MODEL_IN_CHAT = (
    f"No model is set. {HOW_TO_GET_A_MODEL}\nThen choose it with /model, or start with --model PROVIDER/MODEL."
)
_FIRST_LINES = 8  # of an AGENTS.md
_SHOWN = 8  # models of one provider


def show_project_file(file: "ProjectFile") -> None:
    note(f"{file.path} can start programs, choose where your messages go, and allow tool calls:\n")
    text = visible(file.text.replace("\r\n", "\n"), strict=True)
    note("".join(f"  | {line}\n" for line in text.splitlines()), unmasked=True)


async def ask_to_trust(file: "ProjectFile") -> bool:
    from mcphost.terminal.lines import confirm

    show_project_file(file)
    return await confirm("Trust this file?")


async def ask_to_follow(file: "InstructionsFile", *, has_changed: bool) -> bool | None:
    """None if the person gives no answer."""
    from mcphost.terminal.lines import ask_line
    from mcphost.terminal.pager import page

    text = visible(file.text.replace("\r\n", "\n"), strict=True)
    name = "AGENTS.md"
    if str(file.path) != f"{file.folder}/AGENTS.md":
        name += f", a link to {file.path},"
    if has_changed:
        note(f"This folder's {name} has changed since you accepted it:")
    else:
        note(f"This folder's {name} has instructions for a model:")
    _show_start(text)
    question = "Give it to the model here, in scripts too?"
    follows_up = False
    while True:
        answer = await ask_line([("bold", question), ("", " [y/N, v views all] ")], follows_up=follows_up)
        follows_up = True
        if answer is None:
            return None
        answer = answer.strip().lower()
        if answer in ("y", "yes"):
            return True
        if answer in ("", "n", "no"):
            return False
        if answer == "v":
            await page(text, just_asked_for=True)


def _show_start(text: str) -> None:
    import shutil

    width = max(shutil.get_terminal_size().columns - 5, 20)
    lines = [line for line in text.splitlines() if line.strip()]
    for line in lines[:_FIRST_LINES]:
        note(f"  | {shorten(line, width)}", unmasked=True)
    if len(lines) > _FIRST_LINES:
        note(f"  … {count(len(lines) - _FIRST_LINES, 'more line')}")


def show_plans(plans: "list[Plan]") -> None:
    from mcphost.api.editing import shown_target
    from mcphost.api.servers import sandbox_in_words

    for plan in plans:
        note(f"{plan.source.host}: {plan.source.path}")
        for name, settings in plan.servers.items():
            line = f"  + {name}: {shown_target(settings)}"
            if settings.disabled:
                line += " (disabled)"
            note(line)
            if settings.sandbox:
                note(f"    in a sandbox: {sandbox_in_words(settings)}")
        for text in plan.notes:
            note(f"  - {text}")


async def ask_for_value(needed: "Needed") -> str:
    from mcphost.terminal.lines import ask_line

    if needed.description:
        note(needed.description)
    answer = await ask_line(f"{needed.label} [{needed.fallback}]: ", secret=needed.is_secret, choices=needed.choices)
    return (answer or "").strip()


def show_notes(offers: "list[Offer]") -> None:
    for offer in offers:
        if offer.note:
            note(offer.note)


def short_list(offers: "list[Offer]") -> list[str]:
    return [model for offer in offers for model in offer.models[:_SHOWN]]


def show_models(offers: "list[Offer]") -> None:
    numbered = short_list(offers)
    for offer in offers:
        for model in offer.models[:_SHOWN]:
            line = f"{numbered.index(model) + 1:3}  {model}"
            if offer.local:
                line += " (local)"
            note(line)
        if len(offer.models) > _SHOWN:
            note(f"     and {len(offer.models) - _SHOWN} more of {offer.provider}: type part of a name")


async def ask_for_model(offers: "list[Offer]", last_picked: str | None) -> str | None:
    """One of those that `show_models` has shown, or any name. None if the person chooses none."""
    from mcphost.terminal.lines import ask_line

    default = last_picked or ""
    if not default and any(offer.local and offer.models for offer in offers):
        default = "1"  # Enter never picks a cloud that the user has not picked before
    question = "Choose a model, by number or name: "
    if default:
        question = f"Choose a model, by number or name [{default}]: "
    typed = await ask_line(question, choices=[model for offer in offers for model in offer.models])
    if typed is None:
        return None
    answer = typed.strip() or default
    by_number = {str(number): model for number, model in enumerate(short_list(offers), 1)}
    return by_number.get(answer, answer) or None
