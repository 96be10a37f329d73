"""Grading a candidate that returns draws from the posterior."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base import listing
from conjugate_lm.checks.monte_carlo import LEAST_ESS
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE, PASSED
from conjugate_lm.grading import scores
from conjugate_lm.grading.attempts import fault, setting_up
from conjugate_lm.grading.calling import CRASHES, Call, Unreadable
from conjugate_lm.grading.mistakes import MISTAKES, textbook
from conjugate_lm.grading.reading import named_values, numbers, shaped
from conjugate_lm.grading.scores import Chain, Comparison
from conjugate_lm.grading.trials import Trial
from conjugate_lm.grading.verdict import Verification, paragraph

# With few rows the prior matters, and p/2 is a large part of the shape.
_SHAPES = [(2, 4), (6, 3), (17, 2)]
# A chain that mixes slowly is asked once more, for the second number of draws.
_SIZES = (5_000, 50_000)
_WARM_UP = 0.1
DRAWS = ("coef", "sigma2", "sigma")
_SLIPS = {
    "alpha + (n-p)/2": "the shape of your `sigma2` lacks p/2. Given the coefficients, as in a "
    "Gibbs step, it is alpha + (n + p)/2, because their prior involves σ² too",
    "alpha + (n+p)/2": "the shape of your `sigma2` has p/2 too much. That belongs only in a Gibbs "
    "step, whose scale involves the drawn coefficients",
} | {
    name: MISTAKES[name].text.replace("`{}`", "sampler")
    for name in (
        "alpha + n",
        "V as precision",
        "entrywise inverse",
        "mean ignored",
        "half lost",
        "prior beta lost",
    )
}


class _Absent(Unreadable):
    """Draws of the parameter `key` were not returned."""

    def __init__(self, key: str) -> None:
        super().__init__(f"it returned no draws named `{key}`")
        self.key = key


def grade_sampler(
    calls: list[Call], trials: list[Trial], require: Collection[str], rng: np.random.Generator
) -> Verification:
    """Compare the candidate's draws with the exact posterior, under one false-alarm rate."""
    trials = [trial for trial in trials if trial.arguments["X"].shape in _SHAPES]
    call, report = calls[0], _grade(calls[0], trials, require, rng)
    # A second way of calling is no second chance at the comparison.
    if report.table.empty and not report.wrong and len(calls) > 1:
        second = _grade(calls[1], trials, require, rng)
        call, report = (call, report) if second.table.empty else (calls[1], second)
    # Another reading of a name can put a grade in doubt, but never turns it into a pass.
    for other in call.others(call.choices if report.wrong else call.doubtful if report else ()):
        rival = _grade(other, trials, require, rng)
        if rival.passed != report.passed:
            return Verification(INCONCLUSIVE, paragraph((other if rival else call).question()))
        if set() < rival.wrong < report.wrong:
            call, report = other, rival
    diagnosis = [report.diagnosis, paragraph(call.glossary({}))]
    return dataclasses.replace(report, diagnosis="\n".join(filter(None, diagnosis)))


def _grade(
    call: Call, trials: list[Trial], require: Collection[str], rng: np.random.Generator
) -> Verification:
    chains, doubts = [], []
    for trial in trials:
        try:
            chain, trouble = _sample(call, trial, rng)
        except CRASHES as error:
            text, crashed = fault(error, str(call))
            absent = [error.key] if isinstance(error, _Absent) else []
            missing = {key for key in require if crashed or key in absent}
            sentences = [f"at {trial.size}, {text}"]
            sentences += [f"required, but missing: {', '.join(sorted(missing))}"] if missing else []
            status, example = FAILED if missing else INCONCLUSIVE, _example(call, trial)
            return Verification(status, paragraph(sentences), set(), example, missing=missing)
        if impossible := chain.impossible():
            sentences = [f"at {trial.size}, your `{key}` {why}" for key, why in impossible.items()]
            return Verification(
                FAILED, paragraph(sentences), set(impossible), _example(call, trial)
            )
        doubts += [f"at {trial.size}, {text}" for text in trouble]
        chains += [chain] if chain.ess >= LEAST_ESS else []

    comparisons = [c for chain in chains for c in scores.compare(chain, chain.trial.wanted)]
    limit = scores.threshold(len(comparisons)) if chains else np.inf
    failures = [c for c in comparisons if abs(c.z) > limit]
    wrong = {c.key for c in failures}
    sentences = _explain(chains, failures, limit) if failures else []
    if not failures and not doubts:
        sentences.append(
            f"your draws match the exact posterior in {len(comparisons)} comparisons on "
            f"{len(chains)} problems, with an effective sample size of at least "
            f"{min(chain.ess for chain in chains):.0f}"
        )
    rows = {
        key: (
            "wrong" if key in wrong else "right",
            len({c.trial.size for c in failures if c.key == key}),
            max(abs(c.z) for c in comparisons if c.key == key),
        )
        for key in sorted({c.key for c in comparisons})
    }
    table = pd.DataFrame(list(rows.values()), list(rows), ["verdict", "problems_wrong", "z"])
    status = FAILED if failures else INCONCLUSIVE if doubts else PASSED
    smallest = _example(call, failures[0].trial) if failures else None
    return Verification(status, paragraph(sentences + doubts), wrong, smallest, table)


def _sample(call: Call, trial: Trial, rng: np.random.Generator) -> tuple[Chain, list[str]]:
    """Return a chain, and any reasons not to pass it."""
    for size in _SIZES:
        returned, changed = call.run(trial.arguments | {"size": size, "rng": rng.spawn(1)[0]})
        chain = _read(returned, call, trial)
        if chain.impossible() or chain.ess >= LEAST_ESS:
            break
    trouble = [f"it changed its argument {listing(changed)} in place"] if changed else []
    if not chain.impossible() and chain.ess < LEAST_ESS:
        trouble.append(
            f"its {len(chain.coef):,} draws after warm-up are worth {chain.ess:.0f} independent "
            f"ones, and judging them takes {LEAST_ESS}; return `size` draws, and thin a slow chain"
        )
    return chain, trouble


def _read(returned: Any, call: Call, trial: Trial) -> Chain:
    known_variance = "sigma" in trial.arguments
    if type(returned) in (tuple, list) and len(returned) == 2:
        returned = dict(zip(("coef", "sigma2"), returned))
    elif known_variance and isinstance(returned, np.ndarray | list):
        returned = {"coef": returned}
    values = named_values(returned, DRAWS, call).values
    if "coef" not in values:
        raise _Absent("coef")
    coef, p = numbers("coef", values["coef"]), len(trial.wanted["mu"])
    shape, coef = coef.shape, coef.squeeze()
    if coef.ndim != 2 or p not in coef.shape or max(coef.shape) < 100:
        raise Unreadable(f"your `coef` has shape {shape}, but should have shape (size, {p})")
    coef = coef if coef.shape[1] == p else coef.T
    if known_variance:
        sigma2 = np.full(len(coef), trial.arguments["sigma2"])
    elif "sigma2" in values:
        sigma2 = shaped("sigma2", values["sigma2"], (len(coef),))
    elif "sigma" in values:
        sigma2 = shaped("sigma", values["sigma"], (len(coef),)) ** 2
    else:
        raise _Absent("sigma2")
    start = int(_WARM_UP * len(coef))
    return Chain(trial, coef[start:], sigma2[start:])


def _explain(chains: list[Chain], failures: list[Comparison], limit: float) -> list[str]:
    """Name a slip under which the draws would pass, and give each parameter's worst failure."""

    def fits(made: Collection[str] = (), power: float = 1) -> bool:
        for chain in chains:
            posterior = textbook(chain.trial.arguments, chain.trial.new, made)
            if np.linalg.eigvalsh(posterior["V"]).min() <= 0 or posterior.get("beta", 1) <= 0:
                return False
            changed = Chain(chain.trial, chain.coef, chain.sigma2**power)
            if any(abs(c.z) > limit for c in scores.compare(changed, posterior)):
                return False
        return True

    sentences = [text for name, text in _SLIPS.items() if fits([name])]
    for power, what in (2, "σ; square them"), (-1, "the precision 1/σ²; invert them"):
        sentences += [f"your `sigma2` holds draws of {what}"] if fits(power=power) else []
    for key in sorted({c.key for c in failures}):
        worst = max((c for c in failures if c.key == key), key=lambda c: abs(c.z))
        sentences.append(
            f"at {worst.trial.size}, {worst.finding}, by {abs(worst.z):.3g} Monte Carlo standard "
            f"errors where {limit:.1f} are allowed"
        )
    return sentences


def _example(call: Call, trial: Trial) -> str:
    return "\n".join(setting_up(call, trial.arguments | {"size": _SIZES[0]}))
