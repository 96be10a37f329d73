"""Saving beliefs and statistics as versioned JSON. docs/scale.md describes the format."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from conjugate_lm.base import InputError, inputs
from conjugate_lm.base.writing import write_atomically
from conjugate_lm.beliefs import (
    Belief,
    BeliefState,
    KnownNoise,
    Noise,
    SufficientStats,
    UnknownNoise,
    belief_from,
    state_of,
    totals_of,
)
from conjugate_lm.linalg import Factor

_FORMAT = "conjugate_lm"
_VERSION = 1


def save(belief_or_stats: Belief | SufficientStats, path: str | os.PathLike[str]) -> None:
    """Write a belief or sufficient statistics to a JSON file, exactly.

    The file is replaced in one step, so an interrupted save leaves the old one whole.

    Parameters
    ----------
    belief_or_stats : NormalInverseGamma, NormalKnownVariance or SufficientStats
    path : path-like

    Examples
    --------
    >>> import tempfile, conjugate_lm as clm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     clm.save(clm.NormalInverseGamma.reference(2), f"{folder}/prior.json")
    ...     clm.load(f"{folder}/prior.json")
    NormalInverseGamma(p=2, alpha=-1, beta=0, improper)
    """
    content = _encode(belief_or_stats)
    document = {"format": _FORMAT, "version": _VERSION, "sha256": _digest(content)}
    text = json.dumps(document | {"content": content}, allow_nan=False)
    write_atomically(Path(path), f"{text}\n".encode())


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    NormalInverseGamma, NormalKnownVariance or SufficientStats

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind, or from a newer version.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON ({error}). It is truncated, or clm.save did not write it."
        ) from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{path} is not a conjugate_lm file. Give one that clm.save wrote.")
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(
            f"{path} has format version {version}, newer than version {_VERSION}, which this "
            "conjugate_lm reads. Upgrade conjugate_lm."
        )
    try:
        inputs.choice("version", version, [_VERSION])
        if document["sha256"] != _digest(document["content"]):
            raise InputError("its content does not match its checksum.")
        return _decode(document["content"])
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}." if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause} Restore it, or save it again.") from None


def _digest(content: Any) -> str:
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _encode(value: Belief | SufficientStats) -> dict[str, Any]:
    if isinstance(value, SufficientStats):
        factor, n, log_weight = totals_of(value)
        return {"type": "SufficientStats", "n": n, "log_weight": log_weight} | _listed(factor)
    if not isinstance(value, Belief):
        raise InputError(
            f"save takes a belief or SufficientStats, not {type(value).__name__}. "
            "Save a fit's .posterior, or an estimator's .belief_."
        )
    state = state_of(value)
    kind = "NormalInverseGamma" if state.base_noise.known_sd is None else "NormalKnownVariance"
    arrays = {name: a.tolist() for name, a in state.stated.items()} or _listed(state.factor)
    names = {} if state.names is None else {"names": list(state.names)}
    return {"type": kind} | state.base_noise._asdict() | arrays | names


def _listed(factor: Factor) -> dict[str, Any]:
    return {"factor": factor.matrix.tolist(), "shift": factor.shift.tolist()}


def _decode(content: dict[str, Any]) -> Belief | SufficientStats:
    kind = content["type"]
    inputs.choice("type", kind, ["SufficientStats", "NormalInverseGamma", "NormalKnownVariance"])
    if kind == "SufficientStats":
        n = inputs.number("n", content["n"], 0)
        log_weight = inputs.number("log_weight", content["log_weight"])
        return SufficientStats(_decode_factor(content, square=False), n, log_weight)
    noise: Noise
    if kind == "NormalInverseGamma":
        alpha = inputs.number("alpha", content["alpha"])
        noise = UnknownNoise(alpha, inputs.number("beta", content["beta"], 0))
    else:
        noise = KnownNoise(inputs.positive("sigma", content["sigma"]))
    if "V" in content and not noise.is_proper:
        raise InputError("alpha and beta must be positive beside V.")
    if spread := next((name for name in ("V", "precision") if name in content), None):
        state = BeliefState.of_arrays(content["mu"], spread, content[spread], noise)
    else:
        state = BeliefState(_decode_factor(content, square=True), noise)
    if "names" in content:
        state = state.named(_decode_names(content["names"], state.p))
    return belief_from(state)


def _decode_names(names: Any, p: int) -> list[str]:
    if not isinstance(names, list) or [type(name) for name in names] != [str] * p:
        raise InputError(f"names must be a list of {p} strings.")
    return names


def _decode_factor(content: dict[str, Any], square: bool) -> Factor:
    matrix = inputs.finite_array("factor", content["factor"])
    shift = inputs.finite_array("shift", content["shift"])
    size = shift.size
    fits = matrix.ndim == 2 and matrix.shape[1:] == shift.shape and size >= 2
    if not fits or not (size if square else 1) <= len(matrix) <= size:
        raise InputError(f"factor has shape {matrix.shape} and shift has shape {shift.shape}.")
    if np.tril(matrix, -1).any() or shift[0]:
        raise InputError("factor must be upper triangular, and shift must start with 0.")
    return Factor(np.asfortranarray(matrix), shift)
