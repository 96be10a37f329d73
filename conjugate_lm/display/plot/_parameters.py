"""Densities and intervals of the parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from conjugate_lm.base import Array, inputs
from conjugate_lm.base.presentation import format_table
from conjugate_lm.display.plot import _canvas as canvas
from conjugate_lm.fitting import tables
from conjugate_lm.fitting.fit import Fit, require_fit
from conjugate_lm.model import design_of, solution_of

_MOST_DENSITIES = 12


def posterior(
    fit: Fit,
    names: str | Sequence[str] | None = None,
    *,
    kind: str | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Any:
    """Draw each parameter's posterior over its prior, or a forest plot of intervals.

    Parameters
    ----------
    fit : Fit
    names : str or list of str, optional
        Rows of the summary to show. By default a forest draws the slopes, and writes out the rest.
    kind : {"density", "forest"}, optional
        Densities by default; a forest for more than 12 parameters, or for several on one `ax`.
    prob : float, default 0.95
        Probability of the intervals.
    ax : Axes, optional
        For a forest, or for one density.

    Returns
    -------
    Axes, or an array of them of shape (len(names),) for several densities

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"))
    >>> clm.plot.posterior(fit, "income").get_xlabel()
    'income'
    """
    solution = solution_of(require_fit(fit))
    rows = tables.uncertain_rows(solution, fit.names)
    known = [name for name in rows if name not in design_of(fit).undetermined]
    shown, tail = canvas.chosen(names, known), inputs.tail_probability(prob)
    kind = kind or ("forest" if len(shown) > (_MOST_DENSITIES if ax is None else 1) else "density")
    inputs.choice("kind", kind, ["density", "forest"])
    if kind == "forest":
        coefficients = [name for name in known if name in fit.names]
        slopes = [name for name in coefficients if name != "Intercept"] or coefficients or known
        ax = _forest(fit, slopes if names is None else shown, prob, ax)
        if names is None:
            _note_the_rest(ax, fit.summary(prob).loc[known].drop(slopes))
        return ax
    axes, no_curve = canvas.panels(len(shown), ax), "(an improper prior has no curve)"
    if not solution.model.is_conjugate:
        no_curve = "(no curve: improper prior, or no closed form)"
    for name, each in zip(shown, axes):
        before = solution.model.prior_marginal(fit.names, rows.index(name))
        _density(each, tables.marginal(solution, fit.names, name), before, prob, tail, no_curve)
        each.set(xlabel=canvas.label(name, 30), yticks=[])
    axes[0].set_ylabel("density")
    canvas.name_scale(axes, fit)
    canvas.legend(axes)
    return axes if len(shown) > 1 else axes[0]


def _density(ax: Axes, after: Any, before: Any, prob: float, tail: float, no_curve: str) -> None:
    inner = np.linspace(*after.ppf([tail, 1 - tail]))
    # Heavy tails would squeeze the bulk into a spike.
    bulk = after.ppf([min(tail, 0.025), 1 - min(tail, 0.025)])
    limits = bulk + np.ptp(bulk) * np.array([-0.4, 0.4])
    low, high = after.ppf([min(tail, 0.002), 1 - min(tail, 0.002)]).clip(*limits)
    x = np.linspace(low, high, 300)
    if before is None:
        ax.plot([], [], " ", label=no_curve)
    else:
        # Show the prior's bulk, as far as that leaves the posterior readable.
        ends = before.ppf(np.array([0.1, 0.9])).clip(
            low - 2 * (high - low), high + 2 * (high - low)
        )
        x = np.union1d(x, np.linspace(min(low, ends[0]), max(high, ends[1]), 300))
        ax.plot(x, before.pdf(x), "--", color=canvas.ORANGE, label="prior")
        _point_to(ax, before.ppf(np.array([0.5])).item(), x)
    ax.plot(x, after.pdf(x), color=canvas.BLUE, label="posterior")
    band = f"{100 * prob:g}% interval"
    ax.fill_between(inner, after.pdf(inner), color=canvas.BLUE, alpha=0.2, lw=0, label=band)
    ax.set_ylim(bottom=0)


def _point_to(ax: Axes, median: float, shown: Array) -> None:
    """Say where a prior lies, if that is off the axis."""
    if not shown[0] <= median <= shown[-1]:
        right, text = median > shown[-1], f"prior median {median:.3g}"
        style: dict[str, Any] = {"color": canvas.ORANGE, "ha": "right" if right else "left"}
        text = f"{text} →" if right else f"← {text}"
        ax.text(
            0.5 + (right - 0.5) * 0.97, 0.5, text, transform=ax.transAxes, size="small", **style
        )


def _forest(fit: Fit, names: list[str], prob: float, ax: Axes | None) -> Axes:
    ax, rows = canvas.rows_panel(ax, names), range(len(names))
    for level, width in (prob, 1.5), (0.5, 4):
        table = fit.summary(level).loc[names]
        ax.hlines(rows, table["lower"], table["upper"], color=canvas.BLUE, lw=width)
    ax.plot(table["mean"], rows, "o", color=canvas.BLUE, markerfacecolor="white", markersize=5)
    ax.axvline(0, color=canvas.GREY, lw=0.8, zorder=0)
    ax.set_xlabel(f"mean, with 50% and {100 * prob:g}% intervals")
    canvas.name_scale(np.array([ax]), fit)
    return ax


def _note_the_rest(ax: Axes, rest: pd.DataFrame) -> None:
    """Write out the rows whose size could flatten the others."""
    lines = [
        canvas.label(f"{name}: {row['mean']} ({row['lower']}, {row['upper']})", 70)
        for name, row in format_table(rest).iterrows()
    ]
    if lines:
        ax.set_title("\n".join(["Not drawn:", *lines]), fontsize="small", loc="left")
