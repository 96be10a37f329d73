"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Write a draft beside the file, and then put it in the file's place."""
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        # A pipe is written to, and a read-only file refuses. Neither may be replaced.
        path.write_bytes(content)
        return
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        error.filename = str(path)
        raise
