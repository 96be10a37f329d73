"""Each race builds its data, and gives two functions that should return the same numbers."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn import linear_model as sklearn

import conjugate_lm as clm
from conjugate_lm import linear_models as ours
from conjugate_lm.base.inputs import Array
from conjugate_lm.engines.average.solution import AverageSolution
from conjugate_lm.io.arviz_compat import arviz
from conjugate_lm.model.solution import solution_of


class Race(NamedTuple):
    """The answers must agree to `tolerance`, relative to the largest. `X` sets the floor.

    A peer that is only a yardstick has no answer, so ours is set against `wanted`.
    """

    ours: Callable[[], Any]
    peer: Callable[[], Any]
    tolerance: float
    X: Array | None = None
    wanted: Any = None
    note: str = ""


class Entry(NamedTuple):
    name: str
    peer: str
    reach: float
    aim: float
    build: Callable[[], Race]


def data(n: int, p: int, active: int | None = None, intercept: bool = False) -> tuple[Array, Array]:
    """Columns with neighbour correlation 0.5 and means from 1 to 5."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    for rows in np.array_split(X, max(1, n // 2000)):
        for j in range(1, p):
            rows[:, j] = 0.5 * rows[:, j - 1] + 0.75**0.5 * rows[:, j]
    X += rng.uniform(1, 5, p)
    if intercept:
        X[:, 0] = 1
    coef = rng.normal(size=p) * (rng.permutation(p) < (active or p))
    return X, X @ coef + rng.normal(size=n)


def _conjugate(n: int, p: int, by_row: bool = False) -> Race:
    from conjugate import distributions, models

    X, y = data(n, p, intercept=True)
    batches = list(zip(X[:, None], y[:, None])) if by_row else [(X, y)]
    our_prior = clm.NormalInverseGamma(np.zeros(p), np.eye(p), 2, 1)
    their_prior = distributions.NormalInverseGamma(np.zeros(p), 2, 1, delta_inverse=np.eye(p))

    def run(update: Callable[[Any, Any], Any], prior: Any) -> Array:
        posterior = functools.reduce(update, batches, prior)
        return np.append(posterior.mu, posterior.beta / posterior.alpha)

    def theirs(prior: Any, rows: Any) -> Any:
        return models.linear_regression(X=rows[0], y=rows[1], prior=prior)

    return Race(
        lambda: run(lambda belief, rows: belief.update(*rows), our_prior),
        lambda: run(theirs, their_prior),
        1e-6,
        None if by_row else X,
    )


def _estimators(mine: Any, theirs: Any, X: Array, y: Array, tolerance: float) -> Race:
    floor = X if len(X) > X.shape[1] else None
    return Race(lambda: mine.fit(X, y).coef_, lambda: theirs.fit(X, y).coef_, tolerance, floor)


def _logistic() -> Race:
    X, y = data(200_000, 50)
    labels = np.random.default_rng(1).random(len(y)) < special.expit(2 * (y - y.mean()) / y.std())
    peer = sklearn.LogisticRegression(solver="newton-cholesky")
    # Ours has no penalty by default. scikit-learn 1.10 renames the way to say so.
    peer.set_params(**({"alpha": 0} if "alpha" in peer.get_params() else {"C": np.inf}))
    return _estimators(ours.LogisticRegression(), peer, X, labels, 1e-2)


def _sgd(dense: bool) -> Race:
    rng = np.random.default_rng(0)
    if dense:
        X, y = data(200_000, 50)
        X, y = X / 10, y / 10
    else:
        X = sparse.random_array((200_000, 20_000), density=0.0025, format="csr", rng=rng)
        y = X @ rng.normal(size=20_000) + rng.normal(size=200_000)

    def run(home: Any) -> Any:
        model = home.SGDRegressor(alpha=1e-4, max_iter=10, tol=None, random_state=0)
        return model.fit(X, y).predict(X[:1000])

    return Race(lambda: run(ours), lambda: run(sklearn), 0.05)


def _frame(n: int, p: int) -> pd.DataFrame:
    X, y = data(n, p, active=8)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def _loo() -> Race:
    fit, az = clm.lm("y ~ .", _frame(10_000, 19)), arviz()
    draws = clm.to_arviz(fit, rng=0)
    total = "elpd_loo" if az.__version__.startswith("0.") else "elpd"
    return Race(lambda: clm.loo(fit).elpd, lambda: getattr(az.loo(draws), total), 1e-4)


def _average() -> Race:
    frame = _frame(1000, 20)
    terms = list(frame.columns[:10])
    scatter = frame[[*terms, "y"]].cov().to_numpy()
    gram, moment = scatter[:10, :10].copy(), scatter[:10, 10].copy()

    def mine() -> float:
        result = clm.average("y ~ .", frame)
        result.summary()
        # The model that the loop solves: the first ten terms, which are the highest bits.
        return cast(AverageSolution, solution_of(result)).space.log_bf[2**20 - 2**10]

    def loop() -> float:
        for _ in range(2**20):
            coef = np.linalg.solve(gram, moment)
        return 999 / 2 * np.log(
            1001 / (1 + 1000 * (1 - coef @ moment / scatter[10, 10]))
        ) - 5 * np.log(1001)

    return Race(mine, loop, 1e-9)


ENTRIES = [
    Entry("fit 1,000,000 × 50", "conjugate-models", 1, 1.5, lambda: _conjugate(1_000_000, 50)),
    Entry("fit 20,000 × 1,000", "conjugate-models", 1, 1.3, lambda: _conjugate(20_000, 1000)),
    Entry(
        "5,000 one-row updates, p = 10",
        "conjugate-models",
        2,
        3,
        lambda: _conjugate(5000, 10, True),
    ),
    Entry(
        "BayesianRidge 1,000,000 × 50",
        "scikit-learn",
        15,
        25,
        lambda: _estimators(
            ours.BayesianRidge(), sklearn.BayesianRidge(), *data(1_000_000, 50), 1e-6
        ),
    ),
    Entry(
        "ARDRegression 20,000 × 200",
        "scikit-learn",
        5,
        15,
        lambda: _estimators(
            ours.ARDRegression(), sklearn.ARDRegression(), *data(20_000, 200, 20), 1e-2
        ),
    ),
    Entry(
        "LassoCV(cv=10) 20,000 × 200",
        "scikit-learn",
        8,
        12,
        lambda: _estimators(ours.LassoCV(10), sklearn.LassoCV(cv=10), *data(20_000, 200, 20), 1e-2),
    ),
    Entry("LogisticRegression 200,000 × 50", "scikit-learn", 2, 3, _logistic),
    Entry("SGD, 10 epochs, dense", "scikit-learn", 1, 1.5, lambda: _sgd(True)),
    Entry("SGD, 10 epochs, sparse", "scikit-learn", 1, 1.5, lambda: _sgd(False)),
    Entry(
        "Lasso(0.1) 200 × 10,000",
        "scikit-learn",
        1,
        1.5,
        lambda: _estimators(ours.Lasso(0.1), sklearn.Lasso(0.1), *data(200, 10_000, 20), 1e-2),
    ),
    Entry("loo 10,000 × 20", "ArviZ", 500, 2000, _loo),
    Entry("average, 2²⁰ models", "a Python loop", 10, 50, _average),
]
