"""Reading a formula: its two sides, and the columns that each factor uses."""

import ast
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS

_BUILTINS = {"abs", "bool", "float", "int", "len", "max", "min", "pow", "round", "str", "sum"}


class Sources(NamedTuple):
    """The columns behind one factor. `label` is the column, if any, that it wraps in C()."""

    columns: list[str]
    label: str | None


def parse(formula: str, columns: Collection[Any]) -> tuple[Any, Any]:
    """Return the response's and the predictors' terms."""
    example = "Write it like 'y ~ x + group', with names that hold spaces or signs in `backticks`."
    if not isinstance(formula, str):
        raise ValueError(f"formula must be a string, not {type(formula).__name__}. {example}")
    available = [name for name in columns if isinstance(name, str)]
    try:
        parsed = Formula(formula, _context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise ValueError(f"Cannot read the formula {formula!r}: {reason}. {example}") from None
    sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not all(isinstance(side, Formula) and len(side) for side in sides) or "|" in _bare(formula):
        raise ValueError(f"The formula {formula!r} needs one response and some terms. {example}")
    if re.search(r"[\w`)]\s*(\*\*|\^)", re.sub(r"\)\s*(\*\*|\^)", "", _bare(formula))):
        raise ValueError(
            f"In the formula {formula!r}, a power of a single term is just that term. "
            "For a square write I(x**2)."
        )
    return sides


def _bare(formula: str) -> str:
    """Replace each quoted name and piece of Python by a letter, leaving formula operators."""
    text = re.sub(r"`[^`]*`|'[^']*'|\"[^\"]*\"|\{[^}]*\}", "x", formula)
    depth, kept = 0, []
    for previous, char in zip(" " + text, text):
        if char == "(" and (depth or re.match(r"\w", previous)):
            depth += 1
        elif char == ")" and depth:
            depth -= 1
        elif not depth:
            kept.append(char)
    return "".join(kept)


def sources(factor: Any, columns: Collection[Any], context: Mapping[str, Any]) -> Sources:
    """Find the columns that a factor reads, present or not."""
    method = factor.eval_method.value
    if method != "python":
        return Sources([factor.expr] if method == "lookup" else [], None)
    aliases: dict[str, str] = {}

    def alias(match: re.Match[str]) -> str:
        aliases[name := f"_quoted_{len(aliases)}"] = match[1] or match[3]
        return name

    tree = ast.parse(re.sub(r"`([^`]+)`|\bQ\((['\"])(.+?)\2\)", alias, factor.expr))
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    names = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in functions]
    bound = {n.id for n in names if isinstance(n.ctx, ast.Store)}
    bound |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    provided = {*TRANSFORMS, *context, *_BUILTINS, *bound}
    used = [aliases.get(n.id, n.id) for n in names if n.id in columns or n.id not in provided]
    wrapped = [call.args[0] for call in calls if ast.unparse(call.func) == "C" and call.args]
    label = next((aliases.get(n.id, n.id) for n in wrapped if isinstance(n, ast.Name)), None)
    return Sources(list(dict.fromkeys(used)), label)


def namespace(context: Mapping[str, Any]) -> dict[str, Any]:
    """Return all that a formula can see besides the data and formulaic's transforms."""
    # formulaic's own exp10 computes x**10.
    return {"exp10": lambda x: 10.0**x, "sqrt": np.sqrt, **context}


def require_distinct_spellings(names: Collection[str]) -> None:
    """Raise if formulaic would confuse two columns inside a transform that learns from data."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(re.sub(r"^(?=\d)|\W", "_", name), name)
        if other != name:
            raise ValueError(
                f"The columns {other!r} and {name!r} look alike to transforms such as center(), "
                "which would mix them up in new data. Rename one of them."
            )
