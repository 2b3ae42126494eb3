"""Each method for large programs agrees with the whole cone program, on data small enough for both."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import solved_by

import cvxc
from cvxc.conic.functions.hessian import LessRankOne
from cvxc.conic.methods.first_order.lagrangian import PROXIMAL_GRADIENT
from cvxc.conic.methods.semidefinite.admm import ADMM
from cvxc.conic.methods.smooth.dual_newton import DUAL_NEWTON
from cvxc.linalg.kronecker import Kronecker
from cvxc.linalg.matrix import Matrix

FIT = "variable w(cols(X)), b; z = X*w + b; minimize "
TASKS = "variable w(cols(D), 3), b(3); Z = D*w + b'; minimize "
MATRIX = "variable w(12, 12) symmetric; minimize "
MODELS = {
    "lasso": (FIT + "sum_squares(z - y) + 2*norm1(w)", "proximal"),
    "bounded elastic net": (FIT + "sum(huber(z - y, 1)) + norm1(w)/2 + sum_squares(w); -0.2 <= w <= 0.5", "proximal"),
    "logistic": (FIT + "sum(logistic(-sign(y).*z)) + w'*w", "proximal"),
    "with an equality": (FIT + "sum(logistic(-sign(y).*z)) + w'*w; sum(w) == 1", "proximal"),
    "poisson": (FIT + "sum(exp(z) - abs(y).*z) + norm1(w)", "proximal"),
    "support vectors": (FIT + "sum(hinge(sign(y).*z)) + sum_squares(w)", "proximal"),
    "groups": (FIT + "sum_squares(z - y) + 4*sum(norm2(w[4*g-3:4*g]) for g in 1:20)", "proximal"),
    "sparse groups": (FIT + "sum_squares(z - y) + norm1(w) + 2*sum(norm2(reshape(w, 4, 20), dim=1))", "proximal"),
    "multinomial": (TASKS + "sum(log_sum_exp(Z, dim=2)) - dot(Y, Z) + sum_squares(w) + b'*b", "proximal"),
    "multitask": (TASKS + "sum_squares(Z - Y) + 8*sum(norm2(w, dim=2))", "proximal"),
    "entropy": ("variable w(cols(X)); minimize y[1:80]'*w - sum(entr(w))/2; X[1:5, :]*w == 1", "multipliers"),
    "correlation": (MATRIX + "sum_squares(w - C); diag(w) == 1; w >> 0", "ADMM"),
    "graphical lasso": (MATRIX + "trace(C*C*w) - log_det(w) + norm1(w)/2", "ADMM"),
    "nuclear norm": ("variable w(12, 12); minimize sum_squares(w - C) + 3*norm_nuc(w); sum(w) <= 1", "ADMM"),
}


METHODS = {"proximal": PROXIMAL_GRADIENT, "multipliers": DUAL_NEWTON, "ADMM": ADMM}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_the_whole_program(name, seed):
    rng, (source, words) = np.random.default_rng(seed), MODELS[name]
    X, C = sp.csr_array(rng.random((120, 80)) * (rng.random((120, 80)) < 0.2)), rng.normal(size=(12, 12))
    data = {"X": X, "y": rng.normal(size=120), "D": rng.normal(size=(60, 9)), "Y": np.eye(3)[rng.integers(3, size=60)]}
    problem = cvxc.compile(source, data | {"C": (C + C.T) / 2})
    (fast, done), whole = solved_by(problem, METHODS[words]), problem.solve(optimize=False)
    assert fast.status == whole.status == "optimal"
    assert "cone programs" not in fast.stats and words in done
    assert fast.objective == pytest.approx(whole.objective, rel=2e-6)
    assert fast.variables["w"].values == pytest.approx(whole["w"], abs=2e-3 * np.abs(whole["w"]).max())


def test_an_implicit_product_is_the_matrix_that_it_writes_out():
    rng = np.random.default_rng(0)
    X, rest, scales = rng.normal(size=(5, 4)), rng.normal(size=(15, 14)), rng.normal(size=15)
    A = Kronecker(X, np.arange(1, 13).reshape(4, 3), Matrix((15, 14))).scaled(scales).plus(Matrix.of(rest))
    dense = np.pad(scales[:, None] * np.kron(X, np.eye(3)), ((0, 0), (1, 1))) + rest
    kept, x, y = rng.random(14) < 0.6, rng.normal(size=14), rng.normal(size=15)
    assert A.to_dense() == pytest.approx(dense)
    assert A.take_columns(kept) @ x[kept] == pytest.approx(dense[:, kept] @ x[kept])
    assert A.adjoint(y) == pytest.approx(y @ dense)


def test_an_implicit_product_with_intercepts_has_the_hessian_of_its_matrix():
    rng = np.random.default_rng(0)
    intercepts = Matrix.of(np.pad(np.tile(np.eye(3), (5, 1)), ((0, 0), (0, 12))))
    A = Kronecker(rng.normal(size=(5, 4)), 3 + rng.permutation(12).reshape(4, 3), Matrix.of(intercepts.to_sparse()))
    hessian = LessRankOne(rng.random(15), rng.random((5, 3)))
    found, dense = hessian.gram(A), A.to_dense()
    assert found == pytest.approx(dense.T @ np.column_stack([hessian @ column for column in dense.T]))


def test_admm_proves_infeasibility():
    solution, _ = solved_by(cvxc.compile(MATRIX + "trace(w); w >> 0; diag(w) == 1; w[1, 2] == 2"), ADMM)
    assert solution.status == "infeasible" and "cone programs" not in solution.stats
