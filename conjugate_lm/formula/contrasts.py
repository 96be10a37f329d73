"""Linear combinations of coefficients, written as text."""

import ast
import re
import unicodedata

import numpy as np

from conjugate_lm.base import Array, InputError, listing


def find_name(given: str, names: list[str]) -> str:
    """Return the name that `given` spells, spacing and kind of quotes aside; else `given`."""
    if given in names:
        return given
    alike = [name for name in names if re.fullmatch(_pattern(name), str(given))]
    return alike[0] if len(alike) == 1 else given


def _pattern(name: str) -> str:
    """Match a name with any spacing around the signs in its code. Levels must match exactly."""
    pieces = re.findall(r"\[[^\]]*\]|\w+|\S", name) if "(" in name else [name]
    return r"\s*".join("['\"]" if piece in "'\"" else _with_any_accents(piece) for piece in pieces)


def _with_any_accents(text: str) -> str:
    forms = dict.fromkeys([text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))])
    return f"(?:{'|'.join(map(re.escape, forms))})"


def parse_contrast(text: str, names: list[str]) -> tuple[Array, float]:
    """Return (a, c) such that `text` means a·b + c."""
    # Longest first, so that "x:z" is not read as "x".
    spellings = "|".join(map(_pattern, sorted(names, key=len, reverse=True)))
    pattern = rf"`({spellings})`|(?<![\w.])({spellings})(?![\w.\[:])"

    def position(match: re.Match[str]) -> str:
        name = find_name(match[1] or match[2], names)
        return f" _b[{names.index(name)}] " if name in names else match[0]

    code = re.sub(pattern, position, str(text))
    basis = np.eye(len(names) + 1)

    def evaluate(node: ast.expr) -> Array:
        match node:
            case ast.Constant(value=int() | float() as value):
                return value * basis[-1]
            case ast.Subscript(value=ast.Name(id="_b"), slice=ast.Constant(value=int() as index)):
                return basis[index]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op, operand=operand):
                return evaluate(operand) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.BinOp(left=first, op=op, right=second):
                left, right = evaluate(first), evaluate(second)
                if isinstance(op, ast.Add | ast.Sub):
                    return left + right if isinstance(op, ast.Add) else left - right
                if isinstance(op, ast.Mult) and not (left[:-1].any() and right[:-1].any()):
                    return left * right[-1] if left[:-1].any() else left[-1] * right
                if isinstance(op, ast.Div) and right[-1] and not right[:-1].any():
                    return left / right[-1]
        raise SyntaxError

    try:
        combination = evaluate(ast.parse(code.strip(), mode="eval").body)
    except (SyntaxError, IndexError, RecursionError):
        combination = np.zeros(1)
    if not combination[:-1].any():
        raise InputError(
            f"{text!r} is not a linear combination of coefficients. Add and subtract multiples of "
            f"{listing(names, most=60)}."
        )
    return combination[:-1], float(combination[-1])
