import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model as peer

import conjugate_lm as clm
from conjugate_lm import linear_models as lm
from tests.oracles import dense_prior, exact_posterior, regression
from validation import nist

X3, Y3 = [[0], [1], [2]], [1, 2, 4]


def test_nist_digits(reference):
    problems = list(nist.problems(reference))
    assert len(problems) == 11
    for problem in problems:
        X, y = problem.X, problem.y
        model = lm.LinearRegression(problem.intercept).fit(X[:, int(problem.intercept) :], y)
        belief = clm.NormalInverseGamma.reference(X.shape[1]).update(X, y)
        assert problem.digits(model.beta) >= problem.required, problem.name
        assert problem.digits(belief.mu) >= problem.required, problem.name


def test_printed_ridge_example():
    model = lm.Ridge(alpha=0.5).fit([[0, 0], [0, 0], [1, 1]], [0, 0.1, 1])
    assert model.intercept_ == pytest.approx(0.13636, abs=1e-5)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
def test_agrees_with_scikit_learn(name, data, counts, intercept):
    X, y = data
    Y = np.c_[y, y[::-1]]
    ours, theirs = (
        getattr(home, name)(fit_intercept=intercept).fit(X, Y, sample_weight=counts)
        for home in (lm, peer)
    )
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8, atol=1e-11)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-8)
    assert ours.beta.shape == (X.shape[1] + intercept, 2)


def test_ridge_regression_penalises_the_intercept(data):
    X, y = data
    theirs = peer.Ridge(3, fit_intercept=False, solver="svd").fit(np.insert(X, 0, 1, axis=1), y)
    assert_allclose(lm.RidgeRegression(3).fit(X, y).beta, theirs.coef_, rtol=1e-8)


def test_update_equals_the_batch_from_a_deficient_start(real, intercept, rng):
    X, y = real
    weights, model = rng.uniform(0.5, 2, len(y)), lm.LinearRegression(intercept)
    assert model.beta is None
    for i in range(len(y)):
        model.update(X[[i]], y[[i]], weights[[i]])
        if i in (0, 2, 5, 50):
            theirs = peer.LinearRegression(fit_intercept=intercept)
            theirs.fit(X[: i + 1], y[: i + 1], weights[: i + 1])
            assert_allclose(model.coef_, theirs.coef_, rtol=1e-8, atol=1e-10)


def test_shortest_solution_whatever_the_units(rng):
    big, small = rng.normal(size=(2, 40))
    X = np.c_[1e6 * big, 1e-6 * small, 2e6 * big, np.full(40, 0.1)]
    model = lm.LinearRegression().fit(X, 7 + 5 * big + small)
    assert_allclose(model.beta, [7, 1e-6, 1e6, 2e-6, 0], rtol=1e-9)
    assert model.rank_ == 2


def test_unknown_variance_estimator(rng):
    X, y = regression(rng, 15, 3)
    mu, V = dense_prior(rng, 3)
    model = lm.BayesianLinearRegressionUnknownVariance(2, 3, mu, V)
    assert model.posterior is None
    model.partial_fit(X[:6, 1:], y[:6]).partial_fit(X[6:, 1:], y[6:])
    exact = exact_posterior(X, y, mu, V, 2, 3)
    assert (model.beta, model.posterior_predictive) == (3, None)
    assert_allclose(model.posterior["b"].shape, exact.beta / 9.5 * exact.V)
    assert_allclose(model.posterior["b | sigma**2"].cov, exact.beta / 8.5 * exact.V)
    assert_allclose(model.posterior["sigma**2"].mean(), exact.beta / 8.5)
    mean, std = model.predict(X[:4, 1:], return_std=True)
    shape = exact.beta / 9.5 * (np.eye(4) + X[:4] @ exact.V @ X[:4].T)
    X[:] = 0
    assert_allclose(model.posterior_predictive.shape, shape)
    assert_allclose(model.posterior_predictive.loc, mean)
    assert_allclose(std**2, np.diag(shape) * 19 / 17)


def test_counts_add_degrees_of_freedom_and_weights_do_not():
    model = lm.BayesianLinearRegressionUnknownVariance(alpha=1)
    assert model.fit(X3, Y3, sample_weight=[2, 3, 0]).posterior["b"].df == 7
    assert model.fit(X3, Y3, weights=[2, 3, 0]).posterior["b"].df == 4


def test_without_a_mean_the_mode_of_sigma2_is_used():
    model = lm.BayesianLinearRegressionUnknownVariance(0.25, 1, fit_intercept=False).fit([[1]], [2])
    assert_allclose(model.posterior["b | sigma**2"].cov, 2 / 1.75 / 2)


def test_a_long_prediction_builds_no_joint_distribution():
    model = lm.BayesianLinearRegressionKnownVariance().fit(X3, Y3)
    assert_allclose(model.predict(np.full((100_000, 1), 3)), 4.6)
    with pytest.raises(ValueError, match="5,000 rows"):
        _ = model.posterior_predictive


def test_streaming_a_labelled_row_and_a_weightless_batch(penguins):
    X, y = penguins.dropna()[["bill_length_mm", "year"]], penguins.dropna()["body_mass_g"]
    model = lm.LinearRegression().fit(X[1:], y[1:]).update(X.iloc[0], y.iloc[0])
    model.update(X[:2], y[:2], weights=[0, 0])
    assert_allclose(model.coef_, peer.LinearRegression().fit(X, y).coef_)
    with pytest.raises(ValueError, match="same order"):
        model.update(X.iloc[0][::-1], y.iloc[0])


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_a_column_target_gives_a_column_beta():
    for model in (lm.RidgeRegression(), lm.BayesianLinearRegressionKnownVariance()):
        assert_allclose(model.fit(X3, np.c_[Y3]).beta, [[4 / 5], [19 / 15]])


def test_update_takes_single_rows_from_the_start():
    model = lm.LinearRegression()
    for row, target in ([0, 0], 1), ([1, 0], 3), ([0, 1], 4):
        model.update(row, target)
    assert_allclose(model.beta, [1, 2, 3])
    with pytest.raises(ValueError, match="has 1 targets"):
        model.update([1, 1], [1, 2, 3])
