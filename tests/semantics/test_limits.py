"""Oversized models are refused before the work begins, and long ones have no limit."""

import tracemalloc

import pytest
from support import optimum, refusal

import cvxc


def chain(first, step, count, last):
    return "\n".join([first, *(step.format(k=k, j=k - 1) for k in range(1, count + 1)), last.format(k=count)])


OVERSIZED = {
    "source": "#" * 10_000_001,
    "brackets": "output s = " + "(" * 101 + "1" + ")" * 101,
    "calls": "output s = " + "abs(" * 5000 + "1" + ")" * 5000,
    "signs": "output s = " + "-" * 101 + "1",
    "powers": "output s = " + "1^" * 200 + "1",
    "depth of functions": chain("function f0(z) = z", "function f{k}(z) = f{j}(z)", 200, "output s = f{k}(1)"),
    "operations": chain("function f0(z) = z", "function f{k}(z) = f{j}(z) + f{j}(2*z)", 40, "output s = f{k}(1)"),
    "turns": "variable x; minimize sum(abs(x - i) for i in 1:1e9)",
    "nested turns": "variable x; minimize sum(abs(x - i*j) for i in 1:1e5, j in 1:1e5 if i >= j)",
    "unrolled turns": "output s = sum(sum(1:i) for i in 1:100001)",
    "range": "output s = 1:1e12",
    "ones": "output s = ones(1e6, 1e6)",
    "empty but long": "output s = sum(ones(0, 1e300), dim=1)",
    "identity": "output s = eye(1e10)",
    "random": "output s = randn(1e6, 1e6, 0)",
    "outer product": "a = 1:1e5; output s = a*a'",
    "kron": "a = 1:1e5; output s = kron(a, a)",
    "high differences": "variable x(50000); minimize norm1(diff(x, 20000))",
    "kernel": "a = 1:1e5; output s = gaussian_kernel(a, a, 1)",
    "grid": "a = 1:1e4; output s = grid(a, a, a)",
    "features": "output s = poly_features(ones(2, 100), 50)",
    "sparse made dense": "output s = cos(eye(1e5))",
    "doubling": chain("variable a0", "a{k} = [a{j}; a{j} + 1]", 60, "minimize norm1(a{k})"),
    "loop of long vectors": "variable x(1e5); minimize sum(norm2(x - i) for i in 1:1e5)",
    "variables": "variable x(1e12)",
    "variables together": "variable x(6e7), y(6e7)",
    "empty variable": "variable x(0, 1e300)",
    "semidefinite variable": "variable S(10001, 10001) psd",
    "semidefinite constraint": "variable t; t*eye(10001) >> 0",
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_refused_before_the_allocation(name):
    tracemalloc.start()
    try:
        error = refusal(OVERSIZED[name])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "over the limit" in str(error) and len(str(error)) < 1000
    assert peak < 50e6


LONG = {
    "sum": ("variable x; x >= 1; minimize " + " + ".join(["x"] * 3000), 3000),
    "product": ("variable x; x >= 1; minimize x" + "*1" * 1500, 1),
    "transposes": ("variable x(2); x >= 1; minimize sum(x" + "'" * 1501 + ")", 2),
    "definitions": (chain("variable x; s0 = abs(x)", "s{k} = s{j} + 1", 1500, "minimize s{k}"), 1500),
    "shared parts": (chain("variable x; a0 = abs(x - 3) + 1", "a{k} = (a{j} + a{j})/2", 60, "minimize a{k}"), 1),
    "nesting": ("variable x; minimize 1 + " + "abs(" * 99 + "x - 3" + ")" * 99, 1),
    "nested indices": ("a = [1; 2]; variable x; minimize x; x >= " + "a[" * 99 + "2" + "]" * 99, 2),
}


@pytest.mark.parametrize("name", LONG)
def test_long_model_solves_and_prints(name):
    source, expected = LONG[name]
    problem = cvxc.compile(source)
    assert problem.solve().objective == pytest.approx(expected)
    assert optimum(problem.reduction()) == pytest.approx(expected)
