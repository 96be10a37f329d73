"""A belief tightening as rows arrive."""

import bisect
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from conjugate_lm.base import InputError, inputs
from conjugate_lm.beliefs import Belief, state_of
from conjugate_lm.display.plot import _canvas as canvas
from conjugate_lm.display.plot._predictions import draw_bands, label_axes
from conjugate_lm.distributions import single
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.fitting.profiles import Profile
from conjugate_lm.model import design_of, solution_of


def updating(
    fit: Fit,
    x: str | None = None,
    *,
    names: Sequence[str] | None = None,
    steps: Sequence[int] | None = None,
    prob: float = 0.95,
) -> np.ndarray:
    """Draw the belief after more and more rows: coefficients above, data below.

    Rows come in the order of the data. If that leaves the belief improper until late, as when they
    are sorted by group, the default steps take them in a fixed shuffle, and the figure says so.
    Other predictors are handled as in `predictive`.

    Parameters
    ----------
    fit : Fit
    x : str, optional
        As in `predictive`.
    names : list of one or two str, optional
        The coefficients to show. The first two by default.
    steps : list of int, optional
        Numbers of rows. By default four, from about the fewest that make the belief proper.
    prob : float, default 0.95
        Probability of the outer region and of the bands.

    Returns
    -------
    array of Axes of shape (2, len(steps))
    """
    design, solution = design_of(fit), solution_of(fit)
    solution.beliefs("plot.updating")
    profile = Profile(solution, x)
    known = [name for name in fit.names if name not in design.undetermined]
    shown = canvas.chosen(known[:2] if names is None else names, known)
    if len(shown) > 2:
        raise InputError(f"names has {len(shown)} coefficients. Give one or two.")
    rows = np.arange(fit.n)
    is_shuffled = steps is None and _fewest(fit, rows) > max(fit.n / 2 - 3, 2 * len(fit.names))
    if is_shuffled:
        rows = np.random.default_rng(0).permutation(rows)
    wanted = _default_steps(fit, rows) if steps is None else np.ravel(steps)
    counts = [inputs.count("steps", n, 0) for n in wanted]
    beliefs = [_after(fit, rows[:n]) for n in counts]
    if not counts or max(counts) > fit.n or not all(belief.is_proper for belief in beliefs):
        raise InputError(
            f"steps is {counts}. Give numbers of rows from {_fewest(fit, rows)}, the fewest that "
            f"make the belief proper, to {fit.n}. Rows that are sorted by group need a shuffle."
        )
    axes = canvas.grid(2 * len(counts), len(counts), sharex="row", sharey="row").reshape(2, -1)
    columns = list(map(fit.names.index, shown))
    at, y = profile.positions, profile.adjusted()
    for n, belief, above, below in zip(counts, beliefs, *axes):
        _draw_region(above, belief, columns, prob)
        above.set_xlabel(canvas.label(shown[0], 30))
        above.set_title(f"after {n:,} row{'s' * (n > 1)}" if n else "prior", fontsize="medium")
        bands = profile.bands(solution.for_rows(design.take(rows[:n])), profile.curves[0], prob)
        draw_bands(below, profile, *bands, canvas.BLUE)
        below.plot(at[rows[:n]], y[rows[:n]], ".", color="black", markersize=4)
        label_axes(below, profile, design.response.names[0], 25)
        below.set_ylabel(below.get_ylabel() if below is axes[1, 0] else "")
    axes[0, 0].set_ylabel(canvas.label(shown[1], 25) if len(shown) > 1 else "density")
    notes = [profile.sentence, "The data are adjusted to match."] if profile.sentence else []
    if notes := notes + ["The rows are shuffled."] * is_shuffled:
        note = canvas.label(" ".join(notes), 30 * len(counts), 8)
        axes[0, 0].figure.supxlabel(note, fontsize="medium")
    if reach := np.ptp(y):
        axes[1, 0].set_ylim(y.min() - reach / 2, y.max() + reach / 2)
    return axes


def _after(fit: Fit, rows: np.ndarray) -> Belief:
    return fit.prior.update(fit.X[rows], fit.y[rows], design_of(fit).precisions[rows])


def _fewest(fit: Fit, rows: np.ndarray) -> int:
    return bisect.bisect(range(fit.n), False, key=lambda n: _after(fit, rows[:n]).is_proper)


def _default_steps(fit: Fit, rows: np.ndarray) -> list[int]:
    if fit.prior.is_proper:
        return sorted({0, *np.geomspace(1, fit.n, 3).round().astype(int).tolist()})
    # The very first proper beliefs have tails so heavy that they would dwarf the rest.
    first = min(_fewest(fit, rows) + 3, fit.n)
    return sorted(set(np.geomspace(first, fit.n, 4).round().astype(int).tolist()))


def _draw_region(ax: Axes, belief: Belief, columns: list[int], prob: float) -> None:
    state = state_of(belief)
    if len(columns) == 1:
        only = single(state.linear(np.eye(belief.p)[columns]))
        values = only.ppf(np.linspace(0.002, 0.998, 500))
        ax.plot(values, only.pdf(values), color=canvas.BLUE)
        return
    for level in (prob, 0.5):
        ax.fill(*state.ellipse(columns, level).T, color=canvas.BLUE, alpha=0.3)
    ax.plot(*belief.mu[columns], "+", color="black")
