"""One factor of a formula, such as ``x`` or ``log(x + 1)``: what it reads, and its value."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.formula import arithmetic, limits, transforms
from conjugate_lm.formula.names import Names, alias, column_of

Columns = Mapping[str, pd.Series]
# What center(), bs() and their like learnt from the training rows, by call.
State = dict[int, dict[str, Any]]

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.MatMult: "matmul",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Not: "not_",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
}
_METHODS_THAT_LOOK_BACK = {"shift", "diff", "pct_change", "rolling"}


class Expression:
    """A column or a piece of Python.

    Attributes
    ----------
    columns : list of str
        The columns that it reads, whether or not the data has them.
    plain, label : str or None
        The column, if it is nothing more; or the column directly inside C().
    lags : dict of str to Expression
        Parts such as ``lag(x)``. They need the rows before any is dropped, so they are computed
        first, and count among `columns` under their own text.
    borrowed : list of str
        The names that it takes from the context.
    has_knots : bool
        Whether it calls a spline.
    """

    def __init__(self, name: str, tree: ast.expr, context: Mapping[str, Any]) -> None:
        self.name = name
        self.lags: dict[str, Expression] = {}
        nodes = list(ast.walk(tree))
        assigned = {n.target.id for n in nodes if isinstance(n, ast.NamedExpr)}
        bound = frozenset(name for name in assigned if column_of(name) is None)
        free = list(dict.fromkeys(_free_names(tree, bound)))
        provided = {*transforms.PROVIDED, *transforms.BUILTINS, *context}
        missing = [name for name in free if name.partition(".")[0] not in provided]
        self.columns = list(dict.fromkeys(map(_column_behind, missing)))
        self.borrowed = [n.id for n in nodes if isinstance(n, ast.Name) and n.id in context]
        self.plain = _column_named(tree)
        self.label = next(filter(None, map(_column_labelled, nodes)), None)
        called = {ast.unparse(n.func) for n in nodes if isinstance(n, ast.Call)}
        self.has_knots = not called.isdisjoint(transforms.SPLINES)
        self._tree = tree

    @classmethod
    def of_column(cls, column: str) -> "Expression":
        """Return the expression that is just this column."""
        return cls(column, ast.Name(alias(column), ast.Load()), {})

    @classmethod
    def of_code(cls, code: str, names: Names, context: Mapping[str, Any]) -> "Expression":
        """Read a piece of Python in which columns have their aliases."""
        lags = {}

        class LiftLags(ast.NodeTransformer):
            def visit_Call(self, node: ast.Call) -> ast.AST:
                if not _looks_back(node):
                    return self.generic_visit(node)
                text = names.spell(ast.unparse(node))
                lags[text] = cls(text, node, context)
                return ast.Name(alias(text), ast.Load())

        tree = ast.parse(code, mode="eval").body
        limits.require_shallow(tree)
        tree = LiftLags().visit(tree)
        expression = cls(column_of(code) or names.spell(code), tree, context)
        expression.lags = lags
        return expression

    def function_of_column(self, context: Mapping[str, Any]) -> tuple[Any, str] | None:
        """Return f and x if this is ``f(x)`` for a column x; f is None for the column itself."""
        tree = _without_identity(self._tree)
        if column := _column_named(tree):
            return None, column
        match tree:
            case ast.Call(func=function, args=[argument], keywords=[]):
                column = _column_named(_without_identity(argument))
                first, *rest = ast.unparse(function).split(".")
                found = {**transforms.PROVIDED, **context}.get(first)
                for name in rest:
                    found = getattr(found, name, None)
                return (found, column) if column and found is not None else None
        return None

    def evaluate(self, columns: Columns, context: Mapping[str, Any], state: State) -> Any:
        """Return the value on some rows. An empty `state` is learnt from them."""
        return self.trace(columns, context, state)[0]

    def trace(
        self, columns: Columns, context: Mapping[str, Any], state: State
    ) -> tuple[Any, list[Any]]:
        """Return the value, and the result of each step on columns that might mix their rows."""
        if self.plain:
            return columns[self.plain], []
        run = _Run(self, columns, context, state)
        try:
            with np.errstate(all="ignore"):
                return run.value(self._tree), run.doubtful
        except InputError as error:
            raise error.within(f"In {self.name}") from None
        except Exception as error:
            # The code is the user's, so whatever it raises is bad input.
            cause = (
                f"Cannot evaluate {self.name}: {type(error).__name__}: {error}".rstrip(".") + "."
            )
            if isinstance(error, NameError):
                remedy = "Check the spelling, and pass your own functions in context=."
                raise InputError(cause, remedy, "Check the spelling.") from error
            remedy = "For a power write **." if "^" in self.name else ""
            if "truth value" in str(error):
                remedy = "For columns write (a > 0) & (b > 0), |, ~, np.where or np.maximum."
            raise InputError(cause, remedy) from error


class _Run:
    """One evaluation. Operators and calls go through `arithmetic`; the rest is plain Python."""

    def __init__(
        self, expression: Expression, columns: Columns, context: Mapping[str, Any], state: State
    ) -> None:
        self.name, self.state, self.calls = expression.name, state, 0
        self.scope = {**transforms.PROVIDED, **context}
        # Copies, since a user's function may change its argument in place.
        self.scope |= {alias(name): columns[name].copy() for name in expression.columns}
        self.rows = max(map(len, columns.values()), default=0)
        self.doubtful: list[Any] = []

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name) if name in self.scope:
                return self.scope[name]
            case ast.NamedExpr(target=target, value=assigned):
                self.scope[target.id] = self.value(assigned)
                # Later steps read columns through this name, unseen.
                self.doubtful.append(self.scope[target.id])
                return self.scope[target.id]
            case ast.BinOp(left=left, op=sign, right=right):
                function = getattr(operator, _OPERATORS[type(sign)])
                return arithmetic.apply(function, self.value(left), self.value(right))
            case ast.UnaryOp(op=sign, operand=operand):
                function = getattr(operator, _OPERATORS[type(sign)])
                return arithmetic.apply(function, self.value(operand))
            case ast.Call(func=function, args=arguments, keywords=keywords):
                options: dict[str, Any] = {}
                for keyword in keywords:
                    value = self.value(keyword.value)
                    options |= {keyword.arg: value} if keyword.arg else value
                given = self.value(ast.Tuple(arguments, ast.Load()))
                return self.call(self.value(function), given, options, _reads_columns(node))
        result = self.by_python(node)
        if isinstance(node, ast.Attribute | ast.Subscript | ast.ListComp) and _reads_columns(node):
            self.doubtful.append(result)
        return result

    def call(
        self, function: Callable[..., Any], given: Any, options: dict[str, Any], on_columns: bool
    ) -> Any:
        asked = transforms.columns_asked(function, given, options)
        limits.require_room_for_term(self.name, asked, self.rows)
        if transforms.remembers(function):
            self.calls += 1
            memory = self.state.setdefault(self.calls, {})
            result = function(*arithmetic.as_floats(given, "biu"), **options, _state=memory)
        else:
            result = arithmetic.apply(function, *given, **options)
        if on_columns and not transforms.is_rowwise(function):
            self.doubtful.append(result)
        return result

    def by_python(self, node: ast.expr) -> Any:
        """Evaluate a node's parts here, then let Python put them together."""
        scope = dict(self.scope)

        def evaluated(part: Any) -> Any:
            if isinstance(part, list):
                return list(map(evaluated, part))
            if isinstance(part, ast.Starred | ast.Slice | ast.FormattedValue):
                return with_values(part)
            if not isinstance(part, ast.expr) or isinstance(part, ast.Constant):
                return part
            name = f"_part_{len(scope)}"
            scope[name] = self.value(part)
            return ast.Name(name, ast.Load())

        def with_values(whole: ast.expr) -> ast.expr:
            return type(whole)(**{field: evaluated(part) for field, part in ast.iter_fields(whole)})

        # Lambdas and comprehensions bind names of their own, and a conditional skips a branch.
        eager = ast.Attribute | ast.Subscript | ast.Compare | ast.Tuple | ast.List | ast.Dict
        tree = ast.Expression(with_values(node) if isinstance(node, eager) else node)
        return eval(compile(ast.fix_missing_locations(tree), self.name, "eval"), scope)


def _column_behind(dotted: str) -> str:
    """Return the column that a dotted name starts with, or else the name, as an absent column."""
    column = column_of(dotted.partition(".")[0])
    return dotted if column is None else column


def _column_named(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Name(id=name)]):
            return column_of(name)
    return None


def _without_identity(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(func=ast.Name(id="I"), args=[inner]):
            return _without_identity(inner)
    return node


def _column_labelled(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id="C"), args=[values, *_]):
            return _column_named(values)
    return None


def _looks_back(node: ast.AST) -> bool:
    """Whether a chain of calls, such as ``x.rolling(3).mean()``, reads earlier rows."""
    match node:
        case ast.Call(func=ast.Name(id="lag")):
            return True
        case ast.Call(func=ast.Attribute(value=owner, attr=method)):
            return method in _METHODS_THAT_LOOK_BACK or _looks_back(owner)
    return False


def _reads_columns(node: ast.AST) -> bool:
    return any(isinstance(n, ast.Name) and column_of(n.id) for n in ast.walk(node))


def _free_names(node: ast.AST, bound: frozenset[str] = frozenset()) -> Iterator[str]:
    """Yield each dotted name that is read, but neither called nor bound in the code around it."""
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name() | ast.Attribute() if isinstance(root := _root(node), ast.Name):
            if root.id not in bound:
                yield ast.unparse(node)
            return
        case ast.Call(func=ast.Name()):
            parts = parts[1:]
        case ast.Call(func=ast.Attribute(value=owner)):
            parts = [owner, *parts[1:]]
        case ast.Lambda(args=arguments, body=body):
            yield from _free_names(arguments, bound)
            bound |= {n.arg for n in ast.walk(arguments) if isinstance(n, ast.arg)}
            parts = [body]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            # In [x * 2 for x in x], the last x is the column.
            yield from _free_names(node.generators[0].iter, bound)
            targets = [n for loop in node.generators for n in ast.walk(loop.target)]
            bound |= {n.id for n in targets if isinstance(n, ast.Name)}
    for part in parts:
        yield from _free_names(part, bound)


def _root(node: ast.AST) -> ast.AST:
    return _root(node.value) if isinstance(node, ast.Attribute) else node
