"""What kind of file this is. Its first bytes decide, since a name may be wrong or have no suffix."""

import codecs
import os
import re

from mcphost.content import PDF_TYPE
from mcphost.errors import UsageError

TEXT_TYPE = "text/plain"
HEAD_BYTES = 4096  # enough to tell

_TAKEN = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    PDF_TYPE: rb"(\xef\xbb\xbf)?\s*%PDF-\d",
}
_CONVERT_IMAGE = "Convert it to PNG or JPEG."
_NOT_TAKEN = {
    rb"....ftyp(hei[cx]|m[is]f1|avif)": f"is a HEIC or AVIF image, which cannot be attached. {_CONVERT_IMAGE}",
    rb"II\*\0|MM\0\*|BM....\0\0\0\0": f"is a TIFF or BMP image, which cannot be attached. {_CONVERT_IMAGE}",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is an office document or an archive. Save what it holds as PDF or text.",
    rb"\xff\xfe|\xfe\xff": "is UTF-16 text. Save it as UTF-8.",
}
_NEVER_TEXT = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic", ".pdf"}
_PAGE = re.compile(rb"/Type\s*/Page\b")
_BYTES_A_PAGE = 50_000
_MOST_PAGES_TO_GUESS = 20  # a guess must not be what makes a request too large


def media_type(name: str, head: bytes) -> str:
    """That of an image, a PDF or text. Raises UsageError for anything else."""
    if not head:
        raise UsageError(f"{name} is empty. Check the file, or leave it out.")
    for found, opening in _TAKEN.items():
        if re.match(opening, head, re.DOTALL):
            return found
    for opening, problem in _NOT_TAKEN.items():
        if re.match(opening, head, re.DOTALL):
            raise UsageError(f"{name} {problem}")
    suffix = os.path.splitext(name)[1].lower()
    if suffix in _NEVER_TEXT:  # such as an error page that was saved in a picture's place
        raise UsageError(
            f"{name} is named as a {suffix} file, but its content is something else. Check the file, or rename it."
        )
    return TEXT_TYPE


def decoded(name: str, data: bytes, *, is_whole: bool = True) -> str:
    """The text. A part of it may end in the middle of a character. Raises UsageError."""
    if b"\0" in data:
        raise UsageError(f"{name} is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image. Convert it to one.")
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        text = decoder.decode(data, final=is_whole)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    return text.removeprefix("\ufeff")


def count_pages(pdf: bytes) -> int:
    """Roughly. A PDF may keep its list of pages compressed."""
    return len(_PAGE.findall(pdf)) or guess_pages(len(pdf))


def guess_pages(size: int) -> int:
    return min(size // _BYTES_A_PAGE + 1, _MOST_PAGES_TO_GUESS)
