"""The files that make up a server's own program: its command, its interpreter, and the script that it names.

A server may have written the links and first lines that are followed here. So they lead only to programs and to
the parts of an installation, and never to a whole folder that merely holds one.
"""

import os
import re
import shutil
from pathlib import Path

from mcphost.servers.sandbox.view import View, route

_INSTALLED_PARTS = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_EXTRA_PARTS = ("share", "include", "ssl")  # where the installation is a project's folder, these may be the user's
_VERSION_MANAGERS_PARTS = ("shims", "bin", "libexec", "versions", "version", "pyenv.d", "rbenv.d", "plugins")
_BUILD_FOLDERS = ("dist", "build")
_INTERPRETER = re.compile(r"(python|pypy|node|nodejs|bun|deno|tsx|ts-node|ruby|perl|php|sh|bash|java)[\d.]*t?")
_RUNS_NO_SCRIPT = re.compile(r"-[cm].*|-[A-Za-z]*[cm]|-e|--eval")  # as in -c CODE, -mMODULE and -um MODULE
_SHORT_OPTION = re.compile(r"-[^-].*")
_NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts")
_SCRIPT_SUFFIXES = (*_NODE_SUFFIXES, ".mts", ".tsx", ".py", ".pyz", ".rb", ".pl", ".php", ".phar", ".sh", ".jar")
_LONGEST_FIRST_LINE = 512
_BINARY = b"\x7fELF"


class Program:
    """Shows programs in `view`. `folder` is the working folder."""

    def __init__(self, view: View, search_path: str, folder: str) -> None:
        self._view = view
        self._search_path = search_path
        self._folder = folder
        self._seen: set[str] = set()
        self._prefixes: set[Path] = set()

    def show_command(self, command: list[str]) -> None:
        program, *args = command
        self.show(program)
        if _INTERPRETER.fullmatch(os.path.basename(program)):
            self._show_script(args)

    def show_from_path(self, name: str) -> None:
        found = shutil.which(name, path=self._search_path)
        if found:
            self.show_interpreter(found)

    def show_interpreter(self, program: str) -> None:
        if _runs_other_code(os.path.realpath(os.path.join(self._folder, program))):
            self.show(program)

    def show(self, program: str) -> None:
        program = os.path.join(self._folder, program)
        if program in self._seen or not os.path.isfile(program) or not os.access(program, os.X_OK):
            return
        self._seen.add(program)
        real, links = route(program)
        if self._view.may_be_redirected(program) and not _runs_other_code(real):
            return
        for path in [real, *links]:
            self._show_installation(Path(path))
        self._show_node_packages(Path(real))
        self._view.show([program])
        self._follow_first_line(real)

    def _show_installation(self, program: Path) -> None:
        prefix = program.parent.parent
        if program.parent.name == "shims" and (prefix / "versions").is_dir():
            self._show_parts(prefix, _VERSION_MANAGERS_PARTS)
            self._show_nearest(Path(self._folder), ".python-version")
        if program.parent.name != "bin" or prefix in (Path("/"), Path("/usr")):
            return
        if prefix in self._prefixes:
            return
        self._prefixes.add(prefix)
        if _holds_more_than_programs(prefix):
            libraries = [*prefix.glob("lib/python3*"), *prefix.glob("lib/libpython3*")]
            self._show_parts(prefix, tuple(map(str, libraries)))
        elif (prefix / "pyvenv.cfg").is_file():
            self._show_installed_parts(prefix)
            self._show_base_python(prefix / "pyvenv.cfg")
        elif _holds_an_interpreter(prefix):
            self._show_installed_parts(prefix)

    def _show_installed_parts(self, prefix: Path) -> None:
        self._show_parts(prefix, _INSTALLED_PARTS)
        self._view.show_extras(self._parts(prefix, _EXTRA_PARTS))

    def _show_parts(self, folder: Path, names: tuple[str, ...]) -> None:
        self._view.show(self._parts(folder, names))

    def _parts(self, folder: Path, names: tuple[str, ...]) -> list[str]:
        paths = [str(folder / name) for name in names]
        return [path for path in paths if os.path.exists(path) and not self._view.may_be_redirected(path)]

    def _show_base_python(self, settings: Path) -> None:
        """A virtual environment may hold a copy of Python, with no link to where its library is."""
        if self._view.may_be_redirected(str(settings)):
            return
        for line in settings.read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            if key.strip() == "home":
                self.show_interpreter(os.path.join(value.strip(), "python3"))

    def _follow_first_line(self, script: str) -> None:
        if not os.access(script, os.R_OK):
            return
        with open(script, "rb") as file:
            first_line = file.readline(_LONGEST_FIRST_LINE)
        if not first_line.startswith(b"#!") or b"\0" in first_line:
            return
        words = os.fsdecode(first_line[2:]).split()
        if not words:
            return
        self.show_interpreter(words[0])
        if os.path.basename(words[0]) == "env":
            names = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
            if names:
                self.show_from_path(names[0])
        elif words[0] == "/bin/sh":  # as pip starts a script whose Python has a long path
            self._show_python_beside(script)

    def _show_python_beside(self, script: str) -> None:
        if os.path.isfile(os.path.join(os.path.dirname(script), "../pyvenv.cfg")):
            self.show(os.path.join(os.path.dirname(script), "python"))

    def _show_script(self, args: list[str]) -> None:
        script = self._find_script(args)
        if script and not self._view.may_be_redirected(script):
            self._show_node_packages(Path(route(script).real))
            self._view.show([script])

    def _find_script(self, args: list[str]) -> str | None:
        """After a folder, a module or a long option, a file may be the user's data. Then only its suffix tells."""
        is_next = True
        for word in args:
            if _RUNS_NO_SCRIPT.fullmatch(word):
                return None
            path = os.path.join(self._folder, word)
            if os.path.isfile(path) and (is_next or os.path.realpath(path).endswith(_SCRIPT_SUFFIXES)):
                return path
            if not _SHORT_OPTION.fullmatch(word):
                is_next = False
        return None

    def _show_node_packages(self, script: Path) -> None:
        if "node_modules" in script.parts:
            outermost = script.parts.index("node_modules")
            self._show_parts(Path(*script.parts[:outermost]), ("node_modules",))
            return
        if script.suffix not in _NODE_SUFFIXES:
            return
        self._show_nearest(script.parent, "node_modules")
        self._show_nearest(script.parent, "package.json")
        if script.parent.name in _BUILD_FOLDERS:
            self._show_parts(script.parent.parent, (script.parent.name,))

    def _show_nearest(self, folder: Path, name: str) -> None:
        for candidate in (folder, *folder.parents):
            if os.path.exists(candidate / name):
                self._show_parts(candidate, (name,))
                return


def _runs_other_code(real: str) -> bool:
    """Whether it can be an interpreter. A script of the user's own cannot, and may hold a password."""
    if _INTERPRETER.fullmatch(os.path.basename(real)) or "/node_modules/" in real:
        return True
    if not os.path.isfile(real) or not os.access(real, os.R_OK):
        return False
    with open(real, "rb") as file:
        return file.read(len(_BINARY)) == _BINARY


def _holds_more_than_programs(prefix: Path) -> bool:
    """The home folder and `~/.local` have a `bin` too, beside a `share` that is full of the user's data."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    return prefix.name == ".local" or home.is_relative_to(prefix) or prefix == (home / ".local").resolve()


def _holds_an_interpreter(prefix: Path) -> bool:
    if any(os.path.isfile(prefix / "bin" / name) for name in ("node", "ruby", "perl", "java")):
        return True
    if not os.path.isdir(prefix / "lib"):
        return False
    libraries = [name for name in os.listdir(prefix / "lib") if name.startswith(("python3", "pypy3"))]
    return any(os.path.isfile(prefix / "lib" / name / "os.py") for name in libraries)
