"""opencode: the `mcp` object of `opencode.json`, and the rules there that take a server's tools away."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from mcphost.config.dialects.dialect import Dialect, Entry, LeftOutError, as_table, literal, unless_home
from mcphost.config.dialects.entry import converted
from mcphost.data import Json

_ENV_REFERENCE = re.compile(r"\$*\{env:([^}]+)\}")
_FILE_REFERENCE = re.compile(r"\{file:([^}]+)\}")


class OpenCode(Dialect):
    host = "opencode"
    project_subfolder = ".opencode"
    relative_cwd_from = "start"

    def tables(self) -> list[Any]:
        mcp = self.data.get("mcp")
        servers = as_table(mcp).get("servers")
        if not isinstance(mcp, dict) or (isinstance(servers, dict) and "type" not in servers):
            return super().tables()
        return [mcp]

    def project(self, entry: Entry) -> Path | None:
        folder = self.path.parent
        if folder.name == self.project_subfolder or self.path.stem != "opencode":
            return super().project(entry)
        own_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
        if folder.resolve() == own_folder.resolve():
            return None
        return unless_home(folder)

    def prepare(self, entry: Entry) -> None:
        if entry.written.keys() == {"enabled"}:
            raise LeftOutError("it only switches a server on or off that another of opencode's files declares")
        env = {name: self._file_as_command(value) for name, value in as_table(entry.written.get("environment")).items()}
        headers = as_table(entry.written.get("headers"))
        if headers:
            entry.written["headers"] = {name: self._files_as_variables(text, env) for name, text in headers.items()}
        if env:
            entry.written["environment"] = env

    def _file_as_command(self, value: Any) -> Any:
        """A {file:PATH} is that file's text. It is often a secret, so it stays in its file."""
        file = _FILE_REFERENCE.fullmatch(str(value))
        if not file:
            return value
        path = file[1]
        if not path.startswith("~/"):
            path = os.path.normpath(self.path.parent / path)
        return {"command": ["cat", path]}

    def _files_as_variables(self, header: Any, env: Json) -> Any:
        """A file may be only a part of a header, so each becomes one of the entry's own variables in `env`."""

        def refer(file: re.Match[str]) -> str:
            name = f"FILE_{len(env) + 1}"
            env[name] = self._file_as_command(file[0])
            return "{env:" + name + "}"

        if not isinstance(header, str):
            return header
        return _FILE_REFERENCE.sub(refer, header)

    def prepare_text(self, text: str) -> str:
        file = _FILE_REFERENCE.search(text)
        if file:
            raise LeftOutError(f"mcphost cannot fill in {file[0]} there. Write {{env:NAME}} in its place")
        return _ENV_REFERENCE.sub(r"${\1}", literal(text))  # a ${VAR} is plain text to opencode

    def add_setting(self, entry: Entry, key: str, value: Any) -> bool:
        if key != "timeout":
            return False
        entry.server["startup_timeout"] = converted(key, value, float) / 1000  # the wait for the list of tools
        return True

    def finish(self, entry: Entry) -> None:
        """opencode calls a tool SERVER_TOOL, and the last rule that matches it wins."""
        prefix = re.sub(r"[^\w-]", "_", entry.name, flags=re.ASCII) + "_"
        included: list[str] | None = None
        excluded: list[str] = []
        for pattern, is_denied in self._tool_rules():
            is_about_all = pattern == entry.name or (pattern.endswith("*") and fnmatchcase(prefix, pattern))
            if is_about_all:
                excluded = []
                included = None
                if is_denied:
                    included = []
                continue
            globs = _tool_globs(pattern, prefix)
            if is_denied:
                excluded += globs
                continue
            excluded = [glob for glob in excluded if glob not in globs]
            if included is not None:
                included += globs

        if included == []:
            entry.server["disabled"] = True
            self.import_notes.append(f"{entry.name}: disabled, because the file switches all of its tools off")
        elif included:
            entry.server["include_tools"] = included
        if excluded:
            entry.server["exclude_tools"] = excluded

    def _tool_rules(self) -> list[tuple[str, bool]]:
        """Each pattern, and whether it takes its tools away."""
        rules = [(str(pattern), is_on is False) for pattern, is_on in as_table(self.data.get("tools")).items()]
        permission = self.data.get("permission")
        if isinstance(permission, str):
            permission = {"*": permission}
        for pattern, action in as_table(permission).items():
            if isinstance(action, str):
                rules.append((str(pattern), action == "deny"))
        return rules


def _tool_globs(pattern: str, prefix: str) -> list[str]:
    """What a pattern for SERVER_TOOL says of TOOL, for the server whose tools have this prefix."""
    if pattern.startswith(prefix):
        return [pattern.removeprefix(prefix)]
    if pattern.startswith("*_"):
        return [pattern, pattern.removeprefix("*_")]
    if pattern.startswith("*"):
        return [pattern]
    return []


DIALECT = OpenCode
