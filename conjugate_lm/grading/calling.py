"""Matching a candidate's parameters to a problem, and calling it."""

import contextlib
import copy
import inspect
import itertools
import traceback
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.grading import names
from conjugate_lm.grading.names import slot
from conjugate_lm.grading.trials import Problem

_POSITIONS = ("X", "y", "mu", "V", "alpha", "beta", "sigma", "size", "rng")
# A candidate that calls exit() must not end the grading of a class.
CRASHES = (Exception, SystemExit)


class Unreadable(Exception):
    """A submission is not in a form that can be judged. The message says what was expected."""


class Call(NamedTuple):
    """A candidate, and one reading of its arguments.

    `roles` gives each argument's value, in order, and `stated` is the user's `names`. An argument
    that was bound by position has `choices`, of which its position gives the first.
    """

    candidate: Callable[..., Any]
    roles: dict[str, str]
    keywords: set[str]
    choices: dict[str, list[str]]
    stated: Mapping[str, str]

    def __str__(self) -> str:
        name = getattr(self.candidate, "__name__", "")
        arguments = (
            f"{k}={role}" if k in self.keywords else role for k, role in self.roles.items()
        )
        return f"{name if name.isidentifier() else 'candidate'}({', '.join(arguments)})"

    def run(self, problem: Problem) -> tuple[Any, list[str]]:
        """Call it on its own copy of the problem. Return its result, and the arrays it changed."""
        given = {name: problem[role] for name, role in self.roles.items()}
        own = {name: copy.deepcopy(value) for name, value in given.items()}
        result = self.candidate(
            *(value for name, value in own.items() if name not in self.keywords),
            **{name: own[name] for name in self.keywords},
        )
        arrays = [name for name in own if isinstance(given[name], np.ndarray)]
        return result, [name for name in arrays if not np.array_equal(own[name], given[name])]

    @property
    def doubtful(self) -> list[str]:
        """The arguments whose reading neither their name nor their position settles."""
        return [
            name
            for name, choices in self.choices.items()
            if len(choices) > 1 and (names.is_ambiguous(name) or self.roles[name] != choices[0])
        ]

    def others(self, arguments: Collection[str]) -> list["Call"]:
        """Return every other reading of these arguments that fills the same slots."""
        slots = sorted(map(slot, self.roles.values()))
        chosen = itertools.product(*(self.choices[name] for name in arguments))
        readings = (self.roles | dict(zip(arguments, roles)) for roles in chosen)
        return [
            self._replace(roles=roles)
            for roles in readings
            if roles != self.roles and sorted(map(slot, roles.values())) == slots
        ]

    def question(self) -> list[str]:
        """Ask what the doubtful arguments mean, of a candidate that is right under this reading."""
        meant = {name: self.roles[name] for name in self.doubtful}
        each = (f"`{k}` may mean {' or '.join(f'`{r}`' for r in self.choices[k])}" for k in meant)
        return [
            f"your {'; '.join(each)}, and the grade depends on which",
            f"it is right with names={meant}. Give names= to say what is meant",
        ]

    def glossary(self, results: Mapping[str, str]) -> list[str]:
        """Say how the author's own names were read. `results` has each output's key."""
        pairs = [*self.roles.items(), *((key, role) for role, key in results.items())]
        read = [f"`{name}` as `{role}`" for name, role in pairs if name != role]
        return [f"your names were read so: {', '.join(read)}"] if read else []


def ways_to_call(
    candidate: Callable[..., Any], offered: Collection[str], stated: Mapping[str, str]
) -> list[Call]:
    """Bind by name where a name has one meaning, and otherwise by position.

    In ``f(X, y, beta, S, a, b)``, `beta` is the prior mean. That is a second way to try, and no
    guess: a number cannot pass for a vector.
    """
    slots = [name for name in _POSITIONS if name in offered]
    try:
        parameters = list(inspect.signature(candidate).parameters.values())
    except ValueError:  # Compiled functions may have no signature.
        return [Call(candidate, dict(zip(slots, slots)), set(), {}, stated)]
    complete = len(parameters) >= len(slots)
    named = _named(parameters, offered, stated, complete)

    def bind(named: dict[str, str]) -> Call:
        return _bind(Call(candidate, {}, set(), {}, stated), parameters, named, offered, complete)

    calls = [bind(named)]
    for name in named if complete and "mu" not in named.values() else ():
        if names.stem(name) in ("a", "beta") and name not in stated:
            with contextlib.suppress(Unreadable):
                other = bind({key: role for key, role in named.items() if key != name})
                calls += [other] if other.roles.get(name) == "mu" else []
    return calls


def _named(
    parameters: list[inspect.Parameter],
    offered: Collection[str],
    stated: Mapping[str, str],
    complete: bool,
) -> dict[str, str]:
    """Return the role of each argument whose name settles it."""
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    named = {p.name: stated.get(p.name, p.name) for p in parameters}
    named = {name: role for name, role in named.items() if role in offered}
    # Beside s2_0, a beta_0 can only be the prior mean, so it has the last pick.
    for p in sorted(parameters, key=lambda p: names.stem(p.name) == "beta"):
        role = names.argument_role(p.name)
        if role is None or role not in offered or p.name in named:
            continue
        if slot(role) not in map(slot, named.values()) and (complete or p.default is p.empty):
            named[p.name] = role
    return named


def _bind(
    call: Call,
    parameters: list[inspect.Parameter],
    named: dict[str, str],
    offered: Collection[str],
    complete: bool,
) -> Call:
    """Fill in a blank call. What is not `named` takes the slots that are left, in order."""
    slots = [name for name in _POSITIONS if name in offered]
    free = [name for name in slots if name not in map(slot, named.values())]
    if {"nu", "s2"} & set(named.values()):
        free = [{"alpha": "nu", "beta": "s2"}.get(name, name) for name in free]
    expected = f"candidate({', '.join(slots)}), or any of {', '.join(offered)} by name or by names="

    by_position = True
    for p in parameters:
        required, bound = p.default is p.empty, {}
        by_position = by_position and p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            bound, free = dict(zip(free, free)), []
        elif p.name in named:
            bound = {p.name: named[p.name]}
        elif required and p.name in ("sigma", "sigma2") and not complete:
            raise Unreadable(f"it takes `{p.name}`; for a known sigma, give model='known-variance'")
        elif required and p.name == "alpha" and "alpha" not in offered:
            raise Unreadable(f"it takes `alpha`, but sigma is known; expected {expected}")
        # An option such as burn=500 keeps its default.
        elif by_position and free and (required or (complete and free[0] not in ("size", "rng"))):
            role = free.pop(0)
            possible = (each for each in names.readings(p.name, role) if each in offered)
            bound, call.choices[p.name] = {p.name: role}, list(dict.fromkeys([role, *possible]))
        elif required:
            raise Unreadable(f"there is no value for its argument `{p.name}`; expected {expected}")
        else:
            by_position = False
        call.roles.update(bound)
        call.keywords.update(() if by_position else bound)
    return call


def describe_crash(error: BaseException) -> str:
    """Give an exception's type and message, and the last line reached in the candidate's file."""
    text = f"{type(error).__name__}: {str(error).rstrip('.')}"
    frames = traceback.extract_tb(error.__traceback__)
    frames_outside = [f for f in frames if Path(f.filename).parent != Path(__file__).parent]
    if not frames_outside:
        return text
    last = [f for f in frames_outside if f.filename == frames_outside[0].filename][-1]
    source = f": `{last.line}`" if last.line else ""
    return f"{text}, in {last.name} at line {last.lineno}{source}"
