"""Both methods of search agree with trying every choice, and every route keeps whole numbers or refuses them."""

import itertools
from pathlib import Path

import highspy
import numpy as np
import pytest
from commands import record, run
from pytest import approx
from scipy.optimize import linear_sum_assignment
from shipped import dataset, solve, standardize, with_ones
from support import assert_optimum, refusal

import cvxc
from cvxc.classes.integer import nodes
from cvxc.classes.integer.problem import CUTS, TREE, search, structure_of
from cvxc.conic.run import Run

# In each, z stands for the whole variables and x for the others.
BODIES = {
    "linear": "minimize c'*[z; x]; A*[z; x] <= b; abs(x) <= 3",
    "equalities": "minimize c'*[z; x] + norm1(x); A[1:2, :]*[z; x] == b[1:2]; x >= 0; x <= 9",
    "quadratic": "minimize sum_squares(A*[z; x] - b) + c'*[z; x]",
    "form": "minimize quad_form([z; x] - c, A'*A + eye(5)); 0 <= x <= 4*z[1:2].*[1; 2]; z[1:2] <= 1",
    "second order": "minimize c'*[z; x]; norm2(A*[z; x] - b) <= 2; norm2(x) <= 5",
    "exponential": "minimize c'*[z; x] + sum(exp(x)) + sum_squares(x); log_sum_exp(A*[z; x] - b) <= 1",
    "logarithm": "maximize sum(log(x + z[1:2] + 0.5)) - c'*[z; x] - sum_squares(x); A*[z; x] <= b + 1",
    "power": "minimize norm(A*[z; x] - b, 3) + c[1:3]'*z/4; geo_mean(x + 1) >= 0.5 + z[1]",
    "semidefinite": "minimize c'*[z; x]; [2 + z[1], x[1], z[2]; x[1], 2, x[2]; z[2], x[2], 3 - z[3]] >> b[1]*eye(3)",
    "open": "minimize c'*[z; x]; A*[z; x] <= b; z[1] + z[2] == 2*z[3] + 1",
}


def searched(source, data, method):
    compiled = cvxc.compile(source, data)._compiled
    with np.errstate(all="ignore"):
        answer = search(structure_of(compiled.lowered), Run(), method, compiled.lowered.audit)
    value = {"infeasible": np.inf, "unbounded": -np.inf}.get(answer.status)
    assert value or answer.status == "optimal", answer.cause
    return value or answer.verdict.objective


def least(source, data, choices, sign=1):
    solutions = [cvxc.solve(source, data | choice) for choice in choices]
    assert {one.status for one in solutions} <= {"optimal", "infeasible", "unbounded"}
    return min(sign * one.objective for one in solutions)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", BODIES)
def test_whole_numbers_against_enumeration(kind, seed, request):
    for rng in (np.random.default_rng([seed, at]) for at in range(request.config.getoption("--fuzz"))):
        data = {"A": rng.normal(size=(4, 5)).round(1), "b": rng.normal(size=4).round(1), "c": rng.normal(size=5)}
        choices = [{"fixed": one} for one in itertools.product(range(2), range(2), range(-1, 2))]
        sign, body = -1 if "maximize" in BODIES[kind] else 1, BODIES[kind]
        expected = least(f"variable x(2), z(3); z == fixed; {body}", data, choices, sign)
        source = f"variable x(2), z(3) integer; [0; 0; -1] <= z <= 1; {body}".replace("x(2), ", "x(2); variable ")
        for method in (TREE, CUTS):
            assert searched(source, data, method) == approx(expected, rel=1e-5, abs=1e-6), method


COUNTS = {
    "entries": ("nnz(x) <= 2", "x[not on] == 0; sum(on) <= 2"),
    "sums": ("nnz(B*x - 1) <= 2", "(B*x)[not on] == 1; sum(on) <= 2"),
    "violations": ("nnz(pos(B*x + 1)) <= 2", "(B*x)[not on] <= -1; sum(on) <= 2"),
    "groups": ("nnz(norm2(x, by=[1; 1; 2; 3])) <= 2", "x[not on[[1; 1; 2; 3]]] == 0; sum(on) <= 2"),
    "choices": ("x == 0 or 1 <= x <= 2", "x[not on] == 0; 1 <= x[on] <= 2; sum(on) <= 4"),
    "loops": (
        "x[i] <= -1 or (x[i] >= 1 and x[i] <= i) for i in 1:4",
        "x[not on] <= -1; 1 <= x[on] <= (1:4)[on]; sum(on) <= 4",
    ),
}


@pytest.mark.parametrize("bounds", ["", "; abs(x) <= 5; -5 <= x <= 5"])
@pytest.mark.parametrize("kind", COUNTS)
def test_counts_and_choices_against_enumeration(kind, bounds):
    rng, (written, spelt_out) = np.random.default_rng(len(bounds)), COUNTS[kind]
    data = {"A": rng.normal(size=(6, 4)), "b": 2 * rng.normal(size=6), "B": rng.normal(size=(4, 4))}
    start, (rules, _, most) = f"variable x(4); minimize sum_squares(A*x - b){bounds}; ", spelt_out.rpartition("; ")
    choices = [{"on": np.array(on)} for on in itertools.product([False, True], repeat=4) if sum(on) <= int(most[-1])]
    assert_optimum(start + written, data, expected := least(start + rules, data, choices))
    if bounds and kind != "groups":
        assert searched(start + written, data, CUTS) == approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("source", "status", "objective"),
    [
        ("variable on binary, x nonneg, y nonneg; minimize 100*on + x + 50*y; x + y >= 1; x <= 1e9*on", "optimal", 50),
        ("variable k integer; minimize k", "unbounded", -np.inf),
        ("variable k integer; variable x; minimize x; 0.2 <= k <= 0.8", "infeasible", np.inf),
        ("variable k(2) integer; variable x; minimize x; 2*k[1] - 2*k[2] == 1", "infeasible", np.inf),
        ("variable k integer; variable x; minimize (x - 1)^2", "optimal", 0),
        ("variable k integer; minimize (k - 1000.4)^2", "optimal", 0.16),
        ("variable x(3); minimize sum(x); nnz(x) <= 1", "unbounded", -np.inf),
        ("variable x(3); minimize sum(x); nnz(x) <= 0", "optimal", 0),
        ("variable x(2) nonneg; maximize sum(x) - 3*nnz(x); x <= [2; 5]", "optimal", 2),
    ],
)
@pytest.mark.parametrize("optimize", [True, False])
def test_edges(source, status, objective, optimize):
    solution = cvxc.solve(source, optimize=optimize)
    assert (solution.status, solution.objective) == (status, approx(objective, abs=1e-9))


KNAPSACK = "variable take(4) binary; maximize [10, 13, 7, 8]*take; weight: [4, 6, 3, 5]*take <= 11"


def test_the_bound_is_reported_saved_and_relaxed(tmp_path):
    found = record("solve", "-e", KNAPSACK, "--out", tmp_path / "fit.npz")
    assert (found["objective"], found["bound"], found["gap"]) == approx((23, 23, 0), abs=1e-6)
    assert cvxc.load(tmp_path / "fit.npz").bound == approx(23)
    assert record("solve", "-e", KNAPSACK, "--relax")["objective"] == approx(17 + 13 * 4 / 6)
    assert "mixed-integer linear" in run("check", "-e", KNAPSACK).output
    assert cvxc.solve("variable x(2) nonneg; minimize nnz(x); x <= 4; sum(x) >= 2", relax=True).objective == approx(0.5)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, cvxc.conic.run.LimitReached])
def test_a_stopped_search_keeps_its_best_point(stop, monkeypatch):
    relax = nodes.Nodes.relax

    def until_a_point(self, *arguments):
        if self.best:
            raise stop
        return relax(self, *arguments)

    monkeypatch.setattr(nodes.Nodes, "relax", until_a_point)
    rng = np.random.default_rng(0)
    solution = cvxc.solve(
        "minimize sum_squares(A*x - b); nnz(x) <= 3", {"A": rng.normal(size=(15, 12)), "b": rng.normal(size=15)}
    )
    assert solution.status == "stopped" and np.count_nonzero(solution["x"]) == 3
    assert 0 < solution.bound < solution.objective and solution.gap == approx(1 - solution.bound / solution.objective)


def test_a_conflict_names_what_must_be_whole():
    source = "variable k(2) integer nonneg\nvariable j integer\nj <= 5\nk[1] <= 50\n4*k[1] + 6*k[2] == 13\nk[2] <= j"
    conflict = cvxc.solve(source).conflict()
    assert [one.text for one in conflict.constraints] == ["k is whole", "4*k[1] + 6*k[2] == 13"] and conflict.minimal


def test_routes_that_cannot_keep_whole_numbers_refuse():
    assert "cannot be shown convex" in str(
        refusal("variable x positive integer, y positive; minimize x*y; x >= 1.5; y >= 1")
    )
    with pytest.raises(cvxc.CvxError, match="whole numbers"):
        cvxc.compile(KNAPSACK).standard_form()
    source = "variable k integer; r = k - [1; 2; 4]; minimize sum_squares(r); output s = summary(k, residual=r)"
    assert "continuous" in cvxc.solve(source).warnings[0]
    assert (
        "bounded"
        in run(
            "export", "-e", "variable x(2); minimize sum_squares(x - 1); nnz(x) <= 1", "--out", "m.cbf", status=1
        ).output
    )


def test_the_number_of_features_can_be_cross_validated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5))
    model = "parameter X, y, X_test, y_test, k; variable t(5); minimize sum_squares(X*t - y); nnz(t) <= k\n"
    problem = cvxc.compile(
        model + "output mse = mean((X_test*t - y_test).^2)",
        {"X": X, "y": X[:, 0] - X[:, 3] + rng.normal(size=40) / 9, "k": 1},
    )
    assert problem.sweep({"k": [1, 2, 5]}, split=["X", "y"], folds=3, lowest="mse").best_parameters == {"k": 2}


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_program_ends_at_a_vertex(seed):
    C = np.random.default_rng(seed).integers(3, size=(9, 9))
    solution = cvxc.solve(
        "variable X(9, 9) nonneg; minimize dot(C, X); sum(X, dim=1) == 1; sum(X, dim=2) == 1", {"C": C}
    )
    assert set(solution["X"].ravel()) == {0, 1} and solution.objective == C[linear_sum_assignment(C)].sum()


@pytest.mark.parametrize("suffix", ["mps", "lp", "mps.gz", "cbf"])
@pytest.mark.parametrize(
    "source",
    [
        KNAPSACK,
        'variable x(["a b"; "end"]) nonneg; minimize sum_squares(x - [1; -2]) + x[1]*x[2] + 3; cap: x[1] <= 0.5',
        "variable x(2) nonneg; maximize sum(x) - 3*nnz(x) - abs(x[2] - 4); x <= [2; 5]",
    ],
)
def test_files_keep_the_optimum(source, suffix, tmp_path):
    run("export", "-e", source, "--out", path := tmp_path / f"m.{suffix}")
    assert cvxc.solve(path).objective == approx(expected := cvxc.solve(source).objective)
    if suffix in ("mps", "lp"):
        (peer := highspy.Highs()).setOptionValue("output_flag", False)
        peer.readModel(str(path))
        peer.run()
        assert peer.getInfo().objective_function_value == approx(expected)
        assert all(name in path.read_text() for name in ("weight", "cap", "a_b") if name.replace("_", " ") in source)


MPS = "NAME m\nROWS\n N cost\n G need\nCOLUMNS\n tea cost 2 need 1\nRHS\n rhs need 3\nENDATA\n"


def test_names_come_in_and_damage_is_refused(tmp_path):
    (path := tmp_path / "m.mps").write_text(MPS)
    solution = cvxc.solve(path)
    assert (solution.to_pandas("x").to_dict(), solution.dual("rows")) == ({"tea": 3}, approx(-2))
    for name, text in [
        ("m.mps", MPS[:-8]),
        ("m.mps", MPS.replace("2 need", "2 ned")),
        ("m.lp", "hello"),
        ("m.mps", ""),
    ]:
        (path := Path(tmp_path, name)).write_text(text)
        assert name in str(refusal(path))


def test_integer_sections_of_sdpa(tmp_path):
    (path := tmp_path / "p.dat-s").write_text("1\n1\n-1\n1\n0 1 1 1 0.5 * a remark\n1 1 1 1 1\n*INTEGER*\n*1\n")
    assert cvxc.solve(path).objective == 1
    path.write_text(path.read_text().replace("*INTEGER*", "*RANK1"))
    assert "rank" in str(refusal(path))


def test_shipped_best_subset():
    X, y = dataset("diabetes")
    errors = {
        chosen: np.linalg.lstsq(with_ones(standardize(X)[:, chosen]), y)[1].item()
        for chosen in itertools.combinations(range(10), 4)
    }
    solution = solve("best_subset")
    assert tuple(np.flatnonzero(solution["theta"])) == min(errors, key=errors.get)
    assert solution.objective == approx(min(errors.values()))


def test_shipped_classifier():
    X, y = dataset("iris")
    angles = np.linspace(0, np.pi, 2000)
    scores = X[y > 0, 2:] @ [np.cos(angles), np.sin(angles)]
    mistakes = min((((scores > cut) != (y[y > 0] == 2)[:, None]).sum(axis=0)).min() for cut in scores)
    solution = solve("fewest_mistakes")
    assert solution.objective == solution["mistakes"] == mistakes


def test_shipped_design():
    a, b = np.array(list(itertools.product([-1, 0, 1], repeat=2))).T
    runs = np.c_[np.ones(9), a, b, a * b, a * a, b * b][list(itertools.combinations_with_replacement(range(9), 8))]
    assert solve("design_whole_runs").objective == approx(np.log(np.linalg.det(runs.swapaxes(1, 2) @ runs).max()))


@pytest.mark.parametrize("name", ["facility_location", "unit_commitment", "portfolio_few_holdings"])
def test_shipped_plans_by_the_other_method(name):
    path = Path(__file__).parents[2] / "problems" / f"{name}.cvx"
    assert [searched(path, None, method) for method in (TREE, CUTS)] == approx([solve(name).objective] * 2)
