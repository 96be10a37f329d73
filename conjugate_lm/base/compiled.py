"""The one decorator that compiles every numba kernel."""

import contextlib
from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(
    *, inline: bool = False, contract: bool = False, reassociate: bool = False
) -> Callable[[Any], Any]:
    """Compile a kernel on first use, and cache it on disk if any cache directory is writable.

    Kernels release the GIL and divide by zero as numpy does. `contract` lets a product and a sum
    be one instruction. `reassociate` also lets sums be reordered, so that they vectorise.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "inline": "always" if inline else "never",
        "fastmath": {"reassoc", "contract"} if reassociate else contract and {"contract"},
    }

    def decorate(kernel: Any) -> Any:
        dispatcher = njit(**options)(kernel)
        # `cache=True` would raise at import where nothing is writable, as in some containers.
        with contextlib.suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return decorate
