"""What the name of an argument says about its value."""

import re
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    TEXT = auto()  # content, query
    WORKING_FOLDER = auto()  # cwd, repo_path
    DESTINATION = auto()  # destination, rename_to
    FILE = auto()  # path, filename
    FILE_OR_OTHER = auto()  # target, source
    NAME = auto()  # beside a folder, it may be that folder's new name
    UNKNOWN = auto()


# The first that matches decides. They are for a name in lower case, with _ between its words.
_PATTERNS = {
    Role.TEXT: r"(^|_)(contents?|text|(old|new)_str(ing)?|body|message|comment|description|title|prompt|code"
    r"|type|format|encoding|patterns?|globs?|regexp?|query|queries|search|keywords?)$",
    Role.WORKING_FOLDER: r"^(cwd|root|repo|repository|work|working)(_?(path|dir|directory|folder|root))?$",
    Role.DESTINATION: r"dest|dst|new_?(name|path)|rename|^(move_|copy_|save_)?to$|^out(put)?_?(path|file|dir)",
    Role.FILE: r"path|file|dir|folder",
    Role.FILE_OR_OTHER: r"source|src|target|root|cwd|repo|^from$",
    Role.NAME: r"^(name|new|as)$",
}
PATHS = {Role.WORKING_FOLDER, Role.DESTINATION, Role.FILE, Role.FILE_OR_OTHER}


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name).lower()
    for role, pattern in _PATTERNS.items():
        if re.search(pattern, words):
            return role
    return Role.UNKNOWN
