"""One call's row in the audit log, and the events of its start and end."""

import time

from mcphost.calls.scope import Scope
from mcphost.errors import StoreError
from mcphost.events import CallEnded, CallStarted, Notice
from mcphost.schema.shape import secret_properties
from mcphost.servers.pool import Pool
from mcphost.store.audit import Audit
from mcphost.tools import Call


class Record:
    """A call that is turned away and sent again keeps its one row."""

    def __init__(self, audit: Audit, command: str, servers: Pool, scope: Scope) -> None:
        self.row: int | None = None
        self.logged = 0.0  # that row's time
        self.has_ended = False
        self._audit = audit
        self._command = command
        self._servers = servers
        self._scope = scope
        self._has_started = False

    def write(self, call: Call) -> int:
        """Returns the row. Raises StoreError."""
        if self.row is not None:
            self._audit.complete(self.row, call)
            return self.row
        secret_names: set[str] = set()
        tool = self._servers.listed_tool(call.server, call.tool)
        if tool:
            secret_names = secret_properties(tool.schema)
        self.logged = time.time()
        self.row = self._audit.add(
            call,
            self.logged,
            self._command,
            self._scope.conversation,
            private=self._scope.private,
            secret_names=secret_names,
        )
        return self.row

    def start(self, sent: Call) -> None:
        if not self._has_started:
            self._has_started = True
            self._scope.emit(CallStarted(sent))

    def correct(self, call: Call) -> None:
        try:
            if self.row is not None:
                self._audit.complete(self.row, call)
        except StoreError as error:  # the tool may have run, so its result must reach the caller whatever happens here
            self._scope.emit(Notice(f"The audit log still shows {call.label} as unknown. {error}"))

    def end_unsent(self, call: Call) -> Call:
        if self.row is None:
            self.write(call)
        return self._announce_end(call)

    def end(self, call: Call) -> Call:
        self.correct(call)
        return self._announce_end(call)

    def _announce_end(self, call: Call) -> Call:
        self.has_ended = True
        self._scope.emit(CallEnded(call))
        return call
