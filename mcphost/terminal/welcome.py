"""The questions of a first run: trusting a project's file, importing servers and choosing a model."""

from pathlib import Path
from typing import TYPE_CHECKING

from mcphost.config.file import ConfigFile
from mcphost.config.launch import target
from mcphost.config.settings import Config
from mcphost.errors import UsageError
from mcphost.store.memory import Memory
from mcphost.terminal.plain import can_ask, note
from mcphost.text import count, visible

if TYPE_CHECKING:
    from mcphost.setup.importing import Plan

NO_MODEL = (
    "No model is set. For a local one, install Ollama and run: ollama pull qwen3",
    "For a hosted one, export its key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY.",
    "Then choose it with /model, or start with --model PROVIDER/MODEL.",
)
_SHOWN = 8  # models of one provider


async def offer_trust(path: Path, memory: Memory, *, yes: bool = False) -> bool:
    """The text that is trusted is the very text that was shown."""
    text = ConfigFile(path).text
    note(f"{path} can start programs, choose where your messages go, and allow tool calls:\n")
    body = "\n".join(f"  | {line}" for line in visible(text.replace("\r\n", "\n"), strict=True).splitlines())
    note(f"{body}\n", secrets=True)
    if not yes:
        from mcphost.terminal.lines import confirm

        if not await confirm("Trust this file?"):
            return False
    memory.trust(path, text)
    return True


def show_plans(plans: "list[Plan]") -> None:
    for plan in plans:
        note(f"{plan.source.host}: {plan.source.path}")
        for name, settings in plan.servers.items():
            note(f"  + {name}: {target(settings)}{' (disabled)' if settings.disabled else ''}")
        for text in plan.notes:
            note(f"  - {text}")


async def offer_import(memory: Memory) -> bool:
    """Offered once, and only where there is something to import."""
    from mcphost.setup.edit import Editor
    from mcphost.setup.importing import find_sources, plan
    from mcphost.terminal.lines import confirm

    if memory.get("offered", "import"):
        return False
    plans = plan(find_sources(in_folder=False), {}, named=False)
    if not (servers := {name: settings for step in plans for name, settings in step.servers.items()}):
        return False
    show_plans(plans)
    agreed = await confirm(f"Import {count(len(servers), 'server')}?")
    memory.set("offered", "import", "yes")
    if agreed:
        await Editor(None, memory, project=False).add(servers)
    return agreed


async def choose_model(config: Config, memory: Memory, *, ask: bool = True) -> str | None:
    """None if there is none to choose from, or the person chooses none. A script is told what it could name."""
    from mcphost.models.discover import discover
    from mcphost.models.providers import split_model

    offers = await discover(config.providers)
    for offer in offers:
        if offer.note:
            note(offer.note)
    shown = [model for offer in offers for model in offer.models[:_SHOWN]]
    if not (ask and can_ask()):
        # A key that happens to be set must never send a script's data to a cloud.
        ways = [f"  --model {model}" for model in shown] or NO_MODEL[:2]
        raise UsageError("\n".join(["No model is chosen. Name one with --model, or `model` in the config.", *ways]))
    if not shown:
        return None
    from mcphost.terminal.lines import ask_line

    for offer in offers:
        for model in offer.models[:_SHOWN]:
            note(f"{shown.index(model) + 1:3}  {model}{' (local)' if offer.local else ''}")
        if len(offer.models) > _SHOWN:
            note(f"     and {len(offer.models) - _SHOWN} more of {offer.provider}: type part of a name")
    everything = [model for offer in offers for model in offer.models]
    default = memory.get("model") or ""
    if not default and next(offer for offer in offers if offer.models).local:
        default = "1"  # Enter never picks a cloud that the user has not picked before
    question = f"Choose a model, by number or name{f' [{default}]' if default else ''}: "
    while (typed := await ask_line(question, choices=everything)) is not None and (answer := typed.strip() or default):
        chosen = dict(enumerate(shown, 1)).get(int(answer), answer) if answer.isdecimal() else answer
        try:
            split_model(chosen, config.providers)
        except UsageError as error:
            note(str(error))
        else:
            memory.set("model", "", chosen)
            if not config.model:
                await _offer_to_keep(chosen, config, memory)
            return chosen
    return None


async def _offer_to_keep(model: str, config: Config, memory: Memory) -> None:
    """Scripts use the config's model, so it changes only on a yes."""
    from mcphost.setup.edit import Editor
    from mcphost.terminal.lines import confirm

    if not await confirm("Use it from now on, in scripts too?"):
        return
    editor = Editor(config.named, memory, project=False)
    try:
        await editor.set_model(model)
    except UsageError as error:
        note(f"The model is not saved. {error}")
    else:
        note(f"Wrote the model to {editor.path}.")
