"""What `diagnose` finds, as the command prints it."""

from typing import Any

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.presentation import as_text
from conjugate_lm.criticism.diagnostics import diagnose
from conjugate_lm.fitting.fit import Fit


def text(fit: Fit) -> str:
    """Return the verdict, with a remedy for each flag."""
    try:
        result = diagnose(fit)
    except InputError as error:
        return f"The model's assumptions were not checked. {error.for_command}"
    table = result.table.dropna()
    if result.passed:
        return as_text([f"Nothing is flagged in: {', '.join(table.index)} (along {result.order})."])
    flags = [f"Flagged, {name}: {result.notes[name]}" for name in table.index[table["flagged"]]]
    return as_text(
        [*flags, "Rows count from 1, below the header. What begins with clm. is for Python."]
    )


def document(fit: Fit) -> dict[str, Any]:
    """Return the same for JSON. If nothing could be checked, `passed` is None."""
    try:
        result = diagnose(fit)
    except InputError as error:
        return {"passed": None, "reason": error.for_command, "checks": {}}
    rows = result.table.to_dict("index")
    checks = {name: {**row, "note": result.notes.get(str(name))} for name, row in rows.items()}
    return {"passed": result.passed, "order": result.order, "checks": checks}
