"""Numbers as text: decimal marks, and separators of thousands."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from conjugate_lm.base import InputError
from conjugate_lm.cli.reading.files import note

OTHER = {".": ",", ",": "."}
_BETWEEN = {mark: f"[{other}'\u2019 \u00a0\u202f]" for mark, other in OTHER.items()}
_PLAIN = {mark: rf"[-+−]?(?:\d+|\d*[{mark}]\d+)(?:[eE][-+]?\d+)?" for mark in OTHER}
_GROUPED = {
    mark: rf"[-+−]?[1-9]\d{{0,2}}(?:{between}\d{{3}})+(?:[{mark}]\d+)?"
    for mark, between in _BETWEEN.items()
}
_NUMBER = {mark: re.compile(f"{_PLAIN[mark]}|{_GROUPED[mark]}") for mark in OTHER}
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1.200 is 1.2 or 1200.


def spelt(value: float, decimal: str) -> str:
    """Return a number as text that can be read only one way."""
    text = repr(value).removesuffix(".0").replace(".", decimal)
    return text + "0" if _EITHER.fullmatch(text) else text


def ungrouped(text: str, decimal: str) -> str | None:
    """Return a number as Python writes it, or None for other text."""
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return re.sub(_BETWEEN[decimal], "", text).replace(decimal, ".").replace("−", "-")


def find_decimal(path: Path, cells: pd.DataFrame, usual: str | None) -> str:
    """Return the mark that the numbers show, or else the `usual` one. Refuse what is in doubt."""
    distinct = {name: column.unique() for name, column in cells.items()}
    columns = {name: texts for name, texts in distinct.items() if _are_numbers(texts[:100])}
    shown = {name: _marks_shown(texts) for name, texts in columns.items()}
    marks = set().union(*shown.values())
    mark = min(marks) if len(marks) == 1 else usual or "."
    for name, texts in columns.items():
        if shown[name] or not (doubtful := next(filter(_EITHER.fullmatch, texts), None)):
            continue
        # A column may have been typed, or pasted, in another style than the others.
        whole = re.compile(r"[-+−]?\d{3}" if marks else r"[-+−]?\d{1,3}")
        among_whole = mark in doubtful and any(map(whole.fullmatch, texts))
        if among_whole or not (marks or doubtful[-4] == usual):
            sign = doubtful[-4]
            raise InputError(
                f"{path}: {doubtful} in column {name!r} can be read two ways. Use --decimal "
                f"{sign!r} if that is the decimal mark, or --decimal {OTHER[sign]!r} if it "
                "separates thousands."
            )
    if mark != (usual or "."):
        note(f"{path}: {mark!r} is taken as the decimal mark.")
    return mark


def _are_numbers(texts: Collection[str]) -> bool:
    """Whether half of some distinct texts are numbers, allowing for an empty one and an NA."""
    numbers = sum(any(number.fullmatch(text) for number in _NUMBER.values()) for text in texts)
    return 2 * numbers >= len(texts) - 2


def _marks_shown(texts: Iterable[str]) -> set[str]:
    """Return the mark of the first number that can have only one."""
    for text in texts:
        if "." in text or "," in text:
            marks = {mark for mark, number in _NUMBER.items() if number.fullmatch(text)}
            if len(marks) == 1:
                return marks
    return set()
