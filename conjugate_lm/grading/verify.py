"""An audit of someone's own conjugate formulas, or of their sampler."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from conjugate_lm.base import InputError, inputs
from conjugate_lm.checks.report import INCONCLUSIVE
from conjugate_lm.grading.calling import Unreadable, ways_to_call
from conjugate_lm.grading.formulas import grade_formulas
from conjugate_lm.grading.samplers import DRAWS, grade_sampler
from conjugate_lm.grading.trials import trials
from conjugate_lm.grading.verdict import Verification, paragraph

__all__ = ["Verification", "verify"]


def verify(
    candidate: Callable[..., Any],
    model: str = "unknown-variance",
    *,
    require: str | Iterable[str] | None = None,
    names: Mapping[str, str] | None = None,
    rtol: float = 1e-8,
    problems: str = "all",
    returns: str = "parameters",
    rng: inputs.Seed = 0,
) -> Verification:
    """Grade formulas or a sampler, on problems whose answers PyMC's densities confirm.

    Parameters
    ----------
    candidate : callable
        Its arguments are bound by name, from ``X`` (n, p), ``y`` (n,), ``mu`` (p,), ``V`` or
        ``precision`` (p, p), and ``alpha``, ``beta``, ``nu``, ``s2`` or, for known variance,
        ``sigma``, ``sigma2``, ``covariance``, ``inverse_covariance``. They may end in ``0`` or
        ``_0``. Other names are bound by position, as in
        ``candidate(X, y, mu, V, alpha, beta)`` or ``candidate(X, y, mu, V, sigma)``.
        It returns a dict, named tuple or object with any of the posterior's ``mu``, ``V``,
        ``precision``, ``alpha``, ``beta``, ``nu``, ``s2``, ``log_evidence`` and ``predictive``,
        a function from rows of shape (m, p) to a frozen distribution, vectorised or joint.
        The parameters may end in ``n``, ``_n``, ``_N`` or ``_post``.
    model : {"unknown-variance", "known-variance"}
    require : list of str, optional
        Outputs without which the candidate fails. ``precision`` counts as ``V``, ``nu`` as
        ``alpha`` and ``s2`` as ``beta``.
    names : dict, optional
        What the author's own names of arguments and results mean, such as
        ``{"Lambda0": "precision"}``. Names that the candidate does not use are passed over.
    rtol : float
        The relative error allowed in parameters. Single precision needs 1e-4.
    problems : {"all", "full-rank"}
        "full-rank" leaves out the problems in which XᵀX is singular.
    returns : {"parameters", "draws"}
        For "draws", the candidate also takes ``size`` and ``rng``, and returns ``coef`` of shape
        (size, p) and ``sigma2`` of shape (size,), by name or as a pair. They may be
        autocorrelated. A right sampler fails at most about once in 1,000 seeds.
    rng : int, Generator or None
        Seeds the generator that a sampler is given. The default makes a grade repeatable.

    Returns
    -------
    Verification
        Failed if a value is wrong or a required one is missing. Inconclusive if the candidate
        cannot be read, raises an exception or changes its arguments, or if the grade depends on
        what a name means.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> def mine(X, y, mu, V, alpha, beta):
    ...     return {"alpha": alpha + len(y)}
    >>> print(clm.verify(mine).diagnosis)
    Your `alpha` uses alpha + n where alpha + n/2 belongs.
    Not returned, so not checked: mu, V, beta, log_evidence, predictive.
    """
    inputs.choice("model", model, ["unknown-variance", "known-variance"])
    inputs.choice("problems", problems, ["all", "full-rank"])
    inputs.choice("returns", returns, ["parameters", "draws"])
    rtol = inputs.positive("rtol", rtol)
    if not callable(candidate):
        raise InputError(f"candidate is a {type(candidate).__name__}. Pass the function itself.")
    known_variance, sampler = model == "known-variance", returns == "draws"
    chosen = [t for t in trials(known_variance) if problems == "all" or t.full_rank]

    outputs, offered = list(chosen[0].wanted), list(chosen[0].arguments)
    if sampler:
        outputs = ["coef"] if known_variance else ["coef", "sigma2"]
        offered += ["size", "rng"]
    if require is not None and not isinstance(require, Iterable):
        raise InputError(f"require is {require!r}. Give a list of names, such as {outputs[:2]}.")
    required = [require] if isinstance(require, str) else [] if require is None else list(require)
    for name in required:
        inputs.choice("require", name, outputs)
    names = {} if names is None else names
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names):
        raise InputError(f"names is {names!r}. Give a dict, such as {{'Lambda0': 'precision'}}.")
    roles = list(dict.fromkeys([*offered, *(DRAWS if sampler else outputs)]))
    for name, role in names.items():
        inputs.choice(f"names[{name!r}]", role, roles)

    try:
        calls = ways_to_call(candidate, offered, names)
    except Unreadable as error:
        return Verification(INCONCLUSIVE, paragraph([str(error)]))
    # Wrong formulas overflow and take roots of negative numbers; the report says so.
    with np.errstate(all="ignore"):
        if sampler:
            return grade_sampler(calls, chosen, required, np.random.default_rng(rng))
        return grade_formulas(calls, chosen, required, rtol)
