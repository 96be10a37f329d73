import os

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import conjugate_lm as clm
from tests.oracles import regression


def assert_least_squares(stats, X, y):
    coef, residual, *_ = np.linalg.lstsq(X, y)
    posterior = clm.NormalInverseGamma.reference(stats.p).absorb(stats)
    assert stats.n == len(y)
    assert_allclose([*posterior.mu, posterior.beta], [*coef, residual[0] / 2], rtol=1e-10)


@pytest.mark.parametrize("chunks", [(37, 2), (500, 4), ((0, 1, 2, 497), (1, 3))])
def test_any_chunking(rng, chunks):
    X, y = regression(rng, 500, 5)
    weights = rng.uniform(0.5, 2, 500)
    lazy = da.from_array(X[:, 1:], chunks)
    stats = clm.SufficientStats.from_data(lazy, da.from_array(y, 91), weights, intercept=True)
    assert_least_squares(stats, X * np.sqrt(weights)[:, None], y * np.sqrt(weights))


def test_chunks_of_unknown_size(rng):
    X, y = regression(rng, 500, 3)
    keep = da.from_array(y, 64) > np.median(y)
    stats = clm.SufficientStats.from_data(da.from_array(X, 64)[keep], da.from_array(y, 64)[keep])
    assert_least_squares(stats, X[y > np.median(y)], y[y > np.median(y)])


def test_a_cluster_that_loses_a_worker(rng, tmp_path):
    X, y = regression(rng, 4000, 4)
    marker = tmp_path / "died"

    def die_once(block, block_id):
        if block_id[0] == 11 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (200, 4)).map_blocks(die_once, meta=X[:0])
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        stats = clm.SufficientStats.from_data(lazy, y)
    assert marker.exists()
    assert_least_squares(stats, X, y)
