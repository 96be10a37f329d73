"""The report that `verify` returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from conjugate_lm.base.presentation import Block
from conjugate_lm.checks.report import Report


@dataclass(frozen=True, repr=False, eq=False)
class Verification(Report):
    """The outcome of `verify`.

    Attributes
    ----------
    status, diagnosis, passed
        As in every report.
    wrong : set of str
        The outputs that are wrong.
    counterexample : str or None
        Code for the smallest failing problem, with the wanted and the given values.
    table : DataFrame of shape (outputs, 3)
        For each output: its verdict, on how many problems it is wrong, and its largest relative
        error. For draws, the last column is the largest error in Monte Carlo standard errors.
    missing : set of str
        The required outputs that were not returned.
    """

    wrong: set[str] = field(default_factory=set)
    counterexample: str | None = None
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    missing: set[str] = field(default_factory=set)

    def _blocks(self) -> list[Block]:
        example = ["The smallest counterexample found:", self.counterexample]
        blocks: list[Any] = [f"{self.status.upper()}: {self.diagnosis}"]
        blocks += [] if self.table.empty else [self.table]
        return blocks + (example if self.counterexample else [])


def paragraph(sentences: list[str]) -> str:
    """Put each sentence on a line. One that starts with a symbol or with code keeps its case."""
    words = ("a", "an", "at", "it", "its", "not", "required", "right", "the", "there", "your")
    return "\n".join(
        f"{text[0].upper()}{text[1:]}." if text.split()[0] in words else f"{text}."
        for text in sentences
    )
