"""No conclusion of a glm or of Student-t errors depends on how the data is written."""

import numpy as np
import pytest
from scipy import special

import conjugate_lm as clm
from tests.test_invariance import LINES, Model, Writing, simulate, split

FAMILIES = ["binomial", "poisson", "negative_binomial", "student_t"]
TERMS = ["", "", " + (1 | g)", " + (1 | g)", " + s(z, k=5)", " + (1 | g) + (1 | h)"]
PRIORS = [None, clm.priors.ridge(), clm.priors.g()]


def conclusions(fit, new, variable):
    """Return the line, and the slope on the response's scale and on the link's."""
    link = "model" if "sigma" in fit.summary().index else "link"
    slopes = (clm.slopes(fit, variable, scale=scale).summary() for scale in ("model", link))
    line = fit.predict(new, new_groups=True, scale=link).iloc[:, :3]
    return line.to_numpy(), *(slope[["mean", "lower", "upper"]].to_numpy() for slope in slopes)


@pytest.mark.filterwarnings("ignore:The integration error")
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_origins_units_names_and_order_do_not_matter(seed):
    rng, family = np.random.default_rng(seed), FAMILIES[seed % 4]
    model, terms = Model(str(rng.choice(LINES))), str(rng.choice(TERMS))
    prior = PRIORS[seed // 4 if family != "student_t" or not terms else seed // 4 % 2]
    data, new = simulate(rng)
    data["size"], new["size"], eta = rng.integers(4, 12, len(data)), 5, data["y"] / data["y"].std()
    counts = rng.poisson(data["size"] * np.exp(eta / 2))
    data["count"] = rng.binomial(data["size"], special.expit(eta)) if seed % 4 == 0 else counts
    writing = Writing(rng, model, data)

    def fit(rows):
        if family == "student_t":
            formula, errors = f"y ~ {model.line}{terms}", clm.errors.student_t(5)
            return clm.lm(formula, rows, prior, weights="weights", errors=errors)
        size = {"trials" if family == "binomial" else "exposure": "size"}
        return clm.glm(f"count ~ {model.line}{terms}", rows, family, prior, **size)

    first, later = map(writing, split(rng, data))
    one, other, variable = fit(data), fit(first).update(later), model.line[0]
    unit, origin = (writing.unit["y"], writing.origin["y"]) if family == "student_t" else (1, 0)
    line, *slopes = conclusions(other, writing(new), variable)
    restored = line / unit - origin, *(slope / unit * writing.unit[variable] for slope in slopes)
    # Each is judged as the summary's rows are, but predictions and rates have no stated error.
    allowed = (
        [0.03, 0.06, 0.06],
        [0.03, 0.06, 0.06],
        one.integration_error + other.integration_error,
    )
    for found, wanted, most in zip(restored, conclusions(one, new, variable), allowed):
        found[:, 1:].sort()
        sd = (wanted[:, 2:] - wanted[:, 1:2]) / (2 * 1.96)
        assert (np.abs(found - wanted) / sd < most).all()
