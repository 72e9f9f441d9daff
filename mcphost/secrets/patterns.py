"""The patterns that show a credential. A new one also needs its start in `credentials`.

A text may be 50 MB long. So each pattern starts with a literal, which `re` finds quickly, and reads either a bounded
stretch or one that it then consumes.
"""

import re
from collections.abc import Iterator

from mcphost.secrets.names import NAME_HINTS, is_secret_argument, sounds_secret

Span = tuple[int, int]

# The patterns are for a lowercased text. In these, group 1 is the credential.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@]{0,128}+:(?!\d{1,5}[/?#])((?:[^\s\"'@:]|:(?!//)){1,256}+(?:@[^\s\"'@/]{0,128}+(?=@))*+)@",
        r"://([\w.~%-]{16,256}+):?@",  # too long to be an account's name
        r"bearer +(?!(?:token|auth|scheme|header|credential|realm|error|scope|requir)[a-z_]*\b(?!-))([\w.~+/=-]{4,})",
        r"basic +(?=[a-z+/]{0,64}[\d=])((?:[a-z\d+/=]{4}){2,}+)(?!\w)",
        r"private key-----([^-]+(?:-(?!----)[^-]*)*+)-----end",
        r"hooks\.slack\.com/\w{1,20}/([\w/-]+)",
        r"/api/webhooks/([\w/-]+)",
        r"(sk(?<![\w-]sk)(?:-|_live_|_test_)[\w-]{20,})",
        r"(gh(?<!\wgh)[oprsu]_\w{20,})",
        r"(github_pat_\w{20,})",
        r"(xox[abprs]-[\w-]{10,})",
        r"(eyj(?<![\w-]eyj)[\w-]{8,}+\.eyj[\w-]++\.[\w-]*)",  # a JSON Web Token
    )
]
# Programs that take a password after a short flag. These are for the text as it is, since -P is a port.
_SAME_COMMAND = r"(?:(?!&&| \||; )[^\n]){0,512}? "
_PASSWORD = r"""[\"']?((?<=')[^'\n]+|(?<=")[^"\n]+|[^\s\"';]+)"""
_COMMANDS = [
    re.compile(
        rf"curl{_SAME_COMMAND}(?:-[A-Za-z]{{0,8}}[uU]|--user|--proxy-user)[ =]?[\"']?[^\s:]{{0,128}}:{_PASSWORD}"
    ),
    re.compile(rf"m(?:ysql|ariadb){_SAME_COMMAND}-p{_PASSWORD}"),
    re.compile(rf"sshpass -p ?{_PASSWORD}"),
    re.compile(rf"redis-cli{_SAME_COMMAND}-a {_PASSWORD}"),
]
_NOT_PLAIN = r"(?!(?<=[\s\"']key)[\"':=]|(?<=auth)ors?\b)"  # `key` and `author` can fill a whole document
_NAME_ENDS = [re.compile(hint + _NOT_PLAIN + r"[\w-]{0,40}+(?=\\{0,8}[\"']?[ \t]{0,8}[:=])") for hint in NAME_HINTS]
_FLAG_ENDS = re.compile(r"--[a-z][\w-]{1,60}+(?= [^\s-])")
_NAME_BACKWARDS = re.compile(r"[\w-]*")
_LONGEST_NAME = 80
_LONGEST_LINE = 200
_SEPARATOR = re.compile(r"(?P<quote>\\{0,8}[\"'])?[ \t]{0,8}(?P<mark>=>|:=|[:=])(?!=)[ \t]{0,8}")

_QUOTED_VALUES = [
    re.compile(r'"((?:[^"\\\n]++|\\.)*+)'),
    re.compile(r"'([^'\n]*)"),
    re.compile(r'\\+"([^"\n]*)'),  # in JSON that is itself inside a JSON string
]
# A value ends before a shell's next command, so that the log still shows what ran.
_ONE_WORD = re.compile(r"((?:(?!&&|\|\||;\s)\S)+)")
_QUERY_VALUE = re.compile(r"([^\s&#\"']+)")
_JSON_NUMBER = re.compile(r"(-?\d+)")
_ASSIGNED = re.compile(r"(\{[^}\n]{0,256}\}|[^;=&|\n]{1,256}(?=;\w[\w ]{0,40}=)|(?:(?!&&|\|\|)[^\s;])+)")
_LAST_SETTING = re.compile(r"(\{[^}\n]{0,256}\}|[^;=&|\n]{1,256}(?=;)|[^\s;]+)")
_AFTER_A_SETTING = re.compile(r"=[^;\s]*;(?:\w+ )?\Z")  # in a connection string, whose values may hold spaces
_LINE_START = re.compile(r"(?:\A|\n)[ \t-]*\Z")
_REST_OF_LINE = re.compile(r"((?:(?! &&| \||; )[^\r\n])+)")
_REST_OF_HEADER = re.compile(r"(?:(?:bearer|basic|token) +)?+((?:[^\s\"';]++|; ?(?=[\w.-]{1,80}=))+)")
_HEADER_NAME = re.compile(r"(?i)(?:proxy-)?authorization|(?:set-)?cookie|x-[\w-]+|(?:api|private)-(?:key|token)")
_PLACEHOLDER = re.compile(r"(?:(?:bearer|basic|token) +)?(?:\$\{\w+\}|\*\*\*|\.\.\.|…)[\"'`.,;)]*")


def search(text: str, lowered: str, *, prose: bool) -> list[Span]:
    found = list(_after_names(text, lowered, prose))
    for shape in _SHAPES:
        found += [match.span(1) for match in shape.finditer(lowered)]
    for command in _COMMANDS:
        found += [match.span(1) for match in command.finditer(text)]

    spans: list[Span] = []
    for start, end in sorted(found):
        if start == end or _PLACEHOLDER.fullmatch(lowered, start, end):
            continue
        if spans and start <= spans[-1][1]:
            earlier_start, earlier_end = spans.pop()
            spans.append((earlier_start, max(end, earlier_end)))
        else:
            spans.append((start, end))
    return spans


def _after_names(text: str, lowered: str, prose: bool) -> Iterator[Span]:
    for name_end in [*_NAME_ENDS, _FLAG_ENDS]:
        position = 0
        while True:
            hint = name_end.search(lowered, position)
            if hint is None:
                break
            position = hint.end()
            value = _value_after(text, lowered, position, prose)
            if value:
                yield value.span(1)
                position = value.end()


def _value_after(text: str, lowered: str, name_end: int, prose: bool) -> re.Match[str] | None:
    """The value that follows the name that ends here, if that name is a secret's."""
    before = text[max(0, name_end - _LONGEST_NAME) : name_end]
    backwards = _NAME_BACKWARDS.match(before[::-1])
    name = ""
    if backwards:
        name = backwards[0][::-1]
    before = before.removesuffix(name)
    lead = before[-1:]
    separator = _SEPARATOR.match(lowered, name_end)

    if name.startswith("--") and sounds_secret(name):
        if separator:
            return _value(lowered, separator.end(), _ONE_WORD)
        if prose:  # "add --token to the command"
            return None
        return _value(lowered, name_end + 1, _ONE_WORD)
    if separator is None:
        return None
    start = separator.end()
    if lead in ("?", "&") and separator["mark"] == "=" and (is_secret_argument(name) or name in ("key", "sig")):
        return _QUERY_VALUE.match(lowered, start)
    if not is_secret_argument(name):
        return None
    if separator["mark"] != ":" and _AFTER_A_SETTING.search(before):
        return _value(lowered, start, _LAST_SETTING)
    if separator["mark"] != ":":
        return _value(lowered, start, _ASSIGNED)
    if separator["quote"]:
        return _value(lowered, start, _JSON_NUMBER)
    if _HEADER_NAME.fullmatch(name):
        return _value(lowered, start, _REST_OF_HEADER)
    if prose:
        return None
    if _LINE_START.search(before):  # as in YAML
        return _value(lowered, start, _REST_OF_LINE)
    return _value(lowered, start, _ONE_WORD)


def _value(lowered: str, start: int, unquoted: re.Pattern[str]) -> re.Match[str] | None:
    if lowered.startswith(("$(", '"$('), start) or _closes_a_quote(lowered, start):
        return None
    for quoted in _QUOTED_VALUES:
        match = quoted.match(lowered, start)
        if match:
            return match
    return unquoted.match(lowered, start)


def _closes_a_quote(text: str, at: int) -> bool:
    """As in `grep "password:" config`, where the name has no value."""
    if text[at : at + 2] not in ('" ', "' "):
        return False
    line = text[max(0, at - _LONGEST_LINE) : at].rpartition("\n")[2]
    return line.count(text[at]) % 2 == 1
