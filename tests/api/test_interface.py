"""The Python API."""

import gc
import pickle
import warnings
import weakref
from pathlib import Path

import clarabel
import numpy as np
import pytest
from pytest import approx

import cvxc

RIDGE = "minimize sum_squares(X*theta - y) + lambda*sum_squares(theta)"
X, y = np.random.RandomState(0).randn(12, 3), np.random.RandomState(1).randn(12)
DATA = {"X": X, "y": y, "lambda": 2}


def ridge(X, y, weight):
    return np.linalg.solve(X.T @ X + weight * np.eye(X.shape[1]), X.T @ y)


def test_a_source_is_text_or_a_file(tmp_path):
    (path := tmp_path / "ridge.cvx").write_text(RIDGE)
    for source in (RIDGE, path, str(path)):
        assert cvxc.solve(source, DATA)["theta"] == approx(ridge(X, y, 2))


def test_nothing_changes_when_the_caller_s_arrays_do():
    data = {"X": X.copy(), "y": y.copy(), "lambda": 2}
    problem = cvxc.compile(RIDGE, data)
    data["X"][:] = data["y"][:] = data["lambda"] = 0
    solution = problem.solve()
    solution["theta"][:] = 0
    problem.standard_form().b[:] = problem.standard_form().q[:] = 1
    for one in (solution, problem.solve(), problem.with_data({}).solve()):
        assert one["theta"] == approx(ridge(X, y, 2))


def test_with_data_replaces_sizes_and_leaves_the_original():
    problem = cvxc.compile(RIDGE, DATA)
    assert problem.with_data({"X": X[:5, :2], "y": y[:5]}).solve()["theta"] == approx(ridge(X[:5, :2], y[:5], 2))
    assert problem.solve()["theta"] == approx(ridge(X, y, 2))
    with pytest.raises(cvxc.CvxError, match="did you mean `lambda`"):
        problem.with_data({"lamda": 1})


def test_files_are_read_once_even_across_a_pickle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("v.csv").write_text("3\n5\n")
    problem = cvxc.compile('variable x\nminimize sum_squares(x - k*load("v.csv"))', {"k": 1})
    Path("v.csv").unlink()
    assert pickle.loads(pickle.dumps(problem)).with_data({"k": 2}).solve()["x"] == approx(8)


def test_a_solution_and_an_error_can_be_pickled():
    solution = pickle.loads(pickle.dumps(cvxc.solve("variable x\nminimize x^2\nfloor: x >= 3\noutput z = 2*x")))
    assert (solution.objective, solution["z"], solution.dual("floor")) == approx((9, 6, 6))
    with pytest.raises(cvxc.CvxError) as caught:
        cvxc.compile("variable x\nminimize -x^2")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, str(error)) == (2, str(caught.value))


@pytest.mark.parametrize("objective", ["-x^2", "x +"])
def test_an_error_has_no_context_for_dask_to_pickle(objective):
    with pytest.raises(cvxc.CvxError) as caught:
        cvxc.compile(f"variable x\nminimize {objective}")
    assert caught.value.__context__ is None


def test_results_have_the_axes_that_were_declared():
    solution = cvxc.solve("""
        variable s, v(1), M(2, 1)
        minimize s^2 + sum_squares(v) + sum_squares(M)
        output one = v
        output column = M
        output row = M'
    """)
    assert type(solution["s"]) is type(solution["one"]) is float
    assert [solution[name].shape for name in ("v", "M", "column", "row")] == [(1,), (2, 1), (2,), (1, 2)]


def test_evaluate_adds_data_but_replaces_none():
    solution = cvxc.solve(RIDGE, DATA)
    assert solution.evaluate("new*theta", {"new": X[:2]}) == approx(X[:2] @ ridge(X, y, 2))
    with pytest.raises(cvxc.CvxError, match="cannot be replaced"):
        solution.evaluate("X*theta", {"X": X[:2]})


def test_without_a_point():
    infeasible = cvxc.solve("variable x\nminimize x\nlow: x >= 1\nx <= 0\nx <= 9")
    assert (infeasible.status, infeasible.objective) == ("infeasible", np.inf)
    conflict = infeasible.conflict()
    assert conflict.minimal and [(one.line, one.label) for one in conflict.constraints] == [(3, "low"), (4, None)]
    with pytest.raises(cvxc.CvxError, match="infeasible"):
        infeasible["x"]
    assert cvxc.solve("variable x\nmaximize x").objective == np.inf
    stopped = cvxc.solve(RIDGE, DATA, time_limit=0)
    assert stopped.status == "stopped" and np.isnan(stopped.objective) and stopped.explanation


@pytest.mark.parametrize("plain", [False, True])
def test_clarabel_solves_the_standard_form(plain):
    source = "variable x(2)\nmaximize 7 - sum_squares(x - [3; 4])\nnorm2(x) <= 1\nslack: x <= 10"
    form, settings = cvxc.compile(source, plain=plain).standard_form(), clarabel.DefaultSettings()
    kinds = {"zero": clarabel.ZeroConeT, "nonnegative": clarabel.NonnegativeConeT, "soc": clarabel.SecondOrderConeT}
    cones = [kinds[cone.kind](cone.rows) for cone in form.cones for _ in range(cone.count)]
    settings.verbose = False
    found = clarabel.DefaultSolver(form.P, form.q, form.A, form.b, cones, settings).solve()
    assert (form.P.format, form.A.format, form.sign, form.P.nnz == 0) == ("csc", "csc", -1, plain)
    assert form.sign * (found.obj_val + form.offset) == approx(7 - 4**2)
    assert np.array(found.x)[form.variables["x"]] == approx([0.6, 0.8], abs=1e-4)
    assert np.array(found.s)[form.labels["slack"]] == approx([9.4, 9.2], abs=1e-4)


def test_warnings_point_at_the_caller():
    data = DATA | {"lamda": 1}
    problem = cvxc.compile(RIDGE, data)
    for call in (lambda: cvxc.solve(RIDGE, data), problem.solve, lambda: problem.sweep({"lambda": [1, 2]})):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call()
        assert [(one.filename, "`lamda`" in str(one.message)) for one in caught] == [(__file__, True)]
    assert "`lamda`" in problem.solve().warnings[0]


def test_nothing_prints_unless_asked_to(capfd):
    cvxc.compile(RIDGE, DATA).sweep({"lambda": [1]}, optimize=False)
    cvxc.solve(RIDGE, DATA, optimize=False)
    assert capfd.readouterr() == ("", "")
    cvxc.solve(RIDGE, DATA, verbose=True)
    assert capfd.readouterr().out


@pytest.mark.parametrize("options", [{"tolerance": 0}, {"time_limit": -1}, {"clarabel_settings": {"max_itr": 1}}])
def test_bad_options(options):
    with pytest.raises(cvxc.CvxError):
        cvxc.solve(RIDGE, DATA, **options)


def test_reprs():
    problem = cvxc.compile("variable x(2)\nminimize sum(x)\n1 <= x")
    assert repr(problem) == "<cvxc.Problem: minimize sum(x); 2 unknowns, 1 constraint>"
    assert repr(problem.solve()) == "<cvxc.Solution: optimal, objective 2; x>"
    assert "<script>" not in cvxc.compile('output t = "<script>"  # <script>')._repr_html_()
    assert "sum(x)" in problem._repr_html_()


def test_a_solution_is_freed_without_the_cycle_collector():
    source = """parameter new; Z = standardize(X); variable t(2); cap: sum(t) <= 1
    minimize norm2(Z*t - 1)^2 + norm1(t); output a = sort(t); output b = new*t; output c = dual(cap)"""
    gc.collect()
    gc.disable()
    try:
        solution = cvxc.solve(source, {"X": np.random.default_rng(0).normal(size=(9, 2))})
        derived = weakref.ref(solution._result.compiled.checked.symbols["Z"].value)
        del solution
        assert derived() is None
    finally:
        gc.enable()
