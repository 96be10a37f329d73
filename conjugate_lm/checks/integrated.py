"""A posterior that was integrated over hyperparameters, against PyMC's density and its draws."""

import numpy as np
import pandas as pd

from conjugate_lm.base.inputs import Array
from conjugate_lm.checks import monte_carlo
from conjugate_lm.checks.identity import TOO_BLURRED, Identity, judge, nudged
from conjugate_lm.checks.report import FAILED, PASSED
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.engines.integrated.density import Point, point_at, rounding_at
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.engines.quadrature.survey import Tails
from conjugate_lm.fitting import tables
from conjugate_lm.reference.hierarchical.statement import Hierarchy, Parameters

# Looser than for a closed form: the engine squares its columns, and a Jacobian is numerical.
TOLERANCE = 1e-7
_POINTS, _CANDIDATES = 24, 96
_SLIGHT_LOSS, _SMALLEST = 1e-9, 1e-300
_LEVELS_COMPARED = 3
_FAR_OUT = (5, 6, 6, 7)  # Two pairs, in the integrator's coordinates, such as the log of an sd.


def identity(solution: IntegratedSolution, model: Hierarchy, rng: np.random.Generator) -> Identity:
    """Try nodes from the bulk out into the tails, with a draw of the other parameters at each."""
    from conjugate_lm.reference.hierarchical.density import log_joint

    rule = solution.integral.rule
    chances = np.sqrt(rule.weights)
    drawn = rng.choice(len(chances), _CANDIDATES, p=chances / chances.sum())
    chosen, points, lost = _writable(solution, model, drawn, rng)
    if lost > TOO_BLURRED:
        return Identity(np.inf, np.nan, np.inf)
    at, log_jacobian = _in_reference_terms(solution, model, points)
    claimed = np.array([point.log_density for point in points]) - solution.log_marginal

    def with_nudged(values: Array) -> Array:
        return np.concatenate([values, nudged(values, rng)])

    both = Parameters(
        with_nudged(at.coef),
        list(map(with_nudged, at.effects)),
        list(map(with_nudged, at.blocks)),
        {row: with_nudged(values) for row, values in at.hyper.items()},
    )
    joint, shaken = np.split(log_joint(model, both), 2)
    # Far in a tail the engine loses digits, and so does a change of basis between uneven knots.
    rounding = lost + rounding_at(solution.system, rule.nodes.points[chosen])
    rounding += np.finfo(float).eps * sum(map(np.linalg.cond, model.blocks.values()))
    return judge(joint, claimed - log_jacobian, shaken, TOLERANCE, rounding)


def _writable(
    solution: IntegratedSolution, model: Hierarchy, nodes: np.ndarray, rng: np.random.Generator
) -> tuple[list[int], list[Point], float]:
    """Make points at the first nodes that the summary's rows can describe, or else at the best.

    Also return the most that any of them loses by that description.
    """
    found: list[tuple[float, int, Point]] = []
    for at in nodes:
        with np.errstate(all="ignore"):
            point = point_at(solution.system, solution.integral.rule.nodes.take([at]), rng)
        found.append((_lost_in_rows(model, point.rows), at, point))
        if sum(each[0] < _SLIGHT_LOSS for each in found) == _POINTS:
            break
    lost, chosen, points = zip(*sorted(found, key=lambda each: each[0])[:_POINTS])
    return list(chosen), list(points), max(lost)


def _lost_in_rows(model: Hierarchy, rows: dict[str, float]) -> float:
    """Return how much rounding the rows alone bring to a density.

    They describe the columns at zero. Far from the data, a correlation there differs from ±1 only
    in its last digits, and σ may be past what a float holds.
    """
    if model.unequal and not _SMALLEST < rows.get("sigma", 1.0) < 1 / _SMALLEST:
        return np.inf
    lost = 0.0
    for term in model.groups:
        R = np.eye(len(term.columns))
        for row, (i, j) in term.correlations.items():
            R[i, j] = R[j, i] = rows[row]
        lost += np.finfo(float).eps * np.linalg.cond(R)
    return lost


def constant_findings(solution: IntegratedSolution, found: Identity) -> list[tuple[str, str]]:
    """Compare the identity's constant with ours, unless the prior leaves its own open."""
    model, ours = solution.model, solution.log_marginal
    if model.coefficients.flat_columns is None or any(g.improper() for g in model.groupings):
        return []
    if abs(ours - found.level) <= found.allowed:
        return [(PASSED, f"Its constant is the log marginal likelihood, {ours:.6f}.")]
    given = f"the log marginal likelihood is given as {ours:.9f}"
    return [(FAILED, f"Its constant is {found.level:.9f}, but {given}.")]


def _in_reference_terms(
    solution: IntegratedSolution, model: Hierarchy, points: list[Point]
) -> tuple[Parameters, float]:
    """Return the points as the reference's parameters, and the log Jacobian of that map."""
    effects = []
    for term in model.groups:
        grouping = solution.grouping(term.group)
        at = [grouping.effects.index(column) for column in term.columns]
        effects.append(np.array([point.effects[grouping][:, at] for point in points]))
    blocks, log_jacobian = [], 0.0
    for j, smooth in enumerate(solution.model.smooths):
        # The same curve, in the reference's own basis.
        theirs, ours = model.blocks[smooth.name], smooth.columns(solution.design.X)
        turn = np.linalg.lstsq(theirs, ours, rcond=None)[0]
        blocks.append(np.array([turn @ point.bends[j] for point in points]))
        log_jacobian += np.linalg.slogdet(turn)[1]
    hyper = {row: np.array([point.rows[row] for point in points]) for row in model.ranges}
    coef = np.array([point.coef for point in points])
    return Parameters(coef, effects, blocks, hyper), log_jacobian


def compare(
    solution: IntegratedSolution, model: Hierarchy, draws: Parameters, rng: np.random.Generator
) -> pd.DataFrame:
    """Compare the summary's rows, some group effects and two new observations with the draws."""
    posterior, names = solution.posterior, solution.design.predictors.names
    p, testable = len(names), _testable_moments(solution)
    coefficients = monte_carlo.marginals_of(
        names, draws.coef, posterior.linear(np.eye(p)), testable[:p]
    )
    rows = zip(posterior.parameters(), tables.parameters(posterior, names).items(), testable[p:])
    others = [
        monte_carlo.marginal_of(label, draws.hyper[row], exact, min(moments, _by_bulk(exact)))
        for row, (label, exact), moments in rows
        if row in draws.hyper
    ]
    # An effect's tails are no heavier than those of the coefficients that it can trade with.
    others += _effects(solution, model, draws, testable[:p].min())
    others += _observations(solution, model, draws, rng)
    covariance = posterior.covariance() if testable[:p].min() == 2 else None
    return monte_carlo.compare(coefficients, covariance, others, solution.integration_error)


def _testable_moments(solution: IntegratedSolution) -> np.ndarray:
    """Count them for each row of the summary. Few groups make tails heavy, as few rows do."""
    system, found = solution.system, solution.integral.survey
    # The survey keeps only tails that threaten a variance, so look again.
    directions = system.start()[1]
    steps = [far * way for way in (*directions, *-directions) for far in _FAR_OUT]
    nodes = system.integrand(found.mode.points + np.array(steps))
    with np.errstate(all="ignore"):
        # The first two moments of a fourth power are moments 4 and 8.
        by_tails = Tails(nodes).moments((nodes.squares(found.mode.mean[0]) / found.size + 1) ** 4)
    return np.minimum(by_tails, monte_carlo.testable_moments(system.df))


def _by_bulk(exact: Marginals) -> int:
    """Count the moments that owe little to values too rare to be drawn.

    At a far origin, sigma or a correlation has all its moments, yet its sd dwarfs its interval.
    """
    width = np.ptp(exact.ppf([0.025, 0.975]))
    return int(width > 3 * exact.std()) + int(width > 3.5 * exact.std())


def _effects(
    solution: IntegratedSolution, model: Hierarchy, draws: Parameters, testable: int
) -> list[monte_carlo.Marginal]:
    chosen = []
    for term, sampled in zip(model.groups, draws.effects):
        grouping = solution.grouping(term.group)
        names = [f"{e} | {term.group} = {at}" for at in term.levels for e in grouping.effects]
        own = [grouping.effects.index(column) for column in term.columns]
        padded = np.zeros((*sampled.shape[:-1], len(grouping.effects)))
        padded[..., own] = sampled
        every = monte_carlo.marginals_of(
            names, padded.reshape(*sampled.shape[:2], -1), solution.effects(grouping), testable
        )
        levels = np.unique(np.linspace(0, len(term.levels) - 1, _LEVELS_COMPARED).astype(int))
        chosen += [every[level * len(grouping.effects) + j] for level in levels for j in own]
    return chosen


def _observations(
    solution: IntegratedSolution, model: Hierarchy, draws: Parameters, rng: np.random.Generator
) -> list[monte_carlo.Marginal]:
    """Observe the first and last rows again. Their tails may be heavy, so quantiles must do."""
    from conjugate_lm.reference.hierarchical.sampler import observed_again

    design = solution.design
    ends = np.isin(np.arange(len(design.y)), [0, len(design.y) - 1])
    exact = solution.predictive(design.take(ends).new_rows(None))
    names = ["new y (first row)", "new y (last row)"][: ends.sum()]
    return monte_carlo.marginals_of(names, observed_again(model, draws, ends, rng), exact, 0)
