"""A stopwatch and a memory gauge."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple


class Clocked(NamedTuple):
    """The result of work that keeps its own time, as in another process."""

    seconds: float
    result: Any


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds taken, and the result."""
    # BLAS threads spin for a while after a call, which would slow whoever runs next.
    time.sleep(0.25)
    start = time.perf_counter()
    result = work()
    return result if isinstance(result, Clocked) else (time.perf_counter() - start, result)


def peak_bytes(work: Callable[[], Any]) -> int:
    """Return the most memory that Python and numpy held at once, beyond what they held before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
