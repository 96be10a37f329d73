"""One line of the suite's table."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """`status` is "passed", "failed" or "inconclusive"."""

    name: str
    status: str
    detail: str


def judged(name: str, passed: bool, detail: str) -> Outcome:
    return Outcome(name, "passed" if passed else "failed", detail)
