"""The images and other binary results that are saved for a person to open."""

import base64
import hashlib
import shutil
from pathlib import Path

from mcphost.errors import StoreError
from mcphost.files import data_folder, private


def save_file(mime_type: str, data: str, conversation: str | None) -> Path:
    """Save base64 data under a name that no server can choose."""
    import mimetypes

    try:
        content = base64.b64decode(data + "==")
    except ValueError:
        content = data.encode()
        mime_type = "text/plain"
    name = hashlib.sha256(content).hexdigest()[:16] + (mimetypes.guess_extension(mime_type) or ".bin")
    path = data_folder("files", conversation or "calls") / name
    with open(path, "wb", opener=private) as file:
        file.write(content)
    return path


def remove_files(conversation: str) -> None:
    folder = data_folder("files") / conversation
    try:
        if folder.exists():
            shutil.rmtree(folder)
    except OSError as error:
        raise StoreError(f"Cannot delete {folder}: {error.strerror}. Check the permissions there.") from None
