"""A model as stated: its parts, and the prior on the coefficients and on σ."""

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.beliefs.noise import Noise
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.limits import MAX_HYPERPARAMETERS
from conjugate_lm.formula.terms import GroupTerm
from conjugate_lm.models.parts.groups import Grouping
from conjugate_lm.models.parts.part import Hyperparameter, Part
from conjugate_lm.models.parts.ridge import Ridge
from conjugate_lm.models.parts.serial import Serial, bridge
from conjugate_lm.models.parts.sigma import FreeSigma
from conjugate_lm.models.parts.smooth import Smooth
from conjugate_lm.models.parts.unequal import Unequal


class CoefficientPrior(NamedTuple):
    """``root @ (b - mean)`` is standard normal: times σ, unless it is `in_data_units`.

    `log_volume` normalises it. b is flat in `flat` directions: along the `flat_columns`, or along
    combinations if that is None. With `g`, the slopes have Zellner's prior at each node.
    """

    root: Array
    mean: Array
    log_volume: float
    flat: int
    flat_columns: np.ndarray | None
    in_data_units: bool = False
    g: float | None = None

    @classmethod
    def flat_in(cls, columns: np.ndarray) -> "CoefficientPrior":
        """Return a prior that is flat in these columns, and leaves the others to the parts."""
        return cls(np.zeros((0, len(columns))), np.zeros(len(columns)), 0.0, columns.sum(), columns)


@dataclass(frozen=True)
class Model:
    """The priors' scales come from the rows that it is built for."""

    groupings: list[Grouping]
    smooths: list[Smooth]
    ridge: Ridge | None
    unequal: Unequal | None
    serial: Serial | None
    coefficients: CoefficientPrior
    noise: Noise
    from_se: bool
    free_sigma: FreeSigma | None = None

    @classmethod
    def of(
        cls, design: Design, coefficients: CoefficientPrior, noise: Noise, ridge: bool
    ) -> "Model":
        """Build the parts that a design asks for, with their default priors."""
        terms = design.terms
        by_grouping: dict[frozenset[str], list[GroupTerm]] = {}
        for term in terms.groups:
            by_grouping.setdefault(term.by.key, []).append(term)
        smooths = {term.x.name: term for term in terms.smooths}
        for smooth in terms.smooths:
            if smooth.knots != smooths[smooth.x.name].knots:
                raise InputError(
                    f"The formula has s({smooth.x.name}) with two values of k. Keep one."
                )
        return cls(
            [Grouping(same, design) for same in by_grouping.values()],
            [Smooth(term, design) for term in smooths.values()],
            Ridge(design) if ridge else None,
            Unequal(design) if terms.spread else None,
            Serial(design) if terms.time else None,
            coefficients,
            noise,
            design.from_se,
        )

    @property
    def parts(self) -> list[Part]:
        """In the order of the summary's rows."""
        single = [self.ridge, self.serial, self.unequal, self.free_sigma]
        return [*self.groupings, *self.smooths, *(part for part in single if part is not None)]

    @property
    def states_sigma(self) -> bool:
        """Whether σ has a prior of the user's, in place of `noise`."""
        return self.free_sigma is not None and self.free_sigma.hyperparameters[0].stated

    @property
    def penalised(self) -> list[Ridge | Smooth]:
        """The parts that set the prior precision of dense columns, in those columns' order."""
        return [self.ridge, *self.smooths] if self.ridge else [*self.smooths]

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        return [each for part in self.parts for each in part.hyperparameters]

    def split(self, values: Array) -> dict[Part, Array]:
        """Cut values of shape (nodes, hyperparameters) into those of each part."""
        edges = np.cumsum([len(part.hyperparameters) for part in self.parts])
        return dict(zip(self.parts, np.split(values, edges[:-1], axis=1)))

    def placed(self, points: Array) -> tuple[Array, Array]:
        """Map the integrator's points to values, each in the units of its own prior.

        Also returns the log Jacobian.
        """

        def in_units(units: Array) -> tuple[Array, Array]:
            own = zip(self.parts, self.split(points).values(), self.split(units).values())
            values, log_slopes = zip(*(part.placed(x, unit) for part, x, unit in own))
            return np.hstack(values), np.hstack(log_slopes).sum(axis=1)

        values, log_jacobian = in_units(np.ones(points.shape))
        # The units hold σ, which does not depend on them.
        return (
            in_units(self._units(values)) if self._in_data_units.any() else (values, log_jacobian)
        )

    def values(self, points: Array) -> Array:
        return self.placed(points)[0]

    def log_growth(self, values: Array) -> Array:
        """Return the log of σ at the mean of the unequal terms over the summary's `sigma`."""
        if not self.unequal:
            return np.zeros(len(values))
        return self.unequal.log_growth(self.split(values)[self.unequal])

    @property
    def sigma_is_at_zero(self) -> bool:
        """Whether the user has spoken of σ where the unequal terms are zero."""
        return self.states_sigma or bool(self.noise.known_sd and not self.from_se)

    def sigma(self, values: Array) -> Array:
        """Return σ at the mean of any unequal terms; 1 where it is integrated in closed form."""
        sigma = (
            values[:, -1] if self.free_sigma else np.full(len(values), self.noise.known_sd or 1.0)
        )
        return sigma * np.exp(self.log_growth(values)) if self.sigma_is_at_zero else sigma

    @property
    def _in_data_units(self) -> np.ndarray:
        return np.array([each.is_sd and each.stated for each in self.hyperparameters])

    def _units(self, values: Array) -> Array:
        return np.where(self._in_data_units, self.sigma(values)[:, None], 1)

    def ratios(self, values: Array) -> dict[Part, Array]:
        """Return each part's values, with every sd as a ratio to σ."""
        return self.split(values / self._units(values))

    def reported(self, values: Array) -> Array:
        """Return the summary's rows at some values, with sds that are ratios left so."""
        return np.hstack([part.reported(own) for part, own in self.split(values).items()])

    def log_prior(self, values: Array) -> Array:
        """Return the log prior density of some values."""
        return np.sum([part.log_prior(own) for part, own in self.split(values).items()], axis=0)

    def noise_sd(self, values: dict[Part, Array], spread: Array) -> Array:
        """Return the factor on σ of rows with these columns of `spread`: (nodes or 1, rows)."""
        return (
            np.exp(values[self.unequal] @ spread.T) if self.unequal else np.ones((1, len(spread)))
        )

    def whitening(
        self, values: dict[Part, Array], gaps: Array, spread: Array, earlier_spread: Array
    ) -> list[Array]:
        """Return the factors on a row, and on any predecessor, that leave independent errors."""
        own = 1 / self.noise_sd(values, spread)
        if not self.serial:
            return [own]
        carried, _, sd = bridge(values[self.serial], gaps, np.full(1, np.inf))
        return [own / sd, -carried / sd / self.noise_sd(values, earlier_spread)]

    def for_other_rows(self, design: Design) -> "Model":
        """Return this model with the levels of other rows. The priors stay as they are."""
        groupings, serial = list(map(copy.copy, self.groupings)), copy.copy(self.serial)
        for grouping in groupings:
            grouping.relabel(design.frame)
        if serial:
            serial.relabel(design.frame)
        return replace(self, groupings=groupings, serial=serial)

    def require_usable(self, design: Design) -> None:
        """Raise if there are too many hyperparameters, or one that the rows cannot inform."""
        names = [each.name for each in self.hyperparameters]
        if len(names) > MAX_HYPERPARAMETERS:
            raise InputError(
                f"The model has {len(names)} hyperparameters, and the limit is {MAX_HYPERPARAMETERS}: "
                f"{listing(names)}. Drop terms, or write || for uncorrelated effects.",
                "Or fit a smaller model, and add the other terms in PyMC to the mean, 'mu', of "
                "clm.to_pymc(fit, likelihood=False).",
                "",
            )
        for grouping in [] if self.noise.known_sd else self.groupings:
            if len(grouping.labels) == len(design.y) and "Intercept" in grouping.effects:
                raise InputError(
                    f"The grouping {grouping.name} has one row for each level, so its effects "
                    "cannot be told from the noise.",
                    "Drop the term, or give each row's standard error as se=.",
                    "Drop the term, or give each row's standard error with --se.",
                )
        if self.ridge and not (self.noise.is_proper or self.states_sigma):
            self.ridge.require_distinct_rows(design)
        if self.unequal:
            self.unequal.require_large_groups(design)
