"""All that differs between ArviZ 0.23 and ArviZ 1."""

import functools
import warnings
from typing import Any

from conjugate_lm.base import Array


@functools.cache
def arviz() -> Any:
    """Import ArviZ, without version 0.23's daily notice about version 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz

    return arviz


def from_groups(
    groups: dict[str, dict[str, Array]], coords: dict[str, Any], dims: dict[str, list[str]]
) -> Any:
    """Return an `InferenceData` (0.23) or a `DataTree` (1)."""
    az = arviz()
    if az.__version__.startswith("0."):
        return az.from_dict(**groups, coords=coords, dims=dims)
    # In a DataTree, a slash separates the parts of a path.
    groups = {
        group: {name.replace("/", "÷"): values for name, values in variables.items()}
        for group, variables in groups.items()
    }
    return az.from_dict(groups, coords=coords, dims=dims)


def diagnostic(name: str, draws: Array, **options: str) -> Array:
    """Return "ess" or "rhat" of draws with shape (chains, draws, quantities)."""
    posterior = from_groups({"posterior": {"x": draws}}, {}, {})
    return getattr(arviz(), name)(posterior, **options)["x"].to_numpy()
