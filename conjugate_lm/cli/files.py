"""Files in and out: the text of a table, and a page written whole."""

import os
import shutil
import tempfile
import warnings
from pathlib import Path

from conjugate_lm._presentation import printable
from conjugate_lm.core.errors import InputError


def note(message: str) -> None:
    """Say on standard error, where the command prints warnings, how a file was read."""
    warnings.warn(message, stacklevel=1)


def read_text(path: Path, encoding: str) -> str:
    """Return a file's text, without a byte-order mark."""
    not_text = InputError(
        f"{path} is not text in {encoding}. Give its encoding with --encoding, such as cp1252 or "
        "utf-16, or save it as CSV in UTF-8 or as .xlsx."
    )
    try:
        text = path.read_text(encoding=encoding)
    except UnicodeError:
        raise not_text from None
    except LookupError:
        raise InputError(
            f"--encoding {encoding} is not known. Try utf-8, cp1252 or utf-16."
        ) from None
    if "\0" in text:
        raise not_text
    return text.removeprefix("\ufeff")


def write_page(path: Path, page: str) -> None:
    """Write a file so that a failure leaves the old one as it was."""
    content = printable(page).encode("utf-8")
    try:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            # A pipe is written to, and a read-only file refuses. Neither may be replaced.
            path.write_bytes(content)
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"--report {path} cannot be written: {error.strerror}.") from None
