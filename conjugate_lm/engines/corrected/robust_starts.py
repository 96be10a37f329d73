"""Where else to look for modes, when heavy tails let different rows be the outliers."""

from collections.abc import Iterator

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected.target import Target

_STARTS, _STEPS, _MOST_MODES = 96, 25, 5
_MOST_WORK = 2e6  # Of rows × columns², in a step from each start.
_NEGLIGIBLE = 25.0


def robust_starts(target: Target, theta: Array) -> Iterator[tuple[Array, Array]]:
    """Yield θ and the rows' weights at the best local fits of the unpenalised columns.

    Each begins as the line through a few rows, chosen at random with a fixed seed.
    """
    family, observed, p = target.family, target.outcomes.observed, target.unpenalised
    rng, own = np.random.default_rng(0), target.model.values(theta)
    rows = int(np.clip(_MOST_WORK / p**2, 4 * p, 1000))
    some = observed.take(rng.permutation(len(observed.y))[:rows])
    X = target.in_basis(some.rows, some.y).dense[:, :p]
    y, size, count = some.y[:, None], some.size[:, None], some.repeats[:, None]
    *df, sigma = np.repeat(target.root_and_shape(own)[1], _STARTS, axis=1)
    df, is_free = [np.minimum(each, 3.0) for each in df], bool(target.model.prior.sigma)
    # The other rows' slight weight settles whatever the chosen few leave open.
    weight = np.where(rng.random((len(y), _STARTS)).argsort(axis=0) < p, 1.0, 1e-4) * size**2
    for step in range(_STEPS):
        weighted = X.T * (weight * count).T[:, None]
        gram = weighted @ X
        gram += np.eye(p) * 1e-12 * np.trace(gram, axis1=1, axis2=2)[:, None, None]
        coef = np.linalg.solve(gram, weighted @ y)[..., 0].T
        error = y - X @ coef
        if is_free and not step:
            sigma = np.median(np.abs(error * size), axis=0).clip(1e-8 * sigma)
        score, weight = family.derivatives(y, size, y - error, [*df, sigma])
        if is_free:
            sigma = sigma * np.sqrt((count * score * error).sum(axis=0) / count.sum()).clip(0.5)
    heights = family.log_kernel(y, size, y - error, [*df, sigma]) - np.log(sigma)
    heights = np.nan_to_num((count * heights).sum(axis=0), nan=-np.inf)
    order = np.argsort(-heights)
    kept: list[int] = []
    for at in order[heights[order] > heights.max() - _NEGLIGIBLE]:
        apart = (count * weight[:, [at]] * (error[:, kept] - error[:, [at]]) ** 2).sum(axis=0)
        if len(kept) < _MOST_MODES and (apart > 4).all():
            kept.append(at)
    eta = target.in_basis(observed.rows, observed.y).dense[:, :p] @ coef[:, kept]
    for line, at in zip(eta.T, kept):
        moved, shape = theta.copy(), [each[at] for each in (*df, sigma)]
        if family.hyperparameters:
            # The other mode matters most where the tails are heaviest.
            moved[0, -1 - is_free] -= 2.5
        if is_free:
            within = target.model.hyperparameters[-1].range
            moved[0, -1] = within.coordinate_within(np.array(sigma[at])).clip(-700, 700)
        yield moved, family.derivatives(observed.y, observed.size, line, shape)[1]
