import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import conjugate_lm as clm
from tests.oracles import dense_prior, regression

VERSION_1 = Path(__file__).parent / "files_v1"


def test_version_1_files_open():
    """They hold the three-point line."""
    prior, posterior, flat, stats = (
        clm.load(VERSION_1 / f"{name}.json") for name in ("prior", "posterior", "flat", "stats")
    )
    for belief in (posterior, prior.absorb(stats)):
        assert_allclose([*belief.mu, belief.alpha, belief.beta], [4 / 5, 19 / 15, 7 / 2, 71 / 30])
    assert_allclose(flat.absorb(stats).coef.cov, [[10 / 3, -2], [-2, 2]])


@pytest.mark.parametrize("rows", [0, 1, 9])
def test_round_trips_are_exact(rng, tmp_path, rows):
    X, y = regression(rng, 20, 3)
    mu, V = dense_prior(rng, 3)
    path = tmp_path / "saved.json"
    stats = clm.SufficientStats.from_data(X[:rows], y[:rows], 2.5, 0.5)
    clm.save(stats, path)
    loaded_stats = clm.load(path)
    assert loaded_stats.n == rows / 2
    for prior in (
        clm.NormalInverseGamma(mu, V, 2, 3),
        clm.NormalInverseGamma.reference(3),
        clm.NormalKnownVariance.from_precision(mu, [0, 1, 2], 0.3),
    ):
        belief = prior.absorb(stats)
        clm.save(belief, path)
        for same in (clm.load(path), prior.absorb(loaded_stats)):
            assert repr(same) == repr(belief)
            assert_array_equal(same.precision, belief.precision)
            assert_array_equal(
                same.update(X, y).coef.logpdf(mu), belief.update(X, y).coef.logpdf(mu)
            )


def test_damage_gives_the_right_answer_or_an_error(rng, tmp_path):
    whole, path = (VERSION_1 / "posterior.json").read_bytes(), tmp_path / "damaged.json"
    variants = [whole[:cut] for cut in range(len(whole))]
    variants += [
        whole[:i] + bytes([rng.integers(32, 140)]) + whole[i + 1 :] for i in range(len(whole))
    ]
    for variant in variants:
        path.write_bytes(variant)
        try:
            loaded = clm.load(path)
        except ValueError as error:
            assert "damaged.json" in str(error)
        else:
            assert_allclose([*loaded.mu, loaded.beta], [4 / 5, 19 / 15, 71 / 30], rtol=1e-14)


@pytest.mark.parametrize(
    ("outer", "inner", "message"),
    [
        ({"version": 2}, {}, "newer.*Upgrade"),
        ({"format": "other"}, {}, "not a conjugate_lm file"),
        ({}, {"beta": -1}, "beta must be at least 0"),
        ({}, {"shift": [0, 1]}, "shape"),
        ({}, {"factor": np.ones((3, 3)).tolist()}, "upper triangular"),
        ({}, {"names": ["x"]}, "list of 2 strings"),
        ({}, {"type": "Fit"}, "type='Fit'"),
    ],
)
def test_a_well_formed_but_wrong_file(tmp_path, outer, inner, message):
    document = json.loads((VERSION_1 / "posterior.json").read_bytes()) | outer
    document["content"] |= inner
    canonical = json.dumps(document["content"], sort_keys=True, separators=(",", ":"))
    document["sha256"] = hashlib.sha256(canonical.encode()).hexdigest()
    (tmp_path / "wrong.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        clm.load(tmp_path / "wrong.json")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "belief.json"
    clm.save(clm.NormalInverseGamma.reference(2), path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="belief.json"):
        clm.save(clm.NormalInverseGamma.reference(5), path)
    assert clm.load(path).p == 2
    assert list(tmp_path.iterdir()) == [path]
