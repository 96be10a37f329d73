"""Standardised slopes that share one learnt sd."""

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula.design import Design
from conjugate_lm.models.parts.centring import standardising
from conjugate_lm.models.parts.part import Hyperparameter, Part, typical_noise


class Ridge(Part):
    """The slopes are ``basis @ z``, and the standardised slopes z are independent normals."""

    def __init__(self, design: Design) -> None:
        encoding, X = design.predictors, design.X
        if not encoding.has_intercept or not X[:, 1:].size:
            raise InputError(
                "priors.ridge needs an intercept and at least one slope. Take '0 +' or '- 1' out "
                "of the formula, or add a predictor."
            )
        # Whether an empty cell makes an interaction's column constant depends on the baselines.
        alone = [term.name for term in encoding.terms if len(term.factors) == 1]
        columns = [at for name in alone for at in encoding.positions.get(name, [])]
        if names := [encoding.names[at] for at in columns if not np.ptp(X[:, at])]:
            raise InputError(f"{listing(names)} cannot be standardised: it is constant. Drop it.")
        self.basis = standardising(encoding, X)[1:, 1:]
        # Standardised columns have the mean square of a row of ones.
        ones = np.ones((1, len(self.basis)))
        self.hyperparameters = [Hyperparameter.sd("sd(slopes)", ones, typical_noise(design))]

    def precision(self, values: Array) -> Array:
        """Return the standardised slopes' prior precisions, of shape (nodes, slopes)."""
        return np.repeat(values**-2.0, len(self.basis), axis=1)

    def require_distinct_rows(self, design: Design) -> None:
        """Raise if the slopes can fit every row, so that a repeated one shows a noise of zero."""
        rows = pd.DataFrame(np.column_stack([design.X, design.y]))
        repeats = rows.duplicated().to_numpy()
        distinct = design.X[~repeats]
        if repeats.any() and len(distinct) <= distinct.shape[1]:
            standardised = (distinct - distinct[0])[:, 1:] @ self.basis
            if np.linalg.matrix_rank(standardised) == len(distinct) - 1:
                raise InputError(
                    f"The rows labelled {listing(design.frame.index[repeats])} repeat earlier ones "
                    "exactly. With this many columns only repeats can show the noise, and these "
                    "say that there is none. Drop the repeats.",
                    "Or give the noise sd as sigma=.",
                    "Or give the noise sd with --sigma.",
                )
