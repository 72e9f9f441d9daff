"""What a chat offers before its first prompt: trust in a project's file, an import, a model and AGENTS.md."""

import asyncio
from typing import TYPE_CHECKING

from mcphost.api.client import Client
from mcphost.errors import UnavailableError, UsageError
from mcphost.terminal import setup
from mcphost.terminal.plain import note
from mcphost.text import count

if TYPE_CHECKING:
    from mcphost.api.setup import Offer


async def offer_trust(client: Client) -> bool:
    """Returns whether there was a file to ask about. The text that is trusted is the very text that was shown."""
    file = client.setup.untrusted_file()
    if file and await setup.ask_to_trust(file):
        client.setup.trust(file)
    return file is not None


async def offer_import(client: Client) -> None:
    """Offered once, and only where there is something to import."""
    if not client.setup.should_offer_import():
        return
    from mcphost.terminal.lines import confirm

    editor = client.setup.editor()
    found = editor.plan_import()
    if not found.servers:
        return
    setup.show_plans(found.plans)
    agreed = await confirm(f"Import {count(len(found.servers), 'server')}?")
    client.setup.note_import_offered()
    if agreed:
        await editor.add(found)


async def offer_instructions(client: Client) -> None:
    """Offered once for a folder, and again only if a file that was accepted has changed."""
    instructions = client.setup.instructions
    if not instructions.needs_an_answer():
        return
    try:
        await ask_about_instructions(client)
    except UsageError as error:
        instructions.decline()
        note(f"{error} Then /agents gives it to the model.")


async def ask_about_instructions(client: Client) -> None:
    """The text that is accepted is the very text that could be viewed."""
    instructions = client.setup.instructions
    file = instructions.read()
    has_changed = instructions.was_accepted() and instructions.needs_an_answer()
    agreed = await setup.ask_to_follow(file, has_changed=has_changed)
    if agreed is None:
        return
    if agreed:
        instructions.accept(file)
        note("The model gets AGENTS.md in this folder. /agents changes that.")
    else:
        instructions.decline()
        note("AGENTS.md is not used in this folder. /agents changes that.")


async def pick_model(client: Client) -> str | None:
    """None if there is none to choose from, or the person chooses none."""
    offers = await client.setup.models()
    chosen = await _offer_download(client, offers)
    if not chosen:
        chosen = await _choose_among(client, offers)
    if chosen and not client.setup.configured_model:
        await _offer_to_keep(client, chosen)
    return chosen


async def _offer_download(client: Client, offers: "list[Offer]") -> str | None:
    """The model that was downloaded, if any. Someone who has named a model already is not asked."""
    downloads = [offer.download for offer in offers if offer.download]
    if client.model or not downloads:
        return None
    from mcphost.terminal.download import ask_to_download, progress_bar

    download = downloads[0]
    if not await ask_to_download(download):
        return None
    try:
        async with progress_bar() as move_bar:
            model = await client.setup.pull_model(download.model, move_bar)
    except asyncio.CancelledError:
        note(f"The download was stopped. `ollama pull {download.model}` goes on from where it left off.")
        raise
    except UnavailableError as error:
        note(str(error))
        return None
    note(f"Downloaded {download.model}. The model is {model}.")
    client.setup.note_picked_model(model)
    return model


async def _choose_among(client: Client, offers: "list[Offer]") -> str | None:
    setup.show_notes(offers)
    if not setup.short_list(offers):
        return None
    setup.show_models(offers)
    while True:
        chosen = await setup.ask_for_model(offers, client.setup.last_picked_model)
        if chosen is None:
            return None
        try:
            client.setup.note_picked_model(chosen)
        except UsageError as error:
            note(str(error))
        else:
            return chosen


async def explain_no_model(client: Client) -> UsageError:
    """For a script. A key that happens to be set must never send its data to a cloud, so it must name a model."""
    offers = await client.setup.models()
    setup.show_notes(offers)
    ways = "\n".join(f"  --model {model}" for model in setup.short_list(offers)) or setup.HOW_TO_GET_A_MODEL
    return UsageError(f"No model is chosen. Name one with --model, or `model` in the config.\n{ways}")


async def _offer_to_keep(client: Client, model: str) -> None:
    """Scripts use the config's model, so it changes only on a yes."""
    from mcphost.terminal.lines import confirm

    if not await confirm("Use it from now on, in scripts too?"):
        return
    editor = client.setup.editor()
    try:
        await editor.set_model(model)
    except UsageError as error:
        note(f"The model is not saved. {error}")
    else:
        note(f"Wrote the model to {editor.path}.")
