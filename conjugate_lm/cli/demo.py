"""conjugate-lm demo."""

from argparse import Namespace

import pandas as pd

from conjugate_lm import datasets
from conjugate_lm.base.presentation import as_text
from conjugate_lm.checks.cross_check import cross_check
from conjugate_lm.fitting.lm import lm


def run(arguments: Namespace) -> int:
    """Fit the penguins, predict three more, and cross-check."""
    fit = lm("body_mass_g ~ flipper_length_mm + species + sex", datasets.load("penguins"))
    print(f"{datasets.credit('penguins')}\n\n{fit}\n", flush=True)
    new = pd.DataFrame(
        [("Adelie", "female", 185), ("Chinstrap", "male", 200), ("Gentoo", "male", 220)],
        columns=["species", "sex", "flipper_length_mm"],
        index=[1, 2, 3],
    )
    table = new.join(fit.predict(new)[["mean", "lower", "upper"]])
    print(as_text(["Body mass of three new penguins, with 95% predictive intervals:", table]))
    print("\nNow PyMC samples the same model. The first time, it has to compile it.\n", flush=True)
    check = cross_check(fit, rng=0)
    print(check)
    return 0 if check.passed else 1
