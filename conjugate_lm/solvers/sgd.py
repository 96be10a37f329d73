"""Stochastic gradient descent: step sizes, epochs and stopping."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjugate_lm.base import Array, InputError
from conjugate_lm.solvers.sgd_kernel import (
    HINGE,
    SQUARED,
    Settings,
    epoch,
    loss_and_slope,
    loss_at_zero,
)

SCHEDULES = ("constant", "optimal", "invscaling", "adaptive")


class Schedule(NamedTuple):
    """How large the steps are, and when to stop. `tol` None runs every epoch."""

    kind: str
    alpha: float
    eta0: float
    power_t: float
    shuffle: bool
    max_iter: int
    tol: float | None
    patience: int


@dataclass
class Learner:
    """One linear function, and what is needed to go on training it."""

    coef: Array
    # The l1 shrinkage that each slope has had, and the most that any could have had.
    l1_applied: Array
    l1_cumulative: float = 0.0
    intercept: float = 0.0
    steps: int = 0
    # The total loss that predicting 0 would have had, over all steps.
    null_loss: float = 0.0

    @classmethod
    def blank(cls, p: int) -> "Learner":
        return cls(np.zeros(p), np.zeros(p))


class Training(NamedTuple):
    epochs: int
    converged: bool


def train(
    learner: Learner,
    X: Any,
    y: Array,
    weights: Array | None,
    settings: Settings,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Training:
    """Improve `learner` in place, until `patience` epochs in a row gain too little.

    `weights` multiply the rows' losses, and should average about 1.
    """
    n, p = X.shape
    if sparse.issparse(X):
        rows = X.data, X.indices, X.indptr
    else:
        rows = X.ravel(), None, p * np.arange(n + 1)
    baseline = loss_at_zero(settings, y, weights) / n
    order, best, stalled = np.arange(n), np.inf, 0
    for epochs in range(1, schedule.max_iter + 1):
        if schedule.shuffle:
            rng.shuffle(order)
        loss, learner.intercept, learner.l1_cumulative = epoch(
            *rows,
            order,
            y[order],
            None if weights is None else weights[order],
            _rates(schedule, settings, learner.steps, n),
            settings,
            learner.coef,
            learner.l1_applied,
            learner.intercept,
            learner.l1_cumulative,
        )
        learner.steps += n
        learner.null_loss += n * baseline
        objective = loss / n + _penalty(settings, learner.coef)
        if _diverged(learner, settings, objective):
            raise InputError(
                f"SGD diverged in epoch {epochs}. Scale the columns, lower eta0, or leave alpha "
                "and eta0 at their defaults, which follow the data's units."
            )
        if schedule.tol is None:
            continue

        wanted = schedule.tol * _unit_of_tol(settings, objective, baseline)
        stalled = stalled + 1 if objective > best - wanted else 0
        best = min(best, objective)
        if stalled < schedule.patience:
            continue
        if schedule.kind == "adaptive" and schedule.eta0 > 1e-6:
            schedule, stalled = schedule._replace(eta0=schedule.eta0 / 5), 0
        # Large early steps make the objective erratic: no reason to stop far from the goal.
        elif schedule.kind == "adaptive" or objective <= 2 * baseline:
            return Training(epochs, True)
    return Training(schedule.max_iter, False)


def _penalty(settings: Settings, coef: Array) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return settings.l1 * np.abs(coef).sum() + settings.l2 * (coef**2).sum() / 2


def _diverged(learner: Learner, settings: Settings, objective: float) -> bool:
    # One small batch may have targets near 0, so the whole stream sets the scale.
    exploded = settings.loss == SQUARED and objective > 1e8 * learner.null_loss / learner.steps
    return exploded or not np.isfinite(objective + learner.intercept)


def _unit_of_tol(settings: Settings, objective: float, baseline: float) -> float:
    """Return what `tol` is a share of.

    A regression's objective is in the units of y, and a fixed `tol` could be most of it. The
    floor ends a fit without noise, whose objective falls by the same share for ever.
    """
    if settings.loss >= HINGE:
        return 1.0
    return min(1.0, max(objective, 1e-6 * baseline)) or 1.0


def _rates(schedule: Schedule, settings: Settings, done: int, n: int) -> Array:
    if schedule.kind in ("constant", "adaptive"):
        return np.full(n, schedule.eta0)
    steps = np.arange(done, done + n, dtype=float)
    if schedule.kind == "invscaling":
        return schedule.eta0 * (steps + 1) ** -schedule.power_t
    # Bottou's rule, 1 / (alpha·t), with a first step that suits slopes of typical size.
    typical = schedule.alpha**-0.25
    slope = loss_and_slope(settings.loss, settings.epsilon, -typical, 1.0)[1]
    first = typical / max(1.0, abs(slope))
    return 1 / (schedule.alpha * steps + 1 / first)
