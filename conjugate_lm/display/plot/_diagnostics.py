"""The pictures that go with `diagnose`."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from scipy import special, stats

from conjugate_lm.base import Array
from conjugate_lm.criticism.adequacy.checked_fit import Axis
from conjugate_lm.criticism.adequacy.quantile_residuals import StandIn
from conjugate_lm.criticism.diagnostics import examine
from conjugate_lm.display.plot import _canvas as canvas
from conjugate_lm.fitting.fit import Fit

_MOST_POINTS, _MOST_BINS, _MOST_TICKS = 2000, 20, 12
_DENSITY = LinearSegmentedColormap.from_list("density", ["#b5d6ea", canvas.BLUE])
_SCORE = "standardised residual"


def diagnostics(fit: Fit, order: Any = None) -> np.ndarray:
    """Draw the residuals in each way that `clm.diagnose` checks them.

    A flagged curvature or spread is drawn along whatever shows it best. Above 2,000 rows, shading
    by the log of the count stands for the points.

    Parameters
    ----------
    fit : Fit
    order : str, Series or array_like, optional
        As in `clm.diagnose`.

    Returns
    -------
    array of Axes of shape (4,), or (6,) for counts
        One for each row of the table of `clm.diagnose`, in its order.
    """
    result, checked, sequence, findings = examine(fit, order)
    usable, scores, flagged = checked.usable, checked.scores, result.table["flagged"]
    rows = len(findings) // 2
    axes = plt.subplots(rows, 2, figsize=(8.5, 3.4 * rows), layout="constrained")[1].ravel()
    of, score = dict(zip(findings, axes)), "quantile residual" if checked.family else _SCORE

    def along(check: str) -> Axis:
        axis = (findings[check].axis if flagged[check] else None) or checked.fitted
        if (weights := checked.design.weights) is not None and not np.ptp(axis.values):
            axis = Axis("log weight", np.log(weights))
        return axis._replace(values=axis.values[usable])

    _scatter(of["curvature"], along("curvature"), scores[usable], score, expected=0)
    sizes = np.abs(scores[usable])
    _scatter(of["spread"], along("spread"), sizes, f"size of {score}", expected=sizes.mean())
    # A family fixes the size of its residuals, so there they keep it.
    sized = checked.stand_in.noise if checked.stand_in and checked.is_discrete else scores
    # Among counts, the largest residual is partly chance, so only the note names rows.
    name_farthest = flagged["tails"] and not checked.is_discrete
    _quantiles(of["tails"], sized[usable], checked.design.frame.index[usable], name_farthest)
    of["tails"].set_ylabel(score)
    if checked.stand_in and "zeros" in of:
        _counts(of["dispersion"], of["zeros"], checked.stand_in, checked.design.y)
    pairs = usable[sequence.earlier] & usable[sequence.later]
    before = Axis(f"the one before, along {sequence.name}", scores[sequence.earlier[pairs]])
    _scatter(of["serial"], before, scores[sequence.later[pairs]], score, expected=0)

    for ax, (name, finding) in zip(axes, findings.items()):
        chance = "p < 0.001" if finding.p_value < 0.001 else f"p = {finding.p_value:.3f}"
        verdict = "not checked" if math.isnan(finding.p_value) else chance
        style: Any = {"color": canvas.ORANGE, "fontweight": "bold"} if flagged[name] else {}
        ax.set_title(f"{name}: {'flagged, ' * bool(style)}{verdict}", fontsize="medium", **style)
        ax.spines[["top", "right"]].set_visible(False)
    canvas.legend(axes)
    return axes


def _counts(dispersion: Axes, zeros: Axes, stand_in: StandIn, y: Array) -> None:
    bars = int(np.clip(math.sqrt(len(y)), 6, 40))
    dispersion.hist(stand_in.noise, bars, density=True, color=canvas.BLUE, alpha=0.6)
    x = np.linspace(-4, 4, 161)
    dispersion.plot(x, stats.norm.pdf(x), color=canvas.GREY, ls="--", lw=1)
    dispersion.set(xlabel="quantile residual", ylabel="density")

    simulated, seen = (stand_in.drawn.y == 0).sum(axis=1), (y == 0).sum()
    step = 1 + np.ptp(simulated) // _MOST_BINS
    edges = np.arange(simulated.min(), simulated.max() + step + 1, step) - 0.5
    zeros.hist(simulated, edges.tolist(), color=canvas.GREY, alpha=0.5, rwidth=0.9)
    zeros.axvline(seen, color=canvas.BLUE, lw=2, label="observed zeros")
    zeros.set_xlim(right=max(zeros.get_xlim()[1], 4.5))
    zeros.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    zeros.set(xlabel="rows with a count of 0", ylabel="simulated data sets")


def _scatter(ax: Axes, axis: Axis, y: Array, name: str, expected: float) -> None:
    x = shown = axis.values
    if axis.levels is not None:
        # Steps of the golden ratio spread each level's rows evenly.
        shown = x + 0.5 * (np.arange(len(x)) * 0.618034 % 1 - 0.5)
    if len(x) > _MOST_POINTS:
        ax.hexbin(shown, y, gridsize=45, bins="log", mincnt=1, cmap=_DENSITY, linewidths=0.2)
    else:
        ax.plot(shown, y, ".", color=canvas.BLUE, alpha=0.8 if len(x) < 200 else 0.35)
    ax.axhline(expected, color=canvas.GREY, ls="--", lw=1, label="expected")
    if axis.levels is None:
        count = int(np.clip(math.sqrt(len(x)) / 1.5, 4, _MOST_BINS))
        bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x) if len(x) else x
    else:
        bins = x
        if len(axis.levels) <= _MOST_TICKS:
            labels = [canvas.label(level, 12) for level in axis.levels]
            ax.set_xticks(range(len(labels)), labels, rotation=90 * (len("".join(labels)) > 36))
    means = pd.DataFrame({"x": x, "y": y}).groupby(bins).mean()
    line = "-" if axis.levels is None else ""
    ax.plot(means["x"], means["y"], f"s{line}", color="black", ms=3, lw=1.2, label="local average")
    ax.set(xlabel=canvas.label(axis.name, 45), ylabel=name)


def _quantiles(ax: Axes, scores: Array, labels: pd.Index, name_farthest: bool) -> None:
    n, order = len(scores), np.argsort(scores)
    # Every row near either end is drawn, and enough between to make a line.
    from_end = np.geomspace(1, (n + 1) // 2, _MOST_POINTS // 4).round().astype(int)
    ranks = np.unique(np.r_[from_end, n + 1 - from_end]) if n > _MOST_POINTS else 1 + np.arange(n)
    low, normal, high = special.ndtri(
        stats.beta.ppf([[0.025], [0.5], [0.975]], ranks, n + 1 - ranks)
    )
    band = "95% range at each point"
    ax.fill_between(normal, low, high, color=canvas.GREY, alpha=0.2, lw=0, label=band)
    ax.plot(normal, scores[order[ranks - 1]], ".", color=canvas.BLUE)
    ax.plot(normal, normal, color=canvas.GREY, ls="--", lw=1)
    if name_farthest:
        end = 0 if -scores[order[0]] > scores[order[-1]] else -1
        text, place = (
            canvas.label(f"row {labels[order[end]]}", 30),
            (normal[end], scores[order[end]]),
        )
        offset, side = ((-5, 0), "right") if end else ((5, 0), "left")
        ax.annotate(text, place, offset, textcoords="offset points", ha=side, va="center")
    ax.set_xlabel("normal quantile")
