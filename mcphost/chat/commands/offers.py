"""Seeing and using what the servers offer: tools, resources and prompts."""

from mcphost.chat import completion
from mcphost.chat.commands.calls import call
from mcphost.chat.commands.table import command
from mcphost.chat.session import Session
from mcphost.data import Json
from mcphost.schema.arguments import split_pairs
from mcphost.steps import User, from_prompt
from mcphost.terminal import listings
from mcphost.terminal.plain import can_ask
from mcphost.tools import RESOURCE_TOOL


@command("/tools [SERVER [TOOL] | WORDS]", completion.tools)
async def tools(session: Session, words: list[str]) -> None:
    """List tools, explain one, or search them."""
    client = session.client
    is_denied = client.approvals.denies_every_call
    servers = [server.name for server in client.servers.status()]
    match words:
        case []:
            listings.show_tools(await client.offers.tools(), is_denied, searched=False)
        case [server] if server in servers:
            listings.show_tools(await client.offers.tools(server), is_denied, searched=False)
        case [server, name, *_] if server in servers:
            tool = await client.offers.tool(server, name)
            listings.explain_tool(tool, is_denied, in_demo=client.servers.is_demo(server))
        case _:
            listings.show_tools(await client.offers.tools(search=" ".join(words)), is_denied, searched=True)


@command("/resources [SERVER [URI]]", completion.resources, most_words=2)
async def resources(session: Session, words: list[str]) -> None:
    """List resources, or show one."""
    if len(words) > 1:
        await call(session, [words[0], RESOURCE_TOOL, f"uri={words[1]}"])
    else:
        listings.show_resources(await session.client.offers.resources(*words))


@command("/prompts [SERVER]", completion.servers, most_words=1)
async def prompts(session: Session, words: list[str]) -> None:
    """List the servers' prompts."""
    listings.show_prompts(await session.client.offers.prompts(*words))


async def run_prompt(session: Session, server: str, name: str, pairs: list[str]) -> None:
    session.require_model()
    with session.screen.busy(f"asking {server}"):
        arguments = await _prompt_arguments(session, server, name, pairs)
        prompt = await session.client.offers.prompt(server, name, arguments)
    messages = from_prompt(prompt)
    for message in messages:
        session.say(message.text[:2000], "dim")
    if messages and isinstance(messages[-1], User):
        session.chat.add(messages[:-1])
        await session.ask(messages[-1])
    else:
        session.chat.add(messages)


async def _prompt_arguments(session: Session, server: str, prompt: str, pairs: list[str]) -> dict[str, str]:
    """Those of `pairs`, and those that the person then gives. With any pairs, optional ones are not asked for."""
    known = await session.client.offers.prompt_arguments(server, prompt)
    given = split_pairs(pairs, known)
    if not can_ask() or given.keys() - known.keys():
        return given
    for name, argument in known.items():
        if name in given or (pairs and not argument.get("required")):
            continue
        ref = {"type": "ref/prompt", "name": prompt}
        value = await completion.ask_argument(session, server, ref, name, _label(argument), given)
        if value:
            given[name] = value
    return given


def _label(argument: Json) -> str:
    remarks = [argument.get("description")]
    if not argument.get("required"):
        remarks.append("optional")
    said = "; ".join(filter(None, remarks))
    if said:
        return f"{argument['name']} ({said})"
    return str(argument["name"])
