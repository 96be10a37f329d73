"""How many nodes each leading effect gets."""

import numpy as np

from conjugate_lm.engines.corrected.approximation import Summit, ascend
from conjugate_lm.engines.corrected.target import Target

_LEVEL_NODES = 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024
_LEVEL_NOISE, _MOST_LEVEL_WORK = 0.04, 3e4


def searching_nodes(target: Target) -> int:
    """Return how many serve to find the modes."""
    by_effects = (1, 8, 6, 5, 4) if target.family.is_log_concave else (1, 24, 12, 6, 4)
    return by_effects[min(target.outcomes.k, 4)]


def with_level_rule(found: list[Summit]) -> list[Summit]:
    """Choose the fewest nodes for the leading effects that leave the weights little noise."""
    best = found[0]
    here, target = best.approximation, best.approximation.target
    if not (k := target.outcomes.k):
        return found
    # Wide effects are the hardest, and heavy tails can hide a second mode from most shifts.
    repeats, searched = 8 if target.family.is_log_concave else 64, here.rule.nodes
    theta = np.repeat(
        here.theta + (2 * np.sqrt(best.covariance.diagonal())).clip(max=1.5), repeats, axis=0
    )
    least = (4 if k < 3 else 3) if target.family.is_log_concave else searched
    for nodes in (each for each in _LEVEL_NODES if each >= least + (k == 1)):
        trial = here._replace(rule=here.rule._replace(nodes=nodes))
        noise = trial.evaluate(theta, np.zeros((repeats, target.q)), seed=0)[0].std(ddof=1)
        is_dear = nodes**k > 50 and target.outcomes.work(nodes) > _MOST_LEVEL_WORK
        if noise < _LEVEL_NOISE * (1 + 4 * is_dear) or (2 * nodes) ** k > 2**15:
            break
    each = [
        s.approximation._replace(rule=s.approximation.rule._replace(nodes=nodes)) for s in found
    ]
    if nodes > 2 * searched:
        return list(map(ascend, each))
    return [summit._replace(approximation=own) for summit, own in zip(found, each)]
