"""Whether one factor of a claim is right, and if it is not, why."""

from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import InputError, listing
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE, PASSED
from conjugate_lm.grading.claims import parameters
from conjugate_lm.grading.claims.claim import Claim
from conjugate_lm.grading.claims.factors import ClaimedFactor, InvalidParametersError, Point
from conjugate_lm.grading.claims.identity import Verdict, judge_claim, show
from conjugate_lm.grading.claims.slips import slips

# A log ratio of densities that moves by more than this has moved by more than rounding.
_MOVED = 1e-3


class Blame(NamedTuple):
    """The identity's verdict, the mistake if it is known, and a right factor if one is."""

    status: str
    evidence: str
    cause: str = ""
    right: ClaimedFactor | None = None


def examine(
    density: Any,
    factor: ClaimedFactor,
    later: list[ClaimedFactor],
    states: list[Point],
    from_prior: list[Point],
    rng: np.random.Generator,
) -> Blame:
    """Judge a factor with the other variables held at each state in turn.

    The variables of `later` are not held. Their factors are right, and so divide them out.
    """

    def judge(candidate: ClaimedFactor) -> tuple[Verdict, Point]:
        return _judge(density, Claim([candidate, *later]), states, from_prior, rng)

    verdict, state = judge(factor)
    if verdict.status != FAILED:
        right = factor if verdict.status == PASSED else None
        return Blame(verdict.status, verdict.diagnosis, right=right)
    given = f" That is given {show(state, factor.parents)}." if factor.parents else ""
    evidence = verdict.diagnosis + given
    if np.isnan(verdict.error):
        # Its parameters are invalid, so there is no distribution to mend.
        return Blame(FAILED, evidence)
    for cause, mend in slips(factor.distribution(state)):
        if judge(mended := factor.mended(mend))[0].status == PASSED:
            return Blame(FAILED, evidence, cause, mended)

    def log_target(point: Point) -> float:
        return density.terms(point).sum() - Claim(later).log_density(point)[0]

    usable = [each for each in states if _can_draw(factor, each, rng)]
    causes = [parameters.compare(factor, log_target, usable)]
    if not later and (missed := _missed(density, factor, usable, rng)):
        causes.append(f"It should depend on {listing(missed)}, but takes no such argument.")
    return Blame(FAILED, evidence, " ".join(filter(None, causes)))


def _judge(
    density: Any,
    claim: Claim,
    states: list[Point],
    from_prior: list[Point],
    rng: np.random.Generator,
) -> tuple[Verdict, Point]:
    """Fail at the first state that fails. Pass if most states pass, as some may be too extreme."""
    passed: list[tuple[Verdict, Point]] = []
    doubts: list[tuple[Verdict, Point]] = []
    if len(claim.names) == len(density.shapes):
        states = states[:1]  # Nothing is held, so all states are alike.
    for turn, state in enumerate(states):
        elsewhere = from_prior[turn :: len(states)]
        try:
            verdict = judge_claim(density, claim, state, elsewhere, rng)
        except InvalidParametersError as error:
            doubts.append((Verdict(FAILED, str(error)), state))
        except Exception as error:  # The claim's functions are someone else's code.
            doubts.append((Verdict(INCONCLUSIVE, _describe(error)), state))
        else:
            if verdict.status == FAILED:
                return verdict, state
            (passed if verdict.status == PASSED else doubts).append((verdict, state))
    return passed[0] if len(passed) > len(doubts) else doubts[0]


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"It raised {type(error).__name__}: {error}"


def _can_draw(factor: ClaimedFactor, state: Point, rng: np.random.Generator) -> bool:
    try:
        factor.sample(state, rng)
    except Exception:  # `_judge` has reported it, if it matters.
        return False
    return True


def _missed(
    density: Any, factor: ClaimedFactor, states: list[Point], rng: np.random.Generator
) -> list[str]:
    """Name the variables that change the model's conditional, but are not the factor's parents."""
    values = [{factor.name: factor.sample(states[0], rng)} for _ in range(4)]

    def changes(other: str) -> bool:
        held = [states[0] | {other: state[other]} for state in states]
        joint = np.array([[density.terms(h | value).sum() for value in values] for h in held])
        ratios = joint - joint[:, :1]
        moved = np.abs(ratios - ratios[0])
        return bool((np.isfinite(moved) & (moved > _MOVED + 1e-9 * np.abs(joint))).any())

    others = [name for name in density.shapes if name not in [factor.name, *factor.parents]]
    return list(filter(changes, others))
