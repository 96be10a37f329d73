import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from sklearn import linear_model as peer

from conjugate_lm import linear_models as lm

LOSSES = {
    "squared_error": lambda s, y: (s - y) ** 2 / 2,
    "huber": lambda s, y: special.huber(0.1, s - y),
    "epsilon_insensitive": lambda s, y: np.maximum(np.abs(s - y) - 0.1, 0),
    "hinge": lambda s, y: np.maximum(1 - s * y, 0),
    "log_loss": lambda s, y: np.logaddexp(0, -s * y),
    "modified_huber": lambda s, y: np.where(s * y < -1, -4 * s * y, np.maximum(1 - s * y, 0) ** 2),
}


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(1000, 6)) * (rng.random((1000, 6)) < 0.6)
    return X, X @ [1, -2, 0.5, 0, 0, 0] + 0.5 + rng.normal(size=1000)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("penalty", "share"), [("l2", 0), ("l1", 1), ("elasticnet", 0.15)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_comes_within_one_per_cent_of_the_optimum(rows, loss, penalty, share, form):
    X, y = rows
    regression = list(LOSSES).index(loss) < 3
    y = y if regression else np.sign(y)

    def objective(beta):
        w = beta[1:]
        cost = share * np.abs(w).sum() + (1 - share) * (w @ w) / 2
        return LOSSES[loss](X @ w + beta[0], y).mean() + 0.01 * cost

    estimator = lm.SGDRegressor if regression else lm.SGDClassifier
    model = estimator(loss, penalty=penalty, alpha=0.01, max_iter=60, tol=None, random_state=0)
    # Huber's slope is at most epsilon = 0.1, so its steps need ten times the rate.
    model.set_params(eta0=0.1 if loss == "huber" else 0.01).fit(form(X), y)
    best = optimize.minimize(objective, np.zeros(7), method="SLSQP", tol=1e-12).fun
    assert objective(np.append(model.intercept_, model.coef_)) < 1.01 * best


def test_l1_gives_real_zeros(rows):
    model = lm.SGDRegressor(penalty="l1", alpha=0.15, random_state=0).fit(*rows)
    assert list(model.coef_ != 0) == [True] * 3 + [False] * 3


def test_sparse_rows_and_batches_take_the_same_steps(rows):
    X, y = rows
    whole = lm.SGDRegressor(shuffle=False, eta0=0.01).partial_fit(X, y)
    parts = lm.SGDRegressor(shuffle=False, eta0=0.01)
    for part in np.split(np.arange(1000), 4):
        parts.partial_fit(sparse.csr_matrix(X[part]), y[part])
    assert_allclose(parts.coef_, whole.coef_)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.parametrize("schedule", ["optimal", "adaptive", "constant"])
def test_several_classes(penguins, loss, schedule):
    complete = penguins.dropna()
    X, y = complete.select_dtypes("float"), complete["species"]
    X = (X - X.mean()) / X.std()
    model = lm.SGDClassifier(loss, learning_rate=schedule, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("alpha", [None, 1e-4])
def test_a_column_far_from_zero_is_no_obstacle(rows, alpha):
    X, y = rows[0] + 1000, rows[1]
    assert lm.SGDRegressor(alpha=alpha, random_state=0).fit(X, y).score(X, y) > 0.7


@pytest.fixture
def unscaled(rows):
    X, y = rows
    X = np.c_[X * [1e4, 1e-4, 1, 1, 1, 1] + [0, 0, 2000, 0, 0, 0], np.full(1000, 0.1)]
    X[::2, 1] = 0
    return X, 1e5 * (y + 100)


@pytest.mark.parametrize("batch", [1, 7, 250])
def test_a_stream_in_any_units_nears_least_squares(unscaled, batch):
    X, y = unscaled
    model = lm.SGDRegressor(random_state=0)
    for start in [*range(0, 1000, batch)] * 3:
        model.partial_fit(X[start : start + batch], y[start : start + batch])
    assert model.score(X, y) > lm.LinearRegression().fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix])
def test_sparse_rows_are_standardised_as_dense_ones(unscaled, form, intercept):
    X, y = unscaled
    model = lm.SGDRegressor(fit_intercept=intercept, max_iter=5, tol=None, random_state=0)
    assert_allclose(model.fit(form(X), y).predict(X), model.fit(X, y).predict(X))


def test_the_default_step_suits_wide_rows(rng):
    X = rng.normal(size=(100, 3000))
    assert lm.SGDRegressor(random_state=0).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.99


@pytest.mark.parametrize("loss", ["huber", "epsilon_insensitive"])
def test_wild_targets_do_not_set_the_unit_of_a_robust_loss(rows, loss):
    X, y = rows
    wild = np.where(np.arange(1000) % 50, y, 1e8)
    model = lm.SGDRegressor(loss, max_iter=200, tol=None, random_state=0).fit(X, wild)
    assert_allclose(model.coef_, [1, -2, 0.5, 0, 0, 0], atol=0.2)


def test_a_given_epsilon_is_in_the_units_of_y():
    # Huber's centre of 0, 0, 0 and 900 is where 3 · centre = epsilon.
    X, y = np.zeros((400, 1)), np.tile([0, 0, 0, 900], 100)
    model = lm.SGDRegressor("huber", epsilon=60, max_iter=100, tol=None, random_state=0)
    assert model.fit(X, y).intercept_ == pytest.approx(20, abs=1)


def test_divergence_is_judged_on_the_whole_streams_scale(rows):
    X, y = rows
    model = lm.SGDRegressor(eta0=0.01, random_state=0).fit(X, y)
    assert model.partial_fit(np.eye(1, 6), [1e-9]).score(X, y) > 0.7
    with pytest.raises(ValueError, match="diverged"):
        model.partial_fit(X[:10] * 1e3, np.zeros(10))


def test_divergence_is_an_error_and_loses_nothing(rows):
    X, y = rows
    model = lm.SGDRegressor(eta0=0.01, random_state=0).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="diverged.*Scale"):
        model.partial_fit(X * 100, y)
    assert_allclose(model.predict(X), before)
    assert model.partial_fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize(
    ("n", "correlation", "unit"), [(50, 0, 1), (200, 0.9, 1), (200, 0.9, 0.01)]
)
@pytest.mark.parametrize("alpha", [1e-4, 1e-7])
def test_the_defaults_stop_near_the_optimum(n, correlation, unit, alpha, rng):
    X = (1 - correlation) ** 0.5 * rng.normal(size=(n, 5))
    X += correlation**0.5 * rng.normal(size=(n, 1))
    y = unit * (X @ [1, -1, 0.5, 2, 0] + 0.1 * rng.normal(size=n))

    def objective(model):
        error = model.fit(X, y).predict(X) - y
        return (error @ error / n + alpha * model.coef_ @ model.coef_) / 2

    ours = objective(lm.SGDRegressor(alpha=alpha, random_state=0))
    assert ours < 1.1 * objective(peer.Ridge(n * alpha))
    assert ours < objective(peer.SGDRegressor(alpha=alpha, random_state=0))


def test_a_fit_without_noise_or_penalty_ends(rows):
    X = rows[0]
    model = lm.SGDRegressor(penalty=None, random_state=0).fit(X, X[:, 0])
    assert model.converged_
    assert_allclose(model.coef_, np.eye(6)[0], atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 1000])
def test_weights_count_rows(rows, form, unit):
    X, y = rows
    counts = np.arange(1000) % 4
    y = y + counts * X[:, 3] + 1e6 * (counts == 0)
    model = lm.SGDRegressor(alpha=0.1, max_iter=200, tol=None, eta0=0.003, random_state=0)
    model.fit(form(X), y, unit * counts)
    exact = peer.Ridge(0.1 * counts.sum()).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.coef_, exact.coef_, atol=0.03)


def test_weights_hold_across_batches_of_one_row():
    model = lm.SGDRegressor(penalty=None, learning_rate="constant", eta0=0.02)
    for _ in range(200):
        model.partial_fit([[0]], [0], [1]).partial_fit([[0]], [4], [3])
    assert model.partial_fit([[0]], [99], [0]).predict([[0]]) == pytest.approx(3, abs=0.03)


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 5}])
def test_class_weights_multiply_the_rows_weights(rows, class_weight):
    X, y = rows[0], np.where(rows[1] > 2.5, "rare", "usual")
    counts = 1 + (y == "usual") * (np.arange(1000) % 3)
    model = lm.SGDClassifier("log_loss", alpha=0.01, class_weight=class_weight, random_state=0)
    model.set_params(max_iter=200, tol=None).fit(X, y, counts)
    factor = counts[y == "usual"].sum() / (y == "rare").sum() if class_weight == "balanced" else 5
    weights = np.where(y == "rare", factor, counts)
    exact = peer.LogisticRegression(C=1 / (0.01 * weights.sum()), tol=1e-10).fit(X, y, weights)
    assert_allclose(model.coef_, exact.coef_, atol=0.03)
    assert_allclose(model.intercept_, exact.intercept_, atol=0.03)


def test_one_batch_cannot_balance_the_classes():
    with pytest.raises(ValueError, match="all the rows at once"):
        lm.SGDClassifier(class_weight="balanced").partial_fit([[0], [1]], [0, 1], [0, 1])
