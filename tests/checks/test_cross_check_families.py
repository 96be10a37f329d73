"""Counts and heavy tails against PyMC, as they are and with mistakes planted in the package."""

import numpy as np
import pytest
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.checks import monte_carlo
from conjugate_lm.engines.corrected.chart import Chart
from conjugate_lm.fitting import specification
from conjugate_lm.likelihoods.binomial import Binomial
from conjugate_lm.likelihoods.counts import NegativeBinomial, Poisson
from conjugate_lm.likelihoods.student import LearntDf, Student
from conjugate_lm.model.jeffreys import Jeffreys
from conjugate_lm.model.solution import Unsolved
from tests.checks.test_cross_check_integrated import after, by_identity
from validation.families import CASES, PANEL

pytestmark = [pytest.mark.xdist_group("nuts"), pytest.mark.filterwarnings("ignore:::py(mc|tensor)")]


@pytest.mark.parametrize(
    "case",
    [
        "separation",
        "binomial, ridge and an offset",
        "binomial, g-prior and s(x)",
        "mostly zeros, in groups",
        "Poisson, normal prior",
        "negative binomial",
        "Student-t, learnt df, groups and weights",
        "Student-t, g-prior",
    ],
)
def test_the_joint_density_agrees_and_claims_no_more(case):
    check = by_identity(CASES[case]())
    check.assert_passed()
    assert "joint density agrees" in check.diagnosis
    assert "neither checks the marginal likelihood" in check.diagnosis


# The case, and what is done to the package.
MISTAKES = {
    "Jeffreys' prior without its root": (
        "binomial",
        after(Jeffreys, "log_density", lambda density, *_: 2 * density),
    ),
    "Poisson weights for the negative binomial": (
        "negative binomial, g-prior",
        (NegativeBinomial, "information", Poisson.information),
    ),
    "exposure 1% off": (
        "Poisson, normal prior",
        after(Poisson, "offsets", lambda offsets, *_: offsets + 0.01),
    ),
    "the t's kernel 1% off": (
        "Student-t",
        (
            Student,
            "log_kernel",
            staticmethod(lambda *at, right=Student.log_kernel: 1.01 * right(*at)),
        ),
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_planted_mistake_is_caught(mistake, monkeypatch):
    case, patch = MISTAKES[mistake]
    monkeypatch.setattr(*patch)
    check = by_identity(CASES[case]())
    assert check.status == "failed"
    assert check.identity_error > 1e-3


@pytest.mark.parametrize(
    ("case", "patch"),
    [
        ("binomial", after(Binomial, "log_constant", lambda value, *_: value + 1e-4)),
        (
            "two clusters of outliers",
            (LearntDf, "logpdf", lambda _, df: stats.gamma.logpdf(df, 2, scale=10)),
        ),
    ],
)
def test_a_wrong_constant_is_caught(case, patch, monkeypatch):
    monkeypatch.setattr(*patch)
    check = by_identity(CASES[case]())
    assert check.status == "failed"
    assert "by a constant" in check.diagnosis


def test_a_coefficient_may_be_called_overdispersion():
    prior = {"overdispersion": stats.norm(0, 1), "(overdispersion)": stats.halfnorm(0, 3)}
    data = PANEL.rename(columns={"x": "overdispersion"})
    by_identity(
        clm.glm("clumped ~ overdispersion", data, "negative_binomial", prior)
    ).assert_passed()


def test_an_unsolved_model_can_be_exported_but_not_checked(monkeypatch):
    def refuse(design, model):
        raise Unsolved("Too hard.", design, model)

    monkeypatch.setattr(specification, "CorrectedSolution", refuse)
    with pytest.raises(ValueError, match="to_pymc") as caught:
        clm.glm("count ~ x + (1 | g)", PANEL, "poisson", exposure="t")
    export, z = clm.to_pymc(caught.value, likelihood=False), np.linspace(-1, 1, 10)
    point = {"coef": [1, 2], "sd(Intercept | g)": 3, "z(Intercept | g)": z[:, None]}
    given = {export[row]: np.asarray(value, float) for row, value in point.items()}
    wanted = 1 + 2 * PANEL["x"] + 3 * z[PANEL["g"]] + np.log(PANEL["t"])
    assert export["mu"].eval(given, mode="FAST_COMPILE") == pytest.approx(wanted.to_numpy())
    with pytest.raises(ValueError, match="no posterior to check"):
        clm.cross_check(caught.value)


@pytest.mark.parametrize("means", [(0.05, 3), (40, 1e6)])
def test_counts_are_compared_fairly_at_their_steps(means, rng):
    means = np.array(means)
    draws = rng.poisson(means, (4, 5000, 2))

    def largest(claimed):
        marginals = monte_carlo.marginals_of_counts(["a", "b"], draws, stats.poisson(claimed), rng)
        return monte_carlo.compare(marginals, None, [])["z"].abs().groupby(lambda row: row[0]).max()

    assert (largest(means) < monte_carlo.threshold(6)).all()
    assert (largest(means + 0.2 * np.sqrt(means)) > monte_carlo.threshold(6)).all()


@pytest.mark.slow
def test_mcmc_agrees_and_sees_what_the_density_cannot(monkeypatch):
    from conjugate_lm.reference.hierarchical import sampler

    fit, made = CASES["a level with no events"], []
    monkeypatch.setattr(*after(sampler, "Sampler", lambda s, _: made.append(s) or s))
    check = clm.cross_check(fit(), rng=0)
    check.assert_passed()
    compared = {"x: sd", "new y (last row): P(< 97.5% point)"}
    assert compared | {"linear predictor (first row): P(< 2.5% point)"} <= set(check.table.index)
    assert len(clm.plot.cross_check(check)) == 4

    def tilted(found, _, v, *__):
        return found[0] + 0.3 * v[:, 0], *found[1:]

    monkeypatch.setattr(*after(Chart, "evaluate", tilted))
    monkeypatch.setattr(sampler, "Sampler", lambda _: made[0])
    check = clm.cross_check(fit(), rng=0)
    assert "joint density agrees" in check.diagnosis
    assert "MCMC disagrees" in check.diagnosis
