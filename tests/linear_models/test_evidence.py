import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import linear_model as peer

from conjugate_lm import linear_models as lm


def test_printed_example():
    model = lm.BayesianRidge().fit([[0, 0], [1, 1], [2, 2], [3, 3]], [0, 1, 2, 3])
    assert model.predict([[1, 0]]) == pytest.approx(0.50000013, abs=5e-9)


def test_the_start_follows_the_scale_of_the_data():
    model = lm.BayesianRidge(fit_intercept=False).fit([[1, 1], [1, 2]], [2e6, 3e6])
    assert_allclose(model.coef_, 1e6, rtol=1e-3)


@pytest.mark.parametrize("estimator", [lm.BayesianRidge, lm.ARDRegression])
def test_the_intercept_is_uncertain_too(estimator):
    x = np.arange(100.0, 105)[:, None]
    model = estimator().fit(x, [1, 2.1, 2.9, 4.2, 4.8])
    variance = model.predict(x, return_std=True)[1] ** 2
    assert variance.argmin() == 2
    assert variance[2] == pytest.approx(1.2 / model.alpha_)
    assert_allclose(model.belief_.predictive(np.c_[np.ones(5), x]).var(), variance)


def test_ridge_agrees_with_scikit_learn(data, counts, intercept):
    shared = {"fit_intercept": intercept, "compute_score": True}
    ours = lm.BayesianRidge(5000, 1e-11, **shared).fit(*data, counts)
    theirs = peer.BayesianRidge(max_iter=5000, tol=1e-11, **shared).fit(*data, counts)
    for name in ("coef_", "intercept_", "alpha_", "lambda_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, err_msg=name)


def test_sigma_and_score_follow_their_definitions(data):
    X, y = data
    model = lm.BayesianRidge(300, 1e-3, 0, 1e-3, 0, 0, True, fit_intercept=False).fit(X, y)
    precision = model.lambda_ * np.eye(X.shape[1]) + model.alpha_ * X.T @ X
    assert_allclose(model.sigma_ @ precision, np.eye(X.shape[1]), atol=1e-6)
    marginal = stats.multivariate_normal(
        cov=X @ X.T / model.lambda_ + np.eye(len(y)) / model.alpha_
    )
    assert model.scores_[-1] == pytest.approx(marginal.logpdf(y) - 1e-3 * model.alpha_)


def test_ard_agrees_with_scikit_learn(real):
    ours = lm.ARDRegression(5000, 1e-11).fit(*real)
    theirs = peer.ARDRegression(max_iter=5000, tol=1e-11).fit(*real)
    for name in ("coef_", "intercept_", "alpha_", "sigma_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, err_msg=name)


@pytest.mark.filterwarnings("ignore:.*too narrow")
def test_wide_ard_reaches_a_fixed_point(wide):
    model = lm.ARDRegression(20_000, 1e-9).fit(*wide)
    kept = model.coef_ != 0
    X, y = wide[0][:, kept] - wide[0][:, kept].mean(axis=0), wide[1] - wide[1].mean()
    covariance = np.linalg.inv(np.diag(model.lambda_[kept]) + model.alpha_ * X.T @ X)
    assert kept[:4].all()
    assert_allclose(model.coef_[kept], model.alpha_ * covariance @ X.T @ y, rtol=1e-6)
    assert_allclose(
        model.lambda_[kept] * (model.coef_[kept] ** 2 + np.diag(covariance) + 2e-6), 1, 1e-4
    )
    assert_allclose(model.belief_.mu[1:], model.coef_, atol=1e-9)


def test_ard_warns_when_units_cause_pruning(rng):
    x = rng.normal(size=(100, 1))
    with pytest.warns(UserWarning, match="clearly not zero"):
        lm.ARDRegression().fit(1e5 * x, x[:, 0] + 0.1 * rng.normal(size=100))


def test_ard_warns_of_its_error_bars_on_wide_data(wide):
    with pytest.warns(UserWarning, match="too narrow"):
        lm.ARDRegression(n_iter=3000).fit(*wide).predict(wide[0], return_std=True)
