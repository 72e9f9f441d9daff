"""doctor, trust and models."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common


async def doctor(common: Common, as_json: AsJson = False) -> int:
    """Check the config, each server, the model, the rules and the store."""
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import out, out_json

    async with opened("doctor", common) as client:
        checks = await client.setup.doctor()
    code = exit_code(check.failure for check in checks)
    if as_json:
        entries = [{"name": check.name, "status": check.status, "detail": check.detail} for check in checks]
        out_json({"ok": code == 0, "checks": entries})
    else:
        marks = {"ok": "✓", "warning": "!", "failed": "✗"}
        out("\n".join(f"{marks[check.status]} {check.name}: {check.detail}" for check in checks))
    return code


async def trust(
    common: Common,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Trust it without a question.")] = False,
) -> int:
    """Show ./mcphost.toml, and trust it until it changes.

    At a terminal, it asks you to confirm. With no terminal, it trusts the file without asking.
    """
    from mcphost.cli.exit_codes import DENIED
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note
    from mcphost.terminal.reaching import at_the_terminal
    from mcphost.terminal.setup import ask_to_trust, show_project_file

    async with opened("trust", common) as client:
        if revoke:
            note(f"{client.setup.revoke_trust()} is not trusted.")
            return 0
        file = client.setup.project_file()
        with at_the_terminal() as someone_is_there:
            if yes or not someone_is_there:
                show_project_file(file)
            elif not await ask_to_trust(file):
                note(f"{file.path} is not trusted.")
                return DENIED
        client.setup.trust(file)
    note(f"Trusted {file.path}, until it changes.")
    return 0


async def models(common: Common, as_json: AsJson = False) -> None:
    """List the models of local servers, and of providers whose keys are set."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note, out, out_json
    from mcphost.terminal.setup import HOW_TO_GET_A_MODEL, show_notes

    async with opened("models", common) as client:
        offers = await client.setup.models()
        in_use = client.model
    found = []
    for offer in offers:
        found += [{"model": model, "provider": offer.provider, "local": offer.local} for model in offer.models]
    if as_json:
        out_json(found)
    elif found:
        out("\n".join(str(entry["model"]) for entry in found))
    show_notes(offers)
    if not (found or any(offer.note for offer in offers)):
        note(f"No model is set. {HOW_TO_GET_A_MODEL}")
    if in_use:
        note(f"In use: {in_use}")
