"""The mixed dense and sparse matrix, against NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp

from cvxc.linalg.matrix import Matrix, add, stack


def mixed(rng, rows, width=90):
    columns = np.flatnonzero(rng.random(width) < rng.choice([0, 0.1, 0.9]))
    dense = rng.normal(size=(rows, len(columns))) * (rng.random((rows, len(columns))) < rng.choice([0.05, 1]))
    sparse = sp.random_array((rows, width), density=rng.choice([0, 0.01, 0.7]), rng=rng, format="csr")
    whole = sparse.toarray()
    whole[:, columns] += dense
    return Matrix((rows, width), dense, columns, sparse), whole


@pytest.mark.parametrize("seed", range(40))
def test_every_operation(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 7, 300]))
    (A, a), (B, b) = mixed(rng, rows), mixed(rng, rows)
    x, y, picks, kept = rng.random(90), rng.random(rows), rng.integers(rows, size=500), rng.random(90) < 0.5
    left, groups = rng.normal(size=(4, rows)), rng.integers(3, size=rows)
    compacted = A.compacted()
    matrices = [
        (compacted, a),
        (A.take(picks), a[picks]),
        (A.take_columns(kept), a[:, kept]),
        (A.scaled(y), y[:, None] * a),
        (A.premultiplied(left), left @ a),
        (A.premultiplied(sp.csr_array(left)), left @ a),
        (A.summed(groups, 3), (groups == np.arange(3)[:, None]) @ a),
        (add([A, B, A, B, A]), 3 * a + 2 * b),
        (stack([A, B]), np.vstack([a, b])),
        (stack([A, B] * 30), np.vstack([a, b] * 30)),
    ]
    for ours, expected in matrices:
        np.testing.assert_allclose(ours.to_dense(), expected, atol=1e-11)
        np.testing.assert_allclose(ours.to_sparse().toarray(), expected, atol=1e-11)
    used = a[:, compacted.used_columns]
    arrays = [
        (A @ x, a @ x),
        (A.adjoint(y), y @ a),
        (compacted.magnitude(x), abs(a) @ x),
        (compacted.adjoint_magnitude(y), y @ abs(a)),
        (compacted.largest_in_rows(x), (abs(a) * x).max(axis=1)),
        (compacted.largest_in_columns(y), (abs(a).T * y).max(axis=1)),
        (compacted.gram(y), used.T * y @ used),
        (compacted.singletons[0], np.where((a != 0).sum(axis=1) == 1, abs(a).argmax(axis=1), -1)),
    ]
    for ours, expected in arrays:
        np.testing.assert_allclose(ours, expected, atol=1e-10)
