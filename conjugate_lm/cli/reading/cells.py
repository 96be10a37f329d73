"""From a file to a rectangle of cells under their names."""

import re
import statistics
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from conjugate_lm.base import InputError, listing
from conjugate_lm.cli.reading import dialect, workbooks
from conjugate_lm.cli.reading.files import note, read_text

Rows = dict[int, list[str]]  # The cells of each record, by the number of its first line.
# For each separator, what gives the records once some lines are skipped.
_Readers = dict[str, Callable[[int], Iterable[dialect.Record]]]

_NO_SEPARATOR = ""  # as in a workbook
_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")  # as spreadsheets write them
_SPARE = " If the cells under no name are no part of the table, use --ignore-unnamed."


def read_cells(
    path: Path, options: Namespace, names: Collection[str], skip_rows: int | None, sheet: str | None
) -> tuple[pd.DataFrame, str]:
    """Return the text in the named columns, and the separator. The header holds some of `names`."""
    if workbooks.is_workbook(path):
        response = dialect.names_in(options.formula.partition("~")[0])
        lines, table = [], workbooks.read_rows(path, sheet, options.decimal or ".", response)
        readers: _Readers = {_NO_SEPARATOR: lambda skip: enumerate([*table[skip:], []], skip + 1)}
    else:
        lines = read_text(path, options.encoding).split("\n")
        marks = [options.sep] if options.sep else dialect.separators(lines)
        readers = {mark: partial(dialect.records, lines, mark) for mark in marks}
    header, rows, sep = _header_and_rows(path, readers, names, skip_rows)
    if sep not in (options.sep, _NO_SEPARATOR, ",", ";", "\t"):
        mark = "spaces" if sep == dialect.SPACES else repr(sep)
        note(f"{path}: columns are taken to be separated by {mark}.")
    rows = _without_comments(path, rows, len(header), options.comments)
    filled = {line: row for line, row in rows.items() if any(row)}
    if not filled:
        raise InputError(f"{path} has no rows below its header. Check it, and --skip-rows.")

    # Between commas, a spare cell may be half of a decimal, unless it is in quotes.
    may_be_named = sep != "," or all(lines[line - 1].startswith('"') for line in filled)
    if may_be_named and _start_with_names(list(filled.values()), len(header)):
        note(f"{path}: the header is one cell short, so rows are taken to start with a name.")
        header = ["", *header]
    _check_shape(path, header, filled, sep, options.ignore_unnamed)
    width, end = len(header), max(filled)
    padded = [row[:width] + [""] * (width - len(row)) for line, row in rows.items() if line <= end]
    cells = pd.DataFrame(padded, range(1, len(padded) + 1), pd.Index(header, object), object)
    return cells.loc[:, cells.columns != ""], sep


def _header_and_rows(
    path: Path, readers: _Readers, names: Collection[str], skip_rows: int | None
) -> tuple[list[str], Rows, str]:
    """Return the header, the records below it, and the separator that sets its names apart."""
    readings = {mark: read(skip_rows or 0) for mark, read in readers.items()}
    if (found := dialect.find_header(readings, names, skip_rows is not None)) is None:
        raise InputError(f"{path} holds no table. Check the file, and --skip-rows.")
    start, sep = found
    rows = dict(readers[sep](skip_rows or 0))
    line, last = rows.popitem()
    if last:
        raise _irregular(path, f"a quote in line {line} is never closed")
    if any(dialect.is_filled(row) for line, row in rows.items() if line < start):
        note(f"{path}: line {start} is taken as the header, and what is above it is skipped.")
    header = [re.sub(r"\s*\n\s*", " ", name.strip()) for name in rows[start]]
    rows = {line: row for line, row in rows.items() if line > start}
    for line, row in rows.items():
        if sep and any("\n" in cell and cell.count(sep[0]) >= len(header) - 1 for cell in row):
            note(f"{path}: quotes join several lines into one cell, first from line {line}.")
            break
    return header, {line: [cell.strip() for cell in row] for line, row in rows.items()}, sep


def _without_comments(path: Path, rows: Rows, width: int, stated: str | None) -> Rows:
    """Leave out comments. A record such as '#12,5.1' may be one, or may be data."""
    if stated == "keep":
        return rows
    firsts = {line: row[0] for line, row in rows.items() if any(row)}
    marked = [line for line, cell in firsts.items() if cell[:1] == "#" and not _ERROR.match(cell)]
    if stated is None:
        others = [len(rows[line]) for line in firsts.keys() - marked]
        if not others:  # such as ticket numbers or colours
            return rows
        widths = {width, statistics.mode(others)}
        if like_data := [at for at in marked if len(rows[at]) in widths and any(rows[at][1:])]:
            raise InputError(
                f"{path}: these lines start with # but have a cell for each column: "
                f"{listing(like_data, most=5)}. Use --comments skip to leave out every line that "
                "starts with #, or --comments keep to read them all as data."
            )
        if marked:
            note(f"{path}: these lines are skipped as comments: {listing(marked)}.")
    return {line: rows[line] for line in sorted(rows.keys() - marked)}


def _start_with_names(rows: list[list[str]], width: int) -> bool:
    """Whether each row has a name of its own that the header does not count, as R writes them."""
    one_more = all(len(row) == width + 1 and row[-1] for row in rows)
    return one_more and len({row[0] for row in rows}) == len(rows)


def _check_shape(path: Path, header: list[str], rows: Rows, sep: str, ignore_unnamed: bool) -> None:
    """Refuse rows whose cells may stand under the wrong names."""
    width, lost = len(header), []
    # Unnamed columns at the left are row names.
    unnamed = [at for at, name in enumerate(header) if not name and any(header[:at])]
    for line, row in rows.items():
        # Spaces cannot show which cell a short row lacks.
        if sep == dialect.SPACES and len(row) < width:
            raise _irregular(path, f"line {line} has {len(row)} cells, the header {width}")
        if any(row[width:]) and not ignore_unnamed:
            raise _irregular(path, f"line {line} has {len(row)} cells, the header {width}", _SPARE)
        if not ignore_unnamed:
            lost += [(line, row[at]) for at in unnamed if at < len(row) and row[at]]
    for line, cell in lost if sep == "," else []:
        if re.fullmatch(r"[-+]?\.?\d[-+.\deE]*", cell):
            raise _irregular(path, f"line {line} has the number {cell} under no name", _SPARE)
    if lost:
        note(f"{path}: cells under no column name are left out, first in line {lost[0][0]}.")


def _irregular(path: Path, cause: str, remedy: str = "") -> InputError:
    return InputError(
        f"{path} is not a regular table ({cause}). Numbers with a decimal comma, and text that "
        f"holds the separator, need quotes or another separator: check them, and --sep.{remedy} If "
        "a title stands above the header, use --skip-rows."
    )
