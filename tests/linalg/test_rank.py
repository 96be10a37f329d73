import numpy as np
import pytest

from conjugate_lm.linalg.rank import find_dependence
from conjugate_lm.linalg.triangular import triangularise


@pytest.mark.parametrize("rows", [12, 90])
@pytest.mark.parametrize("seed", range(5))
def test_planted_combinations_are_found_in_any_units(rows, seed):
    rng = np.random.default_rng(seed)
    free = rng.permutation(40) < 12
    earlier = np.flatnonzero(free)[:, None] < np.flatnonzero(~free)
    planted = rng.integers(-2, 3, earlier.shape) * earlier
    X, units = np.empty((rows, 40)), 10.0 ** rng.integers(-100, 100, 40)
    X[:, free] = rng.normal(size=(rows, 12))
    X[:, ~free] = X[:, free] @ planted
    X *= units

    found = find_dependence(X if rows < 40 else triangularise(X))

    assert found.free.tolist() == free.tolist()
    expected = planted * units[~free] / units[free, None]
    np.testing.assert_allclose(found.combinations, expected, rtol=1e-9)


def test_the_last_level_of_each_nest_depends_on_its_parent():
    level = np.arange(600) % 300
    X = np.hstack([np.eye(30)[level // 10], np.eye(300)[level]])

    free, combinations = find_dependence(triangularise(X))

    assert np.flatnonzero(~free).tolist() == list(range(39, 330, 10))
    expected = np.vstack([np.eye(30), -np.eye(30).repeat(9, axis=0)])
    np.testing.assert_allclose(combinations, expected, rtol=1e-12)


def test_a_difference_of_near_twins_is_dependent_despite_its_larger_rounding():
    first, offset = np.random.default_rng(0).normal(size=(2, 50))
    X = np.c_[first, first + 1e-8 * offset, offset]

    free, combinations = find_dependence(triangularise(X))

    assert free.tolist() == [True, True, False]
    np.testing.assert_allclose(combinations[:, 0], [-1e8, 1e8], rtol=1e-6)
