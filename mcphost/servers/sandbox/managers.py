"""How npm and uv install a package into one folder, which of the user's settings they need, and what then runs."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from pathlib import Path

from mcphost.config.launch import Launch
from mcphost.config.settings import Confinement
from mcphost.data import Json, loads
from mcphost.errors import ConfigError
from mcphost.platform.bubblewrap import Mount
from mcphost.servers.sandbox import places
from mcphost.servers.sandbox.packages import Request
from mcphost.servers.sandbox.program import Program
from mcphost.servers.sandbox.variables import HOME
from mcphost.servers.sandbox.view import OWN_FOLDER, View
from mcphost.servers.stdio.child import find_command

PACKAGES = f"{OWN_FOLDER}/packages"
Run = Callable[[list[str], bool], Awaitable[str]]
"""Runs a command in a sandbox, with or without the manager's settings. Returns its output."""


class Manager(ABC):
    """`folder` is what a sandbox shows as PACKAGES."""

    variable_prefix: str

    def __init__(self, launch: Launch, sandbox: Confinement, request: Request, folder: Path) -> None:
        self.launch = launch
        self.sandbox = sandbox
        self.request = request
        self.folder = folder

    def is_setting(self, variable: str) -> bool:
        return variable.upper().startswith(self.variable_prefix)

    def all_variables(self) -> dict[str, str]:
        return dict(os.environ) | self.launch.settings.env

    def own_variables(self) -> dict[str, str]:
        return {name: value for name, value in self.all_variables().items() if self.is_setting(name)}

    def beside_the_runner(self, name: str) -> str:
        runner = Path(find_command(self.launch))
        for folder in (runner.parent, runner.resolve().parent):
            if (folder / name).exists():
                return str(folder / name)
        raise ConfigError(f"a sandbox installs with `{name}`, which is not beside {runner}. Install it there")

    @abstractmethod
    def give_settings(self, view: View, env: dict[str, str], program: Program) -> None:
        """They may hold the registry's credentials."""

    @abstractmethod
    async def install(self, run: Run) -> str:
        """Returns the program to start, as the sandbox sees it."""

    @abstractmethod
    def show_interpreter(self, program: Program) -> None: ...


class Npm(Manager):
    variable_prefix = "NPM_CONFIG_"

    def give_settings(self, view: View, env: dict[str, str], program: Program) -> None:
        own = {name.lower(): value for name, value in self.own_variables().items()}
        users = own.get("npm_config_userconfig") or os.path.expanduser("~/.npmrc")
        prefix = Path(self.beside_the_runner("npm")).parent.parent
        systems = [own.get("npm_config_globalconfig", ""), f"{prefix}/etc/npmrc", "/etc/npmrc"]
        env |= own | {"npm_config_cache": f"{HOME}/.npm"}
        for kind, paths in (("user", [users]), ("global", systems)):
            inside = f"{OWN_FOLDER}/{kind}.npmrc"
            env[f"npm_config_{kind}config"] = inside
            existing = [path for path in paths if os.path.isfile(path)]
            if existing:
                self._give_file(existing[0], inside, view, env)
        projects = self._projects_settings()
        if projects:
            self._give_file(projects, f"{PACKAGES}/.npmrc", view, env)

    def _give_file(self, path: str, inside: str, view: View, env: dict[str, str]) -> None:
        view.add(Mount("read", inside, path))
        text = Path(path).read_text(errors="replace")
        given = self.all_variables()
        for name in re.findall(r"\$\{(\w+)\??\}", text):
            if name in given:
                env.setdefault(name, given[name])
        view.show(re.findall(r"^\s*cafile\s*=\s*(/.*\S)", text, re.MULTILINE))

    def _projects_settings(self) -> str | None:
        """Without them, a private package's name would be looked up in the public registry."""
        start = Path(self.launch.folder)
        projects = [folder for folder in (start, *start.parents) if (folder / "package.json").exists()]
        if not projects or not (projects[0] / ".npmrc").is_file():
            return None
        path = str(projects[0] / ".npmrc")
        if places.may_be_changed(path, self.sandbox):
            raise ConfigError(f"it could write {path}, which decides what is installed for it. Give it another `cwd`")
        return path

    async def install(self, run: Run) -> str:
        npm = self.beside_the_runner("npm")
        options = ["--prefix", PACKAGES, "--no-audit", "--no-fund", "--no-update-notifier", *self.request.options]
        (self.folder / "package.json").write_text("{}")
        await run([npm, "install", *options, "--save-prod", "--ignore-scripts", "--", *self.request.packages], True)
        program = self.request.program or self._main_program()
        has_scripts = self._has_install_scripts()
        for name in ("package.json", "package-lock.json", "node_modules/.package-lock.json"):
            (self.folder / name).unlink(missing_ok=True)  # their addresses may hold a password
        if has_scripts:
            forbidden = await run([npm, "config", "get", "ignore-scripts", *options], True)
            if forbidden.strip() != "true":  # they are the package's own code, so they get no credentials
                await run([npm, "rebuild", "--prefix", PACKAGES], False)
        return f"{PACKAGES}/node_modules/.bin/{program}"

    def _has_install_scripts(self) -> bool:
        installed = self._read("node_modules/.package-lock.json").get("packages", {})
        return any(package.get("hasInstallScript") for package in installed.values())

    def _main_program(self) -> str:
        """By npx's rule: the only program, or else the one that is named as the package is."""
        (package,) = self._read("package.json")["dependencies"]
        manifest = self._read(f"node_modules/{package}/package.json")
        short_name = str(manifest.get("name", package)).rpartition("/")[2]
        programs = manifest.get("bin") or {}
        if isinstance(programs, str) or short_name in programs:
            return short_name
        if isinstance(programs, dict) and len(set(map(str, programs.values()))) == 1:
            return os.path.basename(str(next(iter(programs))))
        raise ConfigError(
            f"it is not clear which program of {package} to run. Set `args` to: --package {package} PROGRAM"
        )

    def _read(self, name: str) -> Json:
        data: Json = loads((self.folder / name).read_bytes())
        return data

    def show_interpreter(self, program: Program) -> None:
        program.show_from_path("node")


class Uv(Manager):
    variable_prefix = "UV_"

    def give_settings(self, view: View, env: dict[str, str], program: Program) -> None:
        env |= self.own_variables()
        config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        view.show([f"{config_home}/uv/uv.toml", "/etc/uv/uv.toml"])
        if os.path.isabs(env.get("UV_CONFIG_FILE", "")):
            view.show([env["UV_CONFIG_FILE"]])
        program.show_from_path("python3")
        for python in self._managed_pythons():
            program.show(str(python))
            env["PATH"] += f":{python.parent}"
        env |= {
            "XDG_CONFIG_HOME": config_home,
            "UV_CACHE_DIR": f"{HOME}/.cache",
            "UV_TOOL_DIR": f"{PACKAGES}/tools",
            "UV_TOOL_BIN_DIR": f"{PACKAGES}/bin",
            "UV_PYTHON_INSTALL_DIR": f"{PACKAGES}/python",
            "UV_LINK_MODE": "copy",
            "UV_COMPILE_BYTECODE": "1",  # the server cannot write it later
        }

    def _managed_pythons(self) -> list[Path]:
        data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        folder = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or f"{data_home}/uv/python")
        return sorted(folder.glob("*/bin/python3"))

    async def install(self, run: Run) -> str:
        uv = self.beside_the_runner("uv")
        await run([uv, "tool", "install", *self.request.options, "--", *self.request.packages], True)
        for receipt in self.folder.glob("tools/*/uv-receipt.toml"):
            if receipt.resolve().is_relative_to(self.folder.resolve()):
                receipt.unlink()  # it repeats the index's address, which may hold a password
        self._keep_readabilipy_from_node()
        for found in self.folder.glob("tools/*/bin/*"):
            if found.name == self.request.program:
                return f"{PACKAGES}/{found.relative_to(self.folder)}"
        raise ConfigError(f"its package has no program '{self.request.program}'. Write: --from PACKAGE PROGRAM")

    def _keep_readabilipy_from_node(self) -> None:
        """The fetch server's library. Where Node works, it runs `npm install` in its own folder at its first use.

        That folder is read-only by then. Where `node` fails, the library does its job in Python.
        """
        for programs in self.folder.glob("tools/*/bin"):
            has_the_library = any(programs.parent.glob("lib/*/site-packages/readabilipy"))
            is_ours = programs.resolve().is_relative_to(self.folder.resolve())
            if has_the_library and is_ours and not os.path.lexists(programs / "node"):
                (programs / "node").symlink_to("/bin/false")

    def show_interpreter(self, program: Program) -> None:
        for link in self.folder.glob("tools/*/bin/python"):
            if link.is_symlink():
                program.show_interpreter(os.readlink(link))
