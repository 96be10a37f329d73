"""A small model's summary from a dense grid. It imports nothing from the package.

Each row of the summary has an axis, with nodes evenly spaced in t at centre + scale sinh(t), so
that long tails cost little. The groups' intercepts are summed on a finer copy of the first axis.
"""

import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import integrate, interpolate, special, stats

FIGURES = ["mean", "sd", "lower", "upper"]
_SD = "sd(Intercept | g)"
# By the number of axes.
_STEPS = {1: 0.02, 2: 0.04, 3: 0.1, 4: 0.22}
_GOAL, _MOST_NODES = 0.001, 8e6
_GROUP_STEP, _GROUP_REACH = 0.04, 18
# The furthest that an axis goes: in t for a coefficient, and in the log of any other row.
_REACH = 12
_NEGLIGIBLE = 1e-7
_BLOCK = 2_000_000


class Problem(NamedTuple):
    """`X` starts with the intercept. `g` is None without groups, and `df` None if it is learnt.

    `prior` states every row, or is None for the defaults.
    """

    family: str
    X: pd.DataFrame
    y: np.ndarray
    size: np.ndarray
    g: np.ndarray | None = None
    df: float | None = None
    prior: Mapping[str, Any] | None = None

    @property
    def shapes(self) -> list[str]:
        if self.family == "student_t":
            return ["sigma"] if self.df else ["sigma", "df"]
        return ["overdispersion"] * (self.family == "negative_binomial")


class _Axis(NamedTuple):
    """A row with a `floor` has the log of its distance from that as its coordinate."""

    centre: float
    scale: float
    floor: float | None
    ends: tuple[float, float] = (-_REACH, _REACH)

    def nodes(self, step: float) -> np.ndarray:
        most = _REACH if self.floor is None else np.arcsinh(_REACH / self.scale)
        first, last = np.round(np.clip(self.ends, -most, most) / step)
        return step * np.arange(first, last + 1)

    def coordinate(self, t: Any) -> np.ndarray:
        return self.centre + self.scale * np.sinh(t)

    def value(self, t: Any) -> np.ndarray:
        return self.coordinate(t) if self.floor is None else self.floor + np.exp(self.coordinate(t))

    def log_slope(self, t: np.ndarray) -> np.ndarray:
        return np.log(np.cosh(t)) + (0 if self.floor is None else self.coordinate(t))


def summary(problem: Problem) -> tuple[pd.DataFrame, float]:
    """Return the summary, and how far the last refinement of the grid moved it, in sds."""
    axes, coarser = _located(problem), None
    for coarseness in 1.4 ** -np.arange(10):
        # The first grid is also shorter, so that a tail that is cut off shows.
        reach = 0.9 if coarser is None else 1
        cut = {row: a._replace(ends=tuple(reach * np.array(a.ends))) for row, a in axes.items()}
        margins = _margins(problem, cut, coarseness * _STEPS[len(axes)], coarseness)
        found = np.array([_figures(axes[row], *margin) for row, margin in margins.items()])
        error = np.inf if coarser is None else distances(coarser, found).max()
        if error < _GOAL or np.prod([len(t) for t, _ in margins.values()]) > _MOST_NODES:
            break
        coarser = found
    return pd.DataFrame(found, list(axes), FIGURES), error


def distances(figures: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Return them in sds. A moment that is infinite in only one of the two is infinitely far."""
    _, sd, lower, upper = exact.T
    unit = np.where(np.isfinite(sd), sd, (upper - lower) / 4)
    either = np.isfinite(figures) | np.isfinite(exact)
    gaps = np.abs(np.subtract(figures, exact, out=np.zeros_like(exact), where=either))
    return np.where(np.isnan(gaps), np.inf, gaps) / unit[:, None]


def one_factor(family: str, y: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Return each level's figures, from its Beta or Gamma posterior under Jeffreys' prior."""
    a, tails = y + 0.5, np.c_[[0.025, 0.975]]
    if family == "poisson":
        mean, variance = special.digamma(a) - np.log(size), special.polygamma(1, a)
        return np.c_[mean, variance**0.5, np.log(stats.gamma(a).ppf(tails) / size).T]
    b = size - y + 0.5
    mean, variance = special.digamma(a) - special.digamma(b), special.polygamma(1, [a, b]).sum(0)
    return np.c_[mean, variance**0.5, special.logit(stats.beta(a, b).ppf(tails)).T]


def _located(problem: Problem) -> dict[str, _Axis]:
    """Move rough grids onto the posterior, and cut off the tails that add nothing to a variance."""
    axes = dict.fromkeys(problem.X, _Axis(0, 1, None))
    for row in problem.shapes + [_SD] * (problem.g is not None):
        axes[row] = _Axis(0, 1, 2 if row == "df" else 0)
    step = min(0.4, 3 * _STEPS[len(axes)])
    for _ in range(30):
        moved = 0.0
        for row, (t, log_mass) in _margins(problem, axes, step, 2).items():
            old, mass = axes[row], np.exp(log_mass) / np.exp(log_mass).sum()
            edges = np.r_[t - step / 2, t[-1] + step / 2]
            low, centre, high = old.coordinate(
                np.interp([0.2, 0.5, 0.8], np.r_[0, mass.cumsum()], edges)
            )
            moment = mass * (old.value(t) - old.value(t[mass.argmax()])) ** 2
            kept = t[(mass > _NEGLIGIBLE) | (moment > _NEGLIGIBLE * moment.sum())]
            ends = old.coordinate(np.array([kept[0] - 2 * step, kept[-1] + 2 * step]))
            scale = high - low
            axes[row] = _Axis(centre, scale, old.floor, tuple(np.arcsinh((ends - centre) / scale)))
            moved = max(moved, abs(centre - old.centre) / scale, abs(np.log(scale / old.scale)))
        if moved < 0.2:
            return axes
    raise RuntimeError("The grid did not settle.")


def _margins(
    problem: Problem, axes: dict[str, _Axis], step: float, coarseness: float
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each axis's nodes, and the log of the mass at them."""
    nodes = {row: axis.nodes(step) for row, axis in axes.items()}
    mesh = dict(zip(axes, np.ix_(*nodes.values())))
    at = {row: axes[row].value(t) for row, t in mesh.items()}
    with np.errstate(divide="ignore", over="ignore"):
        if problem.g is None:
            total = _log_likelihood(problem, at)
        else:
            fine = step / np.ceil(step / (coarseness * _GROUP_STEP))
            total = _grouped_log_likelihood(problem, at, axes["Intercept"], fine)
        total += _log_prior(problem, at)
    for row, t in mesh.items():
        total += axes[row].log_slope(t)
    mass, every = np.exp(total - total.max()), set(range(len(axes)))
    return {
        row: (t, np.log(mass.sum(axis=tuple(every - {j})) + 1e-300))
        for j, (row, t) in enumerate(nodes.items())
    }


def _log_row(problem: Problem, i: int, at: dict[str, np.ndarray]) -> np.ndarray:
    """Return one row's log density, but for a constant."""
    y, size = problem.y[i], problem.size[i]
    line = sum(x * at[row] for row, x in zip(problem.X, problem.X.to_numpy()[i]))
    if problem.family == "student_t":
        df, sigma = problem.df or at["df"], at["sigma"]
        peak = np.log(special.poch(df / 2, 0.5) / np.sqrt(df) / sigma)
        return peak - (df + 1) / 2 * np.log1p((y - line) ** 2 / (df * sigma**2))
    if problem.family == "binomial":
        return y * line - size * np.logaddexp(0, line)
    if problem.family == "poisson":
        return y * line - size * np.exp(line)
    theta = at["overdispersion"] ** -2.0
    odds = line + np.log(size / theta)
    ways = -np.log(y + theta) - special.betaln(theta, y + 1)
    return ways + y * odds - (y + theta) * np.logaddexp(0, odds)


def _log_likelihood(problem: Problem, at: dict[str, np.ndarray], rows: Any = None) -> np.ndarray:
    rows = range(len(problem.y)) if rows is None else rows
    return functools.reduce(np.add, (_log_row(problem, i, at) for i in rows))


def _grouped_log_likelihood(
    problem: Problem, at: dict[str, np.ndarray], axis: _Axis, step: float
) -> np.ndarray:
    """Average each group's likelihood over its own intercept, for every mean and sd of those."""
    assert problem.g is not None
    # Every mean is among these nodes, so an sd far below their spacing gives the right limit.
    t = step * np.arange(-round(_GROUP_REACH / step), round(_GROUP_REACH / step) + 1)
    own, means, sds = axis.value(t), at["Intercept"].ravel(), at[_SD].ravel()
    normal = np.exp(-(((own - means[:, None, None]) / sds[:, None]) ** 2) / 2) * np.cosh(t)
    normal = (normal / normal.sum(axis=-1, keepdims=True)).reshape(-1, len(t))
    normal[normal < 1e-100] = 0  # Products that underflow are slow.
    within = at | {"Intercept": own.reshape(-1, *[1] * (len(at) - 1))}
    total = np.zeros(())
    for level in np.unique(problem.g):
        log = _log_likelihood(problem, within, np.flatnonzero(problem.g == level))
        between, log = log.shape[1:-1], log.reshape(len(t), -1).clip(-1e300)
        top = log.max(axis=0)
        total = total + top + np.log(normal @ np.exp((log - top).clip(-400)))
    return np.moveaxis(total.reshape(len(means), len(sds), *between), 1, -1)


def _log_prior(problem: Problem, at: dict[str, np.ndarray]) -> Any:
    if problem.prior:
        return sum(problem.prior[row].logpdf(values) for row, values in at.items())
    total = -np.log(at["sigma"]) if problem.family == "student_t" else _log_jeffreys(problem, at)
    defaults = {
        "overdispersion": stats.halfcauchy(),
        "df": stats.gamma(2, scale=10),
        _SD: stats.halfcauchy(scale=at.get("sigma", 1)),
    }
    return sum((each.logpdf(at[row]) for row, each in defaults.items() if row in at), total)


def _log_jeffreys(problem: Problem, at: dict[str, np.ndarray]) -> np.ndarray:
    """The determinant is a sum of positive terms, by Cauchy and Binet, so far tails are exact."""
    X, which = np.unique(problem.X.to_numpy(), axis=0, return_inverse=True)
    n, p = X.shape
    minors = np.linalg.det(X[list(itertools.product(range(n), repeat=p)),]) ** 2
    minors[minors < 1e-20] = 0
    coef = np.stack(np.broadcast_arrays(*(at[row] for row in problem.X)), axis=-1)
    found = []
    for block in np.array_split(coef.reshape(-1, p), 1 + coef.size * n ** max(p - 1, 1) // _BLOCK):
        line, log_size = (block @ X.T)[:, which], np.log(problem.size)
        if problem.family == "binomial":
            log_w = log_size + special.log_expit(line) + special.log_expit(-line)
        elif problem.family == "poisson" and problem.g is None:
            log_w = log_size + line
        else:
            log_w = special.log_expit(log_size + line)
        top = log_w.max(axis=1)
        w = np.exp(log_w - top[:, None]) @ np.eye(n)[which]
        terms = w @ minors.reshape(n, -1)
        for _ in range(p - 1):
            terms = np.einsum("bi,bij->bj", w, terms.reshape(len(w), n, -1))
        found.append((np.log(terms[:, 0]) + p * top) / 2)
    return np.concatenate(found).reshape(coef.shape[:-1])


def _figures(axis: _Axis, nodes: np.ndarray, log_mass: np.ndarray) -> list[float]:
    t = np.linspace(nodes[0], nodes[-1], 20_001)
    # A spline of the log would overshoot where the mass underflows.
    density = interpolate.CubicSpline(nodes, np.exp(log_mass / 4))(t) ** 4
    below = integrate.cumulative_trapezoid(density, initial=0)
    lower, upper = axis.value(np.interp([0.025, 0.975], below / below[-1], t))
    values, mass = axis.value(nodes), np.exp(log_mass) / np.exp(log_mass).sum()
    mean = mass @ values
    # A moment diverges if its tail does not die away from one power of ten to the next.
    distance = np.abs(values - (lower + upper) / 2) / (upper - lower)
    shares = [
        np.histogram(distance, [0, 30, 300, np.inf], weights=mass * distance**k)[0] for k in (1, 2)
    ]
    finite = [furthest <= max(far, 1e-4 * near) for near, far, furthest in shares]
    return [*np.where(finite, [mean, np.sqrt(mass @ (values - mean) ** 2)], np.inf), lower, upper]
