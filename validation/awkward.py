"""Random small models that are hard to integrate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, stats

import conjugate_lm as clm

_TERMS = [
    "t",
    "t + (1 | g)",
    "t + (1 | g)",
    "t + (1 + t | g)",
    "t + (1 + t | g)",
    "t + (1 + t | g)",
    "t + (t || g)",
    "t + (1 | g) + (1 | h)",
    "t + (1 + t | g) + (1 | h)",
    "s(t)",
    "s(t) + (1 | g)",
]


class Case(NamedTuple):
    """The arguments of `lm`, and a line that describes them."""

    formula: str
    data: pd.DataFrame
    options: dict[str, Any]
    description: str

    def fit(self) -> clm.Fit:
        return clm.lm(self.formula, self.data, **self.options)


def draw(rng: np.random.Generator) -> Case:
    """Draw one with some of: a far origin, few groups, sds near 0, correlations near ±1, dicts."""
    groups, times = rng.choice([2, 3, 4, 6, 12]), rng.choice([5, 8])
    origin = rng.choice([0, 0, 20, 2000])
    sds, correlation = rng.choice([0, 0.1, 1, 20], 2), rng.choice([-0.99, 0, 0.99])
    g, t = np.divmod(np.arange(groups * times), times)
    normal = rng.normal(size=(2, groups))
    slopes = sds[1] / 3 * (correlation * normal[0] + np.sqrt(1 - correlation**2) * normal[1])
    rho = rng.choice([0, 0, 0.9, -0.7])
    noise = signal.lfilter([1], [1, -rho], rng.normal(size=(groups, times))).ravel()
    x, se = rng.normal(size=len(g)), 10 ** rng.uniform(-1, 1, len(g))
    data = pd.DataFrame({"g": g, "h": rng.integers(3, size=len(g)), "x": x, "t": t + origin})

    terms = str(rng.choice(_TERMS))
    options: dict[str, Any] = {"errors": []}
    notes = []
    if rng.random() < 0.25 or terms == "t":
        options["errors"].append(clm.errors.ar1("t", by="g"))
        notes.append("ar1")
    if rng.random() < 0.2:
        options["errors"].append(clm.errors.unequal("t"))
        notes.append("unequal")
    if rng.random() < 0.15:
        options["se"], noise = se, noise * se
        notes.append("se")
    varying = sds[0] * normal[0, g] + slopes[g] * (t - t.mean()) * ("t |" in terms)
    data["y"] = x + t / 2 + np.sin(t) * ("s(t)" in terms) + varying * ("g" in terms) + noise

    kind = str(rng.choice(["reference", "g", "ridge", "dict"], p=[0.4, 0.1, 0.1, 0.4]))
    if kind == "dict":
        options["prior"] = _stated(terms, notes, rng)
        notes += [f"{row} ~ {p.dist.name}{p.args}" for row, p in options["prior"].items()]
    else:
        options["prior"] = getattr(clm.priors, kind)()
        notes.append(kind)
    about = f"{groups} groups, origin {origin}, sds {sds[0]:g} and {sds[1]:g}"
    return Case(f"y ~ x + {terms}", data, options, "; ".join([terms, about, *notes]))


def _stated(terms: str, notes: list[str], rng: np.random.Generator) -> dict[str, Any]:
    def on_sd() -> Any:
        scale = float(rng.choice([1, 30, 1e4]))
        families = stats.halfnorm, stats.halfcauchy, stats.expon, stats.uniform
        return families[rng.integers(4)](0, scale)

    rows = {"x": stats.norm(0, 2), "t": stats.norm(0, 5), "Intercept": stats.norm(0, 100)}
    if "se" not in notes:
        rows["sigma"] = stats.halfcauchy(0, 2)
    if "ar1" in notes:
        rows["ar1"] = stats.uniform(-0.5, 1.49)
    if "g" in terms:
        rows["sd(Intercept | g)"] = on_sd()
    if "t |" in terms:
        rows["sd(t | g)"] = on_sd()
    if "t | g" in terms:
        rows["cor(Intercept, t | g)"] = stats.beta(2, 2, -1, 2)
    chosen = {row: prior for row, prior in rows.items() if rng.random() < 0.4}
    return chosen or {"x": rows["x"]}
