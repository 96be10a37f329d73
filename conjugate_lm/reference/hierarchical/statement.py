"""A regression with group terms, penalised blocks or other errors, as plain arrays."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from conjugate_lm.reference.problem import Array, NoisePrior, Problem

RIDGE = "sd(slopes)"
LEAST_DF = 2.0  # Where the default prior of a learnt df is cut off.


class Source(NamedTuple):
    """A term: its columns of X or of Z, and the data columns that it reads.

    A "column" is a bare numeric one, and a "factor" is a main effect of labels.
    """

    positions: Sequence[int]
    reads: frozenset[str]
    kind: Literal["intercept", "column", "factor", "other"]


@dataclass(frozen=True)
class GroupEffects:
    """Row i gains Z[i] @ effects[index[i]]. Each level's effects are N(0, sd R sd).

    Z holds the columns as written, and `sources` says how they were written, in order.
    """

    group: str
    columns: Sequence[str]
    Z: Array  # (n, k)
    index: np.ndarray  # (n,), positions in `levels`
    levels: Sequence[Any]
    correlated: bool = True
    sources: Sequence[Source] = ()

    @property
    def label(self) -> str:
        return f"{', '.join(self.columns)} | {self.group}"

    @property
    def sds(self) -> list[str]:
        return [f"sd({column} | {self.group})" for column in self.columns]

    @property
    def correlations(self) -> dict[str, tuple[int, int]]:
        """Each correlation's row of the summary, and its place above the diagonal of R."""
        pairs = itertools.combinations(range(len(self.columns)), 2) if self.correlated else ()
        name = self.columns
        return {f"cor({name[i]}, {name[j]} | {self.group})": (i, j) for i, j in pairs}


@dataclass(frozen=True)
class Family:
    """The responses' distribution: normal, student_t, binomial, poisson or negative_binomial.

    `offset` is added to the linear predictor. A Student-t's `df` is learnt if it is None.
    """

    name: str = "normal"
    trials: Any = 1.0  # A number, or (n,)
    offset: Any = 0.0  # A number, or (n,)
    df: float | None = None

    @property
    def is_discrete(self) -> bool:
        return self.name not in ("normal", "student_t")

    @property
    def rows(self) -> list[str]:
        """Its own rows of the summary."""
        if self.name == "student_t" and self.df is None:
            return ["df"]
        return ["overdispersion"] if self.name == "negative_binomial" else []


class Parameters(NamedTuple):
    """Values of all parameters. Draws add the same leading axes to each."""

    coef: Any  # (p,)
    effects: Sequence[Any]  # (levels, k) for each group term
    blocks: Sequence[Any]  # (q,) for each penalised block
    hyper: Mapping[str, Any]  # A number for each row of `Hierarchy.ranges`


@dataclass(frozen=True)
class Hierarchy:
    """`base` with further parts. `names` are its coefficients.

    `blocks` maps a name to an (n, q) matrix whose coefficients are N(0, sd(name)²). `ridge` gives
    such a prior to the standardised slopes, and `g` gives the slopes Zellner's. `unequal` maps a
    name to a column in which log σ is linear. With `se`, the known σ holds at the mean of those
    columns. `times` are in steps, and make the errors AR(1) within each of `series`. `priors` holds
    frozen scipy distributions by row of the summary, or for "sigma2". `sources` says how X was
    written; without them, each column is a variable of its own. With a discrete `family`, σ and the
    weights in `base` are 1, and Jeffreys' prior takes the place of a flat one.
    """

    base: Problem
    names: Sequence[str]
    groups: Sequence[GroupEffects] = ()
    blocks: Mapping[str, Array] = field(default_factory=dict)
    ridge: bool = False
    unequal: Mapping[str, Array] = field(default_factory=dict)
    times: np.ndarray | None = None
    series: np.ndarray | None = None
    priors: Mapping[str, Any] = field(default_factory=dict)
    g: float | None = None
    se: bool = False
    sources: Sequence[Source] = ()
    family: Family = Family()

    def __post_init__(self) -> None:
        ranges = self.ranges | dict.fromkeys(self.names, (-np.inf, np.inf))
        if "sigma" in ranges and "sigma" not in self.priors:
            ranges["sigma2"] = ranges["sigma"]
        for row, prior in self.priors.items():
            if row not in ranges:
                raise ValueError(f"A prior is given for {row!r}. Choose from {list(ranges)}.")
            if prior.support()[0] < ranges[row][0] or prior.support()[1] > ranges[row][1]:
                raise ValueError(f"The prior for {row!r} must lie within {ranges[row]}.")
            if row in self.names and prior.dist.name != "norm":
                raise ValueError(f"The prior for the coefficient {row!r} must be normal.")
        if self.ridge + bool(self.g) + bool(self.normals) + bool(len(self.base.coef.root)) > 1:
            raise ValueError("Give the coefficients one prior: ridge, g, normal or conjugate.")

    @property
    def linear_sizes(self) -> list[int]:
        """The number of coefficients, then of each term's effects, then of each block's."""
        effects = [len(term.levels) * len(term.columns) for term in self.groups]
        return [len(self.names), *effects, *(Z.shape[1] for Z in self.blocks.values())]

    @property
    def observed(self) -> np.ndarray:
        """A copy of the responses, in whole numbers if they are counts."""
        return self.base.y.astype(np.int64 if self.family.is_discrete else float)

    @property
    def jeffreys_columns(self) -> list[int]:
        """The columns of X whose coefficients have Jeffreys' prior."""
        if not self.family.is_discrete or self.g:
            return []
        flat = np.flatnonzero(~self.base.coef.root.any(axis=0)).tolist()
        return [0] if self.ridge else [j for j in flat if j not in self.normals]

    @property
    def known_sigma(self) -> float | None:
        return None if isinstance(self.base.noise, NoisePrior) else self.base.noise

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The hyperparameters' rows, with "sigma" last if it is unknown, and where each can lie."""
        ranges = dict.fromkeys(self.scales, (0.0, np.inf))
        ranges |= {row: (-1.0, 1.0) for term in self.groups for row in term.correlations}
        ranges |= dict.fromkeys(self.noise_columns, (-np.inf, np.inf))
        if self.times is not None:
            # A negative number has no fractional powers.
            ranges["ar1"] = (0.0 if (self.predecessors()[1] % 1).any() else -1.0, 1.0)
        for row in self.family.rows:
            ranges[row] = (LEAST_DF if row == "df" and row not in self.priors else 0.0, np.inf)
        if self.known_sigma is None:
            ranges["sigma"] = (0.0, np.inf)
        return ranges

    @property
    def scales(self) -> dict[str, float]:
        """For each sd, the scale of a half-Cauchy prior on its ratio to the central σ."""
        squares = {row: z**2 for term in self.groups for row, z in zip(term.sds, term.Z.T)}
        squares |= {f"sd({name})": (Z**2).sum(axis=1) for name, Z in self.blocks.items()}
        if self.ridge:
            squares[RIDGE] = np.array(len(self.names) - 1.0)
        typical = np.median(1 / np.sqrt(self.base.weights))
        return {row: typical / np.sqrt(each.mean()) for row, each in squares.items()}

    @property
    def normals(self) -> dict[int, tuple[float, float]]:
        """The mean and sd of each stated prior on a coefficient, by its column."""
        stated = {j: self.priors[name] for j, name in enumerate(self.names) if name in self.priors}
        return {j: (prior.mean(), prior.std()) for j, prior in stated.items()}

    @property
    def noise_columns(self) -> dict[str, Array]:
        """The unequal columns by row of the summary, measured from where σ holds."""
        return {f"log_sigma({name})": v - v.mean() * self.se for name, v in self.unequal.items()}

    def predecessors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the row before each in its series, and the gap. A first row is its own."""
        times = np.asarray(self.times, dtype=float)
        series = np.zeros(len(times)) if self.series is None else np.asarray(self.series)
        order = np.lexsort((times, series))
        follows = series[order[1:]] == series[order[:-1]]
        previous = np.arange(len(times))
        previous[order[1:][follows]] = order[:-1][follows]
        gaps = times - times[previous]
        # Series that start between steps leave rounding in their whole gaps.
        whole = np.abs(gaps - gaps.round()) <= 4 * np.spacing(np.abs(times).max())
        return previous, gaps.round().astype(np.int64) if whole.all() else gaps
