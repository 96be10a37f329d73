import numpy as np
import pytest
from scipy import stats

import conjugate_lm as clm
from validation.planted import MISTAKES, formulas

right = formulas()


def precision_form(X, y, mu, V, alpha, beta):
    P = np.linalg.inv(V)
    P_n = P + X.T @ X
    mean = np.linalg.inv(P_n) @ (P @ mu + X.T @ y)
    beta += (y @ y + mu @ P @ mu - mean @ P_n @ mean) / 2
    return {"mu": mean, "V": np.linalg.inv(P_n), "alpha": alpha + len(y) / 2, "beta": beta}


def augmented_form(X, y, mu, V, alpha, beta):
    root = np.linalg.inv(np.linalg.cholesky(V))
    mean, residual, *_ = np.linalg.lstsq(np.r_[X, root], np.r_[y, root @ mu])
    marginal = stats.multivariate_t(
        X @ mu, beta / alpha * (np.eye(len(y)) + X @ V @ X.T), 2 * alpha
    )
    return {"mu": mean, "beta": beta + residual[0] / 2, "log_evidence": marginal.logpdf(y)}


def known(X, y, mu, V, sigma):
    V_n = np.linalg.inv(np.linalg.inv(V) + X.T @ X)
    mean = V_n @ (np.linalg.solve(V, mu) + X.T @ y)
    marginal = stats.multivariate_normal(X @ mu, sigma**2 * (np.eye(len(y)) + X @ V @ X.T))

    def predictive(new):
        return stats.norm(new @ mean, sigma * np.sqrt(1 + np.diag(new @ V_n @ new.T)))

    return {"mu": mean, "V": V_n, "log_evidence": marginal.logpdf(y), "predictive": predictive}


@pytest.mark.parametrize("candidate", [right, precision_form, augmented_form])
def test_right_formulas_pass_in_any_form(candidate):
    report = clm.verify(candidate)
    assert (report.status, report.wrong, report.counterexample) == ("passed", set(), None)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_each_published_mistake_is_named(mistake):
    report = clm.verify(formulas(mistake))
    assert not report.passed
    assert [name for name, words in MISTAKES.items() if words in report.diagnosis] == [mistake]
    assert "no known mistake" not in report.diagnosis


def test_several_mistakes_are_told_apart():
    made = ["prior mean ignored", "half lost from beta", "normal for Student-t", "noise left out"]
    report = clm.verify(formulas(*made))
    assert all(MISTAKES[name] in report.diagnosis for name in made)
    assert report.wrong == {"mu", "beta", "log_evidence", "predictive"}


def test_known_variance_and_its_other_convention():
    def covariance(*arguments):
        return known(*arguments) | {"V": arguments[-1] ** 2 * known(*arguments)["V"]}

    assert clm.verify(known, "known-variance")
    report = clm.verify(covariance, model="known-variance")
    assert report.wrong == {"V"}
    assert "another convention" in report.diagnosis


@pytest.mark.parametrize("key", ["mu", "V", "alpha", "beta", "log_evidence", "predictive"])
def test_an_unlisted_error_of_one_in_a_million_is_located(key):
    def candidate(*arguments):
        outputs = right(*arguments)
        if key == "predictive":
            return outputs | {key: lambda new: outputs[key](new * (1 + 1e-6))}
        values = np.array(outputs[key])
        values.flat[-1] *= 1 + 1e-6
        return outputs | {key: values}

    assert clm.verify(candidate).wrong == {key}


def test_the_counterexample_runs_and_shows_both_values(capsys):
    def only_when_wide(X, y, mu, V, alpha, beta):
        return {"alpha": alpha + max(X.shape) / 2}

    code, scope = clm.verify(only_when_wide).counterexample, {"only_when_wide": only_when_wide}
    exec(code, scope)
    assert scope["X"].shape == (1, 2)
    assert f"# given:  {float(capsys.readouterr().out):.10g}" in code
    assert f"# wanted: {scope['alpha'] + 0.5:.10g}" in code


def mutating(X, y, mu, V, alpha, beta):
    outputs = right(X, y, mu, V, alpha, beta)
    y -= 1
    return outputs


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (lambda *_: None, "returned nothing"),
        (lambda *_: {}, "returned nothing"),
        (lambda *_: (1, 2), "tuple"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda X, y: {}, "candidate(X, y, mu, V, alpha, beta) raised TypeError"),
        (lambda *a: right(*a) | {"mean": 0}, "unknown key 'mean'"),
        (lambda *a: {"mu": right(*a)["mu"][:, None]}, "should have shape (1,)"),
        (lambda *a: {"beta": np.nan}, "no known mistake"),
        (lambda *a: {"predictive": stats.norm()}, "function from new rows"),
        (lambda *a: {"predictive": lambda new: stats.norm()}, "one scale per row"),
        (lambda *a: {"predictive": lambda new: stats.t(3, new[:, 0], np.nan)}, "always NaN"),
        (lambda X, y, mu, V, beta, alpha: {"alpha": alpha + len(y) / 2}, "in another order"),
        (known, "model='known-variance'"),
        (lambda X, y, mu, V, alpha, beta: {"alpha": alpha + sum(X.shape) / 2}, "(n+p)/2"),
        (mutating, "changed its argument 'y'"),
    ],
)
def test_a_misbehaving_candidate_never_passes(candidate, message):
    report = clm.verify(candidate)
    assert report.status == "failed"
    assert message in repr(report)
