"""MCMC and Bayes' identity over hard cases."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import conjugate_lm as clm
from conjugate_lm.base.inputs import Array
from validation.outcome import Outcome

Case = tuple[str, dict[str, Any]]


def regression(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    """Return an intercept, two columns away from zero, and a response with noise sd 1.5."""
    X = np.column_stack([np.ones(n), rng.normal([2, -1], 1, (n, 2))])
    return X, X @ [1, -2, 0.5] + 1.5 * rng.normal(size=n)


MU, V = np.array([0.5, -1, 1]), np.array([[2, 1.2, -0.8], [1.2, 1.5, -0.9], [-0.8, -0.9, 1]])


def _on_arrays(known: bool) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    family: Any = clm.NormalKnownVariance if known else clm.NormalInverseGamma
    noise = [1.5] if known else [3, 4]
    dense, flat = family(MU, V, *noise), family.reference(3, *noise[:known])
    X, y = regression(rng, 40)
    close = np.column_stack([X[:, :2], X[:, 1] + 1e-4 * X[:, 2]])
    cases = {
        "vague prior": (family(MU, 1e6, *([1.5] if known else [0.01, 0.01])), X, y),
        "informative prior": (family([1, -2, 0.5], 0.01, *noise), X, y),
        "correlated prior": (dense, X, y),
        "reference prior": (flat, X, y),
        "partly flat prior": (family.from_precision(MU, [0, 2, 3], *noise), X, y),
        "prior and data in conflict": (family(MU + 30, V / 100, *noise), X, y),
        "n < p": (dense, X[:2], y[:2]),
        "n = 1": (dense, X[:1], y[:1]),
        "n = 2,000": (dense, *regression(rng, 2000)),
        "near-collinear columns": (flat, close, y),
        "columns scaled by 1e±6": (flat, X * [1, 1e6, 1e-6], y),
        "columns far from zero": (flat, X + np.array([0, 1e6, 0]), y + 1e6),
    }
    if not known:
        cases["no variance (2 df)"] = flat, X[:5], y[:5]
        cases["no mean (1 df)"] = flat, X[:4], y[:4]
    for name, (prior, rows, response) in cases.items():
        yield name, {"subject": prior, "X": rows, "y": response}
    yield "weights", {"subject": dense, "X": X, "y": y, "weights": rng.lognormal(size=40)}
    stepwise = functools.reduce(lambda belief, row: belief.update(*row), zip(X, y), dense)
    yield "sequential updates", {"subject": dense, "X": X, "y": y, "posterior": stepwise}
    estimator = (
        clm.linear_models.BayesianLinearRegressionKnownVariance(MU, 1.5, V)
        if known
        else clm.linear_models.BayesianLinearRegressionUnknownVariance(3, 4, MU, V)
    )
    yield "estimator", {"subject": estimator, "X": X[:, 1:], "y": y}


def _on_penguins(known: bool) -> Iterator[Case]:
    data, sigma = clm.datasets.load("penguins"), 300 if known else None
    noise = None if known else (250, 6)
    fit = functools.partial(clm.lm, "body_mass_g ~ flipper_length_mm + species + sex", sigma=sigma)
    early = fit(data[::2], clm.priors.g(10))
    fits = {
        "reference prior": fit(data),
        "g-prior, weighted": fit(data, clm.priors.g(), weights="bill_depth_mm"),
        "g-prior, updated": early.update(data[1::2]),
        "earlier fit as prior": fit(data[1::2], early),
        "partly flat normal prior": fit(data, clm.priors.normal({"sex[T.male]": (300, 50)}, noise)),
        "proper normal prior": fit(
            data, clm.priors.normal(dict.fromkeys(early.names, (10, 200)), noise)
        ),
    }
    for name, each in fits.items():
        yield f"penguins, {name}", {"subject": each}


def run(draws: int) -> Iterator[Outcome]:
    """Cross-check every case, for both variances."""
    rng = np.random.default_rng(1)
    for known in (False, True):
        for name, arguments in (*_on_arrays(known), *_on_penguins(known)):
            label = f"{'known' if known else 'unknown'} variance: {name}"
            yield cross_checked(label, arguments, draws, rng)


def cross_checked(
    name: str, arguments: dict[str, Any], draws: int | None, rng: np.random.Generator
) -> Outcome:
    """Cross-check one case: by the identity alone, if `draws` is None."""
    check, note = clm.cross_check(**arguments, draws=draws or 4, mcmc=bool(draws), rng=rng), ""
    alarmed = _largest(check) > check.threshold
    if draws and alarmed and clm.cross_check(**arguments, mcmc=False, rng=0):
        # One of 49 right answers raises an alarm in 1 run of 21. With four times the draws, a real
        # error doubles its z, and a chance one does not return.
        note = f" (with 4× the draws, after an alarm at {_largest(check):.1f})"
        check = clm.cross_check(**arguments, draws=4 * draws, rng=rng.spawn(1)[0])
    detail = f"identity {check.identity_error:.0e}"
    detail += f"; |z| {_largest(check):.1f} of {check.threshold:.1f}" if draws else ""
    return Outcome(name, check.status, (detail if check.passed else check.diagnosis) + note)


def _largest(check: Any) -> float:
    return check.table["z"].abs().max()
