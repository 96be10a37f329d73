"""The error for bad input. Any other exception is a fault of the package."""

import inspect
import warnings


class InputError(ValueError):
    """Input that cannot be used: the cause, and what to do about it.

    `command_remedy` stands in for a `remedy` that only Python could follow.
    """

    def __init__(self, cause: str, remedy: str = "", command_remedy: str | None = None) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.cause, self.remedy = cause, remedy
        self.command_remedy = remedy if command_remedy is None else command_remedy

    @property
    def for_command(self) -> str:
        """The message for someone at the command line."""
        return f"{self.cause} {self.command_remedy}".rstrip()

    def within(self, place: str) -> "InputError":
        """Return this error with the place where it arose in front."""
        return InputError(f"{place}: {self.cause}", self.remedy, self.command_remedy)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("conjugate_lm."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
