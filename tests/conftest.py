import os
from pathlib import Path

import numpy as np
import pytest

import conjugate_lm as clm

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("CONJUGATE_LM_REFERENCE")
    if not folder:
        pytest.skip("set CONJUGATE_LM_REFERENCE to the folder of outside reference results")
    return Path(folder)


@pytest.fixture
def penguins():
    return clm.datasets.load("penguins")


@pytest.fixture
def penguin_fit(penguins):
    return clm.lm("body_mass_g ~ flipper_length_mm + species + sex", penguins)
