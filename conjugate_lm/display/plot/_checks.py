"""Plots of predictive checks, calibration and the cross-check."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from conjugate_lm.base import Array, InputError, Seed
from conjugate_lm.checks.cross_check import CrossCheck
from conjugate_lm.criticism.curves import (
    calibration_curve,
    distribution_steps,
    frequencies,
    uniform_pit,
)
from conjugate_lm.criticism.leave_one_out import LeaveOneOut, loo
from conjugate_lm.criticism.predictive_check import PredictiveCheck, largest_residual
from conjugate_lm.display.plot import _canvas as canvas
from conjugate_lm.fitting import tables
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.fitting.fitted import Fitted, replicate
from conjugate_lm.model import design_of, solution_of

_LARGEST_BAR = 30


def ppc(
    subject: PredictiveCheck | Fitted,
    *,
    stage: str = "posterior",
    draws: int = 40,
    rng: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the result of `clm.ppc`, or a fit's data among data sets simulated from it.

    Counts of up to 30 are drawn by the number of rows that have each.

    Parameters
    ----------
    subject : PredictiveCheck, Fit or the result of `clm.average`
    stage, draws, rng
        For a fit: as in `clm.ppc`, with 40 draws by default.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if isinstance(subject, PredictiveCheck):
        return _draw_check(subject, canvas.panel(ax))
    design, model = design_of(subject), solution_of(subject).model
    drawn = replicate(solution_of(subject), draws, design, rng, stage)
    ax, data_sets = canvas.panel(ax), np.vstack([design.y, drawn.y])
    if model.is_discrete and design.y.max() <= _LARGEST_BAR:
        _draw_frequencies(ax, data_sets)
    else:
        _draw_steps(ax, data_sets, has_long_tails=bool(model.family) and stage == "posterior")
    ax.set_xlabel(canvas.label(design.response.names[0]))
    ax.set_title(f"{stage.capitalize()} predictive data sets", fontsize="medium")
    ax.legend(frameon=False)
    return ax


def _draw_frequencies(ax: Axes, data_sets: Array) -> None:
    rows = frequencies(data_sets, _LARGEST_BAR + 10)
    counts, across = np.arange(rows.shape[1]), np.linspace(-0.3, 0.3, len(rows) - 1)[:, None]
    ax.bar(counts, rows[0], 0.8, color="#dddddd", edgecolor="black", label="observed")
    x, y = (counts + across).ravel(), rows[1:].ravel()
    ax.plot(x, y, ".", color=canvas.BLUE, alpha=0.5, ms=3, label="simulated")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylabel("rows")


def _draw_steps(ax: Axes, data_sets: Array, has_long_tails: bool) -> None:
    curves, shares = distribution_steps(data_sets)
    simulated = ax.step(curves[:, 1:], shares, where="post", color=canvas.BLUE, alpha=0.25, lw=0.8)
    simulated[0].set_label("simulated")
    ax.step(curves[:, 0], shares, where="post", color="black", lw=1.8, label="observed")
    ax.set_ylabel("share of rows at or below")
    if has_long_tails and (reach := np.ptp(data_sets[0]) / 2):
        # One far draw would squeeze the data into a line.
        ax.set_xlim(*np.clip(ax.get_xlim(), curves[0, 0] - reach, curves[-1, 0] + reach))


def _draw_check(check: PredictiveCheck, ax: Axes) -> Axes:
    name = canvas.label(check.name)
    if isinstance(check.observed, float):
        shown = check.replicated[np.isfinite(check.replicated)]
        ax.hist(shown, 40, color=canvas.BLUE, alpha=0.6, label="simulated")
        ax.axvline(check.observed, color="black", lw=2, label="observed")
        ax.set(xlabel=name, ylabel="draws")
    else:
        ax.plot(check.observed, check.replicated, ".", color=canvas.BLUE, alpha=0.3, markersize=3)
        middle = float(np.median(check.replicated))
        ax.axline((middle, middle), slope=1, color="black", label="equal")
        ax.set(xlabel=f"{name}, observed", ylabel=f"{name}, simulated")
    title = f"{check.stage.capitalize()} check: P(simulated ≥ observed) = {check.p_value:.3f}"
    if check.name == largest_residual.__name__:
        title += "\nThis looks only for outliers: see clm.diagnose"
    ax.set_title(title, fontsize="medium")
    ax.legend(frameon=False)
    return ax


def calibration(subject: Fit | LeaveOneOut, *, ax: Axes | None = None) -> Axes:
    """Draw how far the leave-one-out PIT values are from uniform.

    A count's is placed at random within its own probability, with a fixed seed.

    Parameters
    ----------
    subject : Fit or the result of `clm.loo`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    result = subject if isinstance(subject, LeaveOneOut) else loo(subject)
    level, excess, reach = calibration_curve(uniform_pit(result.pointwise))
    ax = canvas.panel(ax)
    band = "95% range at each point, if calibrated"
    ax.fill_between(level, -reach, reach, color=canvas.GREY, alpha=0.2, lw=0, label=band)
    ax.plot(level, excess, color=canvas.BLUE, label="this fit")
    ax.axhline(0, color=canvas.GREY, lw=0.8)
    kind = "randomised " * bool(result.pointwise.attrs.get("is_discrete"))
    ax.set(xlabel=f"{kind}leave-one-out PIT", ylabel="share of rows below, minus expected")
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def cross_check(
    report: CrossCheck, names: str | Sequence[str] | None = None, *, ax: Axes | None = None
) -> np.ndarray:
    """Draw the exact densities over histograms of PyMC's draws.

    Parameters
    ----------
    report : the result of `clm.cross_check`
    names : str or list of str, optional
        The parameters to show; all by default.
    ax : Axes, optional
        For one parameter.

    Returns
    -------
    array of Axes of shape (len(names),)
    """
    if not isinstance(report, CrossCheck) or report.trace is None:
        raise InputError(
            "report holds no draws. Give the result of clm.cross_check with mcmc=True."
        )
    sampled = report.trace["posterior"]
    coefficients = sampled["coefficient"].to_numpy().tolist()
    known = tables.uncertain_rows(report.posterior, coefficients)
    draws = np.dstack([sampled[name] for name in sampled.data_vars])
    shown = canvas.chosen(names, known)
    axes = canvas.panels(len(shown), ax)
    for name, each in zip(shown, axes):
        exact = tables.marginal(report.posterior, coefficients, name)
        values = draws[..., known.index(name)]
        ends = [*exact.ppf([0.002, 0.998]), *np.quantile(values, [0.002, 0.998])]
        x = np.linspace(min(ends), max(ends), 281)
        heights = np.histogram(values, x[::7])[0] / values.size / (x[7] - x[0])
        each.stairs(heights, x[::7], fill=True, color=canvas.ORANGE, alpha=0.5, label="PyMC draws")
        each.plot(x, exact.pdf(x), color=canvas.BLUE, label="exact")
        each.set(xlabel=canvas.label(name, 30), yticks=[])
    canvas.legend(axes)
    return axes
