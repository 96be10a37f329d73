"""Checks on the arrays and numbers that users pass in."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conjugate_lm.base.errors import InputError

Array = NDArray[np.float64]
Seed = int | np.random.Generator | None


class RowError(InputError):
    """A fault in one row. `template` has ``{row}`` where the row's number goes."""

    def __init__(self, template: str, row: int, remedy: str) -> None:
        super().__init__(template.replace("{row}", str(row)), remedy)
        self.template, self.row = template, row

    def after(self, rows: int) -> "RowError":
        """Return this error for data with so many more rows in front."""
        return RowError(self.template, rows + self.row, self.remedy)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowError, (self.template, self.row, self.remedy)


def is_dask(values: Any) -> bool:
    """Whether this is a Dask collection. Ask the type: a pandas column may be named dask."""
    return hasattr(type(values), "dask")


def listing(items: Iterable[Any], most: int = 12) -> str:
    """Quote items for a message, abridging a long list."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def read_only(values: Array) -> Array:
    """Return a view that cannot be written to."""
    view = values.view()
    view.flags.writeable = False
    return view


def real_array(name: str, values: ArrayLike) -> NDArray[Any]:
    """Return real numbers in the dtype they came in, so that large data is not copied."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Drop those rows or fill them in.")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a dense, rectangular array of numbers ({error}). Convert it first."
        ) from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")
    return array


def require_finite(name: str, values: NDArray[Any], first_row: int = 0) -> None:
    """Raise at the first NaN or infinity, saying where it is."""
    finite = np.isfinite(values)
    if finite.all():
        return
    where = np.argwhere(~np.atleast_1d(finite))[0]
    kind = "NaN" if np.isnan(np.atleast_1d(values)[tuple(where)]) else "an infinity"
    column = f", column {where[1]}" if values.ndim == 2 and values.shape[1] > 1 else ""
    raise RowError(
        f"{name} contains {kind} at row {{row}}{column}.",
        first_row + int(where[0]),
        "Every value must be finite: drop it or replace it.",
    )


def finite_array(name: str, values: ArrayLike) -> Array:
    """Return a finite float64 copy."""
    array = real_array(name, values).astype(float)
    require_finite(name, array)
    return array


def design(X: ArrayLike, p: int | None = None, name: str = "X") -> NDArray[Any]:
    """Return a matrix with `p` columns. Given `p`, a vector is one row, or the only column."""
    X = real_array(name, X)
    if X.ndim == 1 and p in (1, len(X)):
        X = X.reshape(-1, p)
    if X.ndim != 2:
        raise InputError(
            f"{name} must have shape (rows, {p or 'columns'}), but has shape {X.shape}. Use "
            f"{name}.reshape(-1, 1) for one column or {name}.reshape(1, -1) for one row."
        )
    if p is not None:
        require_columns(name, X.shape[1], p)
    return X


def require_columns(name: str, given: int, p: int) -> None:
    """Raise unless there is one column for each of `p` coefficients."""
    if given != p:
        raise InputError(
            f"{name} has {given} columns, but the belief has {p} coefficients. Give one column "
            "for each; an intercept needs its own column of ones."
        )


def response(y: ArrayLike, rows: int) -> NDArray[Any]:
    """Return the response as a single column."""
    y = real_array("y", y)
    if y.size != rows or (y.ndim and y.shape not in ((rows,), (rows, 1))):
        raise InputError(
            f"y has shape {y.shape}, but X has {rows} rows. Give one response for each row."
        )
    return y.reshape(rows, 1)


def row_weights(name: str, values: ArrayLike, rows: int) -> Array:
    """Return one finite, non-negative number per row. A scalar stands for every row."""
    weights = finite_array(name, values)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(
            f"{name} has shape {weights.shape}, but there are {rows} rows. Give one per row."
        )
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise RowError(
            f"{name} is negative at row {{row}} ({weights[row]:g}).",
            row,
            "Use a positive number, or 0 to leave the row out.",
        )
    return weights


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return a finite number between `low` and `high`, both allowed."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a single finite number, but is {value!r}.")
    if not low <= float(value) <= high:
        bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be {bounds}, but is {value}.")
    return float(value)


def positive(name: str, value: Any, remedy: str = "Give a number above 0.") -> float:
    """Return a finite number above zero."""
    if number(name, value) <= 0:
        raise InputError(f"{name} must be positive, but is {value}. {remedy}")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number that is at least `least`."""
    if not number(name, value, least).is_integer():
        raise InputError(f"{name} must be a whole number, but is {value}.")
    return int(value)


def naming_columns(name: str, value: object) -> str:
    """Return text that is not blank."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be text that names columns of the data, but is {value!r}.")
    return value


def pair(subject: str, value: Any, form: str) -> tuple[Any, Any]:
    """Return the two items of a pair, which is written like `form`."""
    try:
        first, second = value
    except (TypeError, ValueError):
        raise InputError(f"{subject} is {value!r}. Give a pair {form}.") from None
    return first, second


def choice(name: str, value: Any, options: Collection[Any]) -> None:
    """Raise unless `value` is one of the options."""
    if value not in list(options):
        raise InputError(f"{name}={value!r} is not known. Choose from {listing(options)}.")


def tail_probability(prob: float) -> float:
    """Return the probability in each tail outside an interval that holds `prob`."""
    if not 0 < number("prob", prob) < 1:
        raise InputError(f"prob must lie between 0 and 1, but is {prob}. For 95%, give 0.95.")
    return (1 - prob) / 2
