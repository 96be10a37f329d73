"""What the names in a submission mean. A name's *role* is our own name for the same thing."""

import re
from collections.abc import Mapping

# Roles that say the same thing in another notation.
STANDS_FOR = {
    "precision": "V",
    "covariance": "V",
    "inverse_covariance": "V",
    "nu": "alpha",
    "s2": "beta",
    "sigma2": "sigma",
}
_PARAMETERS = ("mu", "V", "precision", "covariance", "alpha", "beta", "nu", "s2")
# Stems with one meaning in the textbooks.
_ROLES = {role: role for role in _PARAMETERS} | {"m": "mu", "a": "alpha", "prec": "precision"}
_MATRICES = ("V", "precision", "covariance", "inverse_covariance")
_NUMBERS = ("alpha", "beta", "nu", "s2", "sigma", "sigma2")
# Stems of the prior's matrix on which the textbooks disagree, and what each may mean.
_AMBIGUOUS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["Lambda", "lambda", "Lam", "lam", "Omega", "P", "Q"], _MATRICES),
    **dict.fromkeys(["S", "Sigma", "cov"], ("V", "covariance")),
}
_PRIOR = re.compile(r"^prior_|_?0$|_prior$")
_POSTERIOR = re.compile(r"^post(erior)?_|_?[nN]$|_post(erior)?$")


def slot(role: str) -> str:
    """Return the role in our first notation that says the same."""
    return STANDS_FOR.get(role, role)


def stem(argument: str) -> str:
    """Return an argument's name without its mark of the prior."""
    return _PRIOR.sub("", argument, count=1)


def argument_role(argument: str) -> str | None:
    """Return the one role that an argument's name has in the textbooks, if it has one."""
    return _ROLES.get(stem(argument))


def is_ambiguous(argument: str) -> bool:
    """Whether this name may well mean something else than its position says."""
    return stem(argument) in _AMBIGUOUS or bool(re.search("inv|prec", argument, re.IGNORECASE))


def readings(argument: str, role: str) -> tuple[str, ...]:
    """Return all that may be meant by an argument which its position gives this role."""
    if role in _MATRICES:
        return _AMBIGUOUS.get(stem(argument), _MATRICES)
    return _NUMBERS if role in _NUMBERS else (role,)


def posterior_role(key: str, arguments: Mapping[str, str], stated: Mapping[str, str]) -> str | None:
    """Return the role of a result that is marked as the posterior's, such as `mu_n`.

    `b_n` and `Lambda_n` mean whatever `b_0` and `Lambda_0` do among the `arguments`.
    """
    own = _POSTERIOR.sub("", key, count=1)
    if own == key:
        return None
    for argument, role in arguments.items():
        known = argument in stated or own in (*_ROLES, *_AMBIGUOUS, "b")
        if known and stem(argument) == own:
            return role
    return _ROLES.get(own)
