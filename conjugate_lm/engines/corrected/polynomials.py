"""The compiled forms of `base.elementary`. They keep all but the last digit or two."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from conjugate_lm.base import elementary
from conjugate_lm.base.elementary import LARGEST_LOG

OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True}
_LOG_2 = math.log(2)
_EXP_TERMS = tuple(1 / math.factorial(power) for power in reversed(range(13)))
_ATANH_TERMS = tuple(2 / power for power in range(19, 0, -2))
# Added to a small whole number, this leaves that number in a float's last bits.
_WHOLE, _WHOLE_BITS = 1.5 * 2.0**52, 0x4338 << 48
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@overload(elementary.exp, jit_options=OPTIONS, strict=False)
def _exp(x: Any) -> Any:
    def exp(x: Any) -> Any:
        x = min(max(x, -LARGEST_LOG), LARGEST_LOG)
        twos = np.float64(x * (1 / _LOG_2) + _WHOLE)
        rest, total = x - (twos - _WHOLE) * _LOG_2, 0.0
        for term in _EXP_TERMS:
            total = total * rest + term
        return total * np.int64((twos.view(np.int64) + 1023) << 52).view(np.float64)

    return exp


@overload(elementary.log1p, jit_options=OPTIONS, strict=False)
def _log1p(x: Any) -> Any:
    def log1p(x: Any) -> Any:
        bits = np.float64(1 + x).view(np.int64)
        twos = np.int64(np.uint64(bits - _ROOT_HALF_BITS) >> np.uint64(52))
        rest = np.int64(bits - (twos << 52)).view(np.float64) - 1 if twos else x
        ratio, total = rest / (2 + rest), 0.0
        for term in _ATANH_TERMS:
            total = total * (ratio * ratio) + term
        return total * ratio + (np.int64(twos + _WHOLE_BITS).view(np.float64) - _WHOLE) * _LOG_2

    return log1p
