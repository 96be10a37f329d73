"""The reference grid, against rows written out by hand."""

import numpy as np
import pandas as pd
import pytest

from conjugate_lm.base.errors import InputError
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.grid import Grid
from conjugate_lm.formula.syntax import parse

DATA = pd.DataFrame(
    {"y": range(6), "a": list("ppqqqq"), "b": list("uvuvvv"), "x": [1, 2, 3, 4, 5, 12]}
)


def learn(formula, data):
    return Design.learn(parse(formula, data.columns, None, {}, {}), data, None, {})


def grid(formula, *arguments, **options):
    return Grid(learn(formula, DATA), *arguments, **options)


def test_factors_are_averaged_equally_and_numbers_held_at_their_means():
    cells = grid("y ~ a*b + I(x**2)", ["a"])
    np.testing.assert_allclose(cells.X, [[1, 0, 0.5, 4.5**2, 0], [1, 1, 0.5, 4.5**2, 0.5]])
    assert cells.sentence == "Averaged equally over b (u, v). Held at x = 4.5 (its mean)."


def test_observed_averages_over_every_row():
    cells = grid("y ~ a*b + I(x**2)", ["a"], average="observed")
    np.testing.assert_allclose(cells.X, [[1, 0, 4 / 6, 199 / 6, 0], [1, 1, 4 / 6, 199 / 6, 4 / 6]])
    assert cells.sentence == "Averaged over b, x as in all 6 rows."


def test_stated_values_are_shown_or_averaged_over():
    at = {"x": [1, 2.5], "b": "v"}
    cells = grid("y ~ a + b + I(x**2)", ["x", "a"], at)
    assert cells.cells.to_numpy().tolist() == [[1, "p"], [1, "q"], [2.5, "p"], [2.5, "q"]]
    np.testing.assert_allclose(cells.X[:, 1:], [[0, 1, 1], [1, 1, 1], [0, 1, 6.25], [1, 1, 6.25]])
    np.testing.assert_allclose(grid("y ~ b + I(x**2)", [], at).X, [[1, 1, 3.625]])


def test_many_factors_are_never_crossed():
    frame = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (60, 25))).add_prefix("g")
    cells = Grid(learn("y ~ .", frame.assign(y=1.0)), ["g0"])
    np.testing.assert_allclose(cells.X[:, 3:], 1 / 3)


def test_levels_follow_their_coding():
    assert list(grid("y ~ C(a, levels=['q', 'p'])", ["a"]).cells["a"]) == ["q", "p"]


@pytest.mark.parametrize(
    ("shown", "at", "message"),
    [
        (["aa"], None, "'aa' is not.*Did you mean 'a'"),
        (["a"], {"z": 1}, "'z' is not"),
        (["a"], {"a": ["r"]}, "'a' has no level 'r'"),
        (["a"], {"x": [np.nan]}, r"at\['x'\]"),
        (["a"], {"x": []}, r"at\['x'\]"),
        (["a", "a"], None, "twice"),
    ],
)
def test_errors_name_the_cause(shown, at, message):
    with pytest.raises(InputError, match=message):
        grid("y ~ a + x", shown, at)


@pytest.mark.parametrize(("x", "shown"), [([1, 1, 1, 4, 4, 4], [1, 4]), ([1, 1, 2, 2, 6, 6], [3])])
def test_a_number_is_shown_at_both_its_values_only_if_it_has_two(x, shown):
    assert list(Grid(learn("y ~ x", DATA.assign(x=x)), ["x"]).cells["x"]) == shown
