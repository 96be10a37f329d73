"""Saying why each wrong output is wrong, and where it is still right."""

import functools
import itertools
import math
from collections.abc import Collection, Iterable

import numpy as np
from scipy import special

from conjugate_lm.grading import term_fit
from conjugate_lm.grading.attempts import Attempt, attempt, relative_errors
from conjugate_lm.grading.calling import Call
from conjugate_lm.grading.forms import Symbols, forms
from conjugate_lm.grading.mistakes import MISTAKES, textbook
from conjugate_lm.grading.symbols import CARRIERS, symbols
from conjugate_lm.grading.trials import LEVELS, probes, special_cases

# The order in which outputs are computed, so that a cause comes before its effects.
_ORDER = ["precision", "V", "inverse_covariance", "covariance", "mu"]
_ORDER += ["alpha", "nu", "beta", "s2", "log_evidence", "predictive"]
_INDEPENDENT = ("precision", "alpha")
_SINGLE_PRECISION = 1e-4
_UNTIED = (
    "your `predictive` is right for each row alone, but not for the rows together. They share "
    "the coefficients, and not the noise: its matrix is a multiple of I + new @ V_n @ new.T"
)
SINGULAR = (
    "fails only where XᵀX is singular, as when n < p. The posterior exists there too, but if "
    'your formulas may assume otherwise, give problems="full-rank"'
)


class Diagnosis:
    """The explanation of one candidate's wrong outputs. It runs the candidate on more problems."""

    def __init__(self, call: Call, attempts: list[Attempt], rtol: float) -> None:
        self.call, self.attempts, self.rtol = call, attempts, rtol
        # A lenient grade must not let a rough resemblance pass for an explanation.
        self.tolerance = min(max(rtol, 1e-8), _SINGLE_PRECISION)
        self.known_variance = "sigma" in attempts[0].trial.arguments
        self.forms = forms(self.known_variance)
        self.regular = [a for a in attempts if a.trial.full_rank]
        self.evidence = self.regular + [attempt(call, t) for t in probes(self.known_variance)]
        self.blamed: dict[str, str] = {}  # The output in which each listed mistake first showed.

    def sentences(self, wrong: Collection[str]) -> list[str]:
        """Return what there is to say about these outputs."""
        sentences: list[str] = []
        earlier: list[str] = []
        rounded = []
        for key in sorted(wrong, key=_ORDER.index):
            if all(a.error(key) <= self.rtol for a in self.regular):
                sentences.append(f"your `{key}` {SINGULAR}")
            elif all(a.error(key) <= _SINGLE_PRECISION for a in self.regular):
                rounded.append(key)
            elif all(key in a.given and a.marginal_error(key) <= self.rtol for a in self.regular):
                sentences.append(_UNTIED)
            else:
                sentences += self._explain(key, [] if key in _INDEPENDENT else earlier)
                earlier += [key] if key in CARRIERS else []
        if rounded:
            largest = max(a.error(key) for a in self.regular for key in rounded)
            sentences.append(
                f"the error in {_quoted(rounded)} is at most {largest:.1e}, the size of rounding "
                f"in single precision; use float64, or allow it with rtol={_SINGLE_PRECISION:g}"
            )
        return sentences

    def _explain(self, key: str, earlier: list[str]) -> list[str]:
        tried = [a for a in self.evidence if key in a.given]
        if not tried or all(np.isnan(a.given[key]).all() for a in tried):
            cause = f", perhaps only through `{earlier[0]}`" if earlier else ""
            found = self._fitted(key, tried, earlier) if key == "predictive" else None
            return [found or f"your `{key}` matches no known mistake: it is always NaN{cause}"]
        if sources := self._inherited(self._parts(key, tried), tried, earlier):
            return [f"your `{key}` only shares the error in {_quoted(sources)}"]
        text = self._listed(key, tried) or self._fitted(key, tried, earlier)
        if not text and earlier:
            return [
                f"your `{key}` is wrong too, perhaps only through `{earlier[0]}`; fix that first"
            ]
        text = text or f"your `{key}` matches no known mistake: {self._locate(key)}"
        if not text.startswith(f"your `{key}` shares") and (cases := self._still_right(key)):
            return [
                text,
                f"it is still right when {' or '.join(cases)}, so such a test misses this",
            ]
        return [text]

    def _parts(self, key: str, tried: list[Attempt]) -> list[str]:
        """Name what has a closed form: an output, or the parameters of a scipy predictive."""
        if key != "predictive":
            return [key]
        if not all("loc" in a.given for a in tried):
            return []
        return ["loc", "scale"] if self.known_variance else ["df", "loc", "scale"]

    def _inherited(self, parts: list[str], tried: list[Attempt], earlier: list[str]) -> list[str]:
        """Find the fewest wrong outputs from which the right formula gives the candidate's."""
        carriers = _carriers(earlier)
        for count in range(1, len(carriers) + 1) if parts else ():
            for own in itertools.combinations(carriers, count):
                if all(self._follows(part, tried, own) for part in parts):
                    return [key for key in earlier if set(CARRIERS[key]) & set(own)]
        return []

    def _follows(self, part: str, tried: list[Attempt], own: Collection[str]) -> bool:
        # Where a wrong value upstream leaves no number at all, there is nothing to compare.
        tried = [a for a in reversed(tried) if np.isfinite(a.given[part]).any()]
        return bool(tried) and any(
            all(term_fit.holds(form, _symbols(a, own, part), self.tolerance) for a in tried)
            for form in self.forms[part]
        )

    def _listed(self, key: str, tried: list[Attempt]) -> str | None:
        """Find the fewest further listed mistakes that reproduce an output on every problem."""
        if key in ("nu", "s2"):  # The list speaks of alpha and beta.
            return None
        names = _able_to_change(key, self.known_variance)
        reproduces = functools.partial(self._reproduces, key, tried)
        bases = [list(self.blamed), []] if self.blamed else [[]]
        guesses = (
            [*base, *extra]
            for more in range(3)
            for base in bases
            for extra in itertools.combinations(names, more)
        )
        made = next(filter(reproduces, guesses), [])
        made = [name for name in made if not reproduces(set(made) - {name})]
        causes = dict.fromkeys(self.blamed[name] for name in made if name in self.blamed)
        parts = [MISTAKES[name].text.format(key) for name in made if name not in self.blamed]
        parts += [f"your `{key}` shares the error in {_quoted(causes)}"] if causes else []
        self.blamed = dict.fromkeys(made, key) | self.blamed
        return "; and ".join(parts)

    def _reproduces(self, key: str, tried: list[Attempt], made: Collection[str]) -> bool:
        for a in reversed(tried):
            try:
                value = textbook(a.trial.arguments, a.trial.new, made)[key]
            except np.linalg.LinAlgError:
                return False
            if key == "predictive":
                df, loc, scale = value
                standard = special.ndtri(LEVELS) if math.isinf(df) else special.stdtrit(df, LEVELS)
                value = loc + np.where(scale > 0, scale, np.nan) * standard
            both_nan = np.isnan(value).all() and np.isnan(a.given[key]).all()
            error = relative_errors(a.given[key], np.asarray(value)).max()
            if not both_nan and error > self.tolerance:
                return False
        return True

    def _fitted(self, key: str, tried: list[Attempt], earlier: list[str]) -> str | None:
        """Say which terms are off, given the candidate's own earlier outputs or the right ones."""
        carriers = _carriers(earlier)
        readings = dict.fromkeys([tuple(c for c in carriers if c != "P"), carriers, ()])
        texts = []
        for part in self._parts(key, tried) if tried else ():
            if self._follows(part, tried, ()) or self._inherited([part], tried, earlier):
                continue
            if part == "df" and all(np.isinf(a.given[part]).all() for a in tried):
                texts.append(MISTAKES["normal"].text)
                continue
            found: list[term_fit.Explanation] = []
            for own in readings:
                problems = [_symbols(a, own, part) for a in tried]
                for form in self.forms[part]:
                    # Nothing beats one wrong factor, and the first of equals is kept.
                    if not any(explanation.slips <= 1 for explanation in found):
                        found += term_fit.explain(form, problems, self.tolerance)
            if found:
                texts.append(min(found, key=lambda explanation: explanation.slips).text)
            elif texts:
                texts.append(f"its {part} is wrong too")
        return "; and ".join(texts)

    @functools.cached_property
    def _special(self) -> dict[str, list[Attempt]]:
        cases = special_cases(self.known_variance)
        return {name: [attempt(self.call, t) for t in cases[name]] for name in cases}

    def _still_right(self, key: str) -> list[str]:
        cases = [
            name
            for name, tried in self._special.items()
            if all(a.error(key) <= self.tolerance for a in tried)
        ]
        implied = "`V` is the identity" if "`V` is diagonal" in cases else None
        return [name for name in cases if name != implied]

    def _locate(self, key: str) -> str:
        tried = [a for a in self.attempts if key in a.given]
        failures = [a for a in tried if a.error(key) > self.rtol]
        first = failures[0]
        errors = relative_errors(first.given[key], first.trial.wanted[key])
        place = [int(i) for i in np.unravel_index(errors.argmax(), errors.shape)]
        what = f"entry {place} is" if place else "it is"
        if key == "predictive":
            centred = errors[LEVELS[:, 0] == 0.5].max() <= self.rtol
            what = (
                "its centre is right, but its spread or tails are" if centred else "its centre is"
            )
        size = f"off by a relative {errors.max():.1e}" if errors.max() < np.inf else "NaN or inf"
        return (
            f"{what} {size} at {first.trial.size}, "
            f"and it is wrong on {len(failures)} of {len(tried)} problems"
        )


@functools.cache
def _able_to_change(key: str, known_variance: bool) -> list[str]:
    """Return the listed mistakes that show in this output."""
    trial = probes(known_variance)[-2]  # Some need an odd n, and p above 1.

    def value(*made: str) -> np.ndarray:
        output = textbook(trial.arguments, trial.new, made)[key]
        return np.hstack(output) if key == "predictive" else output

    return [
        name
        for name, mistake in MISTAKES.items()
        if not (known_variance and mistake.needs_unknown_variance)
        and not np.array_equal(value(name), value())
    ]


def _symbols(attempt: Attempt, own: Collection[str], part: str) -> Symbols:
    return symbols(attempt, own) | {"given": attempt.given[part]}


def _carriers(outputs: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(symbol for key in outputs for symbol in CARRIERS[key]))


def _quoted(keys: Iterable[str]) -> str:
    return " and ".join(f"`{key}`" for key in keys)
