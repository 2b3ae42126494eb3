"""A loop means its unrolled form."""

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_optimum, assert_same_program, checked, optimum, value

import cvxc
from cvxc.data.table import Table

rng = np.random.RandomState(0)
X, y, G = rng.randn(4, 3), rng.randn(4), rng.randn(2, 3, 3)
W = np.array([[0, 1, 0, 2], [0, 0, 3, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
DATA = {"X": X, "y": y, "W": W, "V": sp.csr_array(W), "G": G + G.swapaxes(1, 2), "g": [1, 2, 2, 1], "h": [1, 1, 1, 2]}
DATA |= {"T": Table(X, None, ["a", "b", "c"]), "kind": ["u", "v", "v", "u"]}
FIT = "variable x(4)\nminimize sum_squares(x - y)"
ALL = range(1, 5)


def added(form, turns):
    return " + ".join(form.format(*np.atleast_1d(turn)) for turn in turns)


def lines(form, turns):
    return "".join("\n" + form.format(*np.atleast_1d(turn)) for turn in turns)


TRIANGLE = [(i, j) for i in ALL for j in range(i + 1, 5)]
EDGES = (np.argwhere(W) + 1).tolist()
PAIRS = {
    "sum": (" + sum(abs(x[i]) for i in 1:4)", " + norm1(x)"),
    "mean": (" + mean(abs(x[i]) for i in 1:4)", " + norm1(x)/4"),
    "max": (" + max(x[i] for i in 1:4)", " + max(x)"),
    "min of vectors": (" - sum(min(x - i*y for i in -1:1))", " - sum(min(x + y, x, x - y))"),
    "body without the index": (" + sum(norm2(x) for i in 1:3)", " + 3*norm2(x)"),
    "step": (" + sum(abs(x[i]) for i in 4:-2:1)", " + abs(x[4]) + abs(x[2])"),
    "fractions": (" + sum(abs(x[1] - c) for c in 0:0.25:1)", " + norm1(x[1] - linspace(0, 1, 5))"),
    "vector with repeats": (" + sum(abs(x[i]) for i in g)", " + 2*abs(x[1]) + 2*abs(x[2])"),
    "no turns": (" + sum(abs(x[i]) for i in 1:0)\nx[i] >= 9 for i in 1:4 if i > 4", ""),
    "square": (" + sum(pos(x[i] - x[j]) for i in 1:4, j in 1:4)", " + " + added("abs(x[{}] - x[{}])", TRIANGLE)),
    "triangle": (" + sum(abs(x[i] - x[j]) for i in 1:4, j in i+1:4)", " + " + added("abs(x[{}] - x[{}])", TRIANGLE)),
    "nested": (
        " + sum(sum(exp(x[i] - x[j]) for j in i+1:4) for i in 1:4)",
        " + " + added("exp(x[{}] - x[{}])", TRIANGLE),
    ),
    "filter": (
        " + sum(W[i, j]*abs(x[i] - x[j]) for i in 1:4, j in 1:4 if W[i, j] > 0)",
        " + " + added("W[{0}, {1}]*abs(x[{0}] - x[{1}])", EDGES),
    ),
    "sparse filter": (
        " + sum(abs(x[i] - x[j]) for i in 1:4, j in 1:4 if V[i, j] > 0)",
        " + " + added("abs(x[{}] - x[{}])", EDGES),
    ),
    "guard": (" + sum(abs(x[i]) for i in 1:4 if i < 4 and g[i+1] == 2)", " + norm1(x[1:2])"),
    "filter between": (" + sum(abs(x[j]) for i in 1:4 if g[i] == 2 for j in i:4)", " + norm1(x[2:4]) + norm1(x[3:4])"),
    "extreme in a sum": (" + sum(max(x[j] for j in 1:i) for i in 1:4)", " + sum(cummax(x))"),
    "mean in a sum": (" + sum(abs(mean(x[j] for j in 1:i)) for i in 1:4)", " + norm1(cumsum(x)./(1:4))"),
    "index hides a name": (" + sum(abs(x[y]) for y in 1:4)", " + norm1(x)"),
    "index hides an index": (" + sum(sum(abs(x[i]) for i in 1:i) for i in 1:2)", " + 2*abs(x[1]) + abs(x[2])"),
    "index named like a new variable": (" + sum(abs(x[t1]) for t1 in 1:4)", " + norm1(x)"),
    "list": (" + norm2([x[i+1] - x[i] for i in 1:3])", " + norm2(diff(x))"),
    "list of rows": (" + sigma_max([x[i]*X[i, :] for i in 1:4])", " + sigma_max(diag(x)*X)"),
    "list over two indices": (
        " + norm1([x[i] - y[j] for i in 1:4, j in 1:2] - X[:, 1:2])",
        " + norm1(x*ones(1, 2) - y[1:2]' - X[:, 1:2])",
    ),
    "nested lists": (" + norm2([[x[j] - i for j in 1:i] for i in 1:2])", " + norm2([x[1] - 1; x[1:2] - 2])"),
    "outer products": (" + lambda_max(sum(x[i]*X[i, :]'*X[i, :] for i in 1:4))", " + lambda_max(X'*diag(x)*X)"),
    "text": (' + sum(abs(T[:, c]\'*x - 1) for c in ["c"; "a"])', " + norm1(X[:, [1; 3]]'*x - 1)"),
    "groups by text": (" + sum(norm2(x[kind == k]) for k in unique(kind))", " + norm2(x[[1; 4]]) + norm2(x[2:3])"),
    "family of data": (" + sum(norm2(G[k]*x[1:3]) for k in 1:2)", " + norm2(G[1]*x[1:3]) + norm2(G[2]*x[1:3])"),
    "function of data": (" + sum(abs(x[i] - median(X[i, :])) for i in 1:4)", " + norm1(x - median(X, dim=2))"),
    "shape changes": (" + sum(norm2(x[1:i]) for i in 1:4)", " + " + added("norm2(x[1:{}])", ALL)),
    "group sizes change": (" + sum(norm2(x[h == k]) for k in 1:2)", " + norm2(x[1:3]) + abs(x[4])"),
    "setting changes": (" + sum(huber(x[i], i/4) for i in 1:4)", " + " + added("huber(x[{0}], {0}/4)", ALL)),
    "power changes": (" + sum(x[i]^(2*i) for i in 1:2)", " + x[1]^2 + x[2]^4"),
    "matrix changes": (" + sum(quad_form(x[1:3], G[k]*G[k]) for k in 1:2)", " + sum_squares([G[1]; G[2]]*x[1:3])"),
    "form changes": (" + sum(x[1:3]'*(G[k]*G[k])*x[1:3] for k in 1:2)", " + sum_squares([G[1]; G[2]]*x[1:3])"),
    "sign changes": (" + sum(c*(c*abs(x[1])) for c in [-1; 2])", " + 5*abs(x[1])"),
    "constraint": ("\nx[t+1] >= x[t] + 1 for t in 1:3", "\ndiff(x) >= 1"),
    "two-sided bound": ("\n-i/9 <= x[i] <= i/9 for i in 1:4", "\nabs(x) <= (1:4)/9"),
    "triangle of constraints": ("\nabs(x[i] - x[j]) <= 0.2 for i in 1:4, j in i+1:4", "\nptp(x) <= 0.2"),
    "unrolled constraint": ("\nnorm2(x[1:i]) <= i/4 for i in 1:4", lines("norm2(x[1:{0}]) <= {0}/4", ALL)),
    "cones": ("\n(0.3, x[i:i+1]) in soc for i in 1:3", lines("norm2(x[{0}:{0}+1]) <= 0.3", (1, 2, 3))),
    "matrix inequalities": ("\nx[k]*eye(3) >> G[k] for k in 1:2", lines("x[{0}] >= max(eig(G[{0}]))", (1, 2))),
}


@pytest.mark.parametrize("name", PAIRS)
def test_same_optimum_as_without_the_loop(name):
    looped, spelt_out = (FIT + part for part in PAIRS[name])
    assert_optimum(looped, DATA, optimum(spelt_out, DATA))
    assert_same_program(looped, DATA)


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "[10*i + j for i in 1:2, j in 1:3]": [[11, 12, 13], [21, 22, 23]],
        "[sum(1:i) + j for i in 1:2, j in 1:3]": [[2, 3, 4], [4, 5, 6]],
        "[sum(1:i) + j for i in [2; 2; 1], j in 1:2]": [[4, 5], [4, 5], [2, 3]],
        "[1:i for i in 1:3]": [[1], [1], [2], [1], [2], [3]],
        "[[i, -i] for i in 1:4 if mod(i, 2) == 0]": [[2, -2], [4, -4]],
        "[i for i in 1:0]": np.zeros((0, 1)),
        "sum(X[i, :]'*X[i, :] for i in 1:4)": X.T @ X,
        "max(X[i, :] for i in 1:4)": X.max(0, keepdims=True),
        "[rows(unique(h[1:i])) for i in 3:4]": [[1], [2]],
        "sum(sum(X[j, :]' for j in i+1:4) for i in 1:4)": (X.T @ np.arange(4))[:, None],
        "sum(sum(X[j, :]' for j in i+1:4)*sum(1:i)/sum(1:i) for i in 1:4)": (X.T @ np.arange(4))[:, None],
    }.items(),
)
def test_value_of_a_constant_loop(text, expected):
    np.testing.assert_allclose(value(text, DATA), np.array(expected, float), strict=True)


def test_family_of_variables():
    source = "variable Z(2, 3, 3) psd\nminimize sum(norm_fro(Z[k] - G[k]) for k in 1:2)"
    assert_optimum(source, DATA, np.linalg.norm(np.linalg.eigvalsh(DATA["G"]).clip(max=0), axis=1).sum())


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("Z[i, j] >= 0 for i in 1:4, j in 1:3", lambda C: C.ravel()),
        ("Z[i, j] >= 0 for j in 1:3, i in 1:4", lambda C: C.T.ravel()),
        ("Z[:, j] >= 0 for j in 1:3", lambda C: C.T),
        ("0 <= Z[:, j] <= 1 for j in 1:3", lambda C: -C.T),
        ("Z[:, j] >= sum(1:j) for j in 1:3", lambda C: C.T),
        ("Z[2*k-1:2*k, :] >= 0 for k in 1:2", lambda C: C.reshape(2, 2, 3)),
    ],
)
def test_duals_are_stacked(constraint, expected):
    solution = cvxc.solve(f"variable Z(4, 3)\nminimize sum(C.*Z)\nlow: {constraint}", {"C": abs(X)})
    np.testing.assert_allclose(solution.dual("low"), expected(abs(X)), atol=1e-6, strict=True)


def test_body_is_compiled_once():
    source = "variable x(5000)\nabs(x[t+1] - x[t]) <= t for t in 1:4999 if mod(t, 7) > 0"
    assert len(list(checked(source).model.constraints())) == 1
    assert len(cvxc.compile(source.partition(" if")[0], plain=True).reduction()) < 500
