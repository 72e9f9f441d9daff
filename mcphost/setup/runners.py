"""The words with which npx, uvx or docker runs one version of a registry's package.

A publisher's runtime arguments should be options alone. Many also name the package or its program, or repeat `run`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from mcphost.errors import UsageError
from mcphost.setup.registry import Package

_NPM_PACKAGE = re.compile(r"(?P<name>(?:@[\w.-]+/)?\w[\w.-]*)(?:@[\w.+^~*-]+)?", re.ASCII)
_PYPI_PACKAGE = re.compile(r"(?P<name>\w[\w.-]*)(?P<extras>\[[\w., -]+\])?(?:[=<>~!@][\w.,*+=<>~!-]+)?", re.ASCII)
_IMAGE = re.compile(
    r"(?P<name>(?:\w[\w.-]*:\d+/)?\w[\w./-]*)(?::(?P<tag>\w[\w.-]*))?(?P<digest>@sha256:[\da-f]{64})?", re.ASCII
)
_EXACT_VERSION = re.compile(r"v?\d[\w.+!-]*(?<![.][xX])", re.ASCII)


class Runner(NamedTuple):
    command: str
    relative: str  # another program that takes the same options
    dropped: set[str]  # switches that mcphost writes itself, or that would take standard input and output from it
    kept: set[str]  # the other usual switches. Any option besides these is taken to have a value.

    def is_switch(self, flag: str) -> bool:
        return flag in self.dropped or flag in self.kept


RUNNERS = {
    "npm": Runner("npx", "npm", dropped={"-y", "--yes"}, kept={"-q", "--quiet", "--silent"}),
    "pypi": Runner("uvx", "uv", dropped={"-y", "--yes"}, kept={"-q", "--quiet", "--isolated", "--refresh"}),
    "oci": Runner(
        "docker",
        "podman",
        dropped={"-i", "--interactive", "--rm", "-t", "--tty", "-it", "-d", "--detach"},
        kept={"-q", "--quiet", "--init", "--read-only"},
    ),
}


class _Runtime(NamedTuple):
    options: list[list[str]]  # each a flag, with its value if it has one
    operands: list[str]  # the package or program, and what follows it


def pinned(package: Package, entry_version: str) -> str:
    """The package at its one version, as its runner spells that."""
    if package.registry_type == "oci":
        return _pinned_image(package)
    version = package.version or entry_version
    if not _EXACT_VERSION.fullmatch(version):
        raise _not_pinned(package)
    if package.registry_type == "npm":
        parts = _NPM_PACKAGE.fullmatch(package.identifier)
        if parts and parts["name"] == package.identifier:
            return f"{package.identifier}@{version}"
        raise _not_pinned(package)
    parts = _PYPI_PACKAGE.fullmatch(package.identifier)
    if parts and parts["name"] + (parts["extras"] or "") == package.identifier:
        return f"{package.identifier}=={version}"
    raise _not_pinned(package)


def runner_words(package: Package, pin: str, runtime_words: list[str], variables: Iterable[str]) -> list[str]:
    """All that comes between the runner and the package's own arguments. `variables` are the server's."""
    runner = RUNNERS[package.registry_type]
    runtime = _read_runtime(runtime_words, runner)
    hint = package.runtime_hint
    if runtime.options and hint not in ("", runner.command, runner.relative):
        raise _by_hand(f"The entry has options for {hint}, but mcphost would run it with {runner.command}")
    if package.registry_type == "npm":
        return _npx_words(package.identifier, pin, runtime)
    if package.registry_type == "pypi":
        return _uvx_words(pin, runtime)
    return _docker_words(pin, runtime, variables)


def _read_runtime(words: list[str], runner: Runner) -> _Runtime:
    left = list(words)
    while left and left[0] in (runner.command, runner.relative, "run"):
        del left[0]
    options = []
    while left and left[0].startswith("-"):
        option = [left.pop(0)]
        takes_a_value = not runner.is_switch(option[0]) and "=" not in option[0]
        if takes_a_value and left and not left[0].startswith("-"):
            option.append(left.pop(0))
        if option[0] not in runner.dropped:
            options.append(option)
    return _Runtime(options, left)


def _take(runtime: _Runtime, *flags: str) -> tuple[list[str], list[str]]:
    """The values of these flags, and the words of the other options."""
    values = []
    others = []
    for option in runtime.options:
        flag, _, value = "=".join(option).partition("=")
        if flag in flags:
            values.append(value)
        else:
            others += option
    return values, others


def _npx_words(name: str, pin: str, runtime: _Runtime) -> list[str]:
    packages, words = _take(runtime, "-p", "--package")
    words.append("-y")
    operands = runtime.operands
    names_itself = bool(operands) and _npm_name(operands[0]) == name
    if not packages:
        if operands and not names_itself:
            raise _runs_another(operands[0], pin)
        return [*words, pin, *operands[1:]]
    # After --package, npx takes the name of a program, and no longer installs what that word names.
    words += ["--package", pin]
    for other in packages:
        if _npm_name(other) != name:
            words += ["--package", other]
    if operands and not names_itself:
        return words + operands
    program = name.rpartition("/")[2]
    return [*words, program, *operands[1:]]


def _npm_name(word: str) -> str | None:
    parts = _NPM_PACKAGE.fullmatch(word)
    if not parts:
        return None
    return parts["name"]


def _uvx_words(pin: str, runtime: _Runtime) -> list[str]:
    sources, words = _take(runtime, "--from")
    operands = runtime.operands
    if not sources:
        if not operands:
            return [*words, pin]
        return [*words, _with_extras(pin, operands[0]), *operands[1:]]
    # After --from, uvx takes the name of a program, with no version.
    words += ["--from", _with_extras(pin, sources[-1])]
    if operands:
        return words + operands
    return [*words, _pypi_name(pin)]


def _with_extras(pin: str, requirement: str) -> str:
    """The pin, with the extras of the publisher's own requirement, which must be for the same package."""
    parts = _PYPI_PACKAGE.fullmatch(requirement)
    name = _pypi_name(pin)
    if not parts or _normalised(parts["name"]) != _normalised(name):
        raise _runs_another(requirement, pin)
    if not parts["extras"]:
        return pin
    version = pin.rpartition("==")[2]
    return f"{name}{parts['extras']}=={version}"


def _pypi_name(pin: str) -> str:
    return re.split(r"[\[=]", pin)[0]


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _docker_words(image: str, runtime: _Runtime, variables: Iterable[str]) -> list[str]:
    _, options = _take(runtime)
    words = ["run", "-i", "--rm", *options]
    for name in variables:  # docker hands on only those that are named. The values stay off its command line.
        if ["-e", name] not in runtime.options:
            words += ["-e", name]
    operands = runtime.operands
    if operands and not _is_same_image(operands[0], image):
        raise _runs_another(operands[0], image)
    return [*words, image, *operands[1:]]


def _is_same_image(word: str, image: str) -> bool:
    """Whatever its tag, and with or without its host."""
    theirs = _IMAGE.fullmatch(word)
    ours = _IMAGE.fullmatch(image)
    if not theirs or not ours:
        return False
    return f"/{ours['name']}".endswith(f"/{theirs['name']}")


def _pinned_image(package: Package) -> str:
    """Today's entries have it all in the identifier. Earlier ones give the host and the tag apart."""
    image = _with_host(package.identifier, package.registry_base_url)
    parts = _IMAGE.fullmatch(image)
    if not parts:
        raise _not_pinned(package)
    if parts["digest"] or parts["tag"] not in (None, "latest"):
        return image
    version = package.version or ""
    if parts["tag"] is None and _EXACT_VERSION.fullmatch(version):
        return f"{image}:{version}"
    raise _not_pinned(package)


def _with_host(image: str, base_url: str | None) -> str:
    first, slash, _ = image.partition("/")
    has_a_host = bool(slash) and ("." in first or ":" in first or first == "localhost")
    if has_a_host or not base_url:
        return image
    host = urlsplit(base_url).netloc or base_url.strip("/")
    return f"{host}/{image}"


def _not_pinned(package: Package) -> UsageError:
    return _by_hand(f"The entry names no exact package and version, so '{package.identifier}' cannot be pinned")


def _runs_another(word: str, pin: str) -> UsageError:
    return _by_hand(f"The entry is for {pin}, but its arguments would run '{word}' instead")


def _by_hand(problem: str) -> UsageError:
    return UsageError(f"{problem}. Add it by hand, as its README says: mcphost add NAME -- COMMAND ...")
