"""What may run without a question."""

from mcphost.chat.commands.table import command, wrong_usage
from mcphost.chat.session import Session
from mcphost.terminal.grants import show_approvals, show_revoked
from mcphost.text import count


@command("/approvals [revoke SERVER:TOOL]")
async def approvals(session: Session, words: list[str]) -> None:
    """Show the rules and grants, or revoke a grant."""
    approvals = session.client.approvals
    match words:
        case []:
            show_approvals(approvals.rules(), approvals.grants(session.chat))
        case ["revoke", pattern]:
            show_revoked(approvals.revoke(pattern, session.chat))
        case _:
            raise wrong_usage("/approvals")


@command("/allow SERVER:TOOL")
async def allow(session: Session, words: list[str]) -> None:
    """Allow tools for this chat. It takes globs, and SERVER:@read-only."""
    if len(words) != 1:
        raise wrong_usage("/allow")
    approvals = session.client.approvals
    tools = await approvals.allow(words[0], session.chat)
    session.say(f"Allowed {words[0]} for this chat: {count(len(tools), 'tool')}.", "dim")
    if any(rule.action != "allow" for rule in approvals.rules()):
        session.say("Your deny and ask rules still come first.", "dim")
