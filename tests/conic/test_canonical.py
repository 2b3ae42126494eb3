"""A spelling that changes no answer changes no method either, and values and duals find their way back."""

import numpy as np
import pytest
from support import solved_by

import cvxc
from cvxc.conic.features import Features
from cvxc.conic.plan import INTERIOR_POINT, Plan
from cvxc.conic.presolve.canonical import canonical_steps

# A loss and a penalty in the variable `w` of this shape, and the model's constraints.
MODELS = {
    "huber": ("(6)", "sum(huber(X*w - y))", "20*norm1(w)", "c: sum(w) == 1"),
    "hinge": ("(6)", "sum(pos(1 - sign(y).*(X*w)))", "sum_squares(w)", "c: w >= -0.1"),
    "entropy": ("(2000)", "y'*w", "-sum(entr(w))", "c: X'*w == X'*ones(2000)/2000"),
    "quadratic": ("(6)", "sum(logistic(X*w - y))", "quad_form(w, X'*X/90)", "c: w[1] == 1"),
}
# Each edit has its statements, in terms of the shape, the loss, the penalty, and the penalty of a copy `v`.
EDITS = {
    "an epigraph": "variable t; minimize t; e: {loss} + {penalty} <= t",
    "a hypograph": "variable t; maximize 3*t - 1; e: -({loss}) - {penalty} >= 2*t + 5",
    "two epigraphs": "variable t, u; minimize t + u; e: t >= {loss}; {penalty} - u <= 0",
    "nested epigraphs": "variable t, u; minimize t; e: u + {loss} <= t; {penalty} <= u",
    "a copy": "variable v{shape}; minimize {loss} + {copied}; e: v == w",
    "a copy in a loop": "variable v{shape}; minimize {loss} + {copied}; e: 2*v[i] - 2*w[i] == 0 for i in 1:rows(w)",
    "a copy of a copy": "variable u{shape}, v{shape}; minimize {loss} + {copied}; e: u == w; u - 1 == v - 1",
    "another variable": "variable s(2); minimize {loss} + {penalty} + sum_squares(s - 1); e: s[1] + s[2] <= 1",
}


def data(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 6))
    return {"X": X, "y": X @ rng.normal(size=6) + rng.normal(size=2000)}


def first_method(problem):
    return Plan.cheapest(Features(problem._compiled.program)).stages[0].method


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", MODELS)
def test_a_spelling_changes_neither_the_answer_nor_the_method(name, edit, seed):
    shape, loss, penalty, constraints = MODELS[name]
    statements = EDITS[edit].format(shape=shape, loss=loss, penalty=penalty, copied=penalty.replace("(w", "(v"))
    direct = cvxc.compile(f"variable w{shape}; minimize {loss} + {penalty}; {constraints}", data(seed))
    edited = cvxc.compile(source := f"variable w{shape}; {statements}; {constraints}", data(seed))
    found, plain = edited.solve(), cvxc.solve(source, data(seed), plain=True)
    assert found.status == "optimal" and "attempts" not in found.stats
    assert first_method(edited) is first_method(direct) or edit == "another variable"
    assert found["w"] == pytest.approx(direct.solve()["w"], abs=1e-6)
    assert found.objective == pytest.approx(plain.objective, rel=1e-6)
    for variable in plain._result.variables:
        assert found[variable] == pytest.approx(plain[variable], rel=1e-3, abs=1e-3)
    for label in ("c", "e") if name != "huber" or "copy" not in edit else ("c",):  # A kink has many duals.
        assert found.dual(label) == pytest.approx(plain.dual(label), rel=1e-2, abs=1e-2)


@pytest.mark.parametrize(
    ("source", "folds"),
    [
        ("variable t(4) nonneg; minimize (1:4)'*t + x'*x; e: abs(x - (1:4)) <= t", True),
        ("variable t(4); minimize (1:4)'*t + x'*x; e: i*t[5 - i] >= exp(x[i]) for i in 1:4", True),
        ("variable t(2, 2); minimize sum(t) + x'*x; e: t' >= reshape((x - (1:4)).^2, 2, 2)", True),
        ("variable t nonneg; minimize t + x'*x; e: t >= norm2(x - 1) - 5", False),
        ("variable t; minimize t + x'*x; e: t >= norm2(x - 1); t >= 1.9", False),
        ("variable t; minimize t^2 + t + x'*x; e: t >= norm2(x - 1)", False),
        ("variable t; minimize t + x'*x; e: t >= abs(x - (1:4))", False),
        ("variable t(2); minimize t[1] + x'*x; e: t >= abs(x[1:2] - 1)", False),
        ("variable t(2); minimize sum(t); e: cumsum(t) >= abs(x[1:2] - 1) + x'*x; x >= 2", False),
        ("variable t; minimize t + x'*x; e: t >= quad_over_lin(x - 1, t)", False),
    ],
)
def test_only_a_true_epigraph_is_folded(source, folds):
    problem = cvxc.compile(source := f"variable x(4); {source}")
    found, plain = problem.solve(), cvxc.solve(source, plain=True)
    assert bool(problem._compiled.lowered.epigraphs) == folds
    assert found.objective == pytest.approx(plain.objective, rel=1e-6)
    assert found.dual("e") == pytest.approx(plain.dual("e"), abs=1e-3)
    assert not folds or found["t"] == pytest.approx(plain["t"], abs=1e-3)


def test_a_folded_model_keeps_its_verdicts_and_its_standard_form():
    unbounded = cvxc.solve("variable t, x, u; minimize t; x^2 - u <= t")
    assert unbounded.status == "unbounded" and "`t` falls and `u` grows" in unbounded.explanation
    assert "not attained" in cvxc.solve("variable x, t; minimize t; exp(x) <= t").explanation
    assert cvxc.solve("variable x, t; minimize t; -log(x) <= t; x <= -1").status == "infeasible"
    form = cvxc.compile("variable x, t; minimize t; (x - 1)^2 + 3 <= t").standard_form()
    assert form.P.nnz == 0 and form.q[form.variables["t"]] == 1 and form.offset == 0


def test_a_copied_symmetric_matrix_has_a_symmetric_dual():
    source = "variable w(4, 4) psd, v(4, 4) symmetric; minimize sum_squares(v - C) - log_det(w); e: v == w"
    root = np.random.default_rng(0).normal(size=(4, 4))
    problem = cvxc.compile(source, {"C": root @ root.T})
    (found, done), steps = solved_by(problem, INTERIOR_POINT), list(canonical_steps(problem._compiled.program))
    assert "dropped a cone" in done and steps[-1].program.columns == 10
    assert found.dual("e").for_python() == pytest.approx(2 * (root @ root.T - found.variables["v"].values), abs=1e-5)


@pytest.mark.parametrize(
    ("matrix", "keeps_factors"),
    [
        ("F*S*F' + diag(d)", True),
        ("diag(d)/2 + 3*(F*(S*F'))", True),
        ("F*F' + 0.1*eye(rows(F))", True),
        ("F*S*F' + diag(d) - 0.01*eye(rows(F))", False),
        ("F*S*F' + diag(d) + 1", False),
        ("F*(S + [0, 1, 0; 0, 0, 0; 0, 0, 0]/9)*F' + diag(d)", False),
    ],
)
def test_a_matrix_keeps_the_factors_that_it_is_written_with(matrix, keeps_factors):
    rng = np.random.default_rng(0)
    given = {"F": rng.normal(size=(90, 3)), "S": np.cov(rng.normal(size=(3, 40))), "d": rng.uniform(1, 2, 90)}
    problem = cvxc.compile(f"variable w(90); Q = {matrix}; minimize w'*Q*w - sum(w) + 0*sum(S) + 0*sum(d)", given)
    found = problem.solve()
    Q = found.evaluate("Q")
    assert (problem._compiled.program.P is None) == keeps_factors
    assert found["w"] == pytest.approx(np.linalg.solve(Q + Q.T, np.ones(90)))
