"""BlockRows to predict, and their mean and variance at any nodes."""

from typing import NamedTuple

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.state import relative_sd
from conjugate_lm.engines.integrated.system import Batch, System
from conjugate_lm.formula.design import NewRows
from conjugate_lm.linalg.blocks.rows import BlockRows, Combination
from conjugate_lm.models.parts import serial
from conjugate_lm.models.parts.groups import Grouping
from conjugate_lm.models.parts.part import Part


class Unseen(NamedTuple):
    """Effects of new levels: each row's `columns`, zero if it is known, and its level from 0."""

    grouping: Grouping
    level: np.ndarray
    columns: Array


class Predictands(NamedTuple):
    """BlockRows in a system's layout.

    `spread` and `sd` set their noise, unless only the line is wanted. With serial errors, they
    have `places`, and `neighbours` among the training rows.
    """

    system: System
    rows: BlockRows
    unseen: list[Unseen]
    spread: Array
    sd: Array
    places: serial.Places | None = None
    neighbours: serial.Neighbours | None = None

    @classmethod
    def of(cls, system: System, new: NewRows, with_noise: bool) -> "Predictands":
        model, frame, count = system.model, new.frame, len(new.X)
        training = frame is system.design.frame
        codes = {g: g.codes(frame, new.new_groups) for g in model.groupings}
        rows = system.rows(frame, new.X, np.zeros(count), codes, training)
        unseen = []
        for grouping, code in codes.items():
            if (level := code - len(grouping.labels)).max(initial=-1) >= 0:
                columns = grouping.centred_columns(frame, training) * (level >= 0)[:, None]
                unseen.append(Unseen(grouping, level.clip(0), columns))
        places = neighbours = None
        if model.serial and system.places:
            timed = frame[[]] if new.new_series else frame
            places = serial.apart_from(system.places, model.serial.places(timed, new.new_groups))
            neighbours = serial.neighbours(system.places, places)
        spread = np.zeros((count, system.spread.shape[1]))
        if model.unequal and (with_noise or (neighbours and np.isfinite(neighbours.gaps).any())):
            spread = model.unequal.columns(frame, training)
        return cls(
            system, rows, unseen, spread, relative_sd(new.weights, count), places, neighbours
        )

    @classmethod
    def left_out(cls, system: System) -> "Predictands":
        """The training rows, each given its neighbours. Their means are minus their residuals."""
        neighbours = serial.neighbours(system.places, system.places) if system.places else None
        sd = system.weights**-0.5
        return cls(system, system.training_rows, [], system.spread, sd, system.places, neighbours)

    @classmethod
    def effects(cls, system: System, grouping: Grouping) -> "Predictands":
        """One row for each level and effect of a grouping."""
        levels, k = len(grouping.labels), len(grouping.effects)
        count, none = levels * k, np.zeros((levels * k, 0))
        dense = np.zeros((count, len(system.basis.matrix)))
        level, entries = np.arange(count) // k, np.tile(grouping.basis, (levels, 1))
        if grouping is system.leading:
            rows = BlockRows(level, entries, none.astype(int), none, dense)
        else:
            leading = np.zeros((count, len(system.leading.effects) if system.leading else 0))
            columns = system.crossed[grouping] + k * level[:, None] + np.arange(k)
            rows = BlockRows(np.zeros(count, int), leading, columns, entries, dense)
        return cls(system, rows, [], np.zeros((count, system.spread.shape[1])), np.ones(count))

    @classmethod
    def of_dense(cls, system: System, dense: Array) -> "Predictands":
        """BlockRows with no group effects. Their `dense` columns are in the system's basis."""
        count, none = len(dense), dense[:, :0]
        leading = np.zeros((count, len(system.leading.effects) if system.leading else 0))
        rows = BlockRows(np.zeros(count, int), leading, none.astype(int), none, dense)
        return cls(system, rows, [], np.zeros((count, system.spread.shape[1])), np.ones(count))

    @property
    def size(self) -> int:
        return len(self.sd)

    @property
    def width(self) -> int:
        """About how many numbers each row takes at each node."""
        return (1 + self.rows.leading.shape[1]) * self.rows.dense.shape[1]

    def noise_sd(self, values: dict[Part, Array], at: np.ndarray | slice = slice(None)) -> Array:
        """Return what multiplies σ in each row's noise, apart from serial correlation."""
        return self.system.model.noise_sd(values, self.spread[at]) * self.sd[at]

    def neighbour_sd(self, values: dict[Part, Array], rows: np.ndarray) -> Array:
        """As `noise_sd`, for training rows."""
        system = self.system
        return system.model.noise_sd(values, system.spread[rows]) / np.sqrt(system.weights[rows])

    def moments(self, batch: Batch, at: np.ndarray | slice) -> tuple[Array, Array, Array]:
        """Return the line's mean and variance, and the noise variance, each (nodes, rows).

        Variances are in units of σ².
        """
        system, sd = self.system, self.noise_sd(batch.values, at)
        terms, factors, noise = [self.rows.take(at)], [np.ones((1, 1))], sd**2
        if system.model.serial and self.neighbours:
            *shares, left = serial.bridge(
                batch.values[system.model.serial], *self.neighbours.gaps[:, at]
            )
            noise = noise * left**2
            for rows, share in zip(self.neighbours.rows[:, at], shares):
                if share.any():
                    terms.append(system.training_rows.take(rows))
                    factors.append(-share * sd / self.neighbour_sd(batch.values, rows))
        mean, variance = batch.solved.project(Combination(terms, factors))
        for grouping, _, columns in self.unseen:
            variance += ((columns[at] @ grouping.root(batch.values[grouping])) ** 2).sum(axis=-1)
        return mean, variance.clip(0), np.broadcast_to(noise, mean.shape)
