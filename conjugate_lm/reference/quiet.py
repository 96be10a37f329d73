"""Using PyMC on one thread at a time, without its advice about its own installation."""

import contextlib
import logging
import threading
import warnings
from collections.abc import Iterator

# The compiled models, PyTensor's compiler and the logging switch belong to the whole process.
_TURN = threading.RLock()
_ADVISERS = r"pymc|pytensor|nutpie|numba|arviz|conjugate_lm\.(reference|checks|grading)"


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Wait for PyMC to be free, then hide its warnings, and logs below errors.

    The checks report sampling trouble themselves.
    """
    with _TURN, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=_ADVISERS)
        previous = logging.root.manager.disable
        logging.disable(max(previous, logging.WARNING))
        try:
            yield
        finally:
            logging.disable(previous)
