"""A file's text, and notes on how it was read."""

import warnings
from pathlib import Path

from conjugate_lm.base import InputError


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
