"""What a term means."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import conjugate_lm as clm
from conjugate_lm.base.errors import InputError

B = np.array([1, 0, 0, 1, 1, 0, 1, 0.0])
X = np.arange(1.0, 9)
HUGE = 10**17


def column(term, data, **options):
    return clm.lm(f"y ~ 0 + {term}", data, **options).X[:, 0]


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        ("I(-b*x)", -B * X),
        ("np.exp(b)", np.exp(B)),
        ("I(-(x > 3))", -1.0 * (X > 3)),
        ("I(2**-b)", 2**-B),
        ("np.add(b, x > 3)", B + (X > 3)),
        ("b.sub(x > 3)", B - (X > 3)),
        ("sqrt(b + b)", np.sqrt(2 * B)),
        ("I(~b & (x > 2))", (1 - B) * (X > 2)),
        ("x.where(b, -1)", np.where(B, X, -1)),
        ("b.diff()", np.diff(B)),
        ("I(-b if 2 > 1 else b)", -B),
    ],
)
def test_a_boolean_is_0_or_1_in_all_arithmetic(eight, term, wanted):
    assert_allclose(column(term, eight.assign(b=B > 0)), wanted, rtol=1e-15)


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        ("I(year.astype(str).str.endswith('0'))", X == 2),
        ("I((year + 1).astype(str).str.endswith('0'))", X == 1),
        ("I(x & 1)", X % 2),
        ("I(big % 3)", [(HUGE + i) % 3 for i in range(1, 9)]),
        (f"I(big - {HUGE})", X),
        ("I(big * big)", np.full(8, 1e34)),
        ("I(year**9)", (X + 2018) ** 9),
        ("year.pow(9)", (X + 2018) ** 9),
        ("np.square(big)", np.full(8, 1e34)),
        ("np.reciprocal(x)", 1 / X),
        ("I(x**-1)", 1 / X),
        ("ninth(year)", (X + 2018) ** 9 / 2),
    ],
)
def test_whole_numbers_stay_whole_and_do_not_overflow(eight, term, wanted):
    data = eight.assign(year=eight["x"] + 2018, big=eight["x"] + HUGE)
    assert_allclose(column(term, data, context={"ninth": lambda v: v**9 / 2}), wanted, rtol=1e-14)


def test_computed_levels_keep_their_names(eight):
    fit = clm.lm("y ~ C(x % 3) + C(np.where(z > 4, 1, 0))", eight)
    assert fit.names[1:] == ["C(x % 3)[T.1.0]", "C(x % 3)[T.2.0]", "C(np.where(z > 4, 1, 0))[T.1]"]
    assert_array_equal(fit.X[:, 1], X % 3 == 1)


def test_a_fraction_in_one_new_row_leaves_the_others_whole(eight):
    fit = clm.lm("y ~ I(x.astype(str).str.len() + z)", eight)
    new = pd.DataFrame({"x": [2.5, 3], "z": [0, 0]})
    assert_allclose(fit.predict(new)["mean"], [[1, 3], [1, 1]] @ fit.posterior.mu)


@pytest.mark.parametrize(
    "term",
    [
        "np.minimum(x, x.median())",
        "x:I(z >= z.median())",
        "x.cummax()",
        "x.rank()",
        "np.sort(x)",
        "np.clip(z, *np.quantile(z, [0, 1]))",
        "I(z - z.iloc[0])",
        "I(z / len(z))",
        "I(z / z.size)",
        "I(z / (z @ z))",
        "I(z.groupby(g).transform('mean'))",
        "I(g.astype('category').cat.codes)",
        "capped(z)",
        "I(v * x)",
        "lag(z)",
        "z.diff()",
    ],
)
def test_a_term_that_reads_other_rows_fits_but_does_not_predict(eight, term):
    context = {"capped": lambda v: v.clip(upper=v.quantile(0.9)), "v": np.arange(8.0)}
    fit = clm.lm(f"y ~ {term}", eight, context=context)
    assert_allclose(fit.predict()["mean"], fit.X @ np.linalg.lstsq(fit.X, fit.y)[0])
    with pytest.raises(ValueError, match="depends on other rows"):
        fit.predict(eight)


def test_a_transform_used_twice_in_a_term_predicts(eight):
    fit = clm.lm("y ~ I(center(x) + center(x)**2)", eight)
    assert fit.predict({"x": 10})["mean"][0] == pytest.approx(fit.posterior.mu @ [1, 5.5 + 5.5**2])


def test_a_lag_drops_the_rows_that_have_none(eight):
    fit = clm.lm("y ~ lag(x)", eight)
    assert (fit.n, fit.n_dropped) == (7, 1)
    assert_allclose(fit.X[:, 1], X[:-1])
    assert fit.predict({"lag(x)": 9})["mean"][0] == pytest.approx(fit.posterior.mu @ [1, 9])


def test_a_lag_is_taken_before_rows_are_dropped(eight):
    eight.loc[3, "y"] = np.nan
    fit = clm.lm("y ~ center(lag(z)) + lag(y)", eight)
    earlier = np.array([2, 9, 7, 3, 8])
    assert_allclose(fit.X[:, 1:].T, [earlier - earlier.mean(), [2.1, 3.7, 10.3, 11.6, 14.2]])


@pytest.mark.parametrize(
    "days",
    [
        [datetime.date(2020, 1, day) for day in range(1, 9)],
        pd.period_range("2020-01", periods=8, freq="M"),
        [datetime.timedelta(day) for day in range(8)],
        [datetime.time(hour) for hour in range(8)],
    ],
)
@pytest.mark.parametrize("term", ["day", "I(day)"])
def test_times_are_no_labels(eight, days, term):
    with pytest.raises(ValueError, match="days since a start"):
        clm.lm(f"y ~ {term}", eight.assign(day=days))
    assert clm.lm("y ~ C(day)", eight.assign(day=[*days[:2]] * 4)).X[:, 1].sum() == 4


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ (x-1)**2", r"I\(x\*\*2\)"),
        ("y ~ (log(x+1))^2", r"I\(x\*\*2\)"),
        ("y ~ (x + 1)**2", r"I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"write \*\*"),
        ("y ~ I(~x)", "Cannot evaluate"),
        ("y ~ C(g, 'b')", r"Treatment\('b'\)"),
        ("y ~ C(g, Treatment('c'))", "does not fit its levels"),
        ("y ~ factor(g)", r"C\(g\)"),
        ("y ~ as.factor(g)", r"C\(g\)"),
        ("y ~ relevel(g, 'b')", "Treatment"),
        ("y ~ ns(x)", "constraints='center'"),
        ("y ~ x + offset(z)", r"I\(y - z\)"),
        ("cbind(y, z) ~ x", "each response on its own"),
        ("y ~ cr(x, df=4)", "constraints='center'"),
    ],
)
def test_a_refusal_gives_our_spelling(eight, formula, message):
    with pytest.raises(ValueError, match=message):
        clm.lm(formula, eight)


def test_the_spelling_for_a_natural_spline_works(eight):
    fit = clm.lm("I(3*x) ~ cr(x, df=4, constraints='center')", eight, sigma=1)
    assert_allclose(fit.predict({"x": [2.5, 20]})["mean"], [7.5, 60])


def test_a_few_whole_numbers_held_as_text_are_labels(eight):
    data = eight.assign(cyl=pd.Series([4, 6, 8, 4, 6, 8, 4, 6]).astype(str))
    fit = clm.lm("y ~ cyl", data)
    assert fit.names == ["Intercept", "cyl[T.6]", "cyl[T.8]"]
    assert_allclose(fit.predict({"cyl": [4, 6, 8]})["mean"], data.groupby("cyl")["y"].mean())
    with pytest.raises(ValueError, match="numbers as text"):
        clm.lm("y ~ x", eight.astype({"x": str}))


@pytest.mark.parametrize(
    ("term", "remedy"),
    [
        ("np.maximum(x, z, w)", "Nest the calls"),
        ("log(x, 2)", r"log\(x\) / log\(2\)"),
        ("C(g, z)", r"C\(a\):C\(b\)"),
        ("C(g, ['b', 'a'])", "levels="),
        ("I(2 < x < 5)", "&"),
        ("Q()", "Cannot evaluate"),
        ("Q('')", "no column ''"),
    ],
)
def test_a_misused_function_is_refused(eight, term, remedy):
    with pytest.raises(InputError, match=remedy):
        column(term, eight.assign(w=X / 2))


def test_a_function_that_works_in_place_changes_no_other_term(eight):
    def squared(values):
        values *= values
        return values

    fit = clm.lm("y ~ 0 + squared(x) + x", eight.assign(x=X), context={"squared": squared})
    assert_array_equal(fit.X, np.column_stack([X**2, X]))


def test_a_function_of_the_users_called_diff_is_no_lag(eight):
    fit = clm.lm("y ~ 0 + diff(x, z)", eight, context={"diff": lambda a, b: a - b})
    assert fit.mean_response({"x": 5, "z": 2}).mean() == pytest.approx(3 * fit.posterior.mu[0])


@pytest.mark.parametrize(
    "term",
    ["I([x * 2 for x in x])", "I(x + x.map(lambda x: x))", "x.map(lambda z: 2 * z)"],
)
def test_a_local_name_hides_a_column_only_where_it_is_bound(eight, term):
    assert_array_equal(column(term, eight.assign(z=np.nan)), 2 * X)


def test_a_decimal_in_a_contrast_is_not_a_coefficient_named_by_digits(eight):
    fit = clm.lm("y ~ .", eight[["x", "y"]].rename(columns={"x": 0}))
    assert fit.contrast("0.5 * `0`").mean() == pytest.approx(np.polyfit(X, eight["y"], 1)[0] / 2)


def test_columns_on_several_levels_are_refused_with_a_remedy_that_works(eight):
    frame = eight.groupby("x").agg({"y": ["mean"], "z": ["max"]})
    with pytest.raises(InputError, match="several levels"):
        clm.lm("y ~ z", frame)
    flat = frame.set_axis(["_".join(map(str, c)) for c in frame.columns], axis=1)
    assert_array_equal(clm.lm("y_mean ~ z_max", flat).X[:, 1], eight["z"])


def test_a_term_may_name_a_step(eight):
    fit = clm.lm("y ~ I((t := x + 1) * t)", eight)
    assert fit.X[:, 1].tolist() == [4, 9, 16, 25, 36, 49, 64, 81]
    assert fit.predict({"x": 9})["mean"].item() == pytest.approx(fit.posterior.mu @ [1, 100])
    with pytest.raises(ValueError, match="depends on other rows"):
        clm.lm("y ~ I((t := x + 1) - t.mean())", eight).predict({"x": 9})
