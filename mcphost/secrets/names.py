"""Whether a name says that its value is secret, in any case style."""

import re
from functools import lru_cache
from itertools import pairwise

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LONGEST_NAME = 200

# Each secret name has one of these in it.
NAME_HINTS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "sig", "pin", "otp", "jwt")

# These count wherever they stand, also run together with other words, as in PGPASSWORD.
_PASSWORD = re.compile(r"passw(?:or)?d|passphrase|passcode|secret(?!ar)")
_CREDENTIAL = re.compile(r"credential|authorization|cookie|mnemonic|seedphrase|(?:api|access|private)key")
_PASSWORD_WORDS = {"pw", "pwd", "pass", "pin"}
_CREDENTIAL_WORDS = {"auth", "bearer", "creds", "cvc", "cvv", "dsn", "jwt", "otp", "pat", "psk", "totp"}

# A last word that makes it a fact about the secret, as in `password_file` or `token_type`.
_ABOUT = {
    *("budget", "count", "dir", "file", "length", "limit", "method", "mode", "name", "path", "policy", "type"),
    *("percent", "percentage", "rate", "ratio", "score", "status", "threshold"),
}
# Any other word before "key" or "token" may be a vendor's name, as in OPENAI_KEY.
_PLAIN_KEYS = {
    *("cache", "column", "config", "dedup", "epic", "field", "file", "foreign", "group", "hash", "hot", "idempotency"),
    *("issue", "item", "lookup", "meta", "object", "parent", "partition", "primary", "project", "property", "public"),
    *("range", "row", "s", "sort", "space", "start", "tag", "unique"),
    *("label", "locale", "message", "setting", "translation"),
}
_PLAIN_TOKENS = {"continuation", "cursor", "next", "page", "pagination", "progress", "sync"}
_SECRET_PLURALS = {"access", "api", "auth", "bearer", "oauth", "refresh", "session", "signing", "ssh"}
# Too common as a tool's argument to hide, but not as a flag, a variable or a part of a URL.
_SETTING_WORDS = {"key", "sig", "signature", "token", "webhook"}


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-_LONGEST_NAME:])]


def names_a_password(name: str) -> bool:
    """Whether it names what a person chooses, and which may therefore be short."""
    words = _words(name)
    if not words or words[-1] in _ABOUT:
        return False
    return words[-1] in _PASSWORD_WORDS or _PASSWORD.search(words[-1]) is not None


@lru_cache(maxsize=4096)
def is_secret_argument(name: str) -> bool:
    words = _words(name)
    if not words or words[-1] in _ABOUT:
        return False
    joined = "".join(words)
    if _PASSWORD.search(joined) or _CREDENTIAL.search(joined):
        return True
    return any(_is_secret_word(before, word) for before, word in pairwise(["", *words]))


def _is_secret_word(before: str, word: str) -> bool:
    if word in _PASSWORD_WORDS or word in _CREDENTIAL_WORDS:
        return True
    if word in ("keys", "tokens"):
        return before in _SECRET_PLURALS
    if word.endswith("token"):
        kind = word.removesuffix("token") or before
        return kind not in _PLAIN_TOKENS
    if word.endswith("key"):
        kind = word.removesuffix("key") or before
        return kind != "" and kind not in _PLAIN_KEYS
    return False


def sounds_secret(name: str) -> bool:
    """Whether a variable, flag or query parameter of this name is likely to hold a secret."""
    if name in ("PWD", "OLDPWD"):  # the shell's working folder
        return False
    if is_secret_argument(name):
        return True
    words = _words(name)
    return bool(words) and words[-1] in _SETTING_WORDS
