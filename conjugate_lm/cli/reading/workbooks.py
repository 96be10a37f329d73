"""A worksheet's cells as text."""

import datetime
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conjugate_lm.base import InputError, listing
from conjugate_lm.cli.reading.dialect import folded
from conjugate_lm.cli.reading.files import note
from conjugate_lm.cli.reading.numerals import spelt

UNCALCULATED = "#UNCALCULATED!"  # Stands for a formula with no stored value.


def is_workbook(path: Path) -> bool:
    """Whether the name is that of an Excel workbook."""
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_rows(
    path: Path, sheet: str | None, decimal: str, response: Collection[str]
) -> list[list[str]]:
    """Return a worksheet, by default the first, as rows of one length.

    A cell that is merged down fills its rows, unless it is a `response`: that was measured once.
    """
    import openpyxl

    with path.open("rb") as file:
        try:
            # openpyxl warns of styles and such, which do not bear on the cells.
            with warnings.catch_warnings(action="ignore"):
                # It reads either the formulas or their values.
                book = openpyxl.load_workbook(file)
                names = [each.title for each in book.worksheets]
                written = book[sheet if sheet in names else names[0]]
                stored = openpyxl.load_workbook(file, read_only=True, data_only=True)[written.title]
                stored.reset_dimensions()
                rows = [[_text(cell, written, decimal) for cell in row] for row in stored]
        except Exception as error:  # A damaged file can raise nearly anything in openpyxl.
            raise InputError(
                f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV, "
                "without a password."
            ) from None
    if sheet not in (None, written.title):
        raise InputError(f"{path} has no sheet {sheet!r}. Give --sheet one of {listing(names)}.")
    if sheet is None and len(names) > 1:
        note(f"{path} has the sheets {listing(names)}. The first is read.")

    width = max((at for row in rows for at, cell in enumerate(row, 1) if cell), default=0)
    rows = [row[:width] + [""] * (width - len(row)) for row in rows]
    wanted = set(map(folded, response))
    measured = {
        at: line
        for line, row in reversed([*enumerate(rows[:100], 1)])
        for at, cell in enumerate(row)
        if folded(cell) in wanted
    }
    for merged in written.merged_cells.ranges:
        at, top = merged.min_col - 1, merged.min_row
        if at < width and top <= measured.get(at, top):
            for row in rows[top : merged.max_row]:
                row[at] = rows[top - 1][at]
    return rows


def _text(cell: Any, written: Any, decimal: str) -> str:
    value = cell.value
    if value is None:
        # A formula that gave empty text has the type of text. A cell that is absent has no row.
        is_blank = cell.data_type != "n" or not hasattr(cell, "row")
        return (
            "" if is_blank or written.cell(cell.row, cell.column).data_type != "f" else UNCALCULATED
        )
    if cell.data_type == "e":
        return "#N/A"
    if isinstance(value, float):
        return spelt(value, decimal)
    if isinstance(value, datetime.datetime):
        # A workbook holds a date as its midnight.
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()
