"""python -m validation.benchmarks.checks: what `cross_check` costs, at first and afterwards."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

import conjugate_lm as clm
from validation.benchmarks.measure import timed
from validation.benchmarks.races import data

_ROWS, _FEWEST, _MOST = 300, 2, 16
_MOST_REPEATS = 3


def _check(p: int) -> float:
    """Return the seconds that checking a fit with p coefficients takes. The check must pass."""
    X, y = data(_ROWS, p - 1)
    fit = clm.lm("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y))
    seconds, report = timed(lambda: clm.cross_check(fit, rng=p))
    report.assert_passed()
    return seconds


def _each_size_twice() -> dict[int, tuple[float, float]]:
    return {p: (_check(p), _check(p)) for p in range(_FEWEST, _MOST + 1)}


def main() -> int:
    """Print the times. Fail if one more coefficient takes over three times a repeat."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as new_process:
        # The first process fills PyTensor's cache on disk, if nothing has before.
        new_process.submit(_check, _FEWEST).result()
        times = new_process.submit(_each_size_twice).result()
    worst = max(range(_FEWEST + 1, _MOST + 1), key=lambda p: times[p][0] / times[p][1])
    rows = {
        f"first in a new process, p = {_FEWEST}": times[_FEWEST],
        f"one more coefficient, at worst (p = {worst})": times[worst],
    }
    print(f"{f'cross_check on {_ROWS} rows':42}{'ms':>7}{'repeat':>8}{'ratio':>8}")
    for name, (first, repeat) in rows.items():
        print(f"{name:42}{1e3 * first:7.0f}{1e3 * repeat:8.0f}{first / repeat:7.1f}×")
    return int(times[worst][0] > _MOST_REPEATS * times[worst][1])


if __name__ == "__main__":
    sys.exit(main())
