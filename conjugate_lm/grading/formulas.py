"""Grading a candidate that returns the posterior's parameters."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from conjugate_lm.base import listing
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE, PASSED
from conjugate_lm.grading.attempts import Attempt, attempt, counterexample, relative_errors
from conjugate_lm.grading.calling import Call, Unreadable
from conjugate_lm.grading.diagnosis import SINGULAR, Diagnosis
from conjugate_lm.grading.names import STANDS_FOR, slot
from conjugate_lm.grading.reading import shaped
from conjugate_lm.grading.trials import Trial
from conjugate_lm.grading.verdict import Verification, paragraph


def grade_formulas(
    calls: list[Call], trials: list[Trial], require: Collection[str], rtol: float
) -> Verification:
    """Grade the reading that gives the most right values, unless a pass would hang on a guess."""
    outputs = list(trials[0].wanted)

    def tried(call: Call) -> tuple[Call, list[Attempt]]:
        return call, [attempt(call, trial) for trial in trials]

    def merit(run: tuple[Call, list[Attempt]]) -> tuple[int, int]:
        right = sum(a.error(key) <= rtol for a in run[1] for key in outputs)
        return right, -sum(len(a.faults) for a in run[1])

    readings = [*calls, *(other for call in calls for other in call.others(call.choices))]
    call, attempts = best = max(map(tried, readings), key=merit)
    report = _grade(call, attempts, require, rtol)
    if report and any(merit(tried(other)) < merit(best) for other in call.others(call.doubtful)):
        return Verification(INCONCLUSIVE, paragraph(call.question()))
    return report


def _grade(
    call: Call, attempts: list[Attempt], require: Collection[str], rtol: float
) -> Verification:
    outputs = list(attempts[0].trial.wanted)
    faults = {key: a for a in reversed(attempts) for key in a.faults}
    errors = {key: [a.error(key) for a in attempts if key in a.given] for key in outputs}
    errors = {key: each for key, each in errors.items() if each}
    if "beta" in faults:  # It may be the coefficients, which pass for a number where p = 1.
        errors.pop("beta", None)
    wrong = [key for key in errors if max(errors[key]) > rtol]
    missing = [key for key in require if any(_lacks(a, key) for a in attempts)]
    unnamed = _unnamed(attempts[-1], missing, rtol)
    missing = [key for key in missing if slot(key) not in map(slot, unnamed.values())]
    changed = sorted({name for a in attempts for name in a.changed})

    sentences = [f"at {a.trial.size}, {a.faults[key].text}" for key, a in faults.items()]
    regular = [a for a in attempts if a.trial.full_rank]
    if faults and not wrong and not any(a.faults for a in regular):
        sentences.append(f"it {SINGULAR}")
    if wrong:
        sentences += Diagnosis(call, attempts, rtol).sentences(wrong)
    if missing:
        sentences.append(f"required, but missing: {', '.join(missing)}")
    if unnamed:
        sentences.append(
            f"a required output seems to go by another name; if so, give names={unnamed}"
        )
    if changed:
        sentences.append(f"it changed its argument {listing(changed)} in place; work on a copy")
    if right := [key for key in errors if key not in wrong]:
        count = min(len(errors[key]) for key in right)
        where = "where it ran" if faults else f"on {count} problems"
        sentences.append(f"right {where}: {', '.join(right)}")
    seen = {slot(key) for key in (*errors, *missing, *filter(None, faults))}
    if errors and (absent := [key for key in outputs if slot(key) not in seen]):
        absent = [key for key in absent if key not in STANDS_FOR]
        sentences.append(f"not returned, so not checked: {', '.join(absent)}")
    if ignored := dict.fromkeys(key for a in attempts for key in a.ignored):
        sentences.append(f"not known, so ignored: {listing(ignored)}")
    sentences += call.glossary({role: key for a in attempts for role, key in a.keys.items()})

    example = None
    if wrong:
        key = wrong[0]
        smallest = next(a for a in attempts if key in a.given and a.error(key) > rtol)
        example = counterexample(call, smallest, key, rtol)
    elif faults:
        where_to_look, faulty = next(iter(faults.items()))
        example = counterexample(call, faulty, where_to_look, rtol)
    rows = [
        ("wrong" if key in wrong else "right", sum(e > rtol for e in each), max(each))
        for key, each in errors.items()
    ]
    table = pd.DataFrame(rows, list(errors), ["verdict", "problems_wrong", "relative_error"])
    doubts = faults or changed or unnamed
    status = FAILED if wrong or missing else INCONCLUSIVE if doubts else PASSED
    return Verification(status, paragraph(sentences), set(wrong), example, table, set(missing))


def _unnamed(attempt: Attempt, missing: list[str], rtol: float) -> dict[str, str]:
    """Find the missing outputs among the results that could not be placed."""

    def fits(value: Any, role: str) -> bool:
        wanted = attempt.trial.wanted[role]
        try:
            return bool(relative_errors(shaped(role, value, wanted.shape), wanted).max() <= rtol)
        except Unreadable:
            return role == "predictive" and callable(value)

    roles = [role for role in attempt.trial.wanted if slot(role) in map(slot, missing)]
    spare = attempt.ignored | attempt.unread
    return {key: role for key, value in spare.items() for role in roles if fits(value, role)}


def _lacks(attempt: Attempt, key: str) -> bool:
    """Whether an output is absent in every notation. One that is unreadable may yet be there."""
    unreadable = [name for name, fault in attempt.faults.items() if not fault.crashed]
    if None in unreadable:
        return False
    present = {slot(name) for name in (*attempt.given, *filter(None, unreadable))}
    return slot(key) not in present
