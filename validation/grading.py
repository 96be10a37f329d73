"""How fairly `verify` grades. ``python -m validation.grading [SEEDS]`` runs this part alone."""

import re
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.checks.monte_carlo import FALSE_ALARM_RATE
from conjugate_lm.checks.report import FAILED, INCONCLUSIVE
from conjugate_lm.grading.verdict import Verification
from validation.mutants import Mutant, mutants
from validation.outcome import Outcome, judged
from validation.samplers import Sampler, autoregressive, gibbs
from validation.submissions import RIGHT

# A product may be named whole, or by the part of its first bracket that is wrong.
_RESIDUAL, _SHIFT = ("(y − Xμₙ)", "y", "(Xμₙ)"), ("(μₙ − μ)", "μₙ", "μ")
# For each line of the mutated source: the output that shows it first, and the names of its terms.
_TERMS: dict[str, tuple[str, dict[str, set[str]]]] = {
    "P": ("V", {"inv(V)": {"P"}}),
    "P_n": ("V", {"P": {"P"}, "X.T @ X": {"XᵀX"}}),
    "V_n": ("V", {"inv(P_n)": {"inv(Pₙ)", "Vₙ"}}),
    "mu_n": (
        "mu",
        {"P @ mu": {"Pμ"}, "X.T @ y": {"Xᵀy"}, "V_n @ (P @ mu + X.T @ y)": {"Vₙ(Pμ + Xᵀy)"}},
    ),
    "alpha_n": ("alpha", {"alpha": {"α"}, "n / 2": {"n"}}),
    "beta_n": (
        "beta",
        {
            "beta": {"β"},
            "y @ y": {"yᵀy"},
            "mu @ P @ mu": {"μᵀPμ"},
            "mu_n @ P_n @ mu_n": {"μₙᵀPₙμₙ"},
            "(y @ y + mu @ P @ mu - mu_n @ P_n @ mu_n) / 2": {"the sum of squares"},
            "(y - X @ mu_n) @ (y - X @ mu_n) / 2": {f"{u}ᵀ(y − Xμₙ)" for u in _RESIDUAL},
            "(mu_n - mu) @ P @ (mu_n - mu) / 2": {f"{u}ᵀP(μₙ − μ)" for u in _SHIFT},
        },
    ),
    "evidence": (
        "log_evidence",
        {
            "logdet(V_n) / 2": {"log det Vₙ"},
            "logdet(V) / 2": {"log det V"},
            "n / 2 * log(2 * pi)": {"n·log(2π)"},
            "alpha * log(beta)": {"α·log(β)"},
            "alpha_n * log(beta_n)": {"αₙ·log(βₙ)"},
            "gammaln(alpha_n)": {"log Γ(αₙ)"},
            "gammaln(alpha)": {"log Γ(α)"},
        },
    ),
    "df": ("predictive", {"2 * alpha_n": {"αₙ"}}),
    "loc": ("predictive", {"new @ mu_n": {"xᵀμₙ"}}),
    "squared": (
        "predictive",
        {
            "1": {"1 (the noise)"},
            "diag(new @ V_n @ new.T)": {"xᵀVₙx"},
            "beta_n / alpha_n * (1 + diag(new @ V_n @ new.T))": {"βₙ/αₙ"},
        },
    ),
}
# The ways in which a diagnosis blames a term: by its symbols, or in words.
_BLAME = re.compile(
    r"has \S+ × (.+?) where|has (.+?) with the wrong sign|has [^×]+? where (.+?) belongs"
    r"|(?:lacks the term|drops the constant) (?:\S+ × )?(.+?)(?:, and|;|\.$)"
)
_IN_WORDS = {
    "as a precision": "P",
    "ignores the prior mean": "Pμ",
    "alpha + n where": "n",
    "on the sum of squares": "the sum of squares",
    "term `beta` itself": "β",
    "term mu' inv(V) mu": "μᵀPμ",
    "term (mu_n − mu)'": "(μₙ − μ)ᵀP(μₙ − μ)",
    "alpha_n degrees of freedom": "αₙ",
    "leaves out the noise": "1 (the noise)",
    "leaves out the coefficient uncertainty": "xᵀVₙx",
}


def points_at(mutant: Mutant, diagnosis: str) -> bool:
    """Whether the diagnosis blames the mutated term, in the right output, and no other term."""
    output, terms = _TERMS[mutant.target]
    names = next(terms[source] for source in mutant.path if source in terms)
    blamed = []
    for line in diagnosis.splitlines():
        found = ["".join(groups) for groups in _BLAME.findall(line)]
        found += [term for words, term in _IN_WORDS.items() if words in line]
        blamed += [f"`{output}`" in line and term in names for term in found]
    return blamed == [True]


def run(quick: bool, seeds: int = 300) -> Iterator[Outcome]:
    yield from right_candidates()
    yield from wrong_candidates()
    yield from samplers(3 if quick else seeds)


def right_candidates() -> Iterator[Outcome]:
    refused = [name for name, (f, options) in RIGHT.items() if not clm.verify(f, **options)]
    detail = f"{len(RIGHT) - len(refused)} of {len(RIGHT)} pass"
    yield judged("right candidates", not refused, "; not ".join([detail, *refused]))


def wrong_candidates() -> Iterator[Outcome]:
    made: Counter[str] = Counter()
    located: Counter[str] = Counter()
    failed = 0
    for mutant in mutants():
        report = clm.verify(mutant.candidate)
        made[mutant.kind] += 1
        located[mutant.kind] += points_at(mutant, report.diagnosis)
        failed += report.status == FAILED
    total = made.total()
    yield judged("mutants fail", failed == total, f"{failed} of {total}")
    kinds = ", ".join(f"{kind} {located[kind]}/{count}" for kind, count in made.items())
    detail = f"{located.total()} of {total}: {kinds}"
    yield judged("mutated term named", located.total() >= 0.9 * total, detail)


def samplers(seeds: int) -> Iterator[Outcome]:
    right = {
        "independent draws": autoregressive(0),
        "Gibbs": gibbs(),
        "autocorrelation 0.8": autoregressive(0.8),
        "autocorrelation 0.95": autoregressive(0.95),
    }
    for index, (name, sampler) in enumerate(right.items()):
        counts = Counter(report.status for report in _graded(sampler, index, seeds))
        plausible = stats.binomtest(counts[FAILED], seeds, FALSE_ALARM_RATE, "greater").pvalue
        detail = f"{counts[FAILED]} alarms and {counts[INCONCLUSIVE]} inconclusive in {seeds} seeds"
        yield judged(f"sampler: {name}", plausible > 1e-3 and not counts[INCONCLUSIVE], detail)
    wrong = {"p/2": gibbs(lambda p: 0), "½": gibbs(lambda p: p / 2 - 0.5)}
    for index, (name, sampler) in enumerate(wrong.items(), len(right)):
        reports = _graded(sampler, index, max(3, seeds // 5))
        caught = sum(report.status == FAILED for report in reports)
        named = sum("lacks p/2" in report.diagnosis for report in reports)
        detail = f"caught in {caught} of {len(reports)} seeds; p/2 blamed in {named}"
        yield judged(f"sampler: shape lacks {name}", caught >= 0.9 * len(reports), detail)


def _graded(sampler: Sampler, stream: int, seeds: int) -> list[Verification]:
    generators = (np.random.default_rng([stream, seed]) for seed in range(seeds))
    return [clm.verify(sampler, returns="draws", rng=rng) for rng in generators]


if __name__ == "__main__":
    for outcome in run(False, *map(int, sys.argv[1:])):
        print(*outcome, sep="  ", flush=True)
