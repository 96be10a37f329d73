"""Running a candidate on one trial, and surviving whatever it does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.grading.calling import CRASHES, Call, Unreadable, describe_crash
from conjugate_lm.grading.reading import named_values, read_predictive, shaped
from conjugate_lm.grading.trials import LEVELS, Trial


class Fault(NamedTuple):
    """Why there is no value to judge: the candidate crashed, or its result was unreadable."""

    text: str
    crashed: bool


@dataclass
class Attempt:
    """What a candidate gave. `faults` is by output; the key None is for the call as a whole.

    `keys` has the author's name for each output. `ignored` and `unread` are by those names.
    """

    trial: Trial
    given: dict[str, Array] = field(default_factory=dict)
    faults: dict[str | None, Fault] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    ignored: dict[Any, Any] = field(default_factory=dict)
    unread: dict[Any, Any] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    by_attribute: bool = False

    def error(self, key: str) -> float:
        """Return an output's largest relative error; infinite if there is no value."""
        if key not in self.given:
            return np.inf
        if key == "predictive" and "joint" in self.given:
            joint = relative_errors(self.given["joint"], self.trial.joint)
            return max(self.marginal_error(key), float(joint))
        return self.marginal_error(key)

    def marginal_error(self, key: str) -> float:
        """Return that error, leaving aside how a joint predictive ties its rows together."""
        return float(relative_errors(self.given[key], self.trial.wanted[key]).max())


def relative_errors(given: Array, wanted: Array) -> Array:
    """Compare entry by entry; one that is nearly zero is measured against the largest."""
    errors = np.abs(given - wanted) / (np.abs(wanted) + 1e-3 * np.abs(wanted).max())
    return np.where(np.isnan(errors), np.inf, errors)


def attempt(call: Call, trial: Trial) -> Attempt:
    """Call the candidate, and read what it returns."""
    result = Attempt(trial)
    try:
        returned, result.changed = call.run(trial.arguments)
        values, result.keys, result.ignored = named_values(returned, trial.wanted, call)
    except CRASHES as error:
        result.faults[None] = fault(error, str(call))
        return result
    result.by_attribute = not isinstance(returned, Mapping)
    for key, value in values.items():
        try:
            if key == "predictive":
                result.given |= read_predictive(value, trial)
            else:
                result.given[key] = shaped(key, value, trial.wanted[key].shape)
        except CRASHES as error:
            result.faults[key] = fault(error, f"your `{key}`")
            result.unread[result.keys[key]] = value
    return result


def fault(error: BaseException, culprit: str) -> Fault:
    """Put an exception into words."""
    if isinstance(error, Unreadable):
        return Fault(str(error), crashed=False)
    return Fault(f"{culprit} raised {describe_crash(error)}", crashed=True)


def counterexample(call: Call, attempt: Attempt, key: str | None, rtol: float) -> str:
    """Return code that shows a wrong output or a fault."""
    trial = attempt.trial
    lines = setting_up(call, trial.arguments)
    if key is None:
        return "\n".join([*lines, _comment(attempt.faults[None].text)])
    wanted, given = trial.wanted[key], attempt.given.get(key)
    spelt = attempt.keys[key]
    output = f"result.{spelt}" if attempt.by_attribute else f'result["{spelt}"]'
    if key == "predictive":
        lines.append(f"new = np.array({trial.new.tolist()})")
    if key == "predictive" and "joint" in attempt.given:
        output += f"(new).logpdf({trial.point.tolist()})"
        wanted, given = trial.joint, attempt.given["joint"]
    elif key == "predictive":
        errors = np.zeros(1) if given is None else relative_errors(given, wanted).max(axis=1)
        level = int(np.argmax(errors > rtol))
        output += f"(new).ppf({LEVELS[level, 0]})"
        wanted, given = wanted[level], None if given is None else given[level]
    shown = attempt.faults[key].text if given is None else _literal(given)
    lines += [f"print({output})", f"# wanted: {_literal(wanted)}", _comment(f"given:  {shown}")]
    return "\n".join(lines)


def setting_up(call: Call, problem: dict[str, Any]) -> list[str]:
    """Return the lines of code that call the candidate on a problem."""
    lines = ["import numpy as np", ""]
    for name in dict.fromkeys(call.roles.values()):
        value = "np.random.default_rng()" if name == "rng" else problem[name]
        lines.append(
            f"{name} = np.array({value.tolist()})"
            if isinstance(value, np.ndarray)
            else f"{name} = {value}"
        )
    return [*lines, f"result = {call}"]


def _comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in text.splitlines())


def _literal(values: Array) -> str:
    text = np.array2string(values, separator=", ", formatter={"float_kind": "{:.10g}".format})
    return " ".join(text.split())
