"""The default priors belong to centred columns, and the summary to the columns as written."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt

from conjugate_lm.reference.hierarchical import correlations
from conjugate_lm.reference.hierarchical.statement import (
    GroupEffects,
    Hierarchy,
    Parameters,
    Source,
)
from conjugate_lm.reference.problem import Array


class Centring:
    """A hierarchy on two sets of columns, with the maps between their symbolic parameters.

    In `centred`, every prior is stated on the columns as they stand. A term whose columns Z have
    become Z @ T has the effects u_c, where u = T @ u_c, under names such as "centred x".
    """

    def __init__(self, model: Hierarchy) -> None:
        self._model = model
        self._turns = {j: _turn(t) for j, t in enumerate(model.groups) if _is_centred(t, model)}
        groups = list(model.groups)
        for j, T in self._turns.items():
            names = [f"centred {column}" for column in groups[j].columns]
            groups[j] = replace(groups[j], columns=names, Z=groups[j].Z @ T, sources=())
        # A known σ, or a prior on its row, speaks of the noise where the columns are zero.
        is_free = model.known_sigma is None and not {"sigma", "sigma2"} & set(model.priors)
        self.moves_sigma = is_free and bool(model.unequal)
        unequal = {name: v - v.mean() * is_free for name, v in model.unequal.items()}
        self.centred = replace(model, groups=groups, unequal=unequal)

    def to_written(self, at: Parameters) -> Parameters:
        """Return the parameters of the columns as written, from those of the centred ones."""
        effects, hyper = list(at.effects), dict(at.hyper)
        for j, T in self._turns.items():
            effects[j] = pt.dot(effects[j], T.T)
            hyper |= _turned(T, hyper, self.centred.groups[j], self._model.groups[j])
        if self.moves_sigma:
            hyper["sigma"] *= pt.exp(-self._rise(hyper))
        return at._replace(effects=effects, hyper={row: hyper[row] for row in self._model.ranges})

    def to_centred(self, at: Parameters) -> tuple[Parameters, Any]:
        """Undo `to_written`. Also return the log Jacobian of this map."""
        effects, hyper, log_jacobian = list(at.effects), dict(at.hyper), np.float64(0)
        for j, T in self._turns.items():
            term, centred, back = self._model.groups[j], self.centred.groups[j], np.linalg.inv(T)
            effects[j] = pt.dot(effects[j], back.T)
            hyper |= _turned(back, hyper, term, centred)
            # dΣ = 2ᵏ ∏ sdᵏ d(sd, R), and Σ ↦ A Σ Aᵀ has the determinant |A|ᵏ⁺¹.
            k = len(term.columns)
            ratios = [hyper[old] / hyper[new] for old, new in zip(term.sds, centred.sds)]
            log_jacobian += k * pt.log(pt.stack(ratios)).sum()
            log_jacobian -= (k + 1 + len(term.levels)) * np.linalg.slogdet(T)[1]
        if self.moves_sigma:
            hyper["sigma"] *= pt.exp(self._rise(hyper))
            log_jacobian += self._rise(hyper)
        return at._replace(effects=effects, hyper=hyper), log_jacobian

    def _rise(self, hyper: dict[str, Any]) -> Any:
        return sum(hyper[row] * v.mean() for row, v in self._model.noise_columns.items())


def _is_centred(term: GroupEffects, model: Hierarchy) -> bool:
    has_intercept = any(source.kind == "intercept" for source in term.sources)
    is_stated = any(row in model.priors for row in (*term.sds, *term.correlations))
    return has_intercept and bool(term.correlations) and not is_stated


def _turn(term: GroupEffects) -> Array:
    """Return T, such that Z @ T holds the centred columns. The intercept comes first."""
    means, T = term.Z.mean(axis=0), np.eye(len(term.columns))
    # Taking the means out first keeps the regressions accurate at a far origin.
    deviations = term.Z - means
    sources = sorted(term.sources[1:], key=lambda source: source.kind != "column")
    for at, source in enumerate(sources):
        own = list(source.positions)
        if source.kind == "factor" and len(own) > 1:
            # Each level has one row of the coding, so its inverse gives the levels' indicators.
            coding = np.unique(term.Z[:, [0, *own][::-1]], axis=0)[:, ::-1]
            T[np.ix_([0, *own], [0, *own])] = np.linalg.inv(coding)
            continue
        below = _positions_below(source, sources[:at], sources)
        sizes = np.linalg.norm(deviations[:, below], axis=0)
        slopes = np.linalg.lstsq(deviations[:, below] / sizes, deviations[:, own])[0]
        T[np.ix_(below, own)] = -slopes / sizes[:, None]
        T[0, own] = -means @ T[:, own]
    return T


def ridge_root(model: Hierarchy) -> Array:
    """Return R, such that R @ slopes are the standardised slopes.

    They belong to columns Q, where the centred X is Q @ R. Each term's block of Q is orthonormal,
    and spans what the term adds to those below it.
    """
    X = model.base.X - model.base.X.mean(axis=0)
    n, p = X.shape
    sources = list(model.sources[1:])
    sources = sources or [Source([j], frozenset([str(j)]), "column") for j in range(1, p)]
    sources.sort(key=lambda source: (len(source.reads), source.kind != "column"))
    Q, R = np.zeros((n, p)), np.zeros((p, p))
    for at, source in enumerate(sources):
        own, below = list(source.positions), _positions_below(source, sources[:at], sources)
        R[np.ix_(below, own)] = np.linalg.lstsq(Q[:, below], X[:, own])[0]
        added = np.pad(X[:, own] - Q[:, below] @ R[np.ix_(below, own)], ((0, len(own)), (0, 0)))
        left, lengths, right = np.linalg.svd(added, full_matrices=False)
        # A direction that adds nothing is scaled by the term's largest entry.
        largest = np.abs(model.base.X[:, own]).max() or 1.0
        adds = lengths / np.sqrt(n) > 1e-13 * largest
        Q[:, own] = np.sqrt(n) * left[:n] * adds
        R[np.ix_(own, own)] = np.where(adds, lengths / np.sqrt(n), largest)[:, None] * right
    return R[1:, 1:]


def _positions_below(source: Source, earlier: list[Source], every: list[Source]) -> list[int]:
    below = [other for other in every if other.reads < source.reads]
    below += [other for other in earlier if other.reads == source.reads]
    return [position for other in below for position in other.positions]


def _turned(
    A: Array, hyper: dict[str, Any], old: GroupEffects, new: GroupEffects
) -> dict[str, Any]:
    """Return the sds and correlations of A @ u, by the rows of `new`."""
    scaled = A * pt.stack([hyper[row] for row in old.sds])
    covariance = scaled @ correlations.matrix(old, hyper) @ scaled.T
    sd = pt.sqrt(pt.diagonal(covariance))
    rows = {row: covariance[i, j] / sd[i] / sd[j] for row, (i, j) in new.correlations.items()}
    return {row: sd[i] for i, row in enumerate(new.sds)} | rows
