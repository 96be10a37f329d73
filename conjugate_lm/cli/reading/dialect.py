"""How a table was saved: its separator, and the record that is its header."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

SPACES = " \t"
_SEPARATORS = ["\t", ";", ",", "|", SPACES]
_RECORDS_SEARCHED = 100
_NAME = re.compile(
    r"""`([^`]+)` | \bQ\(['"](.+?)['"]\)
    | '[^']*' | "[^"]*"                              # other strings are levels
    | (?<![\w.]) ([^\W\d][\w.]*) (?![\w.] | \s*\( | \s*=[^=])  # not a function or a keyword
    """,
    re.VERBOSE,
)

Record = tuple[int, list[str]]  # The number of a row's first line, and its cells.


def names_in(formula: str) -> set[str]:
    """Return the words of a formula that may name columns. It cannot be parsed without a header."""
    return {"".join(groups) for groups in _NAME.findall(formula)} - {""}


def folded(name: str) -> str:
    """Return a name without regard to its case, or to how its accents and spaces are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def separators(lines: list[str]) -> list[str]:
    """Return the separators to try, starting with any that a line such as sep=; declares."""
    return re.findall(r'^"?sep=([^"])"?$', lines[0]) + _SEPARATORS


def records(lines: list[str], sep: str, skip: int) -> Iterator[Record]:
    """Split all but the first `skip` lines. With `SPACES`, any run of spaces and tabs separates.

    The last record is empty, unless a quote is never closed.
    """
    csv.field_size_limit(2**31 - 1)
    rest: Iterable[str] = [*lines[skip:], ""]
    if sep == SPACES:
        rest, sep = (line.replace("\t", " ").strip() for line in rest), " "
    reader = csv.reader((line + "\n" for line in rest), delimiter=sep, skipinitialspace=True)
    first = skip + 1
    for row in reader:
        yield first, row
        first = skip + reader.line_num + 1


def is_filled(row: list[str]) -> bool:
    """Whether a record holds more than separators, even if it was split at the wrong one."""
    return any(cell.strip(' \t\n,;"') for cell in row)


def find_header(
    readings: Mapping[str, Iterable[Record]], names: Collection[str], is_first: bool
) -> tuple[int, str] | None:
    """Return the header's number and its separator, or None if all records are empty.

    `readings` holds the records under each separator. The header is the record that holds most of
    `names`. Among equals, it has several cells, is as wide as most rows, and stands above numbers.
    After that the earliest wins. With `is_first`, only the separator is in doubt.
    """
    wanted, merits = set(map(folded, names)), {}
    for mark, reading in readings.items():
        filled = dict(islice((each for each in reading if is_filled(each[1])), _RECORDS_SEARCHED))
        rows = list(filled.values())
        counts = [len(wanted.intersection(map(folded, row))) for row in rows]
        widths = Counter(len(row) for row, found in zip(rows, counts) if not found)
        for line, row, found, below in zip(filled, rows, counts, [*rows[1:], []]):
            if row is rows[0] or (found and not is_first):
                # Rows are one cell wider if they start with a name or end with a separator.
                as_wide = widths[len(row)] + widths[len(row) + 1]
                above_numbers = any(
                    re.fullmatch(r"[-+]?[.,]?\d[-+.,\deE]*", c.strip()) for c in below
                )
                merits[line, mark] = found, len(row) > 1, as_wide, above_numbers, -line
    return max(merits, key=merits.__getitem__, default=None)
