"""A printed reduction is a model like any other, whatever names and constants its source used."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_optimum, assert_same_program, optimum

import cvxc

DATA = {"A": [[1, -2, 3], [4, 0, -1]], "y": [1, -2], "row": [[3, 1]], "V": sp.eye_array(2), "F": np.ones((2, 2, 2))}


@pytest.mark.parametrize(
    "source",
    [
        "variable t; minimize sum(max(t*A, dim=2)) + (t - 9)^2",
        "variable t; minimize sum(sum(log_sum_exp(t*A - i, dim=2)) for i in 1:2)",
        "variable x(2); minimize sum(x); x >= [y > 0]",
        "variable x(2); minimize sum(x); x >= +(y > 0 or not y < -5)",
        "variable t1, t2(2); u1 = logistic(t1); minimize u1 + norm1(t2 - y) - t1/2",
        "variable x(2); t1: abs(x) <= 1; box: -3 <= x <= 3; minimize y'*x",
        "variable x(2); low: x[1:i] >= i for i in 1:2; minimize sum(x)",
        "variable x(2); r = sum_squares(x - y); minimize r + x[2]; r <= 0.1",
        "parameter row(n); variable x(n); minimize norm1(x - row) + sum_squares(x)",
        "parameter F(p, n, n) psd; variable x(n); minimize sum(norm2(F[k]*x - y) for k in 1:p)",
        "parameter c nonneg = 2*pi; variable x; minimize -(-x)^2*-c - -x",
        "variable x(2); minimize sum_squares((V + sparse(1, 2, 1e-7, 2, 2))*x - y) + norm1(x)",
        "variable x(2); minimize sum(x); [-inf; 1] <= x; x[1] >= (-2)^2 - 2^-1",
        "variable Z(2, 2) lower_triangular; minimize sum(Z).^2 + Z[2, 1]*Z[1, 1] + sum_squares(Z - y')",
        "variable Z(2, 2, 2) symmetric; minimize Z[1][1, 2]*Z[2][1, 1] + sum(sum_squares(Z[k] - k) for k in 1:2)",
        'kind = ["a""#"; "b"]; variable x(2); minimize sum_squares(x) + 1; x[kind == "a""#"] >= 1',
        "minimize sum_squares(A'*theta - 1) + norm1(theta)",
    ],
)
def test_reduction_gives_the_same_program(source):
    assert_optimum(source, DATA, optimum(source, DATA), every_way=True)
    assert_same_program(source, DATA)


def test_data_is_named_and_not_spelt_out():
    data = {"X": np.random.RandomState(0).randn(500, 20), "y": np.ones(500)}
    text = cvxc.compile("minimize norm1(standardize(X)*theta - y) + theta'*cov(X)*theta", data, plain=True).reduction()
    assert len(text) < 1000


@pytest.mark.parametrize("part", ["cumsum(x)", "x - mean(x)"])
def test_no_fill_in(part):
    y = np.random.RandomState(0).randn(300)
    source = f"variable x(300); minimize sum_squares({part} - 1) + sum_squares(x - y)"
    assert cvxc.compile(source, {"y": y}).standard_form().A.nnz < 10 * 300
    M = np.vstack([np.tri(300) if "cumsum" in part else np.eye(300) - 1 / 300, np.eye(300)])
    assert optimum(source, {"y": y}) == pytest.approx(np.linalg.lstsq(M, np.r_[np.ones(300), y])[1].item())
