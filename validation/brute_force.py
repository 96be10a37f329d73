"""A fit's summary again, from its density at each point but with none of its quadrature.

Tempered particles find the mass. Up to three hyperparameters then get a fine grid, shifted and
turned at random. More get scrambled Sobol points, from a mixture that is fitted to the particles.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import special, stats
from scipy.stats import qmc
from sklearn.mixture import GaussianMixture

from conjugate_lm.base.inputs import Array
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.integrate import Integral
from conjugate_lm.engines.quadrature.nodes import Nodes

_PARTICLES, _POINTS, _COMPONENTS, _DF = 3000, 2**12, 14, 5
_SPACINGS = {1: 1e-4, 2: 0.06, 3: 0.26}
_WINDOWS = {1: 0.01, 2: 0.2}  # In normal scores about an end.


def errors(
    solution: IntegratedSolution, summary: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield how far the mean, sd, lower and upper of each row lie from one replicate's.

    Each has shape (rows, 4), in the rows' own units. There is no end of replicates.
    """
    system, rule = solution.system, solution.integral.rule
    # The fit's own nodes only add to the particles, so that neither search's miss is shared.
    particles = np.vstack(
        [_tempered(system, rng), rule.nodes.points[_influential(solution.integral, rng)]]
    )
    centre, d = particles.mean(axis=0), particles.shape[1]
    root = np.linalg.cholesky(np.cov(particles.T).reshape(d, d))
    whitened = np.linalg.solve(root, (particles - centre).T).T
    for white, log_volume in _grids(d, rng) if d in _SPACINGS else _samples(whitened, rng):
        nodes = system.integrand(centre + white @ root.T)
        with np.errstate(all="ignore"):
            weights = special.softmax(nodes.log_density + log_volume)
            # A window's bias then shows in the spread of the replicates.
            window = _WINDOWS.get(d, 0.45) * 3 ** -rng.random()
            replicate = _errors(system, nodes, weights, summary, window)
        yield replicate


def _influential(integral: Integral, rng: np.random.Generator) -> np.ndarray:
    """Draw nodes by their share of each quantity's variance, which a minor mode can carry."""
    rule = integral.rule
    shares = rule.weights[:, None] * rule.nodes.squares(rule.weights @ rule.nodes.mean)
    shares = shares[:, shares.any(axis=0) & (integral.survey.moments == 2)]
    chances = (shares / shares.sum(axis=0)).mean(axis=1)
    return rng.choice(len(chances), _PARTICLES, p=chances)


def _grids(d: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yield points, which thin out to 33 sds away, and the log of the volume of each."""
    ticks = np.arange(-7, 7, spacing := _SPACINGS[d])
    cube = np.stack(np.meshgrid(*[ticks] * d), axis=-1).reshape(-1, d)
    while True:
        shifted = cube + spacing * rng.random(d)
        turn = np.linalg.qr(rng.normal(size=(d, d)))[0]
        bent = shifted[np.linalg.norm(shifted, axis=1) < 7] @ turn / 2
        yield 2 * np.sinh(bent), np.log(np.cosh(bent)).sum(axis=1)


def _tempered(system: System, rng: np.random.Generator) -> Array:
    """Move particles from a wide normal to the posterior, by sequential Monte Carlo."""
    wide = stats.multivariate_normal(system.start()[0].mean(axis=0), 4.0**2)

    def gain(points: Array) -> Array:
        return system.integrand(points).log_density - wide.logpdf(points)

    points, power = wide.rvs(_PARTICLES, rng).reshape(_PARTICLES, -1), 0.0
    gains = gain(points)
    while power < 1:
        step, relative = 1 - power, np.nan_to_num(gains - gains.max(), neginf=-1e300)
        enough = np.isfinite(gains).sum() / 2
        while 1 / ((weights := special.softmax(step * relative)) ** 2).sum() < enough:
            step *= 0.7
        power, kept = power + step, rng.choice(_PARTICLES, _PARTICLES, p=weights)
        points, gains = points[kept], gains[kept]
        for share in (1, 0.5, 0.2, 0.5):
            moved = points + share * (rng.permutation(points) - rng.permutation(points))
            theirs = gain(moved)
            ratio = power * (theirs - gains) + wide.logpdf(moved) - wide.logpdf(points)
            taken = np.log(rng.random(_PARTICLES)) < ratio
            points[taken], gains[taken] = moved[taken], theirs[taken]
    return points


def _samples(particles: Array, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    d = particles.shape[1]
    with warnings.catch_warnings(action="ignore"):
        mixture = GaussianMixture(_COMPONENTS - 2, reg_covar=1e-3, random_state=0).fit(particles)
    # Two wide components reach the tails that carry the variances.
    means = [*mixture.means_, np.zeros(d), np.zeros(d)]
    shapes = [*mixture.covariances_, np.eye(d), 6 * np.eye(d)]
    while True:
        white = np.vstack([_student_points(*each, rng) for each in zip(means, shapes)])
        each = [stats.multivariate_t(*each, _DF).logpdf(white) for each in zip(means, shapes)]
        yield white, -special.logsumexp(each, axis=0)


def _student_points(mean: Array, shape: Array, rng: np.random.Generator) -> Array:
    uniform = qmc.Sobol(len(mean) + 1, rng=rng).random(_POINTS) + 2.0**-31
    radius = np.sqrt(_DF / 2 / special.gammaincinv(_DF / 2, uniform[:, :1]))
    return mean + radius * special.ndtri(uniform[:, 1:]) @ np.linalg.cholesky(shape).T


def _errors(system: System, nodes: Nodes, weights: Array, summary: Array, window: float) -> Array:
    kept = weights > 1e-40
    nodes, weights, model, df = nodes.take(kept), weights[kept], system.model, system.df
    log_sigma = np.log(nodes.mean[:, -1])
    if system.sigma_is_far:
        log_sigma -= model.log_growth(model.values(nodes.points))
    count = len(model.hyperparameters) - bool(model.prior.sigma)
    # Each row is a value at each point, times σ over its scale if that has finite df.
    values = [*nodes.mean[:, system.p :].T[:count], np.exp(log_sigma)]
    dfs = [*np.where(system.model.is_ratio, df, np.inf)[:count], df]
    rows = [
        _of_coefficient(nodes.mean[:, j], np.sqrt(nodes.variance[:, j]), weights, df, summary[j])
        for j in range(system.p)
    ]
    for own, own_df, row in zip(values, dfs, summary[system.p :]):
        rows.append(_of_value(own, weights, own_df, row, window))
    if system.sigma_is_far:
        # Its values can lie beyond float64, so its ends are found in logs.
        scores, shares = special.roots_hermitenorm(9 if np.isfinite(df) else 1)
        ratios = stats.gamma.ppf(special.ndtr(scores), df / 2) * 2 / df if len(scores) > 1 else [1]
        logs = np.add.outer(log_sigma, -np.log(ratios) / 2).ravel()
        ends = _ends(logs, np.outer(weights, shares / shares.sum()).ravel(), window)
        rows[-1][2:] = summary[-1, 2:] - np.exp(ends)
    return np.array(rows)


def _of_coefficient(loc: Array, scale: Array, weights: Array, df: float, stated: Array) -> list:
    family = stats.t(df) if np.isfinite(df) else stats.norm()
    mean = weights @ loc
    sd = np.sqrt(weights @ ((loc - mean) ** 2 + scale**2 * family.var()))
    z = (stated[2:, None] - loc) / scale
    ends = (family.cdf(z) @ weights - [0.025, 0.975]) / ((family.pdf(z) / scale) @ weights)
    return [stated[0] - mean, stated[1] - sd, *ends]


def _ends(values: Array, weights: Array, window: float) -> Array:
    """Fit a parabola to the quantiles near each end, which evens out the points' steps."""
    order, offsets = np.argsort(values), np.linspace(-window, window, 201)
    below = np.cumsum(weights[order]) - weights[order] / 2
    scores = offsets[:, None] + special.ndtri([0.025, 0.975])
    quantiles = np.interp(special.ndtr(scores), below, values[order])
    return np.polyfit(offsets, quantiles, 2, w=np.cos(offsets / window * np.pi / 2))[-1]


def _of_value(values: Array, weights: Array, df: float, stated: Array, window: float) -> list:
    if np.isinf(df):
        mean = weights @ values
        sd = np.sqrt(weights @ (values - mean) ** 2)
        if values.min() > 0:
            ends = np.exp(_ends(np.log(values), weights, window))
        else:
            ends = _ends(values, weights, window)
        return list(stated - [mean, sd, *ends])
    squared = stats.invgamma(df / 2, scale=df / 2)
    mean = weights @ values * np.sqrt(df / 2) / special.poch(df / 2 - 0.5, 0.5)
    sd = np.sqrt(weights @ values**2 * squared.mean() - mean**2)
    z = (stated[2:, None] / values) ** 2
    density = np.nan_to_num(2 * z * squared.pdf(z)) @ weights / stated[2:]
    ends = (squared.cdf(z) @ weights - [0.025, 0.975]) / density
    return [stated[0] - mean, stated[1] - sd, *ends]
