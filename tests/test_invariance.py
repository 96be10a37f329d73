"""No conclusion depends on how the data is written.

Each seed gives a small model and its data. The same rows are then written another way: every number
gets a new origin and unit, every level a new name and type, and the rows are shuffled and shared
between `lm` and `update`. The two fits must agree within the errors that they state.
"""

import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugate_lm as clm

LINES = ["x", "x + z", "x + f", "x + z + k", "x * z", "x * k", "x * f", "x + I(x**2)", "z + k * f"]
# Each with its number of hyperparameters.
TERMS = {
    "(1 | g)": 1,
    "(1 | h)": 1,
    "(1 | g/h)": 2,
    "(1 | g) + (1 | h)": 2,
    "(0 + x | g)": 1,
    "(x || g)": 2,
    "(1 + x | g)": 3,
    "(1 + t | g)": 3,
    "(1 + k | g)": 3,
    "(0 + k | g)": 3,
    "(1 + f | g)": 6,
    "(1 + x + z | g)": 6,
}
SMOOTHS = {"s(x)": 1, "s(z, k=5)": 1, "s(x) + s(z)": 2}
SPREADS = {"x": 1, "t": 1, "k": 1, "f": 2, "z + k": 2, "x * k": 3}
NUMBERS, FACTORS, GROUPINGS = ["x", "z", "t", "y"], ["f", "k"], ["g", "h", "study"]


@dataclass
class Model:
    line: str
    terms: list = field(default_factory=list)
    prior: str = "reference"
    precision: str | None = None
    ar1: bool = False
    spread: str | None = None
    size: int = 0

    @classmethod
    def draw(cls, rng, most):
        """Return a model with at least one hyperparameter, and at most `most`."""
        while True:
            model = cls(str(rng.choice(LINES)))
            model.prior = str(
                rng.choice(["reference", "g", "ridge", "dict"], p=[0.4, 0.3, 0.2, 0.1])
            )
            model.precision = [None, "weights", "se"][rng.integers(3)]
            for table, chance in (TERMS, 0.7), (SMOOTHS, 0.3):
                if rng.random() < chance:
                    model.terms.append(str(rng.choice(list(table))))
                    model.size += table[model.terms[-1]]
            if model.precision == "se" and rng.random() < 0.5:
                model.terms.append("(1 | study)")
                model.size += 1
            if rng.random() < 0.35:
                model.spread = str(rng.choice(list(SPREADS)))
                model.size += SPREADS[model.spread]
            model.ar1 = bool(rng.random() < 0.3)
            model.size += model.ar1 + (model.prior in ("ridge", "dict"))
            if 1 <= model.size <= most and (model.prior != "dict" or "(1 | g)" in model.terms):
                return model

    @property
    def speaks_of_zero(self):
        return bool({"(0 + x | g)", "(x || g)"} & set(self.terms))

    def fit(self, data, y_unit=1.0, rival=False):
        """Fit the model, or a simpler rival whose prior is improper in the same way."""
        prior = {
            "reference": None,
            "g": clm.priors.g(),
            "ridge": clm.priors.ridge(),
            "dict": {"sd(Intercept | g)": stats.halfnorm(0, 2 * abs(y_unit))},
        }[self.prior]
        terms = [self.line, *self.terms]
        errors = [clm.errors.unequal(self.spread)] if self.spread else []
        if rival:
            # Smooths bring their linear terms, which are flat unless the prior shrinks them.
            lines = [name for name in "xz" if f"s({name}" in "".join(terms)]
            terms, prior = ["1"] if self.prior in ("g", "ridge") else [self.line, *lines], None
        elif self.ar1:
            errors.append(clm.errors.ar1("t", by="g"))
        precision = {self.precision: self.precision} if self.precision else {}
        return clm.lm("y ~ " + " + ".join(terms), data, prior, errors=errors or None, **precision)


def simulate(rng):
    """Return unbalanced rows to fit, and rows to predict: half of seen groups, half of new ones."""
    sizes = rng.integers(6, 11, rng.integers(6, 9))
    g, n = np.repeat(np.arange(len(sizes)), sizes), sizes.sum()
    steps = rng.choice([1, 1, 1, 1, 1, 2, 3], n)
    data = pd.DataFrame({"g": g, "t": pd.Series(steps).groupby(g).cumsum(), "study": range(n)})
    cell = rng.permutation(n)
    data = data.assign(f=cell % 3, k=(cell % 10 < 4) * 1, h=rng.permutation(n) % 5)
    data["x"] = rng.normal(size=n) + rng.normal(size=len(sizes))[g] / 2
    data["z"] = rng.gamma(3, 0.5, n).round(1)
    data["se"] = rng.lognormal(0, 0.5, n)
    data["weights"] = data["se"] ** -2

    def effects(column):
        return rng.choice([0, 0.5, 2]) * rng.normal(size=n)[data[column]]

    data["y"] = np.sin(data["x"]) + effects("g") + effects("h") / 2 + effects("f") / 2
    data["y"] += data["x"] * effects("g") / 2 + data["se"] * rng.normal(size=n)
    new = data.sample(6, random_state=rng).reset_index(drop=True)
    new = new.assign(x=rng.normal(0, 1.5, 6), t=data["t"].max() + np.arange(1, 7) % 3 + 1)
    new.loc[3:, GROUPINGS] = n
    new.loc[4, "g"] = 0
    return data.astype(dict.fromkeys(FACTORS, str)), new.astype(dict.fromkeys(FACTORS, str))


def names(rng, count, grouping):
    """Return names for some levels, in another order. Only a grouping may be numbers."""
    order = rng.permutation(count)
    kinds = [
        [f"level {i}" for i in order],
        [unicodedata.normalize("NFD", f"é{i}") for i in order],
        pd.Categorical(order * 7),
        pd.Categorical([f"L{i}" for i in range(count)], [f"L{i}" for i in order]),
    ]
    if grouping:
        kinds += [10**17 + order, order / 4 - 1, pd.date_range("2020", periods=count)[order]]
    elif count == 2:
        kinds += [order == 1]
    return pd.Series(kinds[rng.integers(len(kinds))])


class Writing:
    """Another way to write the same data: each number becomes unit × (number + origin)."""

    def __init__(self, rng, model, data):
        self.unit = {c: rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 6) for c in NUMBERS}
        self.origin = {c: rng.choice([rng.normal(0, 3), 2000, -1e4]) for c in NUMBERS}
        if model.speaks_of_zero:
            self.origin["x"] = 0
        # A far origin costs digits before any fit sees the data, and a product of columns pays
        # twice. Two more go in `slopes`, which takes differences over a tenth of an sd or so.
        power = 2 if "*" in f"{model.line} {model.spread}" else 1
        self.rounding = 100 * np.finfo(float).eps * max(map(abs, self.origin.values())) ** power
        self.weight_unit = 10 ** rng.uniform(-6, 6)
        self.names = {c: names(rng, data[c].nunique(), False) for c in FACTORS}
        self.names |= {c: names(rng, len(data) + 1, True) for c in GROUPINGS}

    def __call__(self, data):
        columns = {c: self.unit[c] * (data[c] + self.origin[c]) for c in NUMBERS}
        columns |= {c: own.array[data[c].to_numpy(int)] for c, own in self.names.items()}
        se, weights = data["se"] * abs(self.unit["y"]), data["weights"] * self.weight_unit
        return data.assign(**columns, se=se, weights=weights)


def split(rng, data):
    """Shuffle the rows, and keep back one whole group and a few rows of the others."""
    data = data.sample(frac=1, random_state=rng)
    later = (data["g"] == 1) | (rng.random(len(data)) < 0.15)
    return data[~later], data[later]


def estimates(fit, new, variable):
    """Return the mean and the interval's ends of each conclusion, as rows."""
    table = fit.predict(new, new_groups=True)
    slope = clm.slopes(fit, variable).summary()[["mean", "lower", "upper"]]
    return table.iloc[:, :3].to_numpy(), table.iloc[:, [0, 3, 4]].to_numpy(), slope.to_numpy()


def discrepancies(model, data, new, writing, parts):
    """Return how far each kind of conclusion moves, as a share of what the stated errors allow."""
    unit, variable = writing.unit["y"], model.line[0]
    first, *later = map(writing, parts)
    fit, other = model.fit(data), model.fit(first, unit)
    for more in later:
        other = other.update(more)
    allowed = fit.integration_error + other.integration_error + writing.rounding

    line, rows, slope = estimates(other, writing(new), variable)
    restored = {
        "line": line / unit - writing.origin["y"],
        "new rows": rows / unit - writing.origin["y"],
        "slope": slope / unit * writing.unit[variable],
    }
    shares = {}
    for (name, found), wanted in zip(restored.items(), estimates(fit, new, variable)):
        # A negative unit swaps the ends. Few groups can leave no sd, but always an interval.
        found[:, 1:].sort()
        sd = (wanted[:, 2:] - wanted[:, 1:2]) / (2 * 1.96)
        shares[name] = np.abs((found - wanted) / sd).max() / allowed

    rivals = model.fit(data, rival=True), model.fit(pd.concat([first, *later]), rival=True)
    change = clm.bayes_factor(fit, rivals[0]).log - clm.bayes_factor(other, rivals[1]).log
    shares["Bayes factor"] = abs(change) / (allowed + sum(r.integration_error for r in rivals))
    return shares


def case(seed, most):
    rng = np.random.default_rng(seed)
    model, (data, new) = Model.draw(rng, most), simulate(rng)
    return model, data, new, Writing(rng, model, data), split(rng, data)


@pytest.mark.parametrize("seed", range(40))
def test_no_conclusion_depends_on_how_the_data_is_written(seed):
    model, *rest = case(seed, most=3)
    shares = discrepancies(model, *rest)
    assert all(share <= 1 for share in shares.values()), (model, shares)
