"""Is `fit.integration_error` honest for the four families? Small models, against dense grids."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from validation import family_oracle
from validation.family_data import FAMILIES, fitted, respond
from validation.family_oracle import FIGURES, Problem
from validation.outcome import Outcome, judged

_SEED = 9
_ALLOWED = 3  # As in `integration`.
_MOST_GRID_ERROR = 0.003
_DISCRETE = FAMILIES[:3]
_TWISTS = {
    "plain": FAMILIES,
    "groups": FAMILIES,
    "stated priors": FAMILIES,
    "four groups": FAMILIES,
    "an empty level": _DISCRETE,
    "an empty group": _DISCRETE,
    "rare events": _DISCRETE,
    "many levels": FAMILIES[:2],
    "separation": FAMILIES[:1],
    "pairs with a large sd": FAMILIES[:1],
    "millions": FAMILIES[1:3],
    "an outlier": FAMILIES[2:],
    "two clusters of outliers": FAMILIES[3:],
    "an outlier in groups": FAMILIES[3:],
}
KINDS = [(family, twist) for twist, families in _TWISTS.items() for family in families]
# One of each family, among those whose grids are cheap.
QUICK = [
    KINDS.index(kind)
    for kind in zip(FAMILIES, ["pairs with a large sd", "many levels", "plain", "an outlier"])
]
_GROUPS = {
    "groups": (8, 4),
    "four groups": (4, 5),
    "an empty group": (6, 4),
    "pairs with a large sd": (20, 2),
    "an outlier in groups": (6, 4),
}


class Case(NamedTuple):
    twist: str
    formula: str
    rows: pd.DataFrame
    problem: Problem


class Comparison(NamedTuple):
    """In posterior sds. `true` is the largest error, and `grid` the largest of the oracle's own."""

    stated: float
    true: float
    grid: float
    figure: str


def run(models: Sequence[int]) -> Iterator[Outcome]:
    """Compare the models with these numbers. A refusal fails, since each has a proper posterior."""
    found = []
    for number in models:
        case = draw(number)
        name, each = f"{number}: {case.problem.family}, {case.twist}", compare(case)
        if isinstance(each, ValueError):
            yield Outcome(name, "failed", f"refused: {each}")
            continue
        found.append(each)
        detail = f"stated {each.stated:.4f}, true {each.true:.4f} ± {each.grid:.4f} ({each.figure})"
        if each.grid > _MOST_GRID_ERROR:
            yield Outcome(name, "inconclusive", detail)
        else:
            yield judged(name, each.true <= _ALLOWED * each.stated, detail)
    table = pd.DataFrame(found, columns=Comparison._fields)
    ratios = table["true"] / table["stated"]
    within = " / ".join(str((ratios <= times).sum()) for times in (1, 2, _ALLOWED))
    detail = (
        f"within 1 / 2 / {_ALLOWED} times in {within} of {len(models)}; "
        f"{len(models) - len(found)} refused; the largest error is {table['true'].max():.2g}; "
        f"{(table['stated'] > 0.01).sum()} state over 0.01"
    )
    yield judged("true against stated error", ratios.median() <= 1, detail)


def draw(number: int) -> Case:
    """Return a model. The numbers go round and round the kinds, with new data each time."""
    family, twist = KINDS[number % len(KINDS)]
    rng = np.random.default_rng([_SEED, number])
    groups, each = _GROUPS.get(twist, (1, rng.integers(12, 25)))
    g = np.repeat(np.arange(groups), each)
    n, sd = len(g), 3 if twist == "pairs with a large sd" else rng.uniform(0.3, 1.2)
    x, size = rng.normal(rng.uniform(-0.5, 0.5), 1, n), rng.integers(1, 5, n)
    intercept = {"rare events": -6.0, "millions": 14.0}.get(twist, rng.uniform(0, 1))
    if twist == "rare events":
        size = np.full(n, 2000 // n)
    if twist in ("separation", "pairs with a large sd"):
        size = np.ones(n, int)
    line = intercept + rng.uniform(-0.8, 0.8) * x + (groups > 1) * rng.normal(0, sd, groups)[g]
    truth = {"overdispersion": rng.uniform(0.3, 1), "sigma": rng.uniform(0.5, 1.5), "df": 4}
    y = respond(family, line, size, truth, rng)

    # Contrasts with an empty baseline lie on a ridge, which a grid of four axes cannot follow.
    levels = 7 if twist == "many levels" else 2 if family == "negative_binomial" else 3
    level = np.arange(n) % levels
    if twist == "separation":
        y = (x > np.quantile(x, rng.uniform(0.3, 0.7))).astype(int)
    elif twist in ("an empty level", "many levels"):
        y[level == rng.integers(levels)] = 0
    elif twist == "an empty group":
        y[g == 0] = 0
    elif twist.startswith("an outlier"):
        y[x.argmax()] += 12 if family == "student_t" else 200
    elif twist == "two clusters of outliers":
        y[np.argsort(x)[-3:]] += 10
        y[np.argsort(x)[:2]] += 6

    rows = pd.DataFrame({"y": y, "x": x, "g": g, "size": size, "level": level})
    X, terms = pd.DataFrame({"Intercept": 1.0, "x": x}), "x" + " + (1 | g)" * (groups > 1)
    if twist == "an empty level":
        contrasts = {f"C(level)[T.{j}]": 1.0 * (level == j) for j in range(1, levels)}
        X, terms = X[["Intercept"]].assign(**contrasts), "C(level)"
    elif twist == "many levels":
        terms = "0 + C(level)"
    # A grid has room for four axes.
    is_learnt = groups == 1 and twist in ("plain", "an outlier")
    df = None if is_learnt else float(rng.choice([3, 4, 7]))
    problem = Problem(family, X, y, size, g if groups > 1 else None, df)
    # With so few counts above 0, the default prior of the overdispersion is refused.
    is_sparse = family == "negative_binomial" and twist == "rare events"
    if twist == "stated priors" or is_sparse:
        prior = {"Intercept": stats.norm(-5 * is_sparse, 2), "x": stats.norm(1, 0.5)}
        problem = problem._replace(prior=prior | dict.fromkeys(problem.shapes, stats.expon()))
    return Case(twist, f"y ~ {terms}", rows, problem)


def compare(case: Case) -> Comparison | ValueError:
    """Return how far the fit's summary lies from the oracle's, or the fit's refusal."""
    problem = case.problem
    fit = fitted(problem.family, case.formula, case.rows, problem.prior, problem.df)
    if isinstance(fit, ValueError):
        return fit
    ours = fit.summary()[FIGURES]
    if case.twist == "many levels":
        totals = case.rows.groupby("level")[["y", "size"]].sum().to_numpy().T
        exact, grid = family_oracle.one_factor(problem.family, *totals), 0.0
    else:
        table, grid = family_oracle.summary(problem)
        exact = table.loc[ours.index].to_numpy()
    true = family_oracle.distances(ours.to_numpy(), exact)
    row, column = np.unravel_index(true.argmax(), true.shape)
    figure = f"{FIGURES[column]} of {ours.index[row]}"
    return Comparison(fit.integration_error, true.max(), grid, figure)
