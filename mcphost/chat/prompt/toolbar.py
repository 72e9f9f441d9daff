"""The line under the input: the model, the servers, the window and the cost."""

from mcphost.chat.session import Session
from mcphost.errors import McphostError
from mcphost.terminal.costs import brief_figures
from mcphost.text import count, visible


def toolbar(session: Session, width: int) -> str:
    servers = [server for server in session.client.servers.status() if server.state != "off"]
    ready = sum(server.state == "ready" for server in servers)
    model = visible(session.chat.model or "no model")
    tools = count(sum(len(server.tools) for server in servers), "tool")
    context = _context_used(session)
    readiness = f"{ready}/{len(servers)} servers"
    for state in ("idle", "failed"):
        number = sum(server.state == state for server in servers)
        if number:
            readiness += f" ({number} {state})"

    spending = brief_figures(session.chat.usage)
    full = " · ".join([model, readiness, tools, f"context {context}", *spending])
    if len(full) < width:
        return full
    figures = f" · {ready}/{len(servers)} · {tools} · {context}"
    if session.chat.usage.known_cost:
        figures += f" · {spending[-1]}"
    room_for_model = max(width - len(figures) - 1, 4)
    return model[-room_for_model:] + figures


def _context_used(session: Session) -> str:
    try:
        return f"{session.chat.context_used:.0%}"
    except McphostError:  # /reload may have removed the model's provider, and the prompt must still be drawn
        return "?"
