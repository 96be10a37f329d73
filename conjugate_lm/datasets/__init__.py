"""A few small public data sets."""

from importlib.resources import files as _files

import pandas as pd

from conjugate_lm.base import inputs as _inputs

__all__ = ["credit", "load", "names"]

_STATSMODELS = " Public domain, as distributed with statsmodels."
_CREDITS = {
    "engel": "Yearly income and food spending of 235 Belgian households, in francs. Engel (1857), "
    "by way of Koenker and Bassett (1982)." + _STATSMODELS,
    "grunfeld": "Gross investment, market value and capital of 11 US firms, 1935 to 1954, in 1947 "
    "dollars. Grunfeld's thesis, as recreated by Kleiber and Zeileis." + _STATSMODELS,
    "nile": "Yearly flow of the Nile at Aswan, 1871 to 1970, in 10⁸ m³. Cobb (1978)."
    + _STATSMODELS,
    "penguins": "Sizes of 344 penguins near Palmer Station. Collected by Kristen Gorman and the "
    "Palmer Station LTER; packaged by Horst, Hill and Gorman (2020). CC0.",
    "stackloss": "Ammonia lost on 21 days at a nitric acid plant. Brownlee (1965)." + _STATSMODELS,
    "statecrime": "Crime rates and census figures of the US states and DC in 2009. Statistical "
    "Abstract of the United States." + _STATSMODELS,
}


def names() -> list[str]:
    """Return the names that `load` takes.

    Returns
    -------
    list of str
    """
    return list(_CREDITS)


def credit(name: str) -> str:
    """Return what a data set holds, who made it, and its licence.

    Parameters
    ----------
    name : str
        One of `names`.

    Returns
    -------
    str
    """
    _inputs.choice("name", name, _CREDITS)
    return _CREDITS[name]


def load(name: str) -> pd.DataFrame:
    """Return a fresh copy of a bundled data set.

    Parameters
    ----------
    name : {"engel", "grunfeld", "nile", "penguins", "stackloss", "statecrime"}

    Returns
    -------
    DataFrame
        One row per observation. `credit` gives its source.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> clm.datasets.load("penguins").shape
    (344, 8)
    """
    _inputs.choice("name", name, _CREDITS)
    with _files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)
