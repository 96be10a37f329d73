"""Type II tests of whole terms, read off the posterior."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import linalg, stats

from conjugate_lm.base.errors import InputError, warn
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.effects.contour import inverse_roots, outside_contour
from conjugate_lm.engines.conjugate.solution import ConjugateSolution, require_conjugate
from conjugate_lm.engines.integrated.posterior import joint_components
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.fitting.fit import Fit, require_fit
from conjugate_lm.fitting.fitted import design_of, solution_of
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.terms import Term
from conjugate_lm.linalg.rank import find_dependence
from conjugate_lm.linalg.triangular import triangularise

# Takes orthonormal columns in the space where the posterior is white. Returns F and p_contour.
Test = Callable[[Array], tuple[float, float]]
_COMPARE = "Compare fits with and without the term, using clm.compare."


def anova(fit: Fit) -> pd.DataFrame:
    """Ask of each term whether it adds to the terms that do not contain it.

    These are type II tests, so they do not depend on how factors are coded. Under the reference
    prior they equal the classical ones.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    DataFrame of shape (terms, 3)
        df is the number of dimensions tested, and F the squared distance of zero from the
        posterior's centre, for each of them. p_contour is the posterior mass outside the density
        contour through zero. A smooth gets NaN, with a warning that says why.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("body_mass_g ~ species * sex", clm.datasets.load("penguins"))
    >>> clm.anova(fit)["F"].round(1).to_dict()
    {'species': 749.0, 'sex': 387.5, 'species:sex': 8.8}
    """
    design, solution = design_of(require_fit(fit)), solution_of(fit)
    if isinstance(solution, IntegratedSolution):
        root, test = _of_mixture(solution)
        smooths = {smooth.linear_term: smooth for smooth in solution.model.smooths}
    else:
        (root, test), smooths = _of_belief(require_conjugate(solution, "anova")), {}
    rows = {}
    for term in design.predictors.terms:
        if smooth := smooths.get(term.name):
            warn(
                f"{smooth.name} has no p_contour: its prior has a spike at a straight line, so its "
                f"density there says little about the data. {_COMPARE}"
            )
            rows[smooth.name] = 1 + smooth.width, math.nan, math.nan
        elif term.factors and (directions := _directions(design, term, root)).size:
            rows[term.name] = directions.shape[1], *test(directions)
            if math.isnan(rows[term.name][2]):
                warn(
                    f"{term.name} has no p_contour: its posterior is too far from one peak for "
                    f"the mass to be found to within 0.01. {_COMPARE}"
                )
    index = pd.Index(list(rows), name="term")
    return pd.DataFrame(list(rows.values()), index, ["df", "F", "p_contour"])


def _of_belief(solution: ConjugateSolution) -> tuple[Array, Test]:
    state = solution.state
    noise, centre = state.noise, state.factor.raw()[:-1, -1]

    def test(directions: Array) -> tuple[float, float]:
        q, distance = directions.shape[1], np.sum((centre @ directions / noise.scale) ** 2)
        if math.isinf(noise.df):
            return distance / q, stats.chi2.sf(distance, q)
        return distance / q, stats.f.sf(distance / q, q, noise.df)

    return state.gaussian.root, test


def _of_mixture(solution: IntegratedSolution) -> tuple[Array, Test]:
    """Whiten by the components' mean precision, which is finite even where a variance is not."""
    if solution.model.ridge:
        raise InputError(
            "anova does not apply under the ridge prior, which has a spike where the slopes are "
            f"zero, so that the density there says little about the data. {_COMPARE}"
        )
    # Multiplied by the data's factor, the coefficients have covariances that are safe to invert.
    factor = _regular_root(solution.design)
    weights, df, loc, shape = joint_components(solution.system, solution.integral, factor)
    roots = inverse_roots(shape) * np.sqrt(weights)[:, None, None]
    white = np.linalg.qr(roots.reshape(-1, len(factor)), mode="r")

    def test(directions: Array) -> tuple[float, float]:
        rows = directions.T @ white
        centres = loc @ rows.T
        mass = outside_contour(weights, df, centres, rows @ shape @ rows.T)
        return np.mean((weights @ centres) ** 2), mass

    return white @ factor, test


def _directions(design: Design, term: Term, root: Array) -> Array:
    """Return an orthonormal basis of what a term adds, where `root` makes the posterior white."""
    side = design.whole.predictors
    others = [other for other in side.terms if not term.key <= other.key]
    before = root @ _span(design, others)
    both = np.hstack([before, root @ _columns(design, [term])])
    free = find_dependence(triangularise(both)).free
    return np.linalg.qr(both[:, free])[0][:, free[: before.shape[1]].sum() :]


def _span(design: Design, terms: list[Term]) -> Array:
    """Return columns that span the coefficients of the model with only these terms."""
    own, alone = _columns(design, terms), design.whole.predictors.part(terms, recoded=True)
    if len(alone.names) == own.shape[1]:
        return own
    # They had left some of their columns to a term that is now gone, as b does in 0 + a + b.
    _regular_root(design)
    q, r = np.linalg.qr(design.X)
    return linalg.solve_triangular(r, q.T @ alone.encode(design.frame, training=True))


def _columns(design: Design, terms: list[Term]) -> Array:
    """Return, for each column of some terms, the fit's coefficients that give that column."""
    side = design.whole.predictors
    folding = design.aliasing.folding if design.aliasing else np.eye(len(side.names))
    return folding[:, [column for term in terms for column in side.positions.get(term.name, [])]]


def _regular_root(design: Design) -> Array:
    root = design.root
    if not (free := find_dependence(root).free).all():
        names = np.array(design.predictors.names)[~free]
        raise InputError(
            f"anova cannot tell these terms apart, because the columns {listing(names)} depend on "
            "earlier ones. Drop them, or add rows."
        )
    return root
