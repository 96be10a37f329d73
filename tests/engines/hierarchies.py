"""Random unbalanced problems, each stated twice: to `lm`, and to the n × n oracle."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import stats

import conjugate_lm as clm
from tests.dense_oracle import Group, Oracle, Rows


def table(rng, groups=5, ratio=1.0, unit=1.0, rows=26):
    """`ratio` is the group sd over σ, and `unit` scales x and y in opposite directions."""
    g = np.r_[np.arange(groups), rng.choice(groups, rows - groups, p=rng.dirichlet([2] * groups))]
    h, x = rng.integers(4, size=rows), rng.normal(1, 1, rows)
    y = (
        2
        + x
        + ratio * rng.normal(size=groups)[g]
        + rng.normal(size=4)[h] / 2
        + rng.normal(size=rows)
    )
    columns = {"g": g, "h": h, "x": x / unit, "between": rng.normal(size=groups)[g], "y": unit * y}
    times = rng.choice(2 * rows, rows, replace=False)
    weights = rng.uniform(0.5, 2, rows)
    return pd.DataFrame(columns | {"t": times, "w": weights, "se": weights**-0.5})


def _rows(d, slope=False, correlated=True, second=None, weighted=False, by=None, **parts):
    X = np.column_stack([np.ones(len(d)), d["x"]])
    groups = [
        Group("g", d["g"], X, ("Intercept", "x"), correlated) if slope else Group("g", d["g"])
    ]
    groups += [Group(second, d["h"] + 10 * d["g"] * (second == "g:h"))] if second else []
    return Rows(
        X,
        d["w"].to_numpy() if weighted else None,
        groups if parts.get("grouped", True) else [],
        unequal={"x": d["x"].to_numpy()} if parts.get("unequal") else {},
        times=d["t"].to_numpy() / parts.get("step", 1) if parts.get("serial") else None,
        series=d[by].to_numpy() if by else None,
    )


SD = "sd(Intercept | g)"
STATED = {"Intercept": stats.norm(0, 5), "x": stats.norm(0.5, 1), "sigma": stats.halfcauchy(0, 2.5)}
MU, PRECISION = np.array([1, 0.5]), np.array([[0.5, 0.2], [0.2, 1]])
BELIEF = clm.NormalInverseGamma.from_precision(MU, PRECISION, 3, 2)
CONJUGATE = {"conjugate": (MU, np.linalg.cholesky(PRECISION).T), "noise": (3, 2)}
AR, BY_G = clm.errors.ar1("t", step=1), clm.errors.ar1("t", "g", step=1)
UNEQUAL = clm.errors.unequal("x")
NO_GROUPS = {"grouped": False}

# Terms, then arguments for lm, for the oracle's rows and for the oracle.
MODELS = {
    "intercepts": ("+ (1 | g)", {}, {}, {}),
    "weighted": ("+ (1 | g)", {"weights": "w"}, {"weighted": True}, {}),
    "known sigma": ("+ (1 | g)", {"sigma": 1.3}, {}, {"sigma": 1.3}),
    "belief": ("+ (1 | g)", {"prior": BELIEF}, {}, CONJUGATE),
    "slopes": ("+ (1 + x | g)", {}, {"slope": True}, {}),
    "uncorrelated": ("+ (x || g)", {}, {"slope": True, "correlated": False}, {}),
    "crossed": ("+ (1 | g) + (1 | h)", {}, {"second": "h"}, {}),
    "nested": ("+ (1 | g/h)", {}, {"second": "g:h"}, {}),
    "unequal": ("", {"errors": UNEQUAL}, NO_GROUPS | {"unequal": True}, {}),
    "ar1": ("", {"errors": AR, "weights": "w"}, NO_GROUPS | {"serial": True, "weighted": True}, {}),
    "ar1 within groups": ("+ (1 | g)", {"errors": BY_G}, {"serial": True, "by": "g"}, {}),
    "ar1 across groups": ("+ (1 | g)", {"errors": AR}, {"serial": True}, {}),
    "ar1, unequal": (
        "",
        {"errors": [AR, UNEQUAL]},
        NO_GROUPS | {"serial": True, "unequal": True},
        {},
    ),
    "unequal groups": ("+ (1 | g)", {"errors": UNEQUAL}, {"unequal": True}, {}),
    "ridge": ("", {"prior": clm.priors.ridge()}, NO_GROUPS, {"ridge": True}),
    "fractional gaps": (
        "",
        {"errors": clm.errors.ar1("t", step=1.6)},
        NO_GROUPS | {"serial": True, "step": 1.6},
        {},
    ),
    "g-prior, groups": (
        "+ (1 | g)",
        {"prior": clm.priors.g(), "weights": "w"},
        {"weighted": True},
        {"g": 26},
    ),
    "g-prior, ar1, unequal": (
        "",
        {"prior": clm.priors.g(4, noise=(1.5, 3)), "errors": [AR, UNEQUAL]},
        NO_GROUPS | {"serial": True, "unequal": True},
        {"g": 4, "noise": (1.5, 1.5 * 1.5**2)},
    ),
}
for _name, _options, _for_oracle in [
    ("belief", {"prior": BELIEF}, CONJUGATE),
    ("known sigma", {"sigma": 1.3}, {"sigma": 1.3}),
    ("se", {"se": "se"}, {"se": True}),
]:
    _layout = {"unequal": True, "weighted": _name == "se"}
    MODELS[f"unequal groups, {_name}"] = (
        "+ (1 | g)",
        _options | {"errors": UNEQUAL},
        _layout,
        _for_oracle,
    )
for _name, _terms, _prior in [
    ("semi-conjugate", "", STATED),
    ("on sigma2", "", {"sigma2": stats.invgamma(3, scale=2)}),
    ("stated", "+ (1 | g)", STATED | {SD: stats.halfnorm(0, 1)}),
    ("stated slope", "+ (1 | g)", {"x": stats.norm(0, 0.3)}),
    ("bounded sd", "+ (1 | g)", {SD: stats.uniform(0, 3)}),
]:
    MODELS[_name] = _terms, {"prior": _prior}, {"grouped": bool(_terms)}, {"priors": _prior}


def both(model, data, step=None):
    """Return the fit, the oracle, and a function from a frame to the oracle's rows."""
    terms, options, layout, for_oracle = MODELS[model]
    fit = clm.lm(f"y ~ x {terms}", data, **options)
    oracle = Oracle(_rows(data, **layout), data["y"], names=fit.names, step=step, **for_oracle)
    return SimpleNamespace(fit=fit, oracle=oracle, rows=lambda d: _rows(d, **layout), data=data)
