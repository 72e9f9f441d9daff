"""What may run without a question."""

from mcphost.chat.commands.table import command, wrong_usage
from mcphost.chat.session import Session
from mcphost.terminal.grants import show_approvals, show_revoked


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
