"""Plots of which terms matter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from conjugate_lm.base import InputError
from conjugate_lm.display.plot import _canvas as canvas


def inclusion(average: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each term's posterior probability of being in the model.

    Parameters
    ----------
    average : the result of `clm.average`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not hasattr(average, "inclusion"):
        raise InputError(f"average is a {type(average).__name__}. Give the result of clm.average.")
    shares = average.inclusion.sort_values(ascending=False, kind="stable")
    ax = canvas.rows_panel(ax, list(shares.index))
    ax.barh(range(len(shares)), shares, 0.65, color=canvas.BLUE)
    ax.axvline(0.5, color=canvas.GREY, lw=0.8, ls="--")
    ax.set(xlim=(0, 1), xlabel="posterior inclusion probability")
    return ax


def path(
    subject: Any, coefs: Any = None, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw slopes against the penalty. The seven that grow largest are named.

    Parameters
    ----------
    subject : fitted LARS or LassoLARS, tuple, or array of shape (m,)
        An estimator, what a path function returns, or the alphas that go with `coefs`.
    coefs : array of shape (p, m), optional
    names : list of p str, optional
        By default the columns of the frame that the estimator was fitted to.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if hasattr(subject, "coef_path_"):
        names = getattr(subject, "feature_names_in_", None) if names is None else names
        subject, coefs = subject.alphas_, subject.coef_path_
    elif coefs is None and isinstance(subject, tuple):
        subject, coefs = subject[0], subject[-1]
    if np.ndim(coefs) != 2 or np.shape(subject) != np.shape(coefs)[1:]:
        raise InputError(
            "Give a fitted LARS or LassoLARS, or what lasso_path or lars_path returns."
        )
    names = [f"x{j}" for j in range(len(coefs))] if names is None else list(names)
    if len(names) != len(coefs):
        raise InputError(
            f"names has {len(names)} entries. Give one for each of {len(coefs)} slopes."
        )
    ax, alphas, coefs = canvas.panel(ax), np.asarray(subject), np.asarray(coefs)
    order, named = np.argsort(-np.abs(coefs).max(axis=1), kind="stable"), len(canvas.COLOURS)
    ax.plot(alphas, coefs[order[named:]].T, color=canvas.GREY, lw=0.6, alpha=0.5)
    handles = [
        ax.plot(alphas, coefs[j], color=colour, marker=marker, markevery=[-1])[0]
        for j, colour, marker in zip(order, canvas.COLOURS, canvas.MARKERS)
    ]
    labels = [canvas.label(names[j], 24) for j in order[:named]]
    ax.legend(handles, labels, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    # A path that reaches 0 is made of straight pieces, which only a linear axis shows truly.
    ax.set(xscale="log" if alphas.all() else "linear", xlabel="alpha (penalty)", ylabel="slope")
    ax.xaxis.set_inverted(True)
    return ax
