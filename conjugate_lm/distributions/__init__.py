"""Student-t's, their mixtures and their transforms, as scipy's frozen distributions."""

from conjugate_lm.distributions.freezing import freeze
from conjugate_lm.distributions.marginals import Marginals
from conjugate_lm.distributions.noise_sd import NoiseSd
from conjugate_lm.distributions.scipy_classes import Frozen
from conjugate_lm.distributions.student import StudentT
from conjugate_lm.distributions.views import single
