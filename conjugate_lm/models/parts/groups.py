"""Group terms: effects for each level of a grouping, drawn from one normal population."""

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.terms import GroupTerm
from conjugate_lm.models.parts.covariance import Covariance
from conjugate_lm.models.parts.part import typical_noise


class Grouping(Covariance):
    """All the terms that share a grouping. Each level has one effect for each of `effects`."""

    def __init__(self, terms: list[GroupTerm], design: Design) -> None:
        self.by, self.labels = terms[0].by, design.labels(terms[0].by)
        self.name = self.labels.name
        self._encodings = [design.effects[design.terms.groups.index(term)] for term in terms]
        columns = self.columns(design.frame, training=True)
        self.effects = [name for encoding in self._encodings for name in encoding.names]
        if len(set(self.effects)) < len(self.effects):
            raise InputError(
                f"The effects {listing(self.effects)} by {self.name} hold one twice. A group term "
                f"has an intercept unless it starts with 0, as in (0 + x | {self.name})."
            )
        if len(self.labels) < 2:
            raise InputError(
                f"The grouping {self.name} has a single level in the rows used, which says nothing "
                "of how groups differ. Drop the term, or add other groups."
            )
        blocks = [(encoding, term.correlated) for encoding, term in zip(self._encodings, terms)]
        super().__init__(self.name, blocks, columns, typical_noise(design))

    def facts(self) -> list[str]:
        return [f"{len(self.labels):,} levels of {self.name}"]

    def relabel(self, frame: pd.DataFrame) -> None:
        """Take the levels from these rows."""
        self.labels = self.labels.within(frame)

    def columns(self, frame: pd.DataFrame, training: bool) -> Array:
        """Return the effects' columns, of shape (rows, effects)."""
        return np.hstack([encoding.encode(frame, training) for encoding in self._encodings])

    def codes(self, frame: pd.DataFrame, new_groups: bool) -> np.ndarray:
        """Number each row's level. New ones come after the known ones."""
        codes, unseen = self.labels.codes(frame)
        if unseen and not new_groups:
            raise InputError(
                f"The grouping {self.name} has the level {listing(unseen)}, which the fit never "
                f"saw. Its levels are {listing(self.labels.levels)}.",
                "Pass new_groups=True to draw its effects from the population of groups.",
                "Pass --new-groups to draw its effects from the population of groups.",
            )
        return codes

    def centred_columns(self, frame: pd.DataFrame, training: bool) -> Array:
        """Return the columns that `root` describes the effects of."""
        return self.columns(frame, training) @ self.basis
