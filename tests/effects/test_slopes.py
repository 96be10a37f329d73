"""Slopes, against derivatives worked out by hand or by scipy's splines."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import interpolate

import conjugate_lm as clm
from conjugate_lm.base.errors import InputError

ENDS = ["mean", "lower", "upper"]


def test_penguins(penguins):
    x = "flipper_length_mm"
    fit = clm.lm(f"body_mass_g ~ {x} + I({x}**2)", penguins.dropna().astype({x: int}))
    average, at_220 = clm.slopes(fit, x), clm.slopes(fit, x, at={x: 220})
    assert list(average.summary().loc[x, ENDS]) == pytest.approx([47.419027, 44.287310, 50.550744])
    assert list(at_220.summary().loc[220, ENDS]) == pytest.approx([68.163045, 60.325551, 76.000539])


def test_interactions_against_statsmodels(unbalanced):
    formula, x = "y ~ a*x + b*np.log(x)", unbalanced.x
    peer = smf.wls(formula, unbalanced, weights=unbalanced.w).fit()
    rows = pd.DataFrame(0.0, list("pqr"), peer.params.index)
    rows["x"], rows["np.log(x)"] = 1.0, (1 / x).mean()
    rows["b[T.v]:np.log(x)"] = ((unbalanced.b == "v") / x).mean()
    rows.loc["q", "a[T.q]:x"] = rows.loc["r", "a[T.r]:x"] = 1.0
    found = clm.slopes(clm.lm(formula, unbalanced, weights="w"), "x", by="a")
    test = peer.t_test(rows.to_numpy())
    np.testing.assert_allclose(found.summary()[ENDS], np.c_[test.effect, test.conf_int()], 1e-8)
    difference = found.pairs().summary().loc["r - p", ["lower", "upper"]]
    np.testing.assert_allclose(difference, peer.conf_int().loc["a[T.r]:x"])


WHOLE, WIDE = np.arange(41), np.geomspace(1e-6, 1e6, 41)


@pytest.mark.parametrize(
    ("term", "x", "exact"),
    [
        ("log(x)", WIDE, lambda x: 1 / x),
        ("I(1 / x)", WIDE, lambda x: -1 / x**2),
        ("np.log1p(x)", WHOLE, lambda x: 1 / (1 + x)),
        ("log(x + 1)", WHOLE, lambda x: 1 / (1 + x)),
        ("log(1 + x / 1e4)", np.r_[WHOLE, 0.005], lambda x: 1 / (1e4 + x)),
        ("I(x**3)", WHOLE + 2000, lambda x: 3.0 * x**2),
        ("I(center(x)**2)", WHOLE + 1.7e9, lambda x: 2 * (x - x.mean())),
        ("np.sin(np.pi * x / 2.5)", WHOLE, lambda x: np.pi / 2.5 * np.cos(np.pi * x / 2.5)),
        ("np.maximum(x - 10, 0)", WHOLE, lambda x: np.heaviside(x - 10, 0.5)),
        ("I(x * (x >= 10))", WHOLE, lambda x: 1.0 * (x >= 10)),
    ],
)
def test_transforms(rng, term, x, exact):
    fit = clm.lm(f"y ~ {term}", {"x": x, "y": rng.normal(size=len(x))})
    found = clm.slopes(fit, "x", at={"x": x}).distribution.mean() / fit.posterior.mu[1]
    np.testing.assert_allclose(found, exact(x), 1e-9, 1e-10 * np.abs(exact(x)).min() + 1e-12)


def test_a_spline_to_the_ends_of_its_range(rng):
    y = np.sin(WHOLE / 5) + rng.normal(0, 0.1, 41)
    fit = clm.lm("y ~ bs(x, knots=[10, 20.5, 39])", {"x": WHOLE, "y": y})
    peer = interpolate.make_lsq_spline(WHOLE, y, [0] * 4 + [10, 20.5, 39] + [40] * 4)
    x = np.r_[WHOLE, 1e-9, 20.5, 20.5001, 40 - 1e-7]
    np.testing.assert_allclose(
        clm.slopes(fit, "x", at={"x": x}).distribution.mean(), peer(x, 1), 0, 1e-9
    )
    assert clm.slopes(fit, "x").distribution.mean() == pytest.approx(
        peer(WHOLE, 1).mean(), abs=1e-9
    )


def test_a_smooth_has_the_slope_of_its_curve(grouped):
    fit = clm.lm("y ~ s(x, k=6)", grouped)
    knots = np.quantile(grouped.x, np.linspace(0, 1, 6))
    curve = interpolate.CubicSpline(
        knots, fit.mean_response({"x": knots}).mean(), bc_type="natural"
    )
    x = np.r_[knots, 2.0, 9.0]
    found = clm.slopes(fit, "x", at={"x": x}).distribution
    np.testing.assert_allclose(found.mean(), curve(x.clip(max=knots[-1]), 1), 1e-8)
    # Beyond the data it is a line, whose slope is its rise over one unit.
    rise = clm.means(fit, "x", at={"x": [9, 10]}).pairs().distribution
    assert found.std()[-1] == pytest.approx(rise.std()[0])


def test_what_has_no_slope_is_refused(rng):
    frame = {"x": WHOLE, "k": WHOLE % 3, "y": rng.normal(size=41)}
    fit = clm.lm("y ~ sqrt(x) + C(k)", frame)
    with pytest.raises(InputError, match="no finite slope at x = 0"):
        clm.slopes(fit, "x")
    with pytest.raises(InputError, match="'k' as categories"):
        clm.slopes(fit, "k")
    with pytest.raises(InputError, match="only one level"):
        clm.slopes(fit, "x", at={"x": 4}).pairs()
