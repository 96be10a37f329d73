"""Terms such as ``x - x.mean()``, whose value in a row depends on the rows beside it.

They mean something else in new rows. They are found by evaluating rows alone and among others.
"""

import numpy as np
import pandas as pd

from conjugate_lm.base import InputError
from conjugate_lm.formula.columns import Table
from conjugate_lm.formula.evaluation import Context
from conjugate_lm.formula.variables import Variable

_MOST_TRAINING_ROWS = 2000


def depends_on_other_rows(variable: Variable, training: Table, context: Context) -> bool:
    """Whether the training rows alone show it. If not, the rows asked for still may."""
    if variable.summarises:
        return True
    some = _some_of(training)
    samples = [training.take(np.arange(len(training.labels))[::-1])]
    for name in variable.expression.columns:
        ranks = some.columns[name].factorize(sort=True)[0]
        samples += [some.take(np.array([at])) for at in (ranks.argmin(), ranks.argmax())]
    try:
        return not all(is_alike_together(variable, some, each, context) for each in samples)
    except InputError:
        return True


def is_alike_together(variable: Variable, training: Table, rows: Table, context: Context) -> bool:
    """Whether some rows and training rows have the same values together as apart."""
    some, alone = _some_of(training), variable.fields_in(rows, context)
    first, names = len(some.labels), variable.expression.columns
    columns = {name: _joined(some.columns[name], rows.columns[name]) for name in names}
    both = Table(columns, pd.RangeIndex(first + len(rows.labels)))
    try:
        together = variable.fields_in(both, context)
        others = variable.fields_in(both.take(np.arange(first)), context)
    except InputError:
        return False
    return list(together) == list(others) == list(alone) and all(
        _are_equal(column, _joined(others[name], alone[name])) for name, column in together.items()
    )


def refusal_of_new_rows(name: str) -> InputError:
    """Return the refusal to compute a term for new rows."""
    return InputError(
        f"The term {name} depends on other rows than its own, so it would mean something else in "
        "new data. Use center() or scale(), which remember the training data, or compute the "
        "column beforehand."
    )


def _some_of(table: Table) -> Table:
    count = len(table.labels)
    return table.take(np.linspace(0, count - 1, min(count, _MOST_TRAINING_ROWS)).astype(int))


def _joined(first: pd.Series, second: pd.Series) -> pd.Series:
    if first.dtype == bool and second.dtype.kind in "fi":
        # pandas would make objects of both.
        first = first.astype(second.dtype)
    return pd.concat([first, second], ignore_index=True)


def _are_equal(first: pd.Series, second: pd.Series) -> bool:
    if first.dtype.kind != "f" or second.dtype.kind != "f":
        codes = _joined(first.astype(object), second.astype(object)).factorize()[0]
        return np.array_equal(*np.split(codes, 2))
    a, b = (column.to_numpy(float, na_value=np.nan) for column in (first, second))
    finite = a[np.isfinite(a)]
    return np.allclose(a, b, 1e-13, 1e-9 * np.ptp(finite) if len(finite) else 0, equal_nan=True)
