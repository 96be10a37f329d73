"""Sufficient statistics, and the two conjugate beliefs that absorb them."""

from conjugate_lm.beliefs.belief import Belief, state_of
from conjugate_lm.beliefs.gaussian import Gaussian
from conjugate_lm.beliefs.kinds import NormalInverseGamma, NormalKnownVariance, belief_from
from conjugate_lm.beliefs.noise import KnownNoise, Noise, UnknownNoise
from conjugate_lm.beliefs.state import BeliefState, Draws, relative_sd
from conjugate_lm.beliefs.stats import SufficientStats, totals_of
