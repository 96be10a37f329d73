"""How often `diagnose` flags a right model, and how often it finds a fault."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import signal, stats

import conjugate_lm as clm
from conjugate_lm.base.presentation import progress_bar
from validation.outcome import Outcome, judged

SIZES, FAULTS = (20, 100, 1000), ("curvature", "spread", "tails", "serial")
# The least power that passes, at each size.
_LEAST_POWER = {20: 0.05, 100: 0.6, 1000: 0.99}
# A count passes unless it would be rarer than this at the nearest rate that is allowed.
_LEVEL = 1e-3


def rows(rng: np.random.Generator, n: int, fault: str | None = None) -> pd.DataFrame:
    """Draw a normal, a skewed and a two-level predictor, and a response with at most one fault."""
    x, z, arm = rng.normal(size=n), rng.exponential(size=n), rng.permutation(n) < 0.4 * n
    noise = rng.standard_t(3, n) if fault == "tails" else rng.normal(size=n)
    if fault == "spread":
        noise *= np.exp(0.5 * x)
    if fault == "serial":
        noise = _serial(noise, 0.5)
    y = 1 + x + 0.5 * z + arm + noise + 0.5 * x**2 * (fault == "curvature")
    return pd.DataFrame({"y": y, "x": x, "z": z, "arm": np.where(arm, "a", "b"), "t": range(n)})


def _serial(innovations: np.ndarray, rho: float) -> np.ndarray:
    stationary = np.r_[innovations[0] / np.sqrt(1 - rho**2), innovations[1:]]
    return signal.lfilter([1], [1, -rho], stationary)


def _weighted(rng: np.random.Generator) -> clm.Fit:
    data, se = rows(rng, 100), np.exp(rng.normal(0, 0.5, 100))
    return clm.lm("y ~ x + arm", data.assign(y=data["x"] + rng.normal(0, se)), se=se)


def _pairs(rng: np.random.Generator) -> clm.Fit:
    data = pd.DataFrame({"pair": np.arange(60) // 2, "arm": ["a", "b"] * 30})
    y = rng.normal(size=30)[data["pair"]] + rng.normal(size=60)
    return clm.lm("y ~ C(pair) + arm", data.assign(y=y))


def _grouped(rng: np.random.Generator, slopes: bool = False) -> clm.Fit:
    data, group = rows(rng, 100), np.arange(100) // 5
    intercept, slope = rng.normal(size=(2, 20))[:, group]
    data = data.assign(y=data["y"] + intercept + 0.5 * slope * data["x"] * slopes, g=group)
    return clm.lm(f"y ~ x + z + arm + ({'1 + x ||' if slopes else '1 |'} g)", data)


# Right models of other kinds. The last three have a fault, and the part that repairs it.
OTHERS: dict[str, Callable[[np.random.Generator], clm.Fit]] = {
    "known standard errors": _weighted,
    "30 pairs as a factor": _pairs,
    "20 group intercepts": _grouped,
    "20 group intercepts and slopes": lambda rng: _grouped(rng, slopes=True),
    "ridge": lambda rng: clm.lm("y ~ x + z + arm", rows(rng, 100), clm.priors.ridge()),
    "s(x)": lambda rng: clm.lm("y ~ s(x) + z + arm", rows(rng, 100, "curvature")),
    "errors.unequal": lambda rng: clm.lm(
        "y ~ x + z + arm", rows(rng, 100, "spread"), errors=clm.errors.unequal("x")
    ),
    "errors.ar1": lambda rng: clm.lm(
        "y ~ x + z + arm", rows(rng, 100, "serial"), errors=clm.errors.ar1("t")
    ),
}


def run(simulations: int) -> Iterator[Outcome]:
    """Count flags: on `simulations` plain right models of each size, and a tenth as many others."""
    fewer = max(1, simulations // 10)
    for n in SIZES:
        flags = _flags(_plain(n, None), simulations, [0, n])
        yield _outcome(f"false alarms, n = {n}", flags.any(axis=1), 0.03, 0.07, flags)
    for number, (name, draw) in enumerate(OTHERS.items()):
        flags = _flags(draw, fewer, [1, number])
        yield _outcome(f"false alarms, {name}", flags.any(axis=1), 0, 0.07, flags)
    for number, fault in enumerate(FAULTS):
        for n in SIZES:
            flags = _flags(_plain(n, fault), fewer, [2, number, n])
            yield _outcome(f"power, {fault}, n = {n}", flags[:, number], _LEAST_POWER[n], 1, flags)


def _plain(n: int, fault: str | None) -> Callable[[np.random.Generator], clm.Fit]:
    return lambda rng: clm.lm("y ~ x + z + arm", rows(rng, n, fault))


def _flags(
    draw: Callable[[np.random.Generator], clm.Fit], count: int, seed: list[int]
) -> np.ndarray:
    rng, flags = np.random.default_rng(seed), []
    with progress_bar(count, "Diagnosing") as bar:
        for _ in range(count):
            flags.append(clm.diagnose(draw(rng)).table["flagged"].to_numpy())
            bar.update()
    return np.array(flags)


def _outcome(name: str, hits: np.ndarray, least: float, most: float, flags: np.ndarray) -> Outcome:
    count, total = hits.sum(), len(hits)
    chance = min(stats.binom.cdf(count, total, least), stats.binom.sf(count - 1, total, most))
    each = ", ".join(f"{fault} {rate:.1%}" for fault, rate in zip(FAULTS, flags.mean(axis=0)))
    return judged(name, chance > _LEVEL, f"{count / total:.1%} of {total} ({each})")
