"""python -m validation.benchmarks [NAME ...] [--growth] [--stream]"""

import argparse
import importlib.util
import sys
import time

import numpy as np
from threadpoolctl import threadpool_info

from validation.benchmarks import checks, glm, hierarchical, scale, tables
from validation.benchmarks.measure import peak_bytes, timed
from validation.benchmarks.races import ENTRIES, Entry

_MOST_ROUNDS, _FEWEST_ROUNDS, _BUDGET_SECONDS = 9, 3, 15


def race(entry: Entry) -> bool:
    """Print one row, and return whether the two answers agree."""
    ours, peer, tolerance, X, wanted, note = entry.build()
    (first, mine), (_, theirs) = timed(ours), timed(peer)
    theirs = theirs if wanted is None else wanted
    gap = np.abs(np.ravel(mine) - np.ravel(theirs)).max() / np.abs(theirs).max()
    rounds: list[list[float]] = []
    start = time.monotonic()
    while len(rounds) < (
        _MOST_ROUNDS if time.monotonic() - start < _BUDGET_SECONDS else _FEWEST_ROUNDS
    ):
        floor = np.nan if X is None else timed(lambda: X.T @ X)[0]
        rounds.append([timed(ours)[0], timed(peer)[0], floor])
    own, other, floor = np.median(rounds, axis=0)
    memory = np.nan if X is None else peak_bytes(ours) / X.nbytes
    ratio = other / own
    verdict = "aim met" if ratio >= entry.aim else "reached" if ratio >= entry.reach else "MISSED"
    row = (
        f"{entry.name:33}{entry.peer:17}{ratio:8.2f}×{round(entry.reach, 2):6g}"
        f"{round(entry.aim, 2):6g}  {verdict:8}"
        f"{1e3 * own:8.1f}{1e3 * other:13.1f}{1e3 * floor:7.1f}{1e3 * first:7.0f}"
        f"{memory:8.1%}{gap:8.0e}"
    )
    print(
        row.replace(" nan%", "    -").replace(" nan", "   -")
        + "  DISAGREE" * int(not gap <= tolerance),
        flush=True,
    )
    if note:
        print(f"    {note}", flush=True)
    return bool(gap <= tolerance)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validation.benchmarks")
    parser.add_argument("names", nargs="*", help="run only races whose name holds one of these")
    parser.add_argument(
        "--growth", action="store_true", help="time and memory at ten times the rows"
    )
    parser.add_argument("--stream", action="store_true", help="100 million rows on a Dask cluster")
    options = parser.parse_args()
    if options.growth or options.stream:
        return scale.growth() if options.growth else scale.stream()
    chosen = [
        e
        for e in [*ENTRIES, *tables.ENTRIES, *hierarchical.ENTRIES, *glm.entries()]
        if any(name in e.name for name in options.names or [""])
    ]
    if any(e.peer == "conjugate-models" for e in chosen) and not importlib.util.find_spec(
        "conjugate"
    ):
        parser.error("a peer is missing: use uv run --group peers python -m validation.benchmarks")
    blas = next(info for info in threadpool_info() if info["user_api"] == "blas")
    print(f"{blas['internal_api']} ({blas.get('architecture')}), {blas['num_threads']} threads.")
    print(
        "Median times in ms. first: our first call; memory: our peak over X; gap: between answers."
    )
    print(
        f"{'work':33}{'peer':17}{'ratio':>9}{'reach':>6}{'aim':>6}{'':10}"
        f"{'ours':>8}{'peer':>13}{'XᵀX':>7}{'first':>7}{'memory':>8}{'gap':>8}"
    )
    agreed = [race(entry) for entry in chosen]
    if any(name in "cross_check" for name in options.names or [""]):
        agreed.append(checks.main() == 0)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
