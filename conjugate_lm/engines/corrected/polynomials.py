"""The compiled forms of `base.elementary`. They keep all but the last digit or two."""

import math
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from conjugate_lm.base import elementary
from conjugate_lm.base.elementary import LARGEST_LOG

OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True}
_LOG_2 = math.log(2)
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(12))
_ATANH_TERMS = tuple(2 / power for power in range(1, 24, 2))
# Added to a small whole number, this leaves that number in a float's last bits.
_WHOLE, _WHOLE_BITS = 1.5 * 2.0**52, 0x4338 << 48
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@register_jitable(**OPTIONS)
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Sum twelve terms in Estrin's order, whose products need not wait for each other."""
    square = x * x
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * square
    middle = c[4] + c[5] * x + (c[6] + c[7] * x) * square
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * square
    return low + (middle + high * (square * square)) * (square * square)


@overload(elementary.exp, jit_options=OPTIONS, strict=False)
def _exp(x: Any) -> Any:
    def exp(x: Any) -> Any:
        x = min(max(x, -LARGEST_LOG), LARGEST_LOG)
        twos = np.float64(x * (1 / _LOG_2) + _WHOLE)
        total = _polynomial(_EXP_TERMS, x - (twos - _WHOLE) * _LOG_2)
        return total * np.int64((twos.view(np.int64) + 1023) << 52).view(np.float64)

    return exp


@overload(elementary.log1p, jit_options=OPTIONS, strict=False)
def _log1p(x: Any) -> Any:
    def log1p(x: Any) -> Any:
        bits = np.float64(1 + x).view(np.int64)
        twos = np.int64(np.uint64(bits - _ROOT_HALF_BITS) >> np.uint64(52))
        rest = np.int64(bits - (twos << 52)).view(np.float64) - 1 if twos else x
        ratio = rest / (2 + rest)
        total = _polynomial(_ATANH_TERMS, ratio * ratio)
        return total * ratio + (np.int64(twos + _WHOLE_BITS).view(np.float64) - _WHOLE) * _LOG_2

    return log1p
