"""Which class of belief goes with which noise."""

from conjugate_lm.beliefs.belief import Belief, with_state
from conjugate_lm.beliefs.known_variance import NormalKnownVariance
from conjugate_lm.beliefs.state import BeliefState
from conjugate_lm.beliefs.unknown_variance import NormalInverseGamma


def belief_from(state: BeliefState) -> Belief:
    """Return the belief that is made of `state`."""
    if state.base_noise.known_sd is None:
        return with_state(NormalInverseGamma, state)
    return with_state(NormalKnownVariance, state)
