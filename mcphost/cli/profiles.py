"""profiles."""

from mcphost.cli.options import AsJson, Common


async def profiles(common: Common, as_json: AsJson = False) -> None:
    """List the named set-ups that --profile takes."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import out_json
    from mcphost.terminal.profiles import show_profiles

    async with opened("profiles", common) as client:
        described = client.profiles.describe()
    if as_json:
        out_json(described)
    else:
        show_profiles(described)
