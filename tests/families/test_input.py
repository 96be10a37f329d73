"""The ways to state a response and its size, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.base import InputError

ROWS = pd.DataFrame(
    {"y": [0, 2, 1, 5, 3, 4], "n": [3, 4, 2, 9, 5, 4], "x": [1.0, 2, 3, 4, 5, 6], "g": [*"aabbcc"]},
    index=[*"uvwxyz"],
)
EVENT = np.array([0, 1, 0, 1, 1, 1], dtype=bool)


def assert_same(fit, other):
    assert fit.summary().to_numpy() == pytest.approx(other.summary().to_numpy(), abs=1e-6)


@pytest.mark.parametrize(
    ("response", "event"),
    [
        (EVENT, "y = 1"),
        (np.where(EVENT, "yes", "no"), "y = yes"),
        (pd.Categorical(np.where(EVENT, "case", "control"), ["control", "case"]), "y = case"),
        (pd.array(EVENT, "boolean"), "y = 1"),
    ],
)
def test_two_labels(response, event):
    fit = clm.glm("y ~ x", ROWS.assign(y=response), "binomial")
    assert f"the event is {event}; 4 events;" in repr(fit)
    assert_same(fit, clm.glm("y ~ x", ROWS.assign(y=EVENT * 1), "binomial"))
    assert fit.update(ROWS.assign(y=response)[1:2]).y.tolist() == [*EVENT, 1]


def test_trials_as_a_column_an_expression_or_values():
    wanted = clm.glm("y ~ x", ROWS, "binomial", trials="n")
    rows = ROWS.assign(failures=ROWS["n"] - ROWS["y"])
    for trials in "y + failures", ROWS["n"], ROWS["n"].tolist():
        assert_same(clm.glm("y ~ x", rows, "binomial", trials=trials), wanted)
    assert clm.glm("y ~ .", ROWS[["y", "n", "x"]], "binomial", trials="n").names == wanted.names
    assert "for one trial" in repr(wanted.predict({"x": 3}))
    with pytest.raises(InputError, match="no column 'n'"):
        wanted.predictive({"x": 3})


def test_an_offset_is_the_log_of_an_exposure():
    wanted = clm.glm("y ~ x", ROWS, "poisson", exposure="n")
    for offset in "log(n)", np.log(ROWS["n"]):
        assert_same(clm.glm("y ~ x", ROWS, "poisson", offset=offset), wanted)
    one, ten, none = wanted.predict({"x": 3, "n": [1, 10, 0]})["mean"]
    assert ten == pytest.approx(10 * one) and none == 0
    with pytest.raises(InputError, match="no column 'n'"):
        wanted.predict({"x": 3})


@pytest.mark.parametrize(("family", "size"), [("binomial", "trials"), ("poisson", "exposure")])
def test_rows_that_could_hold_no_event_are_dropped(family, size):
    more = pd.concat([ROWS, pd.DataFrame({"y": [0, 1], "n": [0, np.nan], "x": 9.0, "g": "a"})])
    fit = clm.glm("y ~ x", more, family, **{size: "n"})
    assert_same(fit, clm.glm("y ~ x", ROWS, family, **{size: "n"}))
    assert (fit.n, fit.n_dropped) == (6, 2)
    assert f"1 dropped for missing values, 1 dropped for zero {size}" in repr(fit)


@pytest.mark.parametrize(
    ("change", "family", "options", "message"),
    [
        ({"y": [0, 2, -1, 5, 3, 4]}, "poisson", {}, "y is -1 in the row labelled 'w'"),
        ({"y": [0, 2.5, 1, 0.5, 3, 4]}, "poisson", {}, "2.5 in the row labelled 'v' .1 more row"),
        ({"y": [0, 5, 1, 5, 3, 4]}, "binomial", {"trials": "n"}, "'v'. That is more successes"),
        ({}, "binomial", {}, "y is 2 in the row labelled 'v'.*trials="),
        ({"y": ROWS["y"] / ROWS["n"]}, "binomial", {}, "For a share"),
        ({"n": [3, 4, 2.5, 9, 5, 4]}, "binomial", {"trials": "n"}, "trials is 2.5 in .* 'w'"),
        ({"n": [3, 0, 2, 9, 5, 4]}, "poisson", {"exposure": "n"}, "'v'. Its exposure is 0"),
        ({"n": [-3, 4, 2, 9, 5, 4]}, "poisson", {"exposure": "n"}, "exposure is -3 in .* 'u'"),
        ({"y": [*"abcabc"]}, "binomial", {}, "two labels, but y has 3"),
        ({"y": ["no"] * 6}, "binomial", {}, "two labels, but y has 1"),
        ({"y": [*"ababab"]}, "poisson", {}, "one numeric column"),
        ({}, "poisson", {"exposure": "g"}, "exposure must be numbers"),
        ({}, "poisson", {"exposure": "years"}, "no column 'years'"),
        ({}, "poisson", {"exposure": [1, 2]}, "there are 6 rows"),
        ({"n": [3, 4, np.inf, 9, 5, 4]}, "poisson", {"offset": "n"}, "'w'"),
        ({"n": 5000}, "poisson", {"offset": "n"}, "Take its log"),
        ({}, "poisson", {"trials": "n"}, "has no trials"),
        ({}, "binomial", {"exposure": "n"}, "has no exposure"),
        ({}, "gaussian", {}, "use clm.lm"),
        ({}, "poisson", {"prior": {"sigma": stats.halfnorm()}}, "a glm has none"),
        ({}, "poisson", {"prior": clm.priors.g(noise=(1, 1))}, "a glm has none"),
        ({"y": 0}, "poisson", {"prior": clm.priors.g()}, "every outcome is the same"),
        ({"y": [0, 0, 0, 5, 3, 4]}, "negative_binomial", {}, "Only 3 of the counts"),
        ({"x": 2.0}, "poisson", {}, "collinear"),
    ],
)
def test_refusals(change, family, options, message):
    with pytest.raises(InputError, match=message):
        clm.glm("y ~ x", ROWS.assign(**change), family, **options)


def test_what_a_glm_cannot_do_is_refused_with_the_reason():
    fit = clm.glm("y ~ x", ROWS, "poisson")
    for call, message in [
        (lambda: clm.compare({"a": fit, "b": clm.lm("y ~ x", ROWS)}), "a density"),
        (lambda: clm.anova(fit), "clm.compare"),
        (lambda: clm.priors.from_fit(fit), "cannot be a prior"),
        (lambda: fit.predict(ROWS, weights=2), "no weights"),
        (lambda: fit.update(ROWS, weights=2), "no weights"),
        (lambda: fit.update(ROWS.assign(y=-1)), "y is -1"),
        (fit.log_evidence, "proper prior"),
        (lambda: clm.lm("y ~ x", ROWS).predict(scale="link"), "scale"),
        (lambda: clm.lm("g ~ x", ROWS[:4]), "clm.glm"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_far_past_the_data_no_cap_is_given_as_an_answer():
    fit, far = clm.glm("y ~ x", ROWS.assign(y=[1, 4, 9, 30, 80, 250]), "poisson"), {"x": 80}
    assert fit.predict(far)[["lower", "upper"]].to_numpy().tolist() == [[np.inf, np.inf]]
    drawn = np.log(fit.simulate(2000, far, rng=0).y).mean()
    assert drawn == pytest.approx(fit.posterior.mu @ [1, 80], abs=0.5)
    with pytest.raises(InputError, match="overflow"):
        clm.slopes(fit, "x", at={"x": 1e5}).summary()


def test_a_slope_that_is_exactly_zero():
    table = clm.slopes(clm.glm("y ~ I(x > 3.5)", ROWS, "poisson"), "x").summary()
    assert table.iloc[0].tolist() == [0, 0, 0, 0, pytest.approx(0, abs=1e-8)]


def test_what_student_t_cannot_join():
    heavy = clm.errors.student_t(4)
    with pytest.raises(InputError, match="cannot be joined"):
        clm.lm("y ~ x", ROWS, errors=[heavy, clm.errors.unequal("x")])
    with pytest.raises(InputError, match="g-prior needs normal errors"):
        clm.lm("y ~ x + (1 | g)", ROWS, clm.priors.g(), errors=heavy)
    with pytest.raises(InputError, match="df"):
        clm.errors.student_t(0)


@pytest.mark.parametrize("exact", [6, 10])
def test_rows_that_lie_exactly_on_a_line_leave_student_t_improper(exact):
    y = np.arange(10.0) + np.where(np.arange(10) < exact, 0, [3.0, -2] * 5)
    with pytest.raises(InputError, match="improper"):
        clm.lm("y ~ x", {"y": y, "x": np.arange(10.0)}, errors=clm.errors.student_t(0.5))


def test_too_many_coefficients_are_refused_before_any_are_weighted(rng):
    rows = {"y": rng.integers(2, size=1400), "f": np.arange(1400) // 2}
    with pytest.raises(InputError, match="700 coefficients and effects at once"):
        clm.glm("y ~ C(f)", rows, "binomial")


def test_a_posterior_out_of_reach_is_refused_and_handed_to_pymc(monkeypatch):
    from conjugate_lm.engines.corrected import refine

    monkeypatch.setattr(refine, "_MOST_POINTS", 4096)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(14, 9)), columns=[*"abcdefghi"])
    with pytest.raises(InputError, match=r"cannot be brought under 0\.05.*to_pymc") as caught:
        clm.glm("I(a > 0) ~ b + c + d + e + f + g + h + i", rows, "binomial")
    assert "coef" in clm.to_pymc(caught.value).named_vars
