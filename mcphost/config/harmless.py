"""Which parts of a command or URL are known to hold no secret.

A secret can have any name, or none. So this lists the shapes that are harmless, and anything else may hold one.
A listing also shows plain words, which are seldom secret and say what a server is.
"""

import os
import re
import shlex
from itertools import pairwise

from mcphost.patterns import lazy_pattern
from mcphost.secrets import MASK, redact_known
from mcphost.secrets.names import sounds_secret

_REFERENCE = r"\$\{\w+(?::-)?\}"
_ONLY_REFERENCES = lazy_pattern(rf"(?:(?i:bearer|basic|token) )?(?:{_REFERENCE}[:/]?)*")
_DEFAULT = lazy_pattern(r"(?<!\$)\$\{\w+:-([^}]+)\}")

# What a machine made up: a UUID, or a long run with both letters and digits or with many changes of case.
_RANDOM = lazy_pattern(
    r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
    r"|(?<![A-Za-z\d])(?=[A-Za-z]*\d+[A-Za-z]+\d|(?:[a-z\d]*+[A-Z]++){5})[A-Za-z\d]{12,}"
)
_COMMON_WORDS = {
    *("mcp", "sse", "stdio", "http", "https", "streamable", "streamable-http", "http-only", "sse-only", "messages"),
    *("run", "exec", "dlx", "x", "tool", "serve", "server", "start", "mcp-server", "gateway", "latest", "/c"),
    *("true", "false", "all", "auto", "none", "debug", "info", "warn", "warning", "error", "bind", "ro", "rw"),
    *("localhost", "127.0.0.1", "0.0.0.0", "host", "chrome", "chromium", "firefox", "webkit"),
    *("readonly", "read-only"),
}
_NUMBER = lazy_pattern(r"\d{1,5}|v?\d{1,2}(?:\.\d{1,3}){1,2}")  # a port, a count or a version
_FLAG = lazy_pattern(r"--|-[A-Za-z]|-(?!p)[a-z]{2,3}|--[a-z]+(?:[A-Z][a-z]+)*(?:[-_.][a-z]+\d?)*")
_TIME_ZONE = lazy_pattern(
    r"UTC|GMT|(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific|US)"
    r"(?:/[A-Z][A-Za-z_-]+){1,2}(?:[+-]\d{1,2})?"
)
_WORD = r"(?:[A-Za-z][a-z]{0,14}|[A-Z]{1,15})"
_PLAIN_WORDS = lazy_pattern(rf"{_WORD}(?:[-_./ ]{_WORD})*")
# A plain word after one of these is a label or a choice.
_CHOICE_FLAGS = {"--name", "--network", "--platform", "--pull", "--mode", "--transport", "--log-level", "--browser"}
_MAYBE_PASSWORD_FLAGS = {"-p", "--login"}
_PORT_MAPPING = lazy_pattern(r"(?:[\d.]+:)?\d{1,5}:\d{1,5}")
_NAMED_VALUE = lazy_pattern(r"(-{0,2}[A-Za-z][\w.-]*(?:=|: ?))(?!//)(.+)", re.DOTALL)
_MOST_NAMES = 8
_VARIABLE_NAME = lazy_pattern(r"[A-Z][A-Z\d_]*")
_PROGRAM = lazy_pattern(r"[\w.+-]+")
_PATH = lazy_pattern(rf"(?:~|\.\.?|[A-Za-z]:|{_REFERENCE})?(?:[/\\](?:[\w.-]|(?<=\w) (?=\w)|{_REFERENCE})*+)+|~|\.\.?")
_FOLDERS = {"${PWD}/": "./", "${HOME}/": "~/"}
_CHANGE_OF_CASE = lazy_pattern(r"[a-z\d][A-Z]")
_FILE = lazy_pattern(r"[\w./-]+\.(?:py|[cm]?[jt]s|jar|sh|rb|php|exe|dll|json|toml|ya?ml|db|sqlite3?|env|txt|md|csv)")
_PACKAGE = lazy_pattern(r"@?[a-z][a-z\d._/-]*(?:\[[a-z,-]+\])?(?:(?:@|==|:)(?:[a-z]+|[v^~]?\d[\w.-]*))?")
_SCHEME = lazy_pattern(r"[A-Za-z][\w+.-]*://")
_URL = lazy_pattern(
    rf"(?P<scheme>{_SCHEME.pattern})?(?:(?P<user>[^/]*|[^/:]*:(?!\d+/).*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<query>.*)",
    re.DOTALL,
)
_HOST = lazy_pattern(rf"(?:[\w.-]|{_REFERENCE}|\[[\da-fA-F:.]+\])*(?::(?:\d+|{_REFERENCE}))?")
_SHORT_SEGMENT = lazy_pattern(r"\.?[a-z]{0,7}|v\d{1,2}(?:alpha|beta)?\d?")  # too easily guessed to guard an address

# The first plain word after one of these programs is the package, image or module that it runs.
_RUNNER = lazy_pattern(r"npx|npm|pnpm|pnpx|yarn|bunx?|deno|uvx?|pipx|poetry|docker|podman|go|python[\d.]*")
_BEFORE_THE_PACKAGE = {"-y", "--yes", "-q", "--quiet", "-i", "-it", "--rm", "--init", "-m", "--"}
_BEFORE_ANOTHER_PACKAGE = {"--from", "--with", "--package"}


def is_only_references(text: str) -> bool:
    """Whether it is like `${TOKEN}` or `Bearer ${TOKEN}`, or empty."""
    return _ONLY_REFERENCES.fullmatch(text) is not None


def random_parts(text: str) -> list[str]:
    return _RANDOM.findall(text)


def mask_value(name: str, value: str) -> str:
    """The value of a variable, header or flag, with a mask for whatever may be a secret."""
    plain = with_defaults(value)
    if is_only_references(plain):
        return value
    if sounds_secret(name):
        if plain.startswith(("/", "~", ".", *_FOLDERS)) and _exists(plain):
            return value
        return MASK
    if _is_harmless(plain):
        return value
    if name.removesuffix("=") in _CHOICE_FLAGS and _PLAIN_WORDS.fullmatch(plain):
        return value
    if _SCHEME.match(plain):
        return mask_url(value)
    return _mask_named_value(value)


def _mask_named_value(text: str) -> str:
    """For `--flag=value`, `NAME=value`, `Header: value`, and lists such as Docker's `type=bind,src=/a`."""
    named = _NAMED_VALUE.fullmatch(text)
    if named is None or random_parts(named[1]) or text.count("=") > _MOST_NAMES:
        return MASK
    name, value = named.groups()
    if not name.endswith("="):  # it could as well be "user:password"
        if is_only_references(value):
            return text
        return MASK
    pieces = text.split(",")
    if len(pieces) > 1 and all("=" in piece and mask_value("", piece) == piece for piece in pieces):
        return text
    return name + mask_value(name, value)


def mask_command(command: str, args: list[str]) -> list[str]:
    """The words of a command for a listing, with a mask for whatever may be a secret and is no plain word."""
    program, *masked_args = mask_command_strictly(command, args)
    words = [program]
    for (flag, word), masked in zip(with_flags(args), masked_args, strict=True):
        if _is_plain(flag, word):
            words.append(word)
        else:
            words.append(masked)
    return words


def masked_line(words: list[str]) -> str:
    """A command as one line for a listing. It also leaves out the secrets that this process has seen."""
    line = shlex.join(redact_known(word) for word in mask_command(words[0], words[1:]))
    return line.replace(shlex.quote(MASK), MASK)


def with_flags(args: list[str]) -> list[tuple[str, str]]:
    """Each argument after the flag whose value it may be, or after an empty text."""
    pairs = []
    for before, word in pairwise(["", *args]):
        if before.startswith("-") and "=" not in before:
            pairs.append((before, word))
        else:
            pairs.append(("", word))
    return pairs


def _is_plain(flag: str, word: str) -> bool:
    name, _, value = word.rpartition("=")
    if name and not (_FLAG.fullmatch(name) or _VARIABLE_NAME.fullmatch(name)):
        return False
    if any(sounds_secret(label) or label in _MAYBE_PASSWORD_FLAGS for label in (flag, name)):
        return False
    return _PLAIN_WORDS.fullmatch(value) is not None and not random_parts(word)


def mask_command_strictly(command: str, args: list[str]) -> list[str]:
    """The words of a command, with a mask for whatever is not known to be harmless."""
    words = [_mask_program(command)]
    package_is_next = _is_runner(command)
    flag = ""
    for word in args:
        if _is_flag(word, after=flag):
            words.append(word)
            flag = word
            continue
        could_be_package = package_is_next and (not flag or flag in _BEFORE_THE_PACKAGE)
        if _is_runner(word) and not sounds_secret(flag):
            words.append(word)
            package_is_next = True
        else:
            words.append(_mask_argument(flag, word, could_be_package=could_be_package))
        if could_be_package and not _may_precede_package(word):
            package_is_next = False
        flag = ""
    return words


def _is_flag(word: str, *, after: str) -> bool:
    if not _FLAG.fullmatch(word):
        return False
    # After a flag such as --password, a word like -abc may be the value.
    return word.startswith("--") or not sounds_secret(after)


def _may_precede_package(word: str) -> bool:
    return word in _COMMON_WORDS or word.startswith("-") or _is_runner(word)


def _mask_argument(flag: str, word: str, *, could_be_package: bool) -> str:
    if (could_be_package or flag in _BEFORE_ANOTHER_PACKAGE) and _is_package(word):
        return word
    if flag in ("-e", "--env") and _VARIABLE_NAME.fullmatch(word) and not random_parts(word):
        return word  # Docker passes on the variable of that name
    if flag in _MAYBE_PASSWORD_FLAGS and not _PORT_MAPPING.fullmatch(word):
        return mask_value("password", word)
    return mask_value(flag, word)


def mask_url(url: str) -> str:
    """The address, with a mask for each part that may be a secret."""
    plain = with_defaults(url)
    parts = _URL.fullmatch(plain)
    if parts is None:
        return MASK
    scheme = parts["scheme"] or ""
    masked = scheme + _mask_user(parts["user"]) + _mask_host(parts["host"])
    masked += _mask_path(scheme, parts["path"]) + _mask_query(parts["query"])
    if masked == plain:
        return url
    return masked


def _mask_user(user: str | None) -> str:
    if user is None:
        return ""
    name, colon, password = user.partition(":")
    if is_only_references(user):
        return f"{user}@"
    if colon and password and is_only_references(password) and re.fullmatch(r"[a-z_]{1,15}", name):
        return f"{user}@"
    return f"{MASK}@"


def _mask_host(host: str) -> str:
    if not _HOST.fullmatch(host):
        return MASK
    return _RANDOM.sub(MASK, host)


def _mask_path(scheme: str, path: str) -> str:
    on_the_web = scheme.lower() in ("", "http://", "https://", "ws://", "wss://")
    if not on_the_web and _is_path(path):  # a database or a file
        return path
    segments = []
    previous = ""
    for segment in path.split("/"):
        is_plain = _SHORT_SEGMENT.fullmatch(segment) is not None and not sounds_secret(previous)
        if is_plain or segment in _COMMON_WORDS or is_only_references(segment):
            segments.append(segment)
        else:
            segments.append(MASK)
        previous = segment
    return "/".join(segments)


def _mask_query(query: str) -> str:
    """`query` starts with its ? or #."""
    if len(query) <= 1:
        return query
    pairs = []
    for pair in query[1:].split("&"):
        name, _, value = pair.partition("=")
        if not value.strip("=") or not _PROGRAM.fullmatch(name) or random_parts(name):
            pairs.append(mask_value("", pair))
        elif mask_value(name, value) == value:
            pairs.append(pair)
        else:
            pairs.append(f"{name}={MASK}")
    return query[0] + "&".join(pairs)


def _mask_program(command: str) -> str:
    plain = with_defaults(command)
    if _PROGRAM.fullmatch(plain) or is_only_references(plain) or _exists(plain):
        return command
    if " " not in plain and _is_path(f"/{plain}"):
        return command
    first, space, _ = plain.partition(" ")
    if space and _mask_program(first) == first:  # a whole command line, written as the program
        return f"{first} {MASK}"
    return MASK


def with_defaults(text: str) -> str:
    """The text as it reads where no variable is set, since a default is written in the file like any other text."""
    return _DEFAULT.sub(r"\1", text)


def _is_harmless(text: str) -> bool:
    if _is_path(text) or _TIME_ZONE.fullmatch(text):
        return True
    # Also a list or a mapping of harmless things, such as Docker's `8080:80` and `~/notes:/notes:ro`.
    for piece in re.split(r"[,:]", text):
        is_constant = piece.lower() in _COMMON_WORDS or _NUMBER.fullmatch(piece) is not None
        if not (is_constant or is_only_references(piece) or _is_path(piece)):
            return False
    return "://" not in text


def _is_path(text: str) -> bool:
    if _exists(text):
        return True
    looks_like_one = _PATH.fullmatch(text) or _FILE.fullmatch(text)
    if looks_like_one is None or random_parts(text):
        return False
    return not any(len(_CHANGE_OF_CASE.findall(name)) > 2 for name in text.split("/"))  # Base64 has slashes too


def _exists(path: str) -> bool:
    for reference, folder in _FOLDERS.items():
        if path.startswith(reference):
            path = folder + path.removeprefix(reference)
    if path.startswith("~/") and "\0" not in path:
        path = os.path.expanduser(path)
    return os.path.exists(path)


def _is_runner(word: str) -> bool:
    if "/" in word and not _is_path(word):
        return False
    return _RUNNER.fullmatch(os.path.basename(word)) is not None


def _is_package(word: str) -> bool:
    return _PACKAGE.fullmatch(word) is not None and not random_parts(word)
