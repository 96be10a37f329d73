import multiprocessing
import os
import uuid
from concurrent.futures import ProcessPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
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


@pytest.mark.slow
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


def table(rng, rows=240):
    frame = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows)})
    return frame.assign(
        y=1 + 2 * frame.x - frame.z + rng.normal(size=rows),
        w=rng.uniform(0.5, 2, rows),
        seen=rng.integers(0, 4, rows),
        key=rng.integers(0, 12, rows),
    )


def assert_fits(stats, frame):
    """Compare with least squares on the rows of a pandas frame, written out `seen` times."""
    rows = frame.iloc[np.repeat(np.arange(len(frame)), frame.seen)]
    root = np.sqrt(rows.w.to_numpy())
    X = np.c_[np.ones(len(rows)), rows.x, rows.z]
    assert_least_squares(stats, X * root[:, None], rows.y.to_numpy() * root)


def of_columns(frame):
    return clm.SufficientStats.from_data(frame[["x", "z"]], frame.y, frame.w, frame.seen, True)


GROUPS = pd.DataFrame({"key": np.arange(10), "level": np.linspace(-1, 1, 10)})


def join(frame, groups, **options):
    merged = frame.merge(groups, on="key", **options)
    return merged.assign(z=merged.z + merged.level).drop(columns="level")


# Each step on a Dask frame, and what it does to the same rows in pandas, their order aside.
STEPS = {
    "merge": (
        lambda d: join(d, dd.from_pandas(GROUPS, 3), broadcast=False),
        lambda f: join(f, GROUPS),
    ),
    "broadcast": (
        lambda d: join(d, dd.from_pandas(GROUPS, 2), broadcast=True),
        lambda f: join(f, GROUPS),
    ),
    "shuffle": (lambda d: d.shuffle("key", ignore_index=True), lambda f: f),
    "sort": (lambda d: d.sort_values("key"), lambda f: f),
    "index": (lambda d: d.assign(at=d.key).set_index("at"), lambda f: f),
    "filter": (lambda d: d[d.key > 3], lambda f: f[f.key > 3]),
}


@pytest.fixture(
    scope="class",
    params=[
        "sync",
        "threads",
        pytest.param("processes", marks=pytest.mark.slow),
        pytest.param("distributed", marks=pytest.mark.slow),
    ],
)
def scheduler(request):
    if request.param == "distributed":
        options = {"host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster, Client(cluster):
            yield
    elif request.param == "processes":
        # One pool for all cases: Dask would start new processes for each.
        pool = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
        with pool, dask.config.set(scheduler="processes", pool=pool):
            yield
    else:
        with dask.config.set(scheduler=request.param):
            yield


@pytest.mark.usefixtures("scheduler")
class TestOnEachScheduler:
    def test_a_frame_gives_the_answer_in_memory_after_any_steps(self, rng):
        for step in STEPS:
            frame = table(rng)
            lazy = dd.from_pandas(frame, int(rng.integers(3, 6)))
            for name in [*rng.choice(list(STEPS), rng.integers(2)), step]:
                lazy, frame = STEPS[name][0](lazy), STEPS[name][1](frame)
            assert_fits(of_columns(lazy), frame)

    @pytest.mark.parametrize("step", ["merge", "shuffle", "sort"])
    def test_separate_runs_of_a_shuffle_are_refused(self, rng, step):
        lazy = STEPS[step][0](dd.from_pandas(table(rng), 3))
        with pytest.raises(ValueError, match="X and y cannot be paired.*one to_dask_array"):
            clm.SufficientStats.from_data(lazy[["x"]].to_dask_array(), lazy.y.to_dask_array())

    @pytest.mark.parametrize("step", STEPS)
    def test_columns_of_a_frame_that_was_persisted_whole(self, rng, step):
        frame = table(rng)
        lazy = STEPS[step][0](dd.from_pandas(frame, 3)).persist()
        assert_fits(of_columns(lazy), STEPS[step][1](frame))

    def test_columns_persisted_apart_need_an_index_that_pairs_them(self, rng):
        frame = table(rng)
        lazy = dd.from_pandas(frame, 3)
        X, y = lazy[["x", "z"]].persist(), lazy.y.persist()
        assert_least_squares(clm.SufficientStats.from_data(X, y), frame[["x", "z"]], frame.y)

        merged = STEPS["merge"][0](lazy)
        with pytest.raises(ValueError, match="X and y cannot be paired.*Persist the whole"):
            clm.SufficientStats.from_data(merged[["x"]].persist(), merged.y.persist())

        reordered = lazy.sort_values("key").y.persist()
        for other in reordered, reordered.compute():
            with pytest.raises(ValueError, match="X and y cannot be paired.*join those"):
                clm.SufficientStats.from_data(X, other)
        joined = X.join(reordered.to_frame())
        stats = clm.SufficientStats.from_data(joined[["x", "z"]], joined.y)
        assert_least_squares(stats, frame[["x", "z"]], frame.y)

    def test_columns_with_different_partitions_share_a_shuffle(self, rng):
        frame = table(rng)
        lazy = STEPS["merge"][0](dd.from_pandas(frame, 4))
        y = lazy.y.repartition(npartitions=2)
        stats = clm.SufficientStats.from_data(lazy[["x", "z"]], y, lazy.w, lazy.seen, True)
        assert_fits(stats, join(frame, GROUPS))

    def test_a_nan_is_named_by_its_row_in_the_whole(self, rng):
        frame = table(rng)
        frame.loc[[150, 200], ["z", "seen"]] = np.nan, 1
        with pytest.raises(ValueError, match="X contains NaN at row 150, column 1"):
            of_columns(dd.from_pandas(frame, 6))


@pytest.mark.parametrize("lazy_one", ["X", "y"])
def test_a_shuffled_column_beside_a_computed_one_is_refused(rng, lazy_one):
    lazy = dd.from_pandas(table(rng), 3).shuffle("key")
    given = {"X": lazy[["x"]], "y": lazy.y}
    given = {name: v if name == lazy_one else v.compute() for name, v in given.items()}
    with pytest.raises(ValueError, match="cannot be paired"):
        clm.SufficientStats.from_data(**given)


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("step", ["filter", "merge", "shuffle"])
def test_each_partition_is_loaded_once(rng, tmp_path, step, as_array):
    frame = table(rng)

    def load(start):
        (tmp_path / uuid.uuid4().hex).touch()
        return frame[start : start + 60]

    lazy = STEPS[step][0](dd.from_map(load, range(0, 240, 60), meta=frame[:0]))
    if as_array:
        rows = lazy[["x", "z", "y", "w", "seen"]].to_dask_array()
        stats = clm.SufficientStats.from_data(rows[:, :2], rows[:, 2], rows[:, 3], rows[:, 4], True)
    else:
        stats = of_columns(lazy)
    assert_fits(stats, STEPS[step][1](frame))
    assert len(list(tmp_path.iterdir())) == 4


def test_unused_columns_are_not_read(rng):
    frame, read = table(rng), []

    def load(start, columns=None):
        read.append(sorted(frame.columns if columns is None else columns))
        return frame[start : start + 120][read[-1]]

    assert_fits(of_columns(dd.from_map(load, [0, 120], meta=frame[:0])), frame)
    assert read == [["seen", "w", "x", "y", "z"]] * 2


@pytest.mark.parametrize(
    "column",
    [
        lambda values: values,
        lambda values: values.to_numpy(),
        lambda values: da.from_array(values.to_numpy(), 100),
        lambda values: dd.from_pandas(values, 5),
        lambda values: dd.from_pandas(values, 3).to_dask_array(),
        lambda values: dd.from_pandas(values, chunksize=100).clear_divisions(),
    ],
)
def test_rows_from_different_sources_pair_by_position(rng, column):
    frame = table(rng)
    X = dd.from_pandas(frame[["x", "z"]], 3).clear_divisions()
    stats = clm.SufficientStats.from_data(X, column(frame.y), column(frame.w), 2, intercept=True)
    assert_fits(stats, frame.assign(seen=2))


def test_arrays_in_a_chosen_order_raise_no_doubt(rng):
    X, y = regression(rng, 200, 3)
    order = rng.permutation(200)[:150]
    stats = clm.SufficientStats.from_data(da.from_array(X, 64)[order], da.from_array(y, 50)[order])
    assert_least_squares(stats, X[order], y[order])


def test_columns_of_different_lengths_are_refused(rng):
    lazy = dd.from_pandas(table(rng), 3)
    with pytest.raises(ValueError, match=r"y has shape \(200,\), but X has 240 rows"):
        clm.SufficientStats.from_data(lazy[["x"]], lazy.y[lazy.index < 200])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.nan, "X contains NaN at row 150, column 0"),
        ("y", np.inf, "y contains an infinity at row 150"),
        ("weights", -1, "weights is negative at row 150"),
        ("counts", np.nan, "counts contains NaN at row 150"),
    ],
)
def test_a_fault_in_an_array_is_named_by_its_row_in_the_whole(rng, name, value, message):
    X, y = regression(rng, 200, 2)
    given = {"X": X, "y": y, "weights": np.ones(200), "counts": np.ones(200)}
    given[name][150] = value
    with pytest.raises(ValueError, match=message):
        clm.SufficientStats.from_data(**{key: da.from_array(v, 40) for key, v in given.items()})


def test_a_pandas_column_named_dask(rng):
    X, y = regression(rng, 20, 2)
    frame = pd.DataFrame(X, columns=["one", "dask"])
    assert_least_squares(clm.SufficientStats.from_data(frame, y), X, y)
    posterior = clm.NormalInverseGamma.reference(2).update(frame, y)
    assert_allclose(posterior.mu, np.linalg.lstsq(X, y)[0])
