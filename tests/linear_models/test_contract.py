"""What holds for every estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from conjugate_lm import linear_models as lm

ESTIMATORS = [
    lm.BayesianLinearRegressionUnknownVariance(),
    lm.BayesianLinearRegressionKnownVariance(),
    lm.LinearRegression(),
    lm.Ridge(),
    lm.RidgeRegression(),
    lm.Lasso(),
    lm.ElasticNet(),
    lm.LassoCV(),
    lm.ElasticNetCV(),
    lm.LARS(),
    lm.LassoLARS(),
    lm.BayesianRidge(),
    lm.ARDRegression(),
    lm.GeneralizedLinearModel("identity"),
    lm.GeneralizedLinearModel("log"),
    lm.LogisticRegression(gamma=1),
    lm.GaussianNBClassifier(),
    lm.SGDRegressor(random_state=0),
    lm.SGDClassifier(random_state=0),
    lm.SGDClassifier("log_loss", random_state=0),
]


def expected_failures(estimator):
    failures = {}
    dense, sparse = (f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse"))
    if isinstance(estimator, lm.SGDRegressor | lm.SGDClassifier):
        failures[dense] = failures[sparse] = "repeated rows give the same optimum by other steps"
    if isinstance(estimator, lm.LogisticRegression) and sklearn.__version__.startswith("1.6."):
        failures[dense] = "the check merges three labels by y[0], which its shuffle changes"
    return failures


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def frame(rng):
    X = pd.DataFrame(rng.normal(size=(120, 3)), columns=["a", "b", "c"])
    return X, np.exp(0.5 * X["a"] - 0.3 * X["b"] + 0.3 * rng.normal(size=120)) * 5


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_in_a_searched_pipeline_and_through_pickle(estimator, frame):
    X, y = frame
    y = y > y.median() if is_classifier(estimator) else y
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), estimator)
    search = GridSearchCV(
        pipeline, {"standardscaler__with_std": [True, False]}, error_score="raise"
    )
    search.fit(X, y)
    assert search.best_score_ > 0.35
    assert list(search.best_estimator_[-1].feature_names_in_) == ["a", "b", "c"]
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


FITTING = [
    pytest.param(estimator, method, id=f"{estimator!r}.{method}")
    for estimator in ESTIMATORS
    for method in ("fit", "partial_fit", "update")
    if hasattr(estimator, method)
]


@pytest.mark.parametrize(("estimator", "method"), FITTING)
@pytest.mark.parametrize("fault", ["NaN", "negative"])
def test_a_failed_fit_changes_nothing(estimator, method, fault, frame):
    X, y = frame
    y = y > y.median() if is_classifier(estimator) else y
    bad = X[["c", "b", "a"]].copy() if method == "fit" else X.copy()
    weights = np.ones(len(y))
    if fault == "NaN":
        bad.iloc[7, 1] = np.nan
    else:
        weights[7] = -1
    options = {"classes": [False, True]} if is_classifier(estimator) and method != "fit" else {}
    blank, fitted = clone(estimator), clone(estimator).fit(X, y)
    expected = fitted.predict(X)
    for model in blank, fitted:
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match=f"(?i){fault}"):
            getattr(model, method)(bad, y, sample_weight=weights, **options)
        assert pickle.dumps(model) == before
    assert list(fitted.feature_names_in_) == ["a", "b", "c"]
    assert_allclose(fitted.predict(X), expected)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_prediction_before_fit_says_to_fit(estimator):
    with pytest.raises(NotFittedError, match="Call 'fit'"):
        clone(estimator).predict([[1.0]])


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (lm.Lasso(1e-3, max_iter=1), {}),
        (lm.ElasticNetCV(max_iter=1), {}),
        (lm.BayesianRidge(n_iter=1), {}),
        (lm.ARDRegression(n_iter=1), {}),
        (lm.GeneralizedLinearModel("log", max_iter=1), {}),
        (lm.LogisticRegression(), {"max_iter": 1}),
        (lm.LogisticRegression(solver="gd"), {"max_iter": 1}),
        (lm.SGDRegressor(max_iter=1), {}),
    ],
    ids=repr,
)
def test_stopping_at_the_limit_warns(estimator, options, frame):
    X, y = frame
    with pytest.warns(ConvergenceWarning, match="limit") as caught:
        estimator.fit(X.cumsum(axis=1), y > 5 if is_classifier(estimator) else y, **options)
    assert estimator.converged_ is False
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (lm.GeneralizedLinearModel("probit"), [0, 1, 0], "link='probit'.*'logit'"),
        (lm.GeneralizedLinearModel("log"), [0, -1, 2], "y is -1 at row 1"),
        (lm.GeneralizedLinearModel("logit"), [0, 1, 2], "y is 2 at row 2.*trials"),
        (lm.GeneralizedLinearModel("logit"), [1, 1, 1], "one class"),
        (lm.LogisticRegression(), [1, 1, 1], "one class"),
        (lm.GaussianNBClassifier(), [1, 1, 1], "one class"),
        (lm.SGDClassifier(), [1, 1, 1], "one class"),
        (lm.LogisticRegression(penalty="l3"), [0, 1, 0], "penalty='l3'"),
        (lm.LogisticRegression(solver="bfgs"), [0, 1, 0], "solver='bfgs'"),
        (lm.SGDRegressor("hinge"), [0, 1, 0], "loss='hinge'"),
        (lm.SGDRegressor(learning_rate="fast"), [0, 1, 0], "learning_rate='fast'"),
        (lm.LogisticRegression(predict_labels="no"), [0, 1, 0], "predict_labels='no'"),
        (lm.SGDClassifier(class_weight="even"), [0, 1, 0], "class_weight is 'even'"),
        (lm.SGDClassifier(class_weight={"1": 2}), [0, 1, 0], "class_weight names"),
        (lm.SGDClassifier(class_weight={1: -2}), [0, 1, 0], "class_weight must be at least 0"),
        (lm.SGDClassifier(class_weight={1: 0}), [0, 1, 0], "one class"),
        (lm.Lasso(-1), [0, 1, 0], "alpha must be at least 0"),
        (lm.ElasticNet(l1_ratio=2), [0, 1, 0], "l1_ratio must be between"),
        (lm.Ridge(fit_intercept="no"), [0, 1, 0], "fit_intercept='no'"),
        (lm.BayesianLinearRegressionKnownVariance(sigma=0), [0, 1, 0], "sigma must be positive"),
        (lm.BayesianLinearRegressionUnknownVariance(mu=[0]), [0, 1, 0], "mu has shape.*intercept"),
    ],
)
def test_bad_options_and_targets_are_named(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit([[0], [1], [2]], y)
