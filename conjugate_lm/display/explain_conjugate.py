"""The steps of `explain` for a conjugate update, and for least squares as its limit."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import Array, listing
from conjugate_lm.beliefs import UnknownNoise, state_of
from conjugate_lm.display.typeset import Line, as_latex

Steps = Iterator[str | Line]
NORMAL_PRIOR = Line(
    "b | sigma^2 ~ N(mu_0, sigma^2 inv(P_0))",
    r"b \mid \sigma^2 \sim N(\mu_0,\ \sigma^2 P_0^{-1})",
)


class Case(NamedTuple):
    """One update: the beliefs before and after, and the rows between them."""

    prior: Any
    posterior: Any
    X: Array
    y: Array
    weights: Array | None
    formula: str | None = None
    names: list[str] | None = None

    @property
    def precisions(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def sigma(self) -> float | None:
        """The noise sd, if it is known."""
        return state_of(self.prior).noise.known_sd

    @property
    def residual_squares(self) -> float:
        residuals = self.y - state_of(self.posterior).gaussian.locate(self.X)
        return float(self.precisions @ residuals**2)


def steps(case: Case) -> list[str | Line]:
    """Return headings and lines, from the model to the evidence."""
    prior = state_of(case.prior)
    is_reference = prior.gaussian.n_flat == prior.p and (
        case.sigma is not None or prior.marginal_noise == UnknownNoise(0.0, 0.0)
    )
    middle = [_least_squares] if is_reference else [_prior, _update, _noise, _coefficients]
    return [item for part in [_model, *middle, _prediction, _evidence] for item in part(case)]


def _model(case: Case) -> Steps:
    over = "" if case.weights is None else "/w_i"
    yield "The model"
    if case.formula:
        yield Line(case.formula, as_latex(case.formula))
    yield Line(f"y_i ~ N(x_i'b, sigma^2{over})", rf"y_i \sim N(x_i^\top b,\ \sigma^2{over})")
    if case.names:
        yield Line("b", "b", f"({listing(case.names, most=6)})")


def _prior(case: Case) -> Steps:
    prior, flat = case.prior, state_of(case.prior).gaussian.n_flat
    yield (
        "The prior" if prior.is_proper else "The prior, which is improper (zero precision is flat)"
    )
    if flat:
        # P_0 has no inverse.
        yield Line(
            "p(b | sigma^2) is proportional to exp(-(b - mu_0)'P_0 (b - mu_0) / (2 sigma^2))",
            r"p(b \mid \sigma^2) \propto \exp(-(b - \mu_0)^\top P_0 (b - \mu_0) / 2\sigma^2)",
        )
    else:
        yield NORMAL_PRIOR
    yield Line("mu_0", r"\mu_0", state_of(prior).centre)
    yield Line("P_0", "P_0", prior.precision)
    if case.sigma is not None:
        yield known_sigma(case.sigma)
        return
    shift = " + k/2" if flat else ""
    yield Line(
        f"sigma^2 ~ InvGamma(alpha_0{shift}, beta_0)",
        rf"\sigma^2 \sim \text{{InvGamma}}(\alpha_0{shift}, \beta_0)",
    )
    if flat:
        yield Line("k (flat directions)", r"k \text{ (flat directions)}", flat)
    yield Line("alpha_0", r"\alpha_0", prior.alpha)
    yield Line("beta_0", r"\beta_0", prior.beta)


def known_sigma(sigma: float) -> Line:
    """Return the line that states σ."""
    return Line("sigma (known)", r"\sigma \text{ (known)}", sigma)


def _data(case: Case) -> Steps:
    W, weighted = "" if case.weights is None else "W", case.X.T * case.precisions
    yield "What the data contribute" + (", with the weights on the diagonal of W" if W else "")
    yield Line("n", "n", len(case.y))
    yield Line(f"X'{W}X", rf"X^\top {W}X", weighted @ case.X)
    yield Line(f"X'{W}y", rf"X^\top {W}y", weighted @ case.y)


def _update(case: Case) -> Steps:
    W, gram = "" if case.weights is None else "W", case.X.T * case.precisions @ case.X
    yield from _data(case)
    yield "Precisions add"
    yield Line(f"P_n = P_0 + X'{W}X", rf"P_n = P_0 + X^\top {W}X", case.prior.precision + gram)
    yield Line("V_n = inv(P_n)", "V_n = P_n^{-1}", case.posterior.V)
    yield "The mean weighs prior and data by their precisions"
    yield Line(
        f"mu_n = V_n (P_0 mu_0 + X'{W}y)",
        rf"\mu_n = V_n (P_0 \mu_0 + X^\top {W}y)",
        case.posterior.mu,
    )


def _least_squares(case: Case) -> Steps:
    posterior, W = case.posterior, "" if case.weights is None else "W"
    yield "The reference prior, which is flat in b and so improper"
    if case.sigma is None:
        yield Line(
            "p(b, sigma^2) is proportional to 1/sigma^2", r"p(b, \sigma^2) \propto 1/\sigma^2"
        )
    else:
        yield known_sigma(case.sigma)
    yield from _data(case)
    yield "The prior adds nothing, so the mean is that of least squares"
    yield Line(f"V_n = inv(X'{W}X)", rf"V_n = (X^\top {W}X)^{{-1}}", posterior.V)
    yield Line(f"mu_n = V_n X'{W}y", rf"\mu_n = V_n X^\top {W}y", posterior.mu)
    if case.sigma is not None:
        yield from _coefficients(case)
        return
    yield "The noise learns from the residuals, and each coefficient costs a degree of freedom"
    yield _residuals(case)
    yield Line("df = n - p", r"\text{df} = n - p", posterior.nu)
    yield Line("s = sqrt(R / df)", r"s = \sqrt{R / \text{df}}", math.sqrt(posterior.s2))
    yield Line(
        "sigma^2 | y ~ InvGamma(df/2, R/2)",
        r"\sigma^2 \mid y \sim \text{InvGamma}(\text{df}/2, R/2)",
    )
    yield "The coefficients are Student-t, and their scales are the classical standard errors"
    yield scales(state_of(case.posterior).noise.scale, case.posterior.V)


def _residuals(case: Case) -> Line:
    w = "" if case.weights is None else "w_i "
    return Line(
        f"R = sum {w}(y_i - x_i'mu_n)^2",
        rf"R = \textstyle\sum_i {w}(y_i - x_i^\top \mu_n)^2",
        case.residual_squares,
    )


def _movement(case: Case) -> Line:
    prior = state_of(case.prior)
    moved = prior.gaussian.root @ (case.posterior.mu - prior.centre)
    return Line(
        "D = (mu_n - mu_0)'P_0 (mu_n - mu_0)",
        r"D = (\mu_n - \mu_0)^\top P_0 (\mu_n - \mu_0)",
        moved @ moved,
    )


def _noise(case: Case) -> Steps:
    if case.sigma is not None:
        return
    posterior = case.posterior
    yield "The noise learns from the residuals, and from how far the mean moved"
    yield Line("alpha_n = alpha_0 + n/2", r"\alpha_n = \alpha_0 + n/2", posterior.alpha)
    yield _residuals(case)
    yield _movement(case)
    yield Line("beta_n = beta_0 + (R + D)/2", r"\beta_n = \beta_0 + (R + D)/2", posterior.beta)


def _coefficients(case: Case) -> Steps:
    noise = state_of(case.posterior).noise
    if case.sigma is not None:
        yield "The coefficients are normal"
        yield Line("s = sigma", r"s = \sigma", noise.scale)
    else:
        yield "Averaging over the noise makes the coefficients Student-t"
        yield Line("df = 2 alpha_n", r"\text{df} = 2\alpha_n", noise.df)
        yield Line("s = sqrt(beta_n / alpha_n)", r"s = \sqrt{\beta_n / \alpha_n}", noise.scale)
    yield scales(state_of(case.posterior).noise.scale, case.posterior.V)


def scales(s: float, V: Array) -> Line:
    """Return the line that gives the coefficients' scales."""
    latex = r"\text{scales} = s \sqrt{\operatorname{diag} V_n}"
    return Line("scales = s sqrt(diag V_n)", latex, s * np.sqrt(V.diagonal()))


def _prediction(case: Case) -> Steps:
    state, noise = state_of(case.posterior), "1" if case.weights is None else "1/w_1"
    predictive = state.predictive(case.X[:1], case.precisions[:1])
    lower, upper = np.ravel(predictive.interval(0.95))
    yield "So is a new observation, here at the first row"
    yield Line("x", "x", case.X[0])
    yield Line("centre = x'mu_n", r"\text{centre} = x^\top \mu_n", predictive.loc[0])
    yield Line(
        f"scale = s sqrt({noise} + x'V_n x)",
        rf"\text{{scale}} = s \sqrt{{{noise} + x^\top V_n x}}",
        predictive.scale[0],
    )
    yield Line("95% interval", r"95\%\text{ interval}", f"({lower:.6g}, {upper:.6g})")


def _evidence(case: Case) -> Steps:
    if not case.prior.is_proper:
        yield "The evidence p(y) is not defined, because an improper prior has no scale"
        return
    before, after = state_of(case.prior).gaussian, state_of(case.posterior).gaussian
    yield "The evidence is likelihood times prior over posterior, in which the parameters cancel"
    plain, latex = (
        ("", "") if case.weights is None else (" + (sum log w_i)/2", r" + \tfrac12 \sum_i \log w_i")
    )
    yield Line(
        f"constant = -(n/2) log(2 pi){plain}",
        rf"\text{{constant}} = -\tfrac{{n}}{{2}} \log 2\pi{latex}",
        np.log(case.precisions / (2 * math.pi)).sum() / 2,
    )
    yield Line(
        "volume = (log det P_0 - log det P_n)/2",
        r"\text{volume} = \tfrac12 (\log\det P_0 - \log\det P_n)",
        before.log_root_determinant - after.log_root_determinant,
    )
    yield from _fit_to_data(case)
    yield Line(
        "log p(y) = constant + volume + fit",
        r"\log p(y) = \text{constant} + \text{volume} + \text{fit}",
        case.prior.log_evidence(case.X, case.y, case.weights),
    )


def _fit_to_data(case: Case) -> Steps:
    """Yield the part of the log evidence that depends on y."""
    n, residuals, movement = len(case.y), _residuals(case), _movement(case)
    integral = state_of(case.prior).noise.log_integral(n, residuals.value + movement.value)
    if case.sigma is None:
        plain = "alpha_0 log beta_0 - alpha_n log beta_n + lgamma(alpha_n) - lgamma(alpha_0)"
        latex = (
            r"\alpha_0 \log\beta_0 - \alpha_n \log\beta_n"
            r" + \log\Gamma(\alpha_n) - \log\Gamma(\alpha_0)"
        )
    else:
        yield from (residuals, movement)
        plain, latex = "-n log sigma - (R + D)/(2 sigma^2)", r"-n \log\sigma - (R + D)/2\sigma^2"
    yield Line(
        f"fit = {plain}", rf"\text{{fit}} = {latex}", integral + n / 2 * math.log(2 * math.pi)
    )
