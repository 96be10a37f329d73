"""Exact Bayesian linear regression that proves its own answers.

The public API is the names here and in `conjugate_lm.linear_models`. Each loads on first use, so
that working with a belief imports no PyMC, ArviZ, scikit-learn, numba or matplotlib.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from conjugate_lm import datasets, linear_models
    from conjugate_lm.analysis import priors
    from conjugate_lm.analysis.averaging import average
    from conjugate_lm.analysis.comparison import bayes_factor, compare, sensitivity
    from conjugate_lm.analysis.export import to_arviz
    from conjugate_lm.analysis.fit import Fit
    from conjugate_lm.analysis.leave_one_out import loo
    from conjugate_lm.analysis.model import lm
    from conjugate_lm.analysis.predictive_check import ppc
    from conjugate_lm.checks.conjugacy import check_conjugacy
    from conjugate_lm.checks.cross_check import cross_check
    from conjugate_lm.checks.subjects import to_pymc
    from conjugate_lm.checks.verify import verify
    from conjugate_lm.core.files import load, save
    from conjugate_lm.core.known_variance import NormalKnownVariance
    from conjugate_lm.core.stats import SufficientStats
    from conjugate_lm.core.unknown_variance import NormalInverseGamma
    from conjugate_lm.display import plot
    from conjugate_lm.display.explain import explain

__all__ = [
    "Fit",
    "NormalInverseGamma",
    "NormalKnownVariance",
    "SufficientStats",
    "average",
    "bayes_factor",
    "check_conjugacy",
    "compare",
    "cross_check",
    "datasets",
    "explain",
    "linear_models",
    "lm",
    "load",
    "loo",
    "plot",
    "ppc",
    "priors",
    "save",
    "sensitivity",
    "to_arviz",
    "to_pymc",
    "verify",
]

_MODULES = {
    "datasets": "datasets",
    "linear_models": "linear_models",
    "plot": "display.plot",
    "priors": "analysis.priors",
}
_HOMES = {
    "Fit": "analysis.fit",
    "NormalInverseGamma": "core.unknown_variance",
    "NormalKnownVariance": "core.known_variance",
    "SufficientStats": "core.stats",
    "average": "analysis.averaging",
    "bayes_factor": "analysis.comparison",
    "check_conjugacy": "checks.conjugacy",
    "compare": "analysis.comparison",
    "cross_check": "checks.cross_check",
    "explain": "display.explain",
    "lm": "analysis.model",
    "load": "core.files",
    "loo": "analysis.leave_one_out",
    "ppc": "analysis.predictive_check",
    "save": "core.files",
    "sensitivity": "analysis.comparison",
    "to_arviz": "analysis.export",
    "to_pymc": "checks.subjects",
    "verify": "checks.verify",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'conjugate_lm' has no attribute {name!r}")
    module = _import_module(f"conjugate_lm.{_MODULES.get(name) or _HOMES[name]}")
    value = globals()[name] = module if name in _MODULES else getattr(module, name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
