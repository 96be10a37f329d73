import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import ensemble, feature_selection, linear_model, multiclass, multioutput
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB

from conjugate_lm import linear_models as lm

FAMILIES = {
    "identity": sm.families.Gaussian,
    "logit": sm.families.Binomial,
    "log": sm.families.Poisson,
}
MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.fixture
def sexes(penguins):
    complete = penguins.dropna()
    return complete[MEASURES].to_numpy(), (complete["sex"] == "male").to_numpy(float)


def assert_matches(model, theirs):
    assert_allclose(model.beta, theirs.params, rtol=1e-8)
    assert_allclose(model.standard_errors_, theirs.bse, rtol=1e-5)


@pytest.mark.parametrize("link", FAMILIES)
def test_agrees_with_statsmodels(link, sexes, intercept, rng):
    X, y = sexes
    y = y if link == "logit" else rng.poisson(X[:, 3] * (1 + y / 10))
    offset, counts = rng.normal(size=len(y)) / 10, rng.integers(1, 4, len(y))
    model = lm.GeneralizedLinearModel(link, intercept).fit(X, y, offset, sample_weight=counts)
    design = sm.add_constant(X) if intercept else X
    theirs = sm.GLM(y, design, FAMILIES[link](), offset, freq_weights=counts).fit(tol=1e-12)
    assert_matches(model, theirs)
    assert_allclose(model.predict(X, offset), theirs.fittedvalues, rtol=1e-7)


def test_binomial_counts(real, rng):
    X, trials = real[0], rng.integers(1, 30, 51)
    y = rng.binomial(trials, expit(X[:, 0] / 5 - 1))
    model = lm.GeneralizedLinearModel("logit").fit(X, y, trials=trials)
    assert_matches(
        model, sm.GLM(np.c_[y, trials - y], sm.add_constant(X), FAMILIES["logit"]()).fit()
    )


@pytest.fixture
def many(rng):
    X = rng.normal(size=(60_000, 5)) + 3
    return X, rng.random(len(X)) < expit(X @ [1, -1, 2, -2, 0])


def test_many_rows_need_few_newton_steps(many, intercept):
    X, y = many
    model = lm.LogisticRegression(fit_intercept=intercept).fit(X, y)
    assert_matches(model, sm.Logit(y, sm.add_constant(X) if intercept else X).fit(disp=0))
    assert model.n_iter_ <= 2


def test_many_rows_with_offsets_and_weights(many, rng):
    X, offset, counts = many[0], rng.normal(size=60_000) / 3, rng.integers(0, 4, 60_000)
    y = rng.poisson(np.exp(X[:, 0] / 3 + offset))
    model = lm.GeneralizedLinearModel("log").fit(X, y, offset, sample_weight=counts)
    theirs = sm.GLM(y, sm.add_constant(X), FAMILIES["log"](), offset, freq_weights=counts)
    assert_matches(model, theirs.fit(tol=1e-12))
    assert model.n_iter_ <= 2


def test_many_rows_with_a_column_that_few_of_them_use(many):
    X, y = many
    X[:, 4] = 0
    X[1:1200:12, 4] = 1
    assert_matches(lm.LogisticRegression().fit(X, y), sm.Logit(y, sm.add_constant(X)).fit(disp=0))


@pytest.mark.parametrize("row", [36_000, 36_001])
@pytest.mark.parametrize("gamma", [0, 1])
def test_a_nan_among_many_rows_is_named(many, row, gamma):
    many[0][row, 2] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {row}, column 2"):
        lm.LogisticRegression("l1", gamma).fit(*many)


def test_steps_that_overshoot_are_halved():
    model = lm.GeneralizedLinearModel("log", fit_intercept=False).fit([[1], [1]], [1e9, 3e9])
    assert_allclose(model.coef_, np.log(2e9))


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_penalised_fits_are_optimal(data, penalty):
    X, y = data[0], data[1] > np.median(data[1])
    model = lm.LogisticRegression(penalty, gamma=2).fit(X, y)
    beta, design = model.beta, np.insert(X, 0, 1, axis=1)
    score = design.T @ (y - expit(design @ beta))
    if penalty == "l2":
        assert_allclose(score, 2 * beta, atol=1e-7)
    else:
        assert_allclose(score[beta != 0], 2 * np.sign(beta[beta != 0]), atol=1e-7)
        assert (beta == 0).any()
        assert (np.abs(score[beta == 0]) <= 2).all()


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_gradient_descent_finds_the_same_optimum(sexes, penalty):
    X, y = sexes
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    descent = lm.LogisticRegression(penalty, 10, solver="gd").fit(X, y, lr=1, tol=1e-14)
    assert_allclose(descent.beta, lm.LogisticRegression(penalty, 10).fit(X, y).beta, rtol=1e-3)
    with pytest.raises(ValueError, match="uphill.*Scale"):
        descent.fit(*sexes)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (lm.GeneralizedLinearModel("logit"), [0, 1, 1, 1]),
        (lm.GeneralizedLinearModel("log"), [0, 0, 3, 1]),
        (lm.LogisticRegression(), [0, 1, 1, 1]),
        (lm.LogisticRegression(), [0, 0, 1, 1]),
        (lm.LogisticRegression(solver="gd"), [0, 1, 1, 1]),
    ],
)
def test_separation_is_named(model, y):
    with pytest.warns(ConvergenceWarning, match="separation"):
        model.fit([[0], [0], [1], [1]], y)
    assert not model.converged_


def test_a_far_point_is_not_separation():
    assert lm.LogisticRegression().fit([[0], [1], [2], [3], [1e4]], [0, 1, 0, 1, 1]).converged_


def test_naive_bayes_agrees_with_scikit_learn(penguins):
    X, y = penguins.dropna()[MEASURES], penguins.dropna()["species"]
    ours, theirs = lm.GaussianNBClassifier(0).fit(X, y), GaussianNB(var_smoothing=0).fit(X, y)
    assert list(ours.labels) == ["Adelie", "Chinstrap", "Gentoo"]
    assert_allclose(ours.parameters["sigma"], theirs.var_)
    assert_allclose(ours.predict_log_proba(X * 9), theirs.predict_log_proba(X * 9), atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_naive_bayes_in_any_batches(seed):
    x, y = np.c_[[0, 1, 2, 3, 1e6, 2e6]], np.array([0, 0, 1, 1, 1, 1])
    model = lm.GaussianNBClassifier(1e-6)
    for rows in np.array_split(np.random.default_rng(seed).permutation(6), seed + 2):
        model.partial_fit(x[rows], y[rows])
    assert_allclose(model.parameters["sigma"][:, 0], [0.25 + 1e-6, x[2:].var()], rtol=1e-12)
    assert model.hyperparameters == {"eps": 1e-6}


@pytest.mark.parametrize("shift", [1e4, 1e6])
@pytest.mark.parametrize("p", [10, 40, 150])
def test_l1_is_optimal_on_columns_far_from_zero(rng, shift, p):
    X = rng.normal(size=(100, p)) + shift
    y, design = X[:, 0] > shift, np.insert(X, 0, 1, axis=1)
    beta = lm.LogisticRegression("l1", 1).fit(X, y).beta
    # Rounding the linear predictor, of size `shift`, limits how well the gradient is known.
    score, slack = design.T @ (y - expit(design @ beta)), 1e-13 * shift**2
    assert_allclose(score[beta != 0], np.sign(beta[beta != 0]), atol=slack)
    assert np.abs(score).max() <= 1 + slack


def test_descent_that_stalls_does_not_claim_to_converge():
    X, y = [[-1]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    with pytest.warns(ConvergenceWarning, match="Raise lr"):
        assert not lm.LogisticRegression(solver="gd").fit(X, y, lr=1e-7).converged_
    with pytest.raises(ValueError, match="lr must be a single"):
        lm.LogisticRegression().fit(X, y, np.ones(8))


def test_counts_of_successes_are_scored_with_their_trials():
    X, y, trials = [[0], [0], [1], [1]], [1, 3, 6, 8], 10
    model = lm.GeneralizedLinearModel("logit").fit(X, y, trials=trials)
    assert model.score(X, y, trials=trials) == pytest.approx(1 - 4 / 29)
    with pytest.raises(ValueError, match="give trials="):
        model.score(X, y)


@pytest.mark.parametrize(
    "wrap",
    [
        multiclass.OneVsOneClassifier,
        multioutput.MultiOutputClassifier,
        lambda model: feature_selection.RFECV(model, scoring="accuracy", cv=3),
        lambda model: ensemble.StackingClassifier([("a", model)], model, cv=3),
        lambda model: ensemble.VotingClassifier([("a", model)]),
        lambda model: GridSearchCV(model, {"fit_intercept": [True]}, scoring="accuracy"),
    ],
    ids=["one against one", "several outputs", "RFECV", "stacking", "voting", "search"],
)
def test_labels_serve_scikit_learns_meta_estimators(wrap, rng):
    X = rng.normal(size=(200, 3))
    latent = X @ [2, -1, 1] + rng.logistic(size=200)
    y = {
        multiclass.OneVsOneClassifier: np.digitize(latent, [-1, 1]),
        multioutput.MultiOutputClassifier: np.c_[latent > 0, latent > 1],
    }.get(wrap, np.where(latent > 0, "yes", "no"))
    ours = wrap(lm.LogisticRegression()).fit(X, y)
    theirs = wrap(linear_model.LogisticRegression(C=1e12, tol=1e-10)).fit(X, y)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()


def test_only_a_clone_predicts_labels_unless_told(sexes):
    X, y = sexes
    model = lm.LogisticRegression()
    theirs = linear_model.LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
    assert_allclose(*(cross_val_score(m, X, y, scoring="accuracy") for m in (model, theirs)))
    chances, labels = theirs.fit(X, y).predict_proba(X)[:, 1], theirs.predict(X)
    assert clone(model).get_params() == model.get_params()
    for each, wanted in [
        (model, chances),
        (pickle.loads(pickle.dumps(clone(model))), labels),
        (lm.LogisticRegression(predict_labels=True), labels),
        (clone(lm.LogisticRegression(predict_labels=False)), chances),
    ]:
        assert_allclose(each.fit(X, y).predict(X), wanted, atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_naive_bayes_smooths_each_column_in_its_own_units(method):
    x, y = np.arange(1.0, 9), np.array([0] * 5 + [1] * 3)
    X = np.c_[np.full(8, 0.1), 1e-4 * x]
    model = getattr(lm.GaussianNBClassifier(), method)(X, y)
    assert_allclose(model.parameters["sigma"][:, 1], [2e-8, 2e-8 / 3], rtol=2e-6)
    # A column that never varied has no say, whatever it holds later.
    assert_allclose(model.predict(X + np.array([1e9, 0])), y)
    constant_within = np.c_[1e-9 * y]
    assert_allclose(lm.GaussianNBClassifier().fit(constant_within, y).predict(constant_within), y)
