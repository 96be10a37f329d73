import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import integrate, linalg, stats
from sklearn import linear_model as peer

from conjugate_lm import linear_models as lm

BOTH = pytest.mark.parametrize("estimator", [lm.BayesianRidge, lm.ARDRegression])
# scikit-learn's rates, which are in the data's units.
PEERS = {"alpha_2": 1e-6, "lambda_2": 1e-6}


def contrasts(X, y):
    """The n − 1 independent rows that a flat intercept leaves."""
    helmert = linalg.helmert(len(y))
    return helmert @ X, helmert @ y


@pytest.mark.filterwarnings("error")
def test_printed_example():
    # The fit is exact, so γ = 1, α = (4 − 1 − γ) / 2e-6 and λ = γ / ‖b‖² = 2. XᵀX has the
    # eigenvalue 10. scikits.learn 0.6 prints 0.49999993, which comes from 4 − γ.
    X, y = [[0, 0], [1, 1], [2, 2], [3, 3]], [0, 1, 2, 3]
    model = lm.BayesianRidge(alpha_2=1e-6, lambda_2=1e-6).fit(X, y)
    assert_allclose(model.coef_, 0.5 * 10 / (10 + 2 / 1e6), rtol=0, atol=1e-11)
    assert_allclose(lm.BayesianRidge().fit(X, y).coef_, 0.49999993, rtol=0, atol=1e-7)


def test_the_start_follows_the_scale_of_the_data():
    model = lm.BayesianRidge(eps=1e-3, **PEERS, fit_intercept=False).fit(
        [[1, 1], [1, 2]], [2e6, 3e6]
    )
    assert_allclose(model.coef_, 1e6, rtol=1e-3)


@BOTH
def test_the_intercept_is_uncertain_too(estimator):
    x = np.arange(100.0, 105)[:, None]
    model = estimator().fit(x, [1, 2.1, 2.9, 4.2, 4.8])
    variance = model.predict(x, return_std=True)[1] ** 2
    assert variance.argmin() == 2
    assert variance[2] == pytest.approx(1.2 / model.alpha_)
    assert_allclose(model.belief_.predictive(np.c_[np.ones(5), x]).var(), variance)


def test_ridge_agrees_with_scikit_learn(data, counts, intercept):
    ours = lm.BayesianRidge(5000, 1e-11, **PEERS, fit_intercept=intercept).fit(*data, counts)
    X, y = data if counts is None else (np.repeat(part, counts, axis=0) for part in data)
    theirs = peer.BayesianRidge(max_iter=5000, tol=1e-11, fit_intercept=False)
    theirs.fit(*(contrasts(X, y) if intercept else (X, y)))
    for name in ("coef_", "alpha_", "lambda_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, err_msg=name)
    assert_allclose(ours.intercept_, intercept * (y - X @ theirs.coef_).mean(), rtol=1e-5)


@BOTH
def test_the_score_integrates_the_intercept_out(estimator, rng):
    X = rng.normal(size=(12, 2)) + 1
    y = X @ [2, -3] + 4 + rng.normal(size=12)
    model = estimator(300, 1e-3, 0, 0, 0, 0, compute_score=True).fit(X, y)
    given = stats.multivariate_normal(cov=X / model.lambda_ @ X.T + np.eye(12) / model.alpha_)
    levels = np.linspace(-100, 100, 4001)
    evidence = integrate.trapezoid(given.pdf(y - levels[:, None]), levels)
    assert model.scores_[-1] == pytest.approx(np.log(evidence))


def test_wide_data_keeps_its_noise(rng):
    sds, covered = [], []
    for _ in range(60):
        X, slopes = rng.normal(size=(100, 100)), rng.normal(0, 0.1, 100)
        y = X @ slopes + rng.normal(size=100)
        model = lm.BayesianRidge(n_iter=5000).fit(X[:50], y[:50])
        mean, sd = model.predict(X[50:], return_std=True)
        sds.append(model.alpha_**-0.5)
        covered.append(np.abs(y[50:] - mean) < 1.96 * sd)
    assert np.median(sds) == pytest.approx(1, abs=0.15)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_ard_on_wide_data_takes_a_prior_on_the_noise(rng):
    X = rng.normal(size=(50, 100))
    y = X @ rng.normal(0, 0.1, 100) + rng.normal(size=50)
    model = lm.ARDRegression(5000, alpha_1=50, alpha_2=50).fit(X, y)
    assert model.alpha_**-0.5 == pytest.approx(1, abs=0.15)


def test_weights_that_add_up_to_one_row_are_refused(real):
    with pytest.raises(ValueError, match="sample_weight counts rows"):
        lm.BayesianRidge().fit(*real, np.full(51, 1 / 51))


@BOTH
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "noise"), [(1, 1e-6, 0.5), (1, 1, 1e-6), (1e6, 1, 0.5), (1e-6, 1e6, 0.5)]
)
def test_a_clear_signal_gives_least_squares_in_any_units(estimator, x_unit, y_unit, noise, rng):
    x = rng.normal(size=100)
    x, y = x_unit * x, y_unit * (2 * x + noise * rng.normal(size=100))
    model, line = estimator().fit(x[:, None], y), sm.OLS(y, sm.add_constant(x)).fit()
    found = [model.coef_[0], model.sigma_[0, 0] ** 0.5, 1 / model.alpha_]
    assert_allclose(found, [line.params[1], line.bse[1], line.scale], 0.002)


def test_a_given_value_is_in_the_datas_units(rng):
    x = rng.normal(size=(100, 1))
    y = 1e-3 * (x[:, 0] + 0.5 * rng.normal(size=100))
    assert lm.ARDRegression(threshold_lambda=1e4).fit(x, y).coef_ == 0
    assert lm.ARDRegression(threshold_lambda=1e7).fit(x, y).coef_ == pytest.approx(1e-3, rel=0.2)
    # Beside this rate the residuals are nothing, so α = (n − 1) / (2 · rate).
    assert lm.BayesianRidge(alpha_2=99).fit(x, y).alpha_ == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize(("large", "noise"), [(1, 0.1), (1e3, 0), (1e3, 0.1), (1e7, 0.1)])
def test_ard_keeps_a_small_slope_beside_a_large_one(large, noise, rng):
    columns = linalg.hadamard(64)[:, 1:]
    X, y = columns[:, :3], large * columns[:, 0] + columns[:, 1] + noise * columns[:, 9]
    assert_allclose(lm.ARDRegression().fit(X, y).coef_, [large, 1, 0], rtol=1e-3)


@pytest.mark.parametrize("n", [64, 1024])
def test_ard_prunes_exactly_the_slopes_that_lower_the_evidence(n):
    # With orthogonal columns, the evidence peaks at the slope b (1 − 1/z²), or at 0 if |z| < 1.
    columns, z = linalg.hadamard(n)[:, 1:], np.array([0, 0.5, 0.9, 2, 20])
    X, y = columns[:, :5], columns[:, :5] @ z / np.sqrt(n) + columns[:, 9]
    model = lm.ARDRegression().fit(X, y)
    assert_allclose(model.coef_[:3], 0, atol=0)
    assert_allclose(model.coef_[3:] * np.sqrt(n), (z - 1 / model.alpha_ / (z + 1e-9))[3:], 0.01)
    assert_allclose(model.belief_.mu[1:], model.coef_, atol=1e-9)


def test_ard_prunes_a_negligible_slope_unless_it_is_clear():
    columns, z = linalg.hadamard(64)[:, 1:], np.array([1e4, 2, 6])
    model = lm.ARDRegression().fit(columns[:, :3], columns[:, :3] @ z / 8 + columns[:, 9])
    assert list(model.coef_ != 0) == [True, False, True]


def test_ard_does_not_prune_all_copies_of_a_column(rng):
    x = rng.normal(size=(100, 1))
    model = lm.ARDRegression().fit(np.tile(x, 30), 2 * x[:, 0] + 0.5 * rng.normal(size=100))
    assert model.coef_.sum() == pytest.approx(2, abs=0.2)


@BOTH
@pytest.mark.filterwarnings("error")
def test_no_signal_is_not_taken_for_small_units(estimator, rng):
    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    design = np.c_[np.ones(100), X]
    y -= design @ np.linalg.lstsq(design, y)[0]
    assert_allclose(estimator().fit(X, y).coef_, 0, atol=1e-12)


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
    ours = lm.ARDRegression(5000, 1e-11, **PEERS, threshold_lambda=1e4).fit(*real)
    theirs = peer.ARDRegression(max_iter=5000, tol=1e-11, fit_intercept=False)
    theirs.fit(*contrasts(*real))
    for name in ("coef_", "alpha_", "sigma_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, err_msg=name)


def test_wide_ard_reaches_a_fixed_point(wide):
    model = lm.ARDRegression(20_000, 1e-9, **PEERS, threshold_lambda=1e4).fit(*wide)
    kept = model.coef_ != 0
    X, y = wide[0][:, kept] - wide[0][:, kept].mean(axis=0), wide[1] - wide[1].mean()
    covariance = np.linalg.inv(np.diag(model.lambda_[kept]) + model.alpha_ * X.T @ X)
    assert kept[:4].all()
    assert_allclose(model.coef_[kept], model.alpha_ * covariance @ X.T @ y, rtol=1e-6)
    assert_allclose(
        model.lambda_[kept] * (model.coef_[kept] ** 2 + np.diag(covariance) + 2e-6), 1, 1e-4
    )


@pytest.mark.parametrize("options", [{}, {"alpha_1": 50, "alpha_2": 50}])
def test_ard_refuses_error_bars_with_as_many_columns_as_rows(options, rng):
    X = rng.normal(size=(50, 50))
    model = lm.ARDRegression(**options).fit(X, X[:, 0] + rng.normal(size=50))
    assert model.predict(X).shape == (50,)
    for ask in lambda: model.predict(X, return_std=True), lambda: model.sigma_:
        with pytest.raises(ValueError, match="50 rows for 50 columns.*BayesianRidge"):
            ask()


def test_the_widest_ard_with_error_bars_covers(rng):
    covered = []
    for _ in range(60):
        X = rng.normal(size=(200, 40))
        y = X @ rng.normal(0, 0.3, 40) + rng.normal(size=200)
        mean, sd = lm.ARDRegression().fit(X[:100], y[:100]).predict(X[100:], return_std=True)
        covered.append(np.abs(y[100:] - mean) < 1.96 * sd)
    assert np.mean(covered) > 0.85


def test_a_line_through_two_points_has_error_bars_only_with_a_prior_on_the_noise():
    X, y = [[0], [1]], [0, 30]
    with pytest.raises(ValueError, match="passes through its 2 rows.*alpha_1"):
        lm.BayesianRidge().fit(X, y).predict(X, return_std=True)
    model = lm.BayesianRidge(alpha_1=50, alpha_2=50).fit(X, y)
    assert_allclose(model.predict(X, return_std=True)[1], np.sqrt(2), rtol=0.01)
