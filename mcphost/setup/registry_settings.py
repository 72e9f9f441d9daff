"""A registry entry as a config entry: which of the ways that it offers is used, and with which values."""

from collections.abc import Collection

from msgspec import structs

from mcphost.config.settings import ServerSettings
from mcphost.errors import UsageError
from mcphost.setup import runners
from mcphost.setup.registry import Entry, Input, Package, Transport
from mcphost.setup.registry_inputs import Ask, Inputs, literal


async def to_settings(entry: Entry, ask: Ask, own_variables: Collection[str]) -> ServerSettings:
    """`own_variables` are the user's additions to the server's environment. They are read after the last `ask`."""
    inputs = Inputs(ask)
    packages = [package for package in entry.packages or () if package.usable]
    for package in packages:
        if package.registry_type != "oci":
            return await _package_settings(entry, package, inputs, own_variables)
    if entry.remotes:
        return await _remote_settings(_preferred(entry.remotes), inputs)
    if packages:  # an image comes last, since it needs Docker
        return await _package_settings(entry, packages[0], inputs, own_variables)
    offered = ", ".join(entry.kinds) or "nothing to install"
    raise UsageError(
        f"{entry.name} offers {offered}. mcphost can add only remote servers, and stdio servers that are"
        " public npm or PyPI packages or container images."
    )


async def _package_settings(
    entry: Entry, package: Package, inputs: Inputs, own_variables: Collection[str]
) -> ServerSettings:
    pin = runners.pinned(package, entry.version)
    runner = runners.RUNNERS[package.registry_type]
    runtime_arguments = [_as_known_switch(wanted, runner) for wanted in package.runtime_arguments or ()]
    runtime_words = await inputs.arguments(runtime_arguments)
    package_words = await inputs.arguments(package.package_arguments)
    env = await inputs.table(package.environment_variables)
    variables = [literal(name) for name in dict.fromkeys([*env, *own_variables])]
    args = runners.runner_words(package, pin, runtime_words, variables) + package_words
    return ServerSettings(command=runner.command, args=args, env=env)


def _as_known_switch(wanted: Input, runner: runners.Runner) -> Input:
    """A runner's own switch takes no value, whatever the entry says."""
    is_used = wanted.is_required or wanted.value not in (None, "false")
    if runner.is_switch(wanted.name) and is_used:
        return structs.replace(wanted, value="")
    return wanted


def _preferred(remotes: list[Transport]) -> Transport:
    """SSE is the older transport, so it comes last."""
    for remote in remotes:
        if remote.type != "sse":
            return remote
    return remotes[0]


async def _remote_settings(remote: Transport, inputs: Inputs) -> ServerSettings:
    shared = remote.variables or {}
    url = await inputs.value(Input(name="url", value=remote.url, variables=shared, is_required=True), is_http=True)
    wanted_headers = []
    for header in remote.headers or ():
        variables = shared | (header.variables or {})
        wanted_headers.append(structs.replace(header, variables=variables))
    headers = await inputs.table(wanted_headers, is_http=True)
    if remote.type == "sse":
        return ServerSettings(type="sse", url=url, headers=headers)
    return ServerSettings(type="http", url=url, headers=headers)
