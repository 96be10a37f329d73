"""Reading what a candidate returns, in the forms in which people write it."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from conjugate_lm.base import Array, InputError, listing
from conjugate_lm.base.inputs import real_array
from conjugate_lm.beliefs import Belief
from conjugate_lm.grading.calling import Call, Unreadable
from conjugate_lm.grading.names import STANDS_FOR, posterior_role, stem
from conjugate_lm.grading.trials import LEVELS, Trial


class Results(NamedTuple):
    """The `values` and the author's `keys`, both by role, and what is `unknown`, by key."""

    values: dict[str, Any]
    keys: dict[str, str]
    unknown: dict[Any, Any]


def named_values(result: Any, outputs: Collection[str], call: Call) -> Results:
    """Pick out the outputs. An object may hold the prior's `mu` beside `mu_n`, which then wins."""
    get: Callable[[Any], Any]
    if isinstance(result, Mapping):
        held, spellings, get = list(result), [k for k in result if isinstance(k, str)], result.get
    else:
        if isinstance(result, Belief):  # It knows each parameter in several notations.
            outputs = [role for role in outputs if role not in STANDS_FOR]
        fields = getattr(result, "_fields", None) or getattr(result, "__dict__", ())
        held = [key for key in fields if not key.startswith("_")]
        spellings, get = dir(result), lambda key: getattr(result, key, None)

    marked = [(key, posterior_role(key, call.roles, call.stated)) for key in spellings]
    # What an argument's name means says nothing of a copy of it that is kept in the result.
    stated = [(k, role) for k, role in call.stated.items() if k not in call.roles or stem(k) == k]
    others = [pair for pair in (*marked, *zip(outputs, outputs)) if pair[0] not in call.stated]
    values, keys = {}, {}
    for key, role in *stated, *others:
        if role is None or role not in outputs or role in values:
            continue
        value = get(key)
        # A posterior's log_evidence method is about further data, and is no result.
        if value is not None and (role == "predictive" or not inspect.ismethod(value)):
            values[role], keys[role] = value, key
    unknown = {key: get(key) for key in held if key not in (*outputs, *keys.values())}
    if not values:
        what = f"an unnamed {type(result).__name__}"
        if unknown or result is None or isinstance(result, Mapping):
            what = f"only {listing(unknown)}" if unknown else "nothing"
        raise Unreadable(
            f"it returned {what}; return a dict, named tuple or object with any of "
            f"{listing(outputs)}{', or say what yours mean with names=' if unknown else ''}"
        )
    return Results(values, keys, unknown)


def numbers(key: str, value: Any) -> Array:
    """Return a copy in double precision."""
    try:
        return real_array(f"your `{key}`", value).astype(float)
    except InputError as error:
        raise Unreadable(str(error).rstrip(".")) from None


def shaped(key: str, value: Any, shape: tuple[int, ...]) -> Array:
    """Return an array of this shape. Axes of length 1, as in a column vector, do not matter."""
    array = numbers(key, value)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise Unreadable(f"your `{key}` has shape {array.shape}, but should have shape {shape}")
    return array.reshape(shape)


def read_predictive(function: Any, trial: Trial) -> dict[str, Array]:
    """Return its quantiles as "predictive" and, for scipy's t or norm, its df, loc and scale.

    A joint distribution gives those of its marginals, and its log density as "joint".
    """
    new, read = trial.new, {}
    frozen: Any = function(new.copy()) if callable(function) else None
    if (marginals := _marginals(frozen)) is not None:
        if frozen.dim == len(new):
            read["joint"] = shaped("predictive", frozen.logpdf(trial.point), ())
        frozen = marginals
    if not hasattr(frozen, "ppf"):
        raise Unreadable(
            "your `predictive` must be a function from new rows to a frozen t or normal "
            "distribution, vectorised or joint"
        )
    shape = np.shape(frozen.ppf(0.5))
    if [length for length in shape if length != 1] != [len(new)]:
        raise Unreadable(
            f"your `predictive` has shape {shape} for {len(new)} new rows; "
            "give it one location and one scale per row"
        )
    quantiles = numbers("predictive", frozen.ppf(LEVELS.reshape(-1, *[1] * len(shape))))
    read["predictive"] = quantiles.reshape(len(LEVELS), len(new))
    family = getattr(getattr(frozen, "dist", None), "name", None)
    if family in ("t", "norm"):
        order = ["df", "loc", "scale"] if family == "t" else ["loc", "scale"]
        parts = {"df": np.inf, "loc": 0, "scale": 1} | dict(zip(order, frozen.args)) | frozen.kwds
        read |= {key: np.broadcast_to(numbers(key, v), shape).ravel() for key, v in parts.items()}
    return read


def _marginals(frozen: Any) -> Any:
    """Return the marginals of a frozen multivariate t or normal, and None for anything else."""
    if not hasattr(frozen, "dim"):
        return None
    if hasattr(frozen, "df"):
        return stats.t(frozen.df, frozen.loc, np.sqrt(np.diag(frozen.shape)))
    return stats.norm(frozen.mean, np.sqrt(np.diag(frozen.cov))) if hasattr(frozen, "cov") else None
