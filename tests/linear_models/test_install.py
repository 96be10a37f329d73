import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import conjugate_lm

PROGRAM = """
import conjugate_lm
from conjugate_lm.linear_models import Ridge
from conjugate_lm.engines.average import g_mixtures, subsets
from conjugate_lm.solvers import sgd_kernel

print(conjugate_lm.__file__)
print(Ridge(alpha=0.5).fit([[0], [1]], [0, 1]).coef_[0])
print(sgd_kernel.loss_and_slope(sgd_kernel.SQUARED, 0.0, 5.0, 2.0)[0])
"""


def test_kernels_run_with_nowhere_to_cache_them(tmp_path):
    package = tmp_path / "conjugate_lm"
    source = Path(conjugate_lm.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the place of each cache directory stops even root, which permissions do not.
    blocked = package / "solvers" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | homes | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    imported, slope, loss = run.stdout.splitlines()
    assert Path(imported).parent.samefile(package)
    assert float(slope) == pytest.approx(0.5)
    assert float(loss) == 4.5
