"""Saying why an output is wrong, and showing it on the smallest problem."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from conjugate_lm.checks.attempts import TOLERANCE, Attempt, relative_errors
from conjugate_lm.checks.mistakes import MISTAKES, textbook
from conjugate_lm.checks.trials import LEVELS
from conjugate_lm.core.inputs import Array

_PARAMETERS = ("mu", "V", "alpha", "beta")
_BUILT_ON = {"beta": ("mu", "V"), "log_evidence": _PARAMETERS, "predictive": _PARAMETERS}


def explain_errors(attempts: dict[str, list[Attempt]]) -> dict[str, str]:
    """Return a sentence for each wrong output, given in the order in which they are computed."""
    blamed: dict[str, str] = {}
    sentences: dict[str, str] = {}
    for key, tried in attempts.items():
        first = next(a for a in tried if a.error(key) > TOLERANCE)
        if fault := next((a for a in tried if key in a.faults), None):
            sentences[key] = f"{fault.faults[key]} (at {fault.trial.size})"
        elif all(np.isnan(a.given[key]).all() for a in tried):
            sentences[key] = f"your `{key}` matches no known mistake: it is always NaN"
        elif made := _matching_mistakes(key, tried, list(blamed)):
            causes = dict.fromkeys(f"`{blamed[name]}`" for name in made if name in blamed)
            parts = [MISTAKES[name].text.format(key) for name in made if name not in blamed]
            parts += [f"your `{key}` shares the error in {' and '.join(causes)}"] if causes else []
            sentences[key] = "; and ".join(parts)
            blamed = dict.fromkeys(made, key) | blamed
        elif sources := [f"`{name}`" for name in _BUILT_ON.get(key, ()) if name in sentences]:
            sentences[key] = (
                f"your `{key}` is wrong too, perhaps only through {sources[0]}; fix that first"
            )
        else:
            sentences[key] = f"your `{key}` matches no known mistake: {_locate(key, first, tried)}"
    return sentences


def counterexample(attempt: Attempt, key: str | None, function: str) -> str:
    """Return code that shows the failure."""
    trial = attempt.trial
    lines = ["import numpy as np", ""]
    for name, value in trial.arguments.items():
        lines.append(
            f"{name} = np.array({value.tolist()})" if np.ndim(value) else f"{name} = {value}"
        )
    lines.append(f"result = {function}({', '.join(trial.arguments)})")
    if key is None:
        return "\n".join([*lines, f"# {attempt.faults[None]}"])
    wanted, given = trial.wanted[key], attempt.given.get(key)
    if key == "predictive":
        errors = np.zeros(1) if given is None else relative_errors(given, wanted).max(axis=1)
        level = int(np.argmax(errors > TOLERANCE))
        lines.append(f"new = np.array({trial.new.tolist()})")
        lines.append(f'print(result["predictive"](new).ppf({LEVELS[level, 0]}))')
        wanted, given = wanted[level], None if given is None else given[level]
    else:
        lines.append(f'print(result["{key}"])')
    shown = attempt.faults[key] if given is None else _literal(given)
    return "\n".join([*lines, f"# wanted: {_literal(wanted)}", f"# given:  {shown}"])


def _matching_mistakes(key: str, tried: list[Attempt], earlier: list[str]) -> Sequence[str]:
    """Find the fewest further mistakes that reproduce an output on every trial."""
    known_variance = "sigma" in tried[0].trial.arguments
    names = [n for n, m in MISTAKES.items() if not (known_variance and m.needs_unknown_variance)]
    for more in range(3):
        for base in (earlier, []) if earlier else ([],):
            for extra in itertools.combinations(names, more):
                if _reproduces(key, tried, made := [*base, *extra]):
                    return [n for n in made if not _reproduces(key, tried, set(made) - {n})]
    return []


def _reproduces(key: str, tried: list[Attempt], made: Any) -> bool:
    for trial, given, _ in reversed(tried):
        with np.errstate(all="ignore"):
            value = textbook(trial.arguments, trial.new, made)[key]
            if key == "predictive":
                df, loc, scale = value
                standard = special.ndtri(LEVELS) if math.isinf(df) else special.stdtrit(df, LEVELS)
                value = loc + np.where(scale > 0, scale, np.nan) * standard
            both_nan = np.isnan(value).all() and np.isnan(given[key]).all()
            if not both_nan and relative_errors(given[key], np.asarray(value)).max() > TOLERANCE:
                return False
    return True


def _locate(key: str, first: Attempt, tried: list[Attempt]) -> str:
    given, wanted = first.given[key], first.trial.wanted[key]
    errors = relative_errors(given, wanted)
    place = [int(i) for i in np.unravel_index(errors.argmax(), errors.shape)]
    what = f"entry {place}" if place else "it"
    if key == "predictive":
        centred = errors[LEVELS[:, 0] == 0.5].max() <= TOLERANCE
        what = "its centre is right, but its spread or tails are" if centred else "its centre"
    failures = sum(a.error(key) > TOLERANCE for a in tried)
    text = f"{what}{'' if what.endswith('are') else ' is'} off by a relative {errors.max():.1e}"
    text += f" at {first.trial.size}, and it is wrong on {failures} of {len(tried)} problems"
    with np.errstate(all="ignore"):
        for pattern, operation in ("{:.9g} times", np.divide), ("{:+.9g} from", np.subtract):
            values = np.hstack(
                [operation(a.given[key], a.trial.wanted[key]).ravel() for a in tried]
            )
            if np.ptp(values) < 1e-10:
                constant = "; a constant is lost or added" if operation is np.subtract else ""
                return f"{text}, always {pattern.format(values[0])} the right value{constant}"
    return text


def _literal(values: Array) -> str:
    text = np.array2string(values, separator=", ", formatter={"float_kind": "{:.10g}".format})
    return " ".join(text.split())
