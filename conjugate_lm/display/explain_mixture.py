"""The steps of `explain` for a model with hyperparameters."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.display.typeset import Line, as_latex
from conjugate_lm.engines.integrated.model import Model
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.models.parts.part import Flat, HalfCauchy, SymmetricBeta
from conjugate_lm.models.parts.serial import PositiveHalf
from conjugate_lm.models.parts.sigma import RootOf

Steps = Iterator[str | Line]


def steps(solution: IntegratedSolution) -> list[str | Line]:
    """Return headings and lines: the model, its priors, one conjugate update, and the mixture."""
    parts = _model, _hyperparameters, _prior, _update_at_mode, _mixture
    return [item for part in parts for item in part(solution)]


def _text(text: str, value: Any = None) -> Line:
    return Line(text, as_latex(text), value)


def _model(solution: IntegratedSolution) -> Steps:
    design, model = solution.design, solution.model
    yield "The model, which is a conjugate one once theta is fixed"
    yield _text(design.formula)
    yield Line("y ~ N(X b, sigma^2 Omega(theta))", r"y \sim N(Xb,\ \sigma^2 \Omega(\theta))")
    yield Line("b", "b", f"({listing(design.predictors.names, most=6)})")
    yield Line("n", "n", len(design.y))
    factors = ["exp((u_i - mean u)'log_sigma)"] * bool(model.unequal)
    factors += ["weight_i^(-1/2)"] * (design.weights is not None)
    independent, correlated = ("D^2", "D C D") if factors else ("I", "C")
    noise = correlated if model.serial else independent
    blocks = [f"Z_{j} G_{j} Z_{j}'" for j in range(1, len(model.groupings + model.smooths) + 1)]
    yield _text(f"Omega = {' + '.join([noise, *blocks])}")
    if factors:
        yield _text(f"D = diag({' '.join(factors)}), each row's noise sd over sigma")
    if model.unequal:
        yield _text("sigma is here the noise sd at the mean of u")
    if model.serial:
        yield _text("C_ij = ar1^|t_i - t_j| / (1 - ar1^2) within a series, and otherwise 0")
    columns = [
        *(f"{listing(g.effects)} in {len(g.labels):,} levels of {g.name}" for g in model.groupings),
        *(f"the {smooth.width} bends of {smooth.name}" for smooth in model.smooths),
    ]
    for j, text in enumerate(columns, 1):
        yield _text(f"Z_{j} holds {text}; their effects have covariance sigma^2 G_{j}")


def _labels(solution: IntegratedSolution) -> list[str]:
    pairs = zip(solution.model.hyperparameters, solution.system.scaled_by_sigma)
    return [(each.subject or each.name) + " / sigma" * bool(is_ratio) for each, is_ratio in pairs]


def _hyperparameters(solution: IntegratedSolution) -> Steps:
    yield "The hyperparameters theta, and their priors"
    priors = [prior for part in solution.model.parts for prior in part.reported_priors()]
    for label, prior in zip(_labels(solution), priors):
        yield _text(f"{label} ~ {_described(prior)}")


def _described(prior: Any) -> str:
    match prior:
        case None:
            return "LKJ(1) for the whole matrix, times the densities stated for its entries"
        case HalfCauchy(scale):
            return f"HalfCauchy({scale:.6g})"
        case SymmetricBeta(shape):
            return f"Beta({shape:g}, {shape:g}) on (-1, 1)"
        case PositiveHalf(whole):
            return f"the positive half of {_described(whole)}"
        case Flat():
            return "flat"
        case RootOf(None):
            return "the root of sigma^2, which has density 1/sigma^2"
        case RootOf(variance):
            return f"the root of {_described(variance)}"
    given = [*(f"{v:g}" for v in prior.args), *(f"{k}={v:g}" for k, v in prior.kwds.items())]
    return f"{prior.dist.name}({', '.join(given)})"


def _prior(solution: IntegratedSolution) -> Steps:
    model, names = solution.model, solution.design.predictors.names
    prior, noise = model.coefficients, model.noise
    yield "The prior of the rest (zero precision is flat)"
    yield Line(
        "b | sigma^2 ~ N(mu_0, sigma^2 inv(P_0))",
        r"b \mid \sigma^2 \sim N(\mu_0,\ \sigma^2 P_0^{-1})",
    )
    yield Line("mu_0", r"\mu_0", prior.mean)
    if model.ridge:
        yield _text("P_0 = diag(0, R'R (sigma / sd(slopes))^2), where R standardises the slopes")
        yield _text("R", np.linalg.inv(model.ridge.basis))
    elif prior.g:
        yield _text("P_0 = diag(0, inv(g S)), S being the slopes' block of inv(X'inv(Omega) X)")
        yield _text("g", prior.g)
    elif prior.in_data_units:
        yield Line("P_0 / sigma^2", r"P_0 / \sigma^2", prior.root.T @ prior.root)
        for name in [name for name in names if name in solution.prior][:6]:
            yield _text(f"{name} ~ {_described(solution.prior[name])}")
    else:
        yield Line("P_0", "P_0", prior.root.T @ prior.root)
    if noise.known_sd:
        yield Line("sigma (known)", r"\sigma \text{ (known)}", noise.known_sd)
    elif solution.system.is_student:
        yield Line(
            "p(sigma^2) is in proportion to sigma^(-2a - 2) exp(-c / sigma^2)",
            r"p(\sigma^2) \propto \sigma^{-2a-2} \exp(-c / \sigma^2)",
        )
        yield Line("a", "a", noise.df / 2)
        yield Line("c", "c", noise[-1])


def _stated_values(model: Model, point: Array) -> Array:
    """Return the values that the priors belong to: the rows, unless their columns are centred."""
    own = model.split(model.values(point))
    return np.hstack([part.subjects(values) for part, values in own.items()])[0]


def _update_at_mode(solution: IntegratedSolution) -> Steps:
    system, model, point = solution.system, solution.model, solution.integral.survey.mode.points
    ((_, batch),) = system.batches(point)
    V = batch.solved.dense_covariance(system.coefficient_rows)[0]
    yield "The conjugate update at the mode of theta, with sds on the log scale"
    for label, value in zip(_labels(solution), _stated_values(model, point)):
        yield _text(label, value)
    yield Line("V_n = inv(P_0 + X'inv(Omega) X)", r"V_n = (P_0 + X^\top \Omega^{-1} X)^{-1}", V)
    yield Line(
        "mu_n = V_n (P_0 mu_0 + X'inv(Omega) y)",
        r"\mu_n = V_n (P_0 \mu_0 + X^\top \Omega^{-1} y)",
        batch.solved.project_dense(system.coefficient_rows)[0][0],
    )
    if math.isinf(system.df):
        yield Line("s = sigma", r"s = \sigma", batch.scale[0])
    else:
        yield Line("r = y - X mu_n", r"r = y - X\mu_n")
        yield Line(
            "Q = r'inv(Omega) r + (mu_n - mu_0)'P_0 (mu_n - mu_0)",
            r"Q = r^\top \Omega^{-1} r + (\mu_n - \mu_0)^\top P_0 (\mu_n - \mu_0)",
            batch.solved.residual[0],
        )
        yield _text("df = 2a + n - flat directions", system.df)
        yield Line("s = sqrt((2c + Q) / df)", r"s = \sqrt{(2c + Q) / \text{df}}", batch.scale[0])
    yield Line(
        "scales = s sqrt(diag V_n)",
        r"\text{scales} = s \sqrt{\operatorname{diag} V_n}",
        batch.scale[0] * np.sqrt(V.diagonal()),
    )


def _mixture(solution: IntegratedSolution) -> Steps:
    weights, posterior = solution.integral.rule.weights, solution.posterior
    family = "normals" if math.isinf(solution.system.df) else "Student-t's"
    yield f"The same update at each node of a quadrature gives a mixture of {family}"
    yield _text("nodes", len(weights))
    yield Line(
        "w_k is in proportion to p(y | theta_k) p(theta_k) volume_k",
        r"w_k \propto p(y \mid \theta_k)\, p(\theta_k)\, \text{volume}_k",
    )
    yield Line("largest w_k", r"\max_k w_k", weights.max())
    yield Line(
        "mean = sum w_k mu_n(theta_k)",
        r"\text{mean} = \textstyle\sum_k w_k \mu_n(\theta_k)",
        posterior.mu,
    )
    yield _text(
        "sd = sqrt(variance within nodes + variance between them)",
        posterior.linear(np.eye(posterior.p)).std(),
    )
    yield _text(
        "estimated error of any mean, sd or interval's end, in sds",
        f"{solution.integration_error:.1e}",
    )
