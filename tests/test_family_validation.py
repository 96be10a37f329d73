"""Each section that audits the four families passes as it is, and fails on a planted mistake."""

import pytest

from conjugate_lm.base import InputError
from conjugate_lm.likelihoods.counts import Poisson
from validation import family_calibration, family_coverage, family_integration

pytestmark = pytest.mark.slow

POISSON = family_integration.KINDS.index(("poisson", "plain"))
SECTIONS = {
    "calibration": lambda: family_calibration.run(40),
    "coverage": lambda: family_coverage.run(40),
    "integration": lambda: family_integration.run([POISSON]),
}


@pytest.fixture(autouse=True)
def only_poisson(monkeypatch):
    monkeypatch.setattr(family_calibration, "DESIGNS", [("poisson", False, 1)])
    design = family_coverage.DESIGNS["poisson, 20 rows"]
    monkeypatch.setattr(family_coverage, "DESIGNS", {"poisson": design})


def statuses(section):
    return {outcome.status for outcome in SECTIONS[section]()}


@pytest.mark.parametrize(
    ("section", "shift"), [("calibration", 0.2), ("coverage", 0.4), ("integration", 0.01)]
)
def test_a_shifted_offset_fails(section, shift, monkeypatch):
    assert statuses(section) == {"passed"}
    offsets = Poisson.offsets
    monkeypatch.setattr(Poisson, "offsets", lambda self, rows: offsets(self, rows) + shift)
    assert "failed" in statuses(section)


@pytest.mark.parametrize("section", SECTIONS)
def test_refusals_fail(section, monkeypatch):
    def refuse(*_):
        raise InputError("No.")

    monkeypatch.setattr(Poisson, "require_proper", refuse)
    assert "failed" in statuses(section)
