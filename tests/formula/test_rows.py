"""A row's result does not depend on the rows beside it, and its weight is what was meant."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import conjugate_lm as clm


@pytest.fixture
def data(rng):
    g, x = np.arange(36) % 6, rng.normal(size=36)
    y = (1 + rng.normal(size=6)[g]) * x + rng.normal(size=36)
    return pd.DataFrame({"g": g, "x": x, "y": y, "w": rng.uniform(0.1, 0.3, 36)})


def with_term(data, place, term):
    if place == "noise":
        return clm.lm("y ~ x", data, errors=clm.errors.unequal(term))
    return clm.lm(f"y ~ x + {place.format(term)}", data)


@pytest.mark.parametrize(
    ("place", "code"),
    [("(1 | {})", "x // x.std()"), ("(0 + {} | g)", "x - x.mean()"), ("noise", "x.rank()")],
)
def test_a_term_that_reads_other_rows_keeps_its_values_or_refuses(data, place, code):
    fit = with_term(data, place, f"I({code})")
    same = with_term(data.assign(z=eval(code, {"x": data["x"]})), place, "z")
    assert_allclose(fit.predict(), same.predict())
    assert_allclose(clm.loo(fit, by=data["g"]).pointwise, clm.loo(same, by=data["g"]).pointwise)
    assert_allclose(clm.loo(fit).pointwise, clm.loo(same).pointwise)
    for method in fit.predict, fit.update:
        with pytest.raises(ValueError, match="depends on other rows"):
            method(data[:9])


@pytest.mark.parametrize(
    ("place", "term"), [("(1 | {})", "I({} // 1)"), ("(0 + {} | g)", "{}"), ("noise", "{}")]
)
def test_an_update_keeps_what_any_term_learnt(data, place, term):
    fit = with_term(data[:18], place, term.format("center(x)")).update(data[18:])
    centred = data.assign(z=data["x"] - data["x"][:18].mean())
    same = with_term(centred, place, term.format("z"))
    assert_allclose(fit.summary(), same.summary(), rtol=1e-6)
    assert_allclose(fit.predict(data[:3]), same.predict(centred[:3]), rtol=1e-6)


@pytest.mark.parametrize("zeros", [0, 1])
@pytest.mark.parametrize("rows", [200, 20_000])
def test_the_rows_asked_for_are_checked(rng, rows, zeros):
    x = rng.normal(0.35, 1, rows)
    x[7 : 7 + zeros] = 0
    context = {"fill": lambda x: x.where(x != 0, x.mean())}
    fit = clm.lm("y ~ fill(x)", {"x": x, "y": x + rng.normal(size=rows)}, context=context)
    for asked in [0.0], [0.0, 100.0]:
        with pytest.raises(ValueError, match="depends on other rows"):
            fit.predict({"x": asked})
    if not zeros:
        assert fit.predict({"x": 2})["mean"][0] == pytest.approx(fit.posterior.mu @ [1, 2])


def test_weights_are_precisions_in_a_fit_with_standard_errors(data):
    se = np.full(18, 0.5)
    fit = clm.lm("y ~ 1", data[:18], se=se).update(data[18:], weights="w")
    line = 1 / (18 * 4 + data["w"][18:].sum())
    for weights in None, "w":
        assert fit.predictive({"w": 0.25}, weights).var() == pytest.approx(4 + line)

    fit = clm.lm("y ~ 1", data, se="w")
    line = 1 / (data["w"] ** -2).sum()
    for new in None, data:
        assert_allclose(fit.predictive(new).var(), data["w"] ** 2 + line)
        assert_allclose(fit.predictive(new, "w").var(), 1 / data["w"] + line)


def test_loo_reads_labels_as_lm_reads_weights(data):
    data.loc[3, "x"] = np.nan
    fit = clm.lm("y ~ x", data)
    wanted = clm.loo(clm.lm("y ~ x", data.dropna()), by=list(data.dropna()["g"])).pointwise
    for by in data["g"], data["g"].to_numpy(), data["g"].drop(3):
        assert_allclose(clm.loo(fit, by=by).pointwise, wanted)
    for by in data["g"], data["g"].drop(3):
        with pytest.raises(ValueError, match="by has a different index"):
            clm.loo(fit, by=by.sample(frac=1, random_state=0))
