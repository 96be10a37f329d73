import logging
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.reference.quiet import quietly
from tests.oracles import regression


def on_threads(jobs):
    """Run all jobs at once, switching between them often."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            return list(pool.map(lambda job: job(), jobs))
    finally:
        sys.setswitchinterval(interval)


def assert_warnings_and_logs_are_on(caplog):
    with pytest.raises(UserWarning, match="heard"):
        warnings.warn("heard", stacklevel=1)
    logging.getLogger("someone").warning("heard")
    assert caplog.messages[-1:] == ["heard"]


def checking(seed, **options):
    X, y = regression(np.random.default_rng(seed), 10 + seed, 2)
    prior = clm.NormalInverseGamma([0, seed], 1 + seed, 2, 1)
    return lambda: clm.cross_check(prior, X, y, rng=seed, **options)


@pytest.mark.filterwarnings("error:heard")
def test_checks_on_threads_give_what_they_give_on_one(caplog):
    with pm.Model() as coin:
        pm.Binomial("heads", n=10, p=pm.Beta("theta", 1, 1), observed=7)
    fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"))
    jobs = [
        *(checking(seed, mcmc=False) for seed in range(4)),
        lambda: clm.check_conjugacy(coin, {"theta": stats.beta(8, 4)}),
        lambda: clm.check_conjugacy(coin, {"theta": stats.beta(7, 3)}),
        lambda: clm.verify(lambda X, y, mu, V, alpha, beta: {"alpha": alpha + len(y) / 2}),
    ]
    *reports, model = on_threads([*jobs, lambda: clm.to_pymc(fit)])
    assert [report.passed for report in reports] == [True] * 5 + [False, True]
    assert [report.diagnosis for report in reports] == [job().diagnosis for job in jobs]
    assert set(model.named_vars) == set(clm.to_pymc(fit).named_vars)
    assert_warnings_and_logs_are_on(caplog)


@pytest.mark.slow
@pytest.mark.xdist_group("nuts")
def test_sampling_on_threads_gives_the_draws_of_one():
    jobs = [checking(seed, draws=200, chains=2) for seed in range(3)]
    for report, job in zip(on_threads(jobs), jobs):
        assert report.table.equals(job().table)


@pytest.mark.slow
def test_threads_may_race_to_import_pymc():
    program = """
import logging, warnings
from concurrent.futures import ThreadPoolExecutor
import conjugate_lm as clm

def check(k):
    prior = clm.NormalInverseGamma([k], 1, 2, 1)
    return clm.cross_check(prior, [[1], [2]], [1, k], mcmc=False, rng=k).passed

with ThreadPoolExecutor(4) as pool:
    assert all(pool.map(check, range(4)))
warnings.warn("warnings are on")
logging.warning("logs are on")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "UserWarning: warnings are on" in run.stderr
    assert "logs are on" in run.stderr


@pytest.mark.filterwarnings("error:heard")
def test_a_check_hides_only_its_own_warnings(caplog):
    inside, leave = threading.Event(), threading.Event()

    def check():
        with quietly():
            warnings.warn_explicit("heard", UserWarning, "model.py", 1, "pymc.model")
            inside.set()
            leave.wait(60)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(check)
        inside.wait(60)
        # This saves the filters during the check, and puts them back after it.
        with warnings.catch_warnings():
            try:
                with pytest.raises(UserWarning, match="heard"):
                    warnings.warn("heard", stacklevel=1)
            finally:
                leave.set()
            running.result()
    assert_warnings_and_logs_are_on(caplog)


@pytest.mark.filterwarnings("error:heard")
def test_a_refused_check_frees_pymc(caplog):
    with pytest.raises(ValueError, match="must be a pymc.Model"):
        clm.check_conjugacy("a model", {})
    assert on_threads([checking(0, mcmc=False)])[0].passed
    assert_warnings_and_logs_are_on(caplog)
