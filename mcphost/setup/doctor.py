"""Checking everything that a chat depends on."""

import asyncio
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from mcphost.agent.agents import Agents
from mcphost.calls.host import Host
from mcphost.errors import Failure, McphostError, StoreError, UnavailableError
from mcphost.events import ignore
from mcphost.files import user_config
from mcphost.models.discover import list_models
from mcphost.servers.keeper.control import ask_keepers
from mcphost.servers.sandbox import why_unavailable
from mcphost.servers.server import Server
from mcphost.store import Store
from mcphost.text import count, suggest

_SMALL_WINDOW = 16_000


class Check(Struct, frozen=True):
    """The `detail` of a warning or a failure holds its fix."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    failure: Failure | None = None


def failed(name: str, failure: Failure) -> Check:
    return Check(name, "failed", failure.message, failure)


def failed_to_open(error: McphostError) -> Check:
    if isinstance(error, StoreError):
        return failed("store", error.failure)
    return failed("config", error.failure)


async def examine(agents: Agents, model: str | None, store: Store) -> list[Check]:
    host = agents.host
    for server in host.servers.active:
        await server.close()
        host.servers.keep_alive(server.name, 0)  # one that is kept alive says nothing about whether it can still start
    kept = {keeper["server"] for keeper in await ask_keepers("status")}
    _, model_check = await asyncio.gather(host.servers.start(host.servers.active), _model(agents, model))
    return [
        *_config(host),
        *_sandbox(host),
        *(_server(server, kept=server.name in kept) for server in host.servers),
        model_check,
        *_rules(host),
        _store(store),
    ]


def _rules(host: Host) -> list[Check]:
    warnings = [Check("rules", "warning", text) for text in host.rule_warnings()]
    return warnings or [Check("rules", "ok", count(len(host.gate.rules.all), "rule"))]


def _config(host: Host) -> Iterator[Check]:
    config = host.config
    yield Check("config", "ok", ", ".join(map(str, config.files)) or f"none yet; it goes in {user_config()}")
    if config.untrusted:
        yield Check(
            "config",
            "warning",
            f"{config.untrusted} is not trusted, so it is not used. Review it with `mcphost trust`.",
        )
    for text in config.left_out:
        yield Check("config", "warning", text)
    if not config.servers:
        yield Check("servers", "warning", "There are none. Run `mcphost import` or `mcphost add`.")


def _sandbox(host: Host) -> Iterator[Check]:
    """Only for those who use one. Each server that needs it fails its own check."""
    confined = [server for server in host.servers if server.settings.sandbox]
    if not confined:
        return
    problem = why_unavailable()
    if problem:
        yield Check("sandbox", "warning", problem)
    else:
        yield Check("sandbox", "ok", f"bubblewrap works, for {count(len(confined), 'server')}")


def _server(server: Server, *, kept: bool) -> Check:
    name = f"server {server.name}"
    if server.error:
        detail = str(server.error)
        if kept:
            detail += f"\nIt is also kept alive. If it cannot run twice, run `mcphost stop {server.name}` first."
        if server.settings.optional:
            return Check(name, "warning", detail)
        return failed(name, Failure(server.error.kind, detail))
    if not server.info:
        return Check(name, "ok", "switched off")
    tools = count(len(server.tools), "tool")
    detail = f"{server.info.transport}, protocol {server.info.protocol}, {tools}, {server.seconds:.1f} s"
    return Check(name, "ok", detail)


async def _model(agents: Agents, name: str | None) -> Check:
    """No question is asked, so the check costs nothing."""
    if not name:
        return Check("model", "warning", "None is chosen. `call` works without one; `mcphost models` lists them.")
    try:
        model = agents.get(name).model
        names = await list_models(model.provider)
        # Azure lists models and not deployments, and llama.cpp answers to any name.
        list_is_complete = model.provider.name not in ("anthropic", "azure", "llamacpp")
        is_listed = model.name in names or f"{model.name}:latest" in names
        if list_is_complete and not is_listed:
            raise UnavailableError(f"{model.provider.name} has no model '{model.name}'. {suggest(model.name, names)}")
        await model.prepare(ignore)
        model.require_tools()
    except McphostError as error:
        return failed("model", error.failure)
    if model.window < _SMALL_WINDOW:
        return Check("model", "warning", f"{model.label} takes only {model.window:,} tokens. {model.window_hint}")
    return Check("model", "ok", model.label)


def _store(store: Store) -> Check:
    database = store.database
    try:
        verdict = database.value("PRAGMA quick_check(1)")
    except McphostError as error:
        return failed("store", error.failure)
    if verdict != "ok":
        return failed("store", Failure("store", f"{database.path} is damaged. Move it aside to start afresh."))
    return Check("store", "ok", f"{database.path}, {database.path.stat().st_size / 2**20:.1f} MB")
