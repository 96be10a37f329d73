"""nutpie's NUTS, with the settings that every check uses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conjugate_lm.reference.problem import Array


def sample(
    model: Any, draws: int, chains: int, seed: int, target_accept: float, cores: int | None = None
) -> tuple[dict[str, Array], np.ndarray]:
    """Return each variable's draws, and which diverged, with leading shape (chains, draws)."""
    # nutpie loads numba, ArviZ and matplotlib, which Bayes' identity alone does not need.
    import nutpie

    trace = nutpie.sample(
        model,
        draws=draws,
        tune=500,
        chains=chains,
        cores=cores,
        seed=seed,
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=False,
    )
    variables = {name: values.to_numpy() for name, values in trace["posterior"].data_vars.items()}
    return variables, trace["sample_stats"]["diverging"].to_numpy()


def from_pymc(model: Any) -> Any:
    """Compile a PyMC model."""
    import nutpie

    return nutpie.compile_pymc_model(model)


def from_density(density: Callable[[Array], tuple[float, Array]], size: int) -> Any:
    """Return a model of one vector, "point", from its log density and gradient."""
    from nutpie.compiled_pyfunc import from_pyfunc

    return from_pyfunc(
        size,
        make_logp_fn=lambda: density,
        make_expand_fn=lambda *_: lambda point: {"point": point},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(size,)],
        expanded_names=["point"],
    )
