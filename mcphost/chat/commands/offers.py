"""Seeing and using what the servers offer: tools, resources and prompts."""

from mcphost.api.results import saved_parts
from mcphost.chat import completion
from mcphost.chat.commands.table import command, wrong_usage
from mcphost.chat.session import Session
from mcphost.content import block_data
from mcphost.content.results import Content
from mcphost.data import Json, dumps
from mcphost.errors import UsageError
from mcphost.schema.arguments import json_arguments, split_pairs, typed_pairs
from mcphost.steps import Assistant, User, from_mcp
from mcphost.terminal import listings
from mcphost.terminal.plain import can_ask, out
from mcphost.tools import RESOURCE_TOOL, with_label_split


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


@command("/resources [SERVER [URI]]", completion.resources)
async def resources(session: Session, words: list[str]) -> None:
    """List resources, or show one."""
    if len(words) > 1:
        await call(session, [words[0], RESOURCE_TOOL, f"uri={words[1]}"])
    else:
        listings.show_resources(await session.client.offers.resources(*words))


@command("/prompts [SERVER]", completion.servers)
async def prompts(session: Session, words: list[str]) -> None:
    """List the servers' prompts."""
    listings.show_prompts(await session.client.offers.prompts(*words[:1]))


@command("/call SERVER TOOL [KEY=VALUE ... | JSON]", completion.call_words)
async def call(session: Session, words: list[str]) -> None:
    """Call a tool yourself."""
    words = [word for word in with_label_split(words) if word != "--args"]
    if len(words) < 2:
        raise wrong_usage("/call")
    server, name, *pairs = words
    arguments: Json = {}
    if pairs and pairs[-1].startswith("{"):
        arguments = json_arguments(pairs.pop())
    with session.screen.busy(f"waiting for {server}"):
        tool = await session.client.offers.tool(server, name)
        made = await session.chat.call(server, name, arguments | typed_pairs(pairs, tool.schema))
    session.note_failure(made.failure)
    if made.outcome == "ok" and not session.screen.view.shows_answers:
        out("\n".join(saved_parts(made, session.chat.id)))
    elif made.result and any(map(block_data, made.result["content"])):
        session.say("/last saves what is binary, and shows where.", "dim")


@command("/last")
async def last(session: Session, words: list[str]) -> None:
    """Show the whole of the last call and its result."""
    made = session.last_call
    if made is None:
        raise UsageError("No call has been made yet.")
    session.say(f"{made.label} {dumps(made.arguments, indent=2)}", "dim")
    if made.error:
        out(made.error.message)
        return
    out("\n".join(saved_parts(made, session.chat.id)))
    content = Content(made.result)
    if content.has_more():
        out(content.all_parts()[-1])


async def run_prompt(session: Session, server: str, name: str, pairs: list[str]) -> None:
    session.require_model()
    with session.screen.busy(f"asking {server}"):
        arguments = await _prompt_arguments(session, server, name, pairs)
        prompt = await session.client.offers.prompt(server, name, arguments)
    messages = [from_mcp(message) for message in prompt["messages"]]
    for message in messages:
        session.say(message.text[:2000], "dim")
    messages = _with_user_messages_joined(messages)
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


def _with_user_messages_joined(messages: list[User | Assistant]) -> list[User | Assistant]:
    joined: list[User | Assistant] = []
    for message in messages:
        if isinstance(message, User) and joined and isinstance(joined[-1], User):
            before = joined[-1]
            joined[-1] = User(f"{before.text}\n\n{message.text}", before.images + message.images)
        else:
            joined.append(message)
    return joined
