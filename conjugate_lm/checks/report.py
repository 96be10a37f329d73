"""What every check returns."""

from dataclasses import dataclass

from conjugate_lm.base.presentation import Displayed

PASSED, FAILED, INCONCLUSIVE = "passed", "failed", "inconclusive"


@dataclass(frozen=True, repr=False, eq=False)
class Report(Displayed):
    """The outcome of a check. It is true only if the check passed.

    Attributes
    ----------
    status : {"passed", "failed", "inconclusive"}
    diagnosis : str
        What was found, in words.
    """

    status: str
    diagnosis: str

    @property
    def passed(self) -> bool:
        """Whether the check passed. An inconclusive one did not."""
        return self.status == PASSED

    def assert_passed(self) -> None:
        """Raise an AssertionError that holds the whole report, unless the check passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed


def worst(*statuses: str) -> str:
    """Combine several lines of evidence."""
    return max(statuses, key=[PASSED, INCONCLUSIVE, FAILED].index)
