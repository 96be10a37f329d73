"""What the estimators' warnings share."""

from sklearn.exceptions import ConvergenceWarning

from conjugate_lm.base import warn


def note_convergence(converged: bool, solver: str, remedy: str) -> bool:
    """Warn if a solver stopped at its limit, and return `converged`."""
    if not converged:
        message = f"{solver} stopped at its iteration limit without converging. {remedy}"
        warn(message, ConvergenceWarning)
    return converged
