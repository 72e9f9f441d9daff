"""Zed: the `context_servers` of `settings.json`."""

from typing import Any

from mcphost.config.dialects.dialect import Dialect, Entry, LeftOutError


class Zed(Dialect):
    host = "Zed"
    project_subfolder = ".zed"

    def tables(self) -> list[Any]:
        return [*super().tables(), self.data["context_servers"]]

    def prepare(self, entry: Entry) -> None:
        written = entry.written
        if isinstance(written.get("command"), dict):  # the older form
            launch = dict(written.pop("command"))
            written["command"] = launch.pop("path", None)
            written.update(launch)
        if not written.get("command") and not written.get("url"):
            raise LeftOutError("a Zed extension starts it, and the file has no command. Add it with `mcphost add`")
        written.pop("source", None)
        if not written.get("settings"):
            written.pop("settings", None)
        written.setdefault("timeout", self.data.get("context_server_timeout"))


DIALECT = Zed
