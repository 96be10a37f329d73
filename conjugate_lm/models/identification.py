"""What the rows can determine where the prior is flat."""

import numpy as np

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula.aliasing import Aliasing
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.terms import Term
from conjugate_lm.linalg.rank import find_dependence
from conjugate_lm.linalg.triangular import triangularise
from conjugate_lm.models.recipes import PROPER_PRIOR, require_determined


def without_aliased(design: Design, flat: np.ndarray) -> Design:
    """Leave out the `flat` columns that empty cells or nested factors make redundant.

    A formula cannot drop one column of a factor. A collinear number can go, so that is refused.
    """
    side = design.predictors
    of_numbers = np.zeros(len(flat), dtype=bool)
    for term in side.terms:
        of_numbers[side.positions.get(term.name, [])] = not any(_have_levels(design, term))
    if not flat[~of_numbers].any():
        return design
    aliasing = Aliasing.of(design.root, np.flatnonzero(flat))
    if aliasing.kept.all():
        return design
    require_determined(design, aliasing.kept | ~of_numbers)
    involved = aliasing.involved
    for term in reversed(side.terms):
        own = side.positions.get(term.name, [])
        if not all(_have_levels(design, term)) and involved[own].any():
            # It is judged against all terms but those that contain it, whatever their order.
            others = [side.positions.get(t.name, []) for t in side.terms if not term.key <= t.key]
            columns = np.concatenate([*others, own]).astype(int)
            kept = Aliasing.of(design.root, columns[flat[columns]]).kept
            if not (kept[own].all() if of_numbers[own].all() else kept[own].any()):
                raise InputError(
                    f"The posterior would be improper, because it is collinear: the term "
                    f"{term.name!r} depends on the others.",
                    f"Drop it, or give it a proper prior: {PROPER_PRIOR}.",
                    "Drop it.",
                )
    return design.without(aliasing)


def require_free_effects(design: Design, flat: np.ndarray) -> None:
    """Raise if the `flat` columns already give each level of a grouping its own effect.

    The rows then say nothing of how much those effects vary.
    """
    for term, encoding in zip(design.terms.groups, design.effects):
        labels, columns = design.labels(term.by), encoding.encode(design.frame, training=True)
        codes = labels.codes(design.frame)[0]
        fewest = min(np.count_nonzero(np.bincount(codes, z != 0)) for z in columns.T)
        if len(labels) < 2 or not 0 < fewest <= flat.sum() < len(design.y):
            continue
        # If effects of random sizes are spanned, so are all.
        effects = columns * np.random.default_rng(0).normal(size=len(labels))[codes, None]
        root = triangularise(np.hstack([design.X[:, flat], effects]))
        each = np.arange(columns.shape[1])
        for block in [each] if term.correlated else each[:, None]:
            own = _are_free(root[:, flat.sum() + block])
            free = _are_free(root[:, np.r_[: flat.sum(), flat.sum() + block]])[flat.sum() :]
            if (spanned := own & ~free).any():
                names = np.array(encoding.names)[block[spanned]]
                raise InputError(
                    f"The population-level terms already give each level of {labels.name} its own "
                    f"{listing(names)}, which leaves nothing for the group term to estimate. Drop "
                    f"the terms that tell those levels apart, or that effect from the group term: "
                    f"(0 + x | {labels.name}) has no intercept."
                )


def _have_levels(design: Design, term: Term) -> list[bool]:
    return [design.predictors.variables[f.name].levels is not None for f in term.factors]


def _are_free(columns: Array) -> np.ndarray:
    return find_dependence(triangularise(columns)).free
