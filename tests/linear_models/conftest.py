import numpy as np
import pytest

import conjugate_lm as clm


@pytest.fixture
def real():
    """Unscaled, correlated columns."""
    data = clm.datasets.load("statecrime").drop(columns="state")
    return data.drop(columns="violent").to_numpy(), data["violent"].to_numpy()


@pytest.fixture
def wide(rng):
    X = rng.normal(size=(30, 200)) + 0.5 * rng.normal(size=(30, 1)) + 2
    return X, X[:, :4] @ [3, -2, 4, 1] + 0.3 * rng.normal(size=30)


@pytest.fixture(params=["real", "wide"])
def data(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["plain", "weighted"])
def counts(request, data):
    return None if request.param == "plain" else 1 + np.arange(len(data[1])) % 3


@pytest.fixture(params=[True, False], ids=["intercept", "origin"])
def intercept(request):
    return request.param
