"""Priors that people can state, for the ``prior=`` argument of `lm`."""

from collections.abc import Mapping
from typing import Any

from conjugate_lm.base import inputs as _inputs
from conjugate_lm.base.errors import InputError as _InputError
from conjugate_lm.beliefs.belief import Belief as _Belief
from conjugate_lm.models import earlier as _earlier
from conjugate_lm.models import recipes as _recipes

__all__ = ["from_fit", "g", "normal", "reference", "ridge"]


def reference() -> _recipes.Recipe:
    """Return the default prior, 1/σ², whose intervals are those of least squares.

    Returns
    -------
    recipe
    """
    return _recipes.ReferencePrior()


def g(g: float | None = None, noise: tuple[float, float] | None = None) -> _recipes.Recipe:
    """Return Zellner's g-prior, which shrinks every slope by g / (1 + g).

    The intercept is flat, and the slopes are N(0, g σ² (XᵀC⁻¹X)⁻¹), where σ²C is the model's
    covariance of the rows and X is centred by its C⁻¹-weighted means. In a plain fit, C⁻¹ holds
    the weights. With hyperparameters, C depends on them.

    Parameters
    ----------
    g : float, optional
        The number of rows by default, which makes the prior worth one row.
    noise : (guess, df), optional
        A guess at the noise sd, and how many rows it is worth:
        σ² ~ InvGamma(df/2, df·guess²/2). Without it, σ² has the density 1/σ².

    Returns
    -------
    recipe
    """
    return _recipes.GPrior(None if g is None else _inputs.positive("g", g), _noise(noise))


def ridge() -> _recipes.RidgePrior:
    """Return a prior under which the standardised slopes share one sd, learnt from the data.

    The intercept is flat, and there may be more columns than rows. The summary gains the row
    ``sd(slopes)``. Coefficients are reported in the data's units.

    A term such as ``x:z`` or ``I(x**2)`` first loses its regression on the terms below it, and the
    columns of a factor are made uncorrelated. So no origin and no baseline matters.

    Returns
    -------
    recipe

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("stack_loss ~ .", clm.datasets.load("stackloss"), prior=clm.priors.ridge())
    >>> list(fit.summary().index[-2:])
    ['sd(slopes)', 'sigma']
    """
    return _recipes.RidgePrior()


def normal(
    coefficients: Mapping[str, tuple[float, float]], noise: tuple[float, float] | None = None
) -> _recipes.Recipe:
    """Return independent normal priors on named coefficients, in the data's units.

    Parameters
    ----------
    coefficients : dict of name to (mean, sd)
        Coefficients left out are flat. Each sd holds at σ = guess, and scales with σ. A term's
        name, such as ``"group"``, stands for each of its columns that is not named itself.
    noise : (guess, df), optional
        A guess at the noise sd, and how many rows it is worth:
        σ² ~ InvGamma(df/2, df·guess²/2). Leave it out when `lm` is given ``sigma=``.

    Returns
    -------
    recipe

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> prior = clm.priors.normal({"air_flow": (0.5, 0.1)}, noise=(4, 3))
    >>> fit = clm.lm("stack_loss ~ air_flow", clm.datasets.load("stackloss"), prior=prior)
    >>> fit.posterior.mu.round(2)
    array([-28.8 ,   0.77])
    """
    if not isinstance(coefficients, Mapping):
        raise _InputError(
            f"coefficients is {coefficients!r}. Give a dict like {{'x': (mean, sd)}}."
        )
    stated = {}
    for name, pair in coefficients.items():
        mean, sd = _pair(f"The prior of {name!r}", pair, "(mean, sd)")
        stated[name] = (
            _inputs.number(f"The mean of {name!r}", mean),
            _inputs.positive(f"The sd of {name!r}", sd),
        )
    return _recipes.NormalPrior(stated, _noise(noise))


def _noise(noise: Any) -> tuple[float, float] | None:
    if noise is None:
        return None
    guess, df = _pair("noise", noise, "(guess, df)")
    return _inputs.positive("The noise guess", guess), _inputs.positive("The noise df", df)


def from_fit(earlier: Any, weight: float = 1.0) -> _earlier.FromFit:
    """Return an earlier fit's posterior as a prior, matched to the coefficients by name.

    New coefficients are flat, and those that the new formula lacks are integrated out. What the
    earlier fit learnt about σ carries over.

    Parameters
    ----------
    earlier : Fit
        One without hyperparameters.
    weight : float, default 1
        The power on the earlier likelihood, in (0, 1]. 0.5 counts each earlier row as half.

    Returns
    -------
    recipe

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> plant = clm.datasets.load("stackloss")
    >>> prior = clm.priors.from_fit(clm.lm("stack_loss ~ air_flow", plant[:10]), weight=0.5)
    >>> clm.lm("stack_loss ~ air_flow + water_temp", plant[10:], prior=prior).names
    ['Intercept', 'air_flow', 'water_temp']
    """
    if not hasattr(earlier, "posterior"):
        raise _InputError(
            f"earlier must be a Fit, not {type(earlier).__name__}. Make one with clm.lm."
        )
    if not isinstance(earlier.posterior, _Belief):
        raise _InputError(
            "from_fit needs a posterior that is one conjugate belief, but this one is a mixture of "
            "many. Add the new rows with the fit's update(), or state a dict of normal priors."
        )
    weight = _inputs.positive("weight", weight, "To ignore the earlier fit, leave the prior out.")
    return _earlier.FromFit(earlier, _inputs.number("weight", weight, 0, 1))


def _pair(subject: str, value: Any, form: str) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise _InputError(f"{subject} is {value!r}. Give a pair {form}.") from None
    return first, second
