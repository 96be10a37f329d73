"""Triangular factors, rank, block elimination, and one pass over the rows."""

from conjugate_lm.linalg.factor import Factor
from conjugate_lm.linalg.rank import RANK_TOLERANCE, find_dependence
from conjugate_lm.linalg.split import Matrix, SplitMatrix, as_matrix
from conjugate_lm.linalg.threads import allowed_threads, map_threads, one_blas_thread
from conjugate_lm.linalg.triangular import (
    append_rows,
    column_norms,
    log_determinant,
    solve,
    triangularise,
)
