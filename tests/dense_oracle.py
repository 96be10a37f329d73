"""Models with hyperparameters, the slow way: an n × n covariance at every node of a fine grid.

    rows = Rows(X, groups=[Group("g", labels)])
    oracle = Oracle(rows, y, names=["Intercept", "x"])
    oracle.summary()["sd(Intercept | g)"]       # mean, sd, lower, upper
    oracle.predictive(new_rows).cdf(values)

Only numpy and scipy are used. Halve `step` to see the error. The grid's axes are the quantities
that the priors are stated on, and the summary's rows are functions of them. Covariances are kept in
units of σ², where σ is the noise sd at the mean of the `unequal` columns.
"""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special, stats

# By number of axes: the grid's step in posterior sds, and the weight at which it ends.
GRIDS = {0: (1, 1), 1: (0.1, 1e-14), 2: (0.25, 1e-11), 3: (0.5, 1e-8), 4: (0.7, 1e-6)}
LARGEST_RATIO = 1e12  # Of a group sd to σ. Beyond it, float64 loses the noise.
CORRELATION_VOLUMES = {2: 2, 3: np.pi**2 / 2, 4: 32 * np.pi**2 / 27}  # By the matrix's size.


@dataclass
class Group:
    """A term (columns | name). Z is (n, k), and ones by default.

    The default priors of a correlated term with an intercept belong to the columns `centred`,
    which span Z. Left out, they are the intercept and the other columns less their means.
    """

    name: str
    levels: np.ndarray
    Z: np.ndarray | None = None
    columns: tuple = ("Intercept",)
    correlated: bool = True
    centred: np.ndarray | None = None

    def __post_init__(self):
        self.levels = np.asarray(self.levels)
        self.Z = np.ones((len(self.levels), 1)) if self.Z is None else np.asarray(self.Z, float)
        self.sds = [f"sd({column} | {self.name})" for column in self.columns]
        pairs = itertools.combinations(enumerate(self.columns), 2) if self.correlated else ()
        self.cors = {f"cor({a}, {b} | {self.name})": (i, j) for (i, a), (j, b) in pairs}

    def turn(self, priors):
        """Return T, such that the priors belong to the effects of Z @ T. None stands for Z."""
        if not self.cors or self.columns[0] != "Intercept" or {*self.sds, *self.cors} & {*priors}:
            return None
        if self.centred is not None:
            return np.linalg.lstsq(self.Z, self.centred)[0]
        T = np.eye(len(self.columns))
        T[0, 1:] = -self.Z[:, 1:].mean(axis=0)
        return T

    def root(self, h):
        """Return a root of the covariance that the axes describe: (nodes, k, k)."""
        L = np.tile(np.eye(len(self.sds)), (len(h["unit"]), 1, 1))
        for row, (i, j) in self.cors.items():
            L[:, j, i] = (h[row] - (L[:, i, :i] * L[:, j, :i]).sum(axis=1)) / L[:, i, i]
            L[:, j, j] = np.sqrt(1 - (L[:, j, :j] ** 2).sum(axis=1))
        return np.transpose([h[row] for row in self.sds])[:, :, None] * L


@dataclass
class Rows:
    """All that is known of some rows but their response."""

    X: np.ndarray
    weights: np.ndarray | None = None
    groups: list = field(default_factory=list)
    blocks: dict = field(default_factory=dict)  # name: (n, q), whose row is "sd(name)"
    unequal: dict = field(default_factory=dict)  # name: (n,), whose row is "log_sigma(name)"
    times: np.ndarray | None = None  # In steps. They switch AR(1) errors on.
    series: np.ndarray | None = None

    def __post_init__(self):
        self.X = np.asarray(self.X, float)
        self.n = len(self.X)
        self.weights = np.ones(self.n) if self.weights is None else np.asarray(self.weights, float)
        self.series = np.zeros(self.n) if self.series is None else np.asarray(self.series)


class Summary(NamedTuple):
    mean: float
    sd: float
    lower: float
    upper: float


class Mixture:
    """For each of m quantities, a mixture over nodes of Student-t's, or normals if df is inf."""

    def __init__(self, weights, far, df, loc, scale):
        self.weights, self.far, self.df, self.loc, self.scale = weights, far, df, loc, scale
        self.unit = stats.norm() if np.isinf(df) else stats.t(df)

    def mean(self):
        return self.weights @ self.loc

    def std(self):
        squares = self.scale**2 * self.unit.var() + (self.loc - self.mean()) ** 2
        return np.sqrt(_moment(self.weights, self.far, squares))

    def cdf(self, x):
        return self.weights @ self.unit.cdf((np.asarray(x) - self.loc) / self.scale)

    def logpdf(self, x):
        each = self.unit.logpdf((np.asarray(x) - self.loc) / self.scale) - np.log(self.scale)
        return special.logsumexp(each, b=self.weights[:, None], axis=0)

    def ppf(self, q):
        cdf = special.ndtr if np.isinf(self.df) else lambda z: special.stdtr(self.df, z)

        def one(loc, scale):
            centre, size = loc[self.weights.argmax()], scale[self.weights.argmax()]
            z = _root(lambda z: self.weights @ cdf((centre + size * z - loc) / scale) - q)
            return centre + size * z

        return np.array([one(*column) for column in zip(self.loc.T, self.scale.T)])


class Oracle:
    """The posterior of y = X b + group effects + penalised blocks + noise.

    `conjugate` is (mean, root): root @ (b − mean) ~ N(0, σ² I), and flat in other directions.
    `noise` is (shape, scale) of σ²'s inverse gamma, unnormalised if improper. `priors` holds frozen
    distributions by row. `ridge` penalises all columns of X but the first, and `g` gives them
    Zellner's prior. The row "sigma", and `sigma` if it is known, are the noise sd where the
    `unequal` columns are zero. `se` says that σ is 1. Past four axes there is only `log_joint`.
    """

    def __init__(
        self,
        rows,
        y,
        *,
        names=None,
        sigma=None,
        conjugate=None,
        noise=(0.0, 0.0),
        priors=None,
        ridge=False,
        g=None,
        se=False,
        step=None,
    ):
        self.rows, self.y = rows, np.asarray(y, float)
        self.names = list(names or (f"x{j}" for j in range(rows.X.shape[1])))
        self.sigma, self.noise, self.priors = 1.0 if se else sigma, noise, priors or {}
        self.ridge, self.g = ridge, g
        self._stated_at_zero = sigma is not None or bool({"sigma", "sigma2"} & set(self.priors))
        self._turns = [group.turn(self.priors) for group in rows.groups]
        self.p = 1 if ridge else rows.X.shape[1]
        self.conjugate = conjugate or (np.zeros(self.p), np.zeros((0, self.p)))
        self._choose_axes()
        count = rows.n - (1 if g else self.p - len(self.conjugate[1]))
        self.df = 2 * noise[0] + count if self._closed else np.inf
        if len(self.ranges) in GRIDS:
            default_step, self._negligible = GRIDS[len(self.ranges)]
            self.step = step or default_step
            self._centre_grid()
            self._fill_grid()

    # What a test may ask. `log_marginal` is an attribute.

    def summary(self, prob=0.95):
        """Return a Summary for each coefficient, each hyperparameter and, if unknown, sigma."""
        tails = (1 - prob) / 2, (1 + prob) / 2
        columns = self.coef.mean(), self.coef.std(), *map(self.coef.ppf, tails)
        table = {name: Summary(*row) for name, row in zip(self.names, zip(*columns))}
        hyper = [row for row in self.ranges if row != "sigma"] + ["sigma"] * (self.sigma is None)
        for row in hyper:
            table[row] = Summary(*self.moments(row), *self.quantiles(row, tails))
        return table

    @cached_property
    def coef(self):
        return self.linear(np.eye(len(self.names)))

    def linear(self, A):
        """Return the Mixture of A @ coefficients."""
        return self.mean_response(self._blank(np.atleast_2d(A)))

    def effects(self, term=0):
        """Return the Mixture of one group term's effects: by sorted level, then by column."""
        group = self.rows.groups[term]
        levels, k = np.unique(group.levels), len(group.columns)
        rows = self._blank(np.zeros((len(levels) * k, len(self.names))))
        rows.groups[term].levels = np.repeat(levels, k)
        rows.groups[term].Z = np.tile(np.eye(k), (len(levels), 1))
        return self.mean_response(rows)

    def block_effects(self, name):
        """Return the Mixture of a penalised block's coefficients."""
        size = self.rows.blocks[name].shape[1]
        rows = self._blank(np.zeros((size, len(self.names))))
        rows.blocks[name] = np.eye(size)
        return self.mean_response(rows)

    def mean_response(self, new):
        """Return the Mixture of new rows without their noise. Unseen levels are new groups."""
        return self._mixture(new, noisy=False)

    def predictive(self, new):
        """Return the Mixture of new rows' responses, each given the fitted rows alone."""
        return self._mixture(new, noisy=True)

    def log_joint(self, axes):
        """Return log p(y, axes) at one value of each axis, and of "sigma" if it is unknown."""
        h = self._with_unit({row: np.array([value]) for row, value in axes.items()}, 1)
        return (self._solve(h)[0] + self._log_prior(h)).item()

    def reported(self, axes):
        """Return the summary's rows at the same."""
        h = self._with_unit({row: np.array([value]) for row, value in axes.items()}, 1)
        h |= self._derived(h)
        return {row: h[row].item() for row in axes}

    def moments(self, row):
        """Return the mean and sd of a hyperparameter or of sigma."""
        h = self._values(self.nodes)
        value = (h | self._derived(h)).get(row, np.ones(len(self.nodes)))
        first, variance = 1.0, 0.0
        if self._times_sigma(row):
            shape = self.df / 2
            first = np.sqrt(self.scale2 * shape) / special.poch(shape - 0.5, 0.5)
            variance = self.scale2 * shape / (shape - 1) - first**2 if shape > 1 else np.inf
        # Far from the data, sigma may grow faster along log_sigma than the weights fall.
        far = self.far | ((row == "sigma") & (self.weights < self._negligible))
        mean = _moment(self.weights, far & (value > 0), value * first)
        if np.isinf(mean):
            return np.inf, np.inf
        squares = value**2 * variance + (value * first - mean) ** 2
        return float(mean), float(np.sqrt(_moment(self.weights, far, squares)))

    def quantiles(self, row, levels):
        """Return some quantiles of a hyperparameter or of sigma."""
        if row in self._derived(self._values(self.nodes[:1])):
            return self._derived_quantiles(row, levels)
        return [self._quantile(row, q) for q in levels]

    def _quantile(self, row, q):
        """Return a quantile of an axis, or of σ."""
        if row not in self.ranges:
            shape, size = self.df / 2, self.weights @ np.log(self.scale2) / 2

            def below(t):
                return special.gammaincc(shape, shape * self.scale2 * np.exp(-2 * (size + t)))

            return float(np.exp(size + _root(lambda t: self.weights @ below(t) - q)))
        # The joint mass of this axis and log σ. Along the axis, its sinc series is integrated.
        axis = list(self.ranges).index(row)
        log_sigma, shares = self._log_sigma_table if self._times_sigma(row) else (np.zeros(1), 1.0)
        ticks, tick = np.unique(self.nodes[:, axis], return_inverse=True)
        mass = np.zeros((len(ticks), len(log_sigma)))
        np.add.at(mass, tick, self.weights[:, None] * shares)
        centre = self._centre[axis] + mass.sum(axis=0) @ log_sigma

        def excess(t):
            distance = (centre + t - log_sigma - self._centre[axis]) / self._width[axis]
            at = 2 * np.arcsinh(distance / 2) / self.step
            return (mass * (0.5 + special.sici(np.pi * (at - ticks[:, None]))[0] / np.pi)).sum() - q

        return float(_constrain(centre + _root(excess), *self.ranges[row])[0])

    # The model.

    def _choose_axes(self):
        """List each hyperparameter's range, and the scale of each sd's default prior."""
        rows, self.ranges, self.scales = self.rows, {}, {}
        typical = np.median(rows.weights**-0.5)
        for group, T in zip(rows.groups, self._turns):
            for row, z in zip(group.sds, (group.Z if T is None else group.Z @ T).T):
                self.scales[row] = typical / np.sqrt(np.mean(z**2))
                self.ranges[row] = (0, np.inf)
            self.ranges |= dict.fromkeys(group.cors, (-1, 1))
        for name, Z in self._split(rows)[1].items():
            self.scales[f"sd({name})"] = typical / np.sqrt(np.mean((Z**2).sum(axis=1)))
            self.ranges[f"sd({name})"] = (0, np.inf)
        self.ranges |= {f"log_sigma({name})": (-np.inf, np.inf) for name in rows.unequal}
        if rows.times is not None:
            gaps = self._gaps(rows)
            self._whole = (gaps == gaps.round()).all()
            self.ranges["ar1"] = (-1 if self._whole else 0, 1)
        # A prior in the data's units breaks conjugacy in σ. The sds' axes are then in those units
        # too. Otherwise they are ratios to σ, which is integrated in closed form.
        in_units = {*self.names[: self.p], *self.scales, "sigma", "sigma2"}
        if self.sigma is None and in_units & set(self.priors):
            self.ranges["sigma"] = (0, np.inf)
        self._closed = self.sigma is None and "sigma" not in self.ranges
        if unknown := set(self.priors) - in_units - set(self.ranges):
            raise ValueError(f"No such rows: {unknown}")
        for row, (low, high) in self.ranges.items():
            if row in self.priors:
                support = self.priors[row].support()
                self.ranges[row] = (max(low, support[0]), min(high, support[1]))
        if "sigma2" in self.priors:
            self.ranges["sigma"] = tuple(np.sqrt(np.maximum(self.priors["sigma2"].support(), 0)))

    def _with_unit(self, h, size):
        """Add "unit", which is σ, or 1 where that is integrated in closed form."""
        unit = h.get("sigma", np.full(size, self.sigma or 1.0))
        return h | {"unit": unit * np.exp(self._rise(h)) if self._stated_at_zero else unit}

    def _rise(self, h):
        """Return how much the log noise sd gains from zero to the mean of the `unequal` columns."""
        return sum(h[f"log_sigma({name})"] * np.mean(v) for name, v in self.rows.unequal.items())

    def _derived(self, h):
        """Return the rows of the summary that are not axes."""
        rows = {}
        for group, T in zip(self.rows.groups, self._turns):
            if T is not None:
                root = T @ group.root(h)
                sds = np.linalg.norm(root, axis=2)
                R = (root @ root.mT) / sds[:, :, None] / sds[:, None, :]
                rows |= dict(zip(group.sds, sds.T))
                rows |= {row: R[:, i, j] for row, (i, j) in group.cors.items()}
        if self.rows.unequal and self.sigma is None and not self._stated_at_zero:
            rows["sigma"] = h["unit"] * np.exp(-self._rise(h))
        return rows

    def _times_sigma(self, row):
        return self._closed and (row == "sigma" or row in self.scales)

    def _split(self, rows):
        """Return the unpenalised columns and the penalised blocks."""
        if not self.ridge:
            return rows.X, rows.blocks
        mean, sd = self.rows.X[:, 1:].mean(axis=0), self.rows.X[:, 1:].std(axis=0)
        return rows.X[:, :1], rows.blocks | {"slopes": (rows.X[:, 1:] - rows.X[:, :1] * mean) / sd}

    def _blank(self, X):
        """Return rows with this X and no part in any other term."""
        m = len(X)
        groups = [
            Group(g.name, g.levels[[0] * m], 0 * g.Z[[0] * m], g.columns, g.correlated)
            for g in self.rows.groups
        ]
        blocks = {name: np.zeros((m, Z.shape[1])) for name, Z in self.rows.blocks.items()}
        return Rows(X, groups=groups, blocks=blocks)

    def _log_prior(self, h):
        total = 0.0
        for row, value in h.items():
            if row in self.priors:
                total = total + self.priors[row].logpdf(value)
            elif row in self.scales:
                scale = h["unit"] * self.scales[row]
                total = total + np.log(2 / np.pi * scale / (scale**2 + value**2))
            elif row == "ar1":
                total = total + np.log((0.75 if self._whole else 1.5) * (1 - value**2))
            elif row == "sigma" and "sigma2" in self.priors:
                total = total + self.priors["sigma2"].logpdf(value**2) + np.log(2 * value)
            elif row == "sigma":
                shape, scale = self.noise
                kernel = -(2 * shape + 1) * np.log(value) - scale / value**2
                total = total + np.log(2) + kernel + self._log_noise_constant()
        for group in self.rows.groups:
            if set(group.cors) - set(self.priors):
                total = total - np.log(CORRELATION_VOLUMES[len(group.columns)])
        return total

    def _log_noise_constant(self):
        shape, scale = self.noise
        return shape * np.log(scale) - special.gammaln(shape) if min(shape, scale) > 0 else 0.0

    def _loadings(self, h, rows):
        """Return F, (nodes, rows, q): the effects' part of the rows is σ F @ standard normals.

        Also return the variance that unseen levels add, (nodes, rows).
        """
        size = len(h["unit"])
        parts, unseen = [np.zeros((size, rows.n, 0))], np.zeros((size, rows.n))
        for fitted, group, T in zip(self.rows.groups, rows.groups, self._turns, strict=True):
            member = group.levels[:, None] == np.unique(fitted.levels)
            Z = group.Z if T is None else group.Z @ T
            z = (Z @ fitted.root(h) / h["unit"][:, None, None]).transpose(2, 0, 1)
            parts += [each[:, :, None] * member for each in z]
            unseen += sum(each**2 for each in z) * ~member.any(axis=1)
        blocks = self._split(rows)[1]
        for name in self._split(self.rows)[1]:
            parts.append((h[f"sd({name})"] / h["unit"])[:, None, None] * blocks[name])
        return np.concatenate(parts, axis=2), unseen

    def _noise_sd(self, h, rows):
        sd = np.ones((len(h["unit"]), 1)) / np.sqrt(rows.weights)
        for name, fitted in self.rows.unequal.items():
            v = np.asarray(rows.unequal[name]) - np.mean(fitted)
            sd = sd * np.exp(h[f"log_sigma({name})"][:, None] * v)
        return sd / np.sqrt(1 - h["ar1"][:, None] ** 2) if "ar1" in h else sd

    def _gaps(self, rows):
        """Return the steps from the fitted rows to `rows`; 0 between series."""
        gap = np.abs(np.asarray(self.rows.times)[:, None] - np.asarray(rows.times))
        return gap.round(10) * (self.rows.series[:, None] == rows.series)

    def _noise_correlation(self, h, rows):
        """Return the AR(1) correlations of the fitted rows with `rows`."""
        gap = self._gaps(rows)
        gaps, which = np.unique(gap, return_inverse=True)
        powers = (h["ar1"][:, None] ** gaps)[:, which.reshape(gap.shape)]
        return powers * (self.rows.series[:, None] == rows.series)

    def _covariance_root(self, h, F):
        """Return L, (nodes, n, n): given the coefficients, y has covariance σ² L Lᵀ."""
        sd = self._noise_sd(h, self.rows)
        root = np.eye(self.rows.n)
        if "ar1" in h:
            root = np.linalg.cholesky(self._noise_correlation(h, self.rows))
        B = np.concatenate([F, sd[:, :, None] * root], axis=2)
        # Forming B Bᵀ would round the noise away beside a huge group variance.
        huge = (np.abs(F) / sd[:, :, None]).max(axis=(1, 2), initial=0) > 100
        L = np.empty((len(B), self.rows.n, self.rows.n))
        L[huge] = np.linalg.qr(B[huge].mT, mode="r").mT
        mild = B[~huge]
        L[~huge] = np.linalg.cholesky(mild @ mild.mT)
        return L

    def _coef_prior(self, h, white):
        """Return the prior as extra rows [A, a], with A @ b ~ N(a, σ² I)."""
        if self.g:
            # Below the intercept's row, this factor inverts the slopes' block of (XᵀC⁻¹X)⁻¹.
            root = np.linalg.qr(white[:, :, :-1], mode="r")[:, 1:] / np.sqrt(self.g)
            return np.pad(root, ((0, 0), (0, 0), (0, 1)))
        mean, root = map(np.asarray, self.conjugate)
        rows = np.tile(np.column_stack([root, root @ mean]), (len(h["unit"]), 1, 1))
        for j, name in enumerate(self.names[: self.p]):
            if name in self.priors:
                row = np.append(np.eye(self.p)[j], self.priors[name].mean())
                row = h["unit"][:, None, None] * row / self.priors[name].std()
                rows = np.concatenate([rows, row], axis=1)
        return rows

    def _solve(self, h, new=None, noisy=False):
        """Generalised least squares at each node, and universal kriging of any new rows."""
        n, p, size = self.rows.n, self.p, len(h["unit"])
        F = self._loadings(h, self.rows)[0]
        L = self._covariance_root(h, F)
        data = np.tile(np.column_stack([self._split(self.rows)[0], self.y]), (size, 1, 1))
        white = _whiten(L, data)
        prior = self._coef_prior(h, white)
        padding = np.zeros((size, 1, p + 1))
        R = np.linalg.qr(np.concatenate([white, prior, padding], axis=1), mode="r")
        spread = np.linalg.inv(R[:, :p, :p])
        coef, squares = spread @ R[:, :p, p:], R[:, p, p] ** 2
        log_evidence = _log_det(np.linalg.qr(prior[:, :, :p].mT, mode="r"))
        log_evidence = log_evidence - _log_det(L) - _log_det(R[:, :p, :p])
        count = n + prior.shape[1] - p
        if self._closed and "sigma" not in h:
            shape, scale = self.noise[0] + count / 2, self.noise[1] + squares / 2
            scale2 = scale / shape
            log_evidence += special.gammaln(shape) - shape * np.log(scale)
            log_evidence += self._log_noise_constant() - count / 2 * np.log(2 * np.pi)
        else:
            scale2 = h["unit"] ** 2
            log_evidence -= count / 2 * np.log(2 * np.pi * scale2) + squares / scale2 / 2
        if new is None:
            return log_evidence, scale2, scale2[:, None] * (spread**2).sum(axis=2)

        G, variance = self._loadings(h, new)
        cross, variance = F @ G.mT, variance + (G**2).sum(axis=2)
        if noisy:
            sd = self._noise_sd(h, new)
            variance = variance + sd**2
            if "ar1" in h:
                sds = self._noise_sd(h, self.rows)[:, :, None] * sd[:, None, :]
                cross = cross + sds * self._noise_correlation(h, new)
        K = _whiten(L, cross).mT
        left = self._split(new)[0] - K @ white[:, :, :p]
        loc = (left @ coef + K @ white[:, :, p:])[:, :, 0]
        # At far nodes, of no weight, this difference is rounding and may be negative.
        variance = np.maximum(variance - (K**2).sum(axis=2), 1e-16 * variance)
        return loc, np.sqrt(scale2[:, None] * (variance + ((left @ spread) ** 2).sum(axis=2)))

    # The grid: whole-numbered nodes, stretched by sinh so that they reach far into the tails.

    def _unbounded(self, nodes):
        return self._centre + self._width * 2 * np.sinh(nodes * self.step / 2)

    def _values(self, nodes):
        return self._natural(self._unbounded(nodes))[0]

    def _natural(self, t):
        """Return the hyperparameters by row, and the log Jacobian. The sds divide by "unit"."""
        h, log_jacobian = {}, np.zeros(len(t))
        for (row, limits), column in zip(self.ranges.items(), t.T):
            h[row], change = _constrain(column, *limits)
            log_jacobian += change
        return self._with_unit(h, len(t)), log_jacobian

    def _largest_ratio(self, h):
        ratios = [h[row] / h["unit"] / scale for row, scale in self.scales.items()]
        return np.max([np.zeros(len(h["unit"])), *ratios], axis=0)

    def _computable(self, t):
        with np.errstate(all="ignore"):
            h = self._natural(t)[0]
            fine = (self._largest_ratio(h) < LARGEST_RATIO) & np.isfinite(self._log_prior(h))
            fine &= np.abs(np.log(self._noise_sd(h, self.rows))).max(axis=1) < 100
        return fine & (np.abs(h.get("ar1", 0)) < 1 - 1e-11)

    def _batches(self, array):
        return np.array_split(array, min(len(array), 1 + len(array) * self.rows.n**2 // 200_000))

    def _evaluate(self, t):
        """Return the log joint density, σ²'s scale, and all variances whose mean is wanted."""
        results = []
        for batch in self._batches(t):
            h, log_jacobian = self._natural(batch)
            log_evidence, scale2, variances = self._solve(h)
            sds = [scale2 * (h[row] / h["unit"]) ** 2 for row in self.scales]
            sds += [scale2 * np.exp(np.clip(-2 * self._rise(h), -70, 70))] * bool(self.rows.unequal)
            log_joint = log_evidence + self._log_prior(h) + log_jacobian
            results.append((log_joint, scale2, np.column_stack([variances, scale2, *sds])))
        return [np.concatenate(each) for each in zip(*results)]

    def _centre_grid(self):
        """Find a mode, and the posterior's width along each axis there."""
        d = len(self.ranges)
        self._centre, self._width = np.zeros(d), np.ones(d)
        if not d:
            return
        size = np.std(self.y) * np.sqrt(np.median(self.rows.weights))
        for j, (row, (_, high)) in enumerate(self.ranges.items()):
            if high == np.inf and (row == "sigma" or row in self.scales):
                unit = 1 if self._closed else self.sigma or size
                self._centre[j] = np.log(unit * self.scales.get(row, 1))
            for name, v in self.rows.unequal.items():
                if row == f"log_sigma({name})":
                    self._width[j] = 1 / np.abs(v - np.mean(v) * (not self._stated_at_zero)).max()

        def cost(z):
            t = (self._centre + self._width * z)[None]
            return -self._evaluate(t)[0][0] if self._computable(t)[0] else np.inf

        simplex = np.vstack([np.zeros(d), np.eye(d)])
        options = {"initial_simplex": simplex, "xatol": 1e-2, "fatol": 1e-3}
        mode = optimize.minimize(cost, np.zeros(d), method="Nelder-Mead", options=options).x
        # Widths with the other axes held fixed: the grid must resolve a slanted ridge too.
        bend = [(cost(mode + e) - 2 * cost(mode) + cost(mode - e)) / 1e-4 for e in np.eye(d) / 100]
        self._centre = self._centre + self._width * mode
        self._width = self._width / np.sqrt(np.maximum(bend, 2.0))

    def _fill_grid(self):
        """Spread from the axes through the mode until no node adds to the mass or a variance."""
        d = len(self.ranges)
        moves = np.vstack([np.eye(d, dtype=int), -np.eye(d, dtype=int)])
        peak, _, usual = self._evaluate(self._centre[None])
        reach = range(int(8 / self.step))
        front = {(0,) * d} | {tuple(k * move) for move in moves for k in reach}
        seen, found = set(), []
        while front:
            seen |= front
            nodes = np.array(sorted(front), dtype=int).reshape(len(front), d)
            nodes = nodes[self._computable(self._unbounded(nodes))]
            if not len(nodes):
                break
            log_joint, scale2, variances = self._evaluate(self._unbounded(nodes))
            log_weight = log_joint + np.log(np.cosh(nodes * self.step / 2)).sum(axis=1)
            found.append((nodes, log_weight, scale2))
            worth = log_weight - peak + np.log(np.maximum((variances / usual).max(axis=1), 1))
            alive = nodes[worth > np.log(self._negligible)]
            front = {tuple(node) for move in moves for node in (alive + move).tolist()} - seen
        nodes, log_weight, scale2 = (np.concatenate(each) for each in zip(*found))
        total = special.logsumexp(log_weight)
        self.log_marginal = float(total + np.log(self._width * self.step).sum())
        kept = log_weight > total - 150
        self.nodes, self.scale2 = nodes[kept], scale2[kept]
        self.weights = np.exp(log_weight[kept] - total)
        self.far = self._largest_ratio(self._values(self.nodes)) > LARGEST_RATIO / 1000

    def _mixture(self, new, noisy):
        results = [self._solve(self._values(b), new, noisy) for b in self._batches(self.nodes)]
        loc, scale = (np.concatenate(each) for each in zip(*results))
        return Mixture(self.weights, self.far, self.df, loc, scale)

    def _derived_quantiles(self, row, levels):
        """Cut each node's cell into slices across the axis that moves the row most."""
        is_cor = row.startswith("cor(")
        with_sigma = self._times_sigma(row)

        def unbounded(nodes):
            value = self._derived(self._values(nodes))[row]
            return np.arctanh(value.clip(-1 + 1e-16, 1 - 1e-16)) if is_cor else np.log(value)

        units = np.eye(len(self.ranges), dtype=int)
        moved = [
            self.weights @ abs(unbounded(self.nodes + e) - unbounded(self.nodes)) for e in units
        ]
        along, edges = units[np.argmax(moved)], np.linspace(-0.5, 0.5, 17)
        mass = np.exp(self._between(np.log(self.weights), along, (edges[1:] + edges[:-1]) / 2))
        values = np.array([unbounded(self.nodes + edge * along) for edge in edges])
        offsets, shares = np.zeros(1), np.ones(1)
        if with_sigma:
            values += self._between(np.log(self.scale2) / 2, along, edges)
            shape = self.df / 2
            z = np.linspace(*np.log(stats.gamma.ppf([1e-12, 1 - 1e-12], shape) / shape), 200)
            offsets, shares = -z / 2, special.softmax(shape * (z - np.exp(z)))
        # Each slice spreads its mass evenly between the row's values at its two faces.
        low, width = np.minimum(values[1:], values[:-1]), abs(np.diff(values, axis=0)) + 1e-8
        ends, height = np.append(low, low + width), mass / width
        order = np.argsort(ends)
        ends, density = ends[order], np.append(height, -height)[order].cumsum()
        cdf = np.append(0, np.cumsum(density[:-1] * np.diff(ends))) / mass.sum()
        found = [
            _root(lambda x, q=q: shares @ np.interp(x - offsets, ends, cdf) - q) for q in levels
        ]
        return np.tanh(found) if is_cor else np.exp(found)

    def _between(self, values, along, places):
        """Interpolate values at some places beside each node, through its four neighbours."""
        at, reach = self.nodes - self.nodes.min(axis=0) + 2, np.arange(-2, 3)
        box = np.full(at.max(axis=0) + 3, np.nan)
        box[tuple(at.T)] = values
        near = np.array([box[tuple((at + k * along).T)] for k in reach])
        curve = np.vander(places, 5) @ np.linalg.solve(np.vander(reach), near)
        # At the grid's edge there is no mass to speak of, and a polynomial may swing wildly.
        return np.where(np.isnan(curve), values, np.minimum(curve, near.max(axis=0) + 1))

    @cached_property
    def _log_sigma_table(self):
        """Return a fine grid of log σ, and each node's probabilities on it."""
        shape, centres = self.df / 2, np.log(self.scale2) / 2
        likely = centres[self.weights > 1e-12]
        reach = -np.log(stats.gamma.ppf([1 - 1e-12, 1e-12], shape) / shape) / 2
        spacing = min(0.25 / np.sqrt(shape), self._width.min() / 2, 0.1)
        grid = np.arange(likely.min() + reach[0], likely.max() + reach[1], spacing)
        z = 2 * (centres[:, None] - grid)
        return grid, special.softmax(shape * (z - np.exp(z)), axis=1)


def _constrain(t, low, high):
    """Map the real line onto (low, high). Also return the log Jacobian."""
    if np.isfinite(low) and np.isfinite(high):
        change = np.log(high - low) + special.log_expit(t) + special.log_expit(-t)
        return low + (high - low) * special.expit(t), change
    if np.isfinite(low):
        return low + np.exp(t), t
    return (high - np.exp(-t), -t) if np.isfinite(high) else (t, 0 * t)


def _moment(weights, far, values):
    """Return a mean over nodes: infinite if the grid's far end still adds to it."""
    total = weights @ values
    return np.where((weights * far) @ values > 0.01 * np.abs(total), np.inf, total)


def _root(increasing):
    reach = 1.0
    while increasing(-reach) > 0 or increasing(reach) < 0:
        reach *= 2
    return optimize.brentq(increasing, -reach, reach, xtol=1e-11)


def _whiten(L, B):
    return np.array([linalg.blas.dtrsm(1.0, a.T, b, trans_a=1) for a, b in zip(L, B)])


def _log_det(triangles):
    return np.log(np.abs(np.diagonal(triangles, axis1=1, axis2=2))).sum(axis=1)
