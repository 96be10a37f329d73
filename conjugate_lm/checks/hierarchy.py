"""From a fit with hyperparameters to a hierarchy for the PyMC reference.

The reference is given the columns as written, levels and times, and the priors as the user stated
them. It works out the centring, the default scales, the g-prior and the splines for itself.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from conjugate_lm.base.errors import InputError
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.formula import syntax
from conjugate_lm.formula.encoding import Encoding
from conjugate_lm.models.recipes import GPrior, RidgePrior
from conjugate_lm.reference.hierarchical import spline
from conjugate_lm.reference.hierarchical.statement import GroupEffects, Hierarchy, Source
from conjugate_lm.reference.problem import CoefPrior, Problem

_MOST_ENTRIES = 20_000_000  # Of the rows × effects matrix from which the g-prior is worked out.


def hierarchy_of(solution: IntegratedSolution, base: Problem) -> Hierarchy:
    """Add the parts that the formula, the errors and the prior ask for."""
    design, recipe = solution.design, solution.origin.recipe
    terms, predictors = design.terms, design.predictors
    blocks = {}
    for term in terms.smooths:
        x = design.X[:, predictors.positions[term.x.name][0]]
        blocks[f"s({term.x.name})"] = spline.bends(x, term.knots)
    unequal = {}
    if design.spread:
        columns = design.spread.encode(design.frame, training=True)
        unequal = dict(zip(design.spread.names[1:], columns.T[1:]))
    places, g = solution.system.places, None
    if isinstance(recipe, GPrior):
        g, base = recipe.g or len(base.y), replace(base, coef=CoefPrior.flat(base.X.shape[1]))

    # The summary calls the noise "(sigma)" if a coefficient has that name. PyMC keeps "sigma".
    reserved = "sigma", "sigma2", "ar1"
    renamed = {name: f"`{name}`" for name in reserved if name in predictors.names}
    renamed |= {f"({name})": name for name in renamed}
    stated: Mapping[str, Any] = solution.prior if isinstance(solution.prior, Mapping) else {}
    model = Hierarchy(
        base,
        [renamed.get(name, name) for name in predictors.names],
        [_group_term(solution, *each) for each in zip(terms.groups, design.effects)],
        blocks,
        ridge=isinstance(solution.prior, RidgePrior),
        unequal=unequal,
        times=places.step if places else None,
        series=places.series if places else None,
        priors={renamed.get(row, row): prior for row, prior in stated.items()},
        g=g,
        se=design.from_se,
        sources=_sources(predictors),
    )
    if g and len(base.y) * (effects := sum(model.linear_sizes[1:])) > _MOST_ENTRIES:
        raise InputError(
            f"The PyMC reference works out the g-prior from a dense matrix, and {len(base.y):,} "
            f"rows by {effects:,} effects are too many. Use fewer groups, or another prior."
        )
    return model


def _group_term(
    solution: IntegratedSolution, term: syntax.GroupTerm, encoding: Encoding
) -> GroupEffects:
    labels = next(g.labels for g in solution.model.groupings if g.by.key == term.by.key)
    index, _ = labels.codes(solution.design.frame)
    Z = encoding.encode(solution.design.frame, training=True)
    sources = _sources(encoding)
    return GroupEffects(
        labels.name, encoding.names, Z, index, labels.levels, term.correlated, sources
    )


def _sources(encoding: Encoding) -> list[Source]:
    return [_source(term, encoding) for term in encoding.terms if term.name in encoding.positions]


def _source(term: syntax.Term, encoding: Encoding) -> Source:
    positions = encoding.positions[term.name]
    reads = frozenset(column for factor in term.factors for column in factor.columns)
    match term.factors:
        case ():
            return Source(positions, reads, "intercept")
        case (factor,) if encoding.variables[factor.name].levels is not None:
            return Source(positions, reads, "factor")
        case (factor,) if factor.plain:
            return Source(positions, reads, "column")
    return Source(positions, reads, "other")
