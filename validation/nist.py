"""NIST's certified least-squares problems."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import conjugate_lm as clm
from conjugate_lm.base.inputs import Array
from validation.outcome import Outcome, judged


class Certified(NamedTuple):
    """A design, with its column of ones if it has an intercept, and the certified answer."""

    name: str
    X: Array
    y: Array
    intercept: bool
    coef: Array
    required: float

    def digits(self, coef: Array) -> float:
        """Return the correct digits of the worst coefficient, up to the 15 certified."""
        return float(-np.log10(max(np.abs(coef / self.coef - 1).max(), 1e-15)))


def problems(reference: Path) -> Iterator[Certified]:
    """Read the problems from the folder of reference results."""
    folder = reference / "nist"
    for name, facts in json.loads((folder / "certified.json").read_bytes()).items():
        data = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
        y, X = data[:, 0], data[:, 1:]
        if "degree" in facts:
            X = X ** np.arange(1, facts["degree"] + 1)
        if facts["intercept"]:
            X = np.insert(X, 0, 1, axis=1)
        coef = np.array(facts["coef"], dtype=float)
        yield Certified(name, X, y, facts["intercept"], coef, facts["coef_digits_required"])


def run(reference: Path) -> Iterator[Outcome]:
    """Fit each problem under the reference prior."""
    for problem in problems(reference):
        prior = clm.NormalInverseGamma.reference(problem.X.shape[1])
        digits = problem.digits(prior.update(problem.X, problem.y).mu)
        detail = f"{digits:.1f} digits, {problem.required:g} required"
        yield judged(problem.name, digits >= problem.required, detail)
