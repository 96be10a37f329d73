"""Under the defaults, a change of units changes nothing but the units of the result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

from conjugate_lm import linear_models as lm

EACH_COLUMN = [
    lm.LinearRegression(),
    lm.LARS(),
    lm.ARDRegression(),
    *(lm.GeneralizedLinearModel(link) for link in ("identity", "log", "logit")),
    lm.LogisticRegression(),
    lm.GaussianNBClassifier(),
    *(
        lm.SGDRegressor(loss, random_state=0)
        for loss in ("squared_error", "huber", "epsilon_insensitive")
    ),
    *(lm.SGDClassifier(loss, random_state=0) for loss in ("hinge", "log_loss")),
]
# Their slopes share one prior or penalty, so their columns share one unit.
ALL_COLUMNS = [lm.BayesianRidge(), lm.LassoCV()]
# Their definitions hold a constant in the data's units: a penalty, a prior or a mixing ratio.
IN_UNITS = [
    lm.Ridge,
    lm.RidgeRegression,
    lm.Lasso,
    lm.LassoLARS,
    lm.ElasticNet,
    lm.ElasticNetCV,
    lm.BayesianLinearRegressionKnownVariance,
    lm.BayesianLinearRegressionUnknownVariance,
]


def test_every_estimator_is_accounted_for():
    listed = {*map(type, EACH_COLUMN + ALL_COLUMNS), *IN_UNITS}
    assert {each.__name__ for each in listed} == {n for n in lm.__all__ if n[0].isupper()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("estimator", EACH_COLUMN + ALL_COLUMNS, ids=repr)
def test_the_defaults_follow_the_units(estimator, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(60, 200), rng.integers(2, 7)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    y = X[:, 0] + 2 * X[:, 1] + 2 * rng.normal(size=n)
    units = 10 ** rng.uniform(-7, 7, p if estimator in EACH_COLUMN else 1) * rng.choice([-1, 1], p)
    moved = units * (X + rng.uniform(-2000, 2000, p))
    y_unit, y_origin = 10 ** rng.uniform(-7, 7), rng.uniform(-2000, 2000)
    link = getattr(estimator, "link", None)
    if link == "log":
        y, y_origin = np.exp(y / 4), 0
    if link == "logit" or is_classifier(estimator):
        y, y_unit, y_origin = 1 * (y > 0), 1, 0

    first, second = clone(estimator).fit(X, y), clone(estimator).fit(moved, y_unit * (y + y_origin))

    method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(first, m))
    found = getattr(second, method)(moved) / y_unit - y_origin
    assert_allclose(found, getattr(first, method)(X), rtol=1e-6, atol=1e-6)
    if isinstance(first, lm.BayesianRidge):
        assert_allclose(second.predict(moved, True)[1] / y_unit, first.predict(X, True)[1], 1e-6)
        assert_allclose(second.coef_ * units / y_unit, first.coef_, 1e-6)
