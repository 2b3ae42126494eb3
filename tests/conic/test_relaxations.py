"""A constraint that is left out or priced gives the answer of the penalised model, or of the whole cone program."""

import numpy as np
import pytest
from support import solved_by

import cvxc
from cvxc.conic.plan import LEAVE_OUT, SEARCH, Plan
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.conic.verify.levels import at_its_prices
from cvxc.conic.verify.optimality import verify
from cvxc.results.solve_result import SolveResult

HEAD = "variable w(cols(X)); r = X*w - y; margin = sign(y).*(X*w)\n"
LOSSES = {
    "squares": "sum_squares(r)",
    "huber": "sum(huber(r))",
    "logistic": "sum(logistic(-margin))",
    "poisson": "sum(exp(X*w/2)) - round(pos(y))'*X*w/2",
    "hinge": "sum(pos(1 - margin))",
    "absolute": "norm1(r)",
    "two terms": "sum(huber(r[1:200])) + 2*sum_squares(r[201:end]) + w[1]",
}
PENALTIES = {"lasso": "norm1(w)", "ridge": "sum_squares(w)", "groups": "sum(norm2(reshape(w, 4, 2), dim=2))"}


def searched(problem):
    compiled = problem._compiled
    with np.errstate(all="ignore"):
        answer = compiled.lowered.solve(Run(), optimize=True, plan=Plan.forced(compiled.program, SEARCH))
    assert answer.keeps_levels
    return SolveResult(compiled, answer, {})


def fit_data(seed, rows=400, columns=8):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return {"X": X, "y": X[:, :3] @ rng.normal(size=3) + rng.standard_t(3, rows)}, rng


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_as_a_constraint_has_the_answer_of_the_penalised_model(loss, penalty):
    """In any units, the constraint's dual is the inverse of the penalty's weight."""
    data, rng = fit_data(len(loss) + len(penalty))
    weight, units, loss, penalty = rng.uniform(5, 30), 10 ** rng.uniform(-4, 4), LOSSES[loss], PENALTIES[penalty]
    penalised = cvxc.solve(f"{HEAD}minimize {loss} + {weight}*{penalty}", data)
    bound = units * penalised.evaluate(loss)
    found = searched(cvxc.compile(f"{HEAD}minimize {penalty}; fit: {units}*({loss}) <= {bound}", data))
    assert found.status == "optimal" and found.objective == pytest.approx(penalised.evaluate(penalty), rel=2e-6)
    assert found.evaluate(loss, {}).values * units <= bound + 1e-8 * abs(bound)
    if "pos" not in loss and "norm1" not in loss:  # At a vertex, a range of prices has the same answer.
        assert found.dual("fit").for_python() * units * weight == pytest.approx(1, rel=1e-3)


WHOLE = {
    "ball": ("minimize sum(huber(r)); cap: norm2(w) <= 0.5", SEARCH),
    "ball of fits": ("minimize norm1(w); cap: norm2(r) <= 0.99*norm2(y)", SEARCH),
    "concave": ("maximize -w'*w; cap: sum(log(30 + X*w)) + sum(w) >= 400*log(30) + 1", SEARCH),
    "sides": ("minimize sum_squares(w - 1); cap: sum(huber(r)) <= sum(huber(y)) - norm1(w)", SEARCH),
    "slack level": ("minimize sum_squares(w - 1); cap: sum(huber(r)) <= 1e5", SEARCH),
    "slack, but not at the origin": ("minimize sum_squares(w - 1); cap: sum(huber(X*(w - 1))) <= 1", SEARCH),
    "two levels": (
        "minimize w'*w; cap: sum(huber(r[1:300])) <= 0.9*sum(huber(y[1:300])); sum_squares(X*(w - 0.1)) <= 80",
        SEARCH,
    ),
    "level and bounds": ("minimize w'*w; cap: sum(huber(r)) <= 0.97*sum(huber(y)); w <= 1; sum(w) == 0.1", SEARCH),
    "slack ball": ("minimize sum(huber(r)); cap: norm2(w) <= 50", LEAVE_OUT),
    "one of two binds": ("minimize sum(huber(r)); norm2(w) <= 50; cap: w <= 0.01", LEAVE_OUT),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", WHOLE)
def test_it_agrees_with_the_whole_program(name, seed):
    rest, method = WHOLE[name]
    problem = cvxc.compile(HEAD + rest, fit_data(seed)[0])
    (found, _), whole = solved_by(problem, method), problem.solve(optimize=False)
    assert found.status == whole.status == "optimal" and found.objective == pytest.approx(whole.objective, 1e-6, 1e-9)
    assert found.variables["w"].values == pytest.approx(whole["w"], abs=1e-3)
    assert found.dual("cap").for_python() == pytest.approx(whole.dual("cap"), rel=2e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        ("minimize norm1(w); sum(huber(r)) <= 1", "infeasible"),
        ("variable u; minimize u + w'*w; sum(huber(r)) <= 1e4", "unbounded"),
        ("variable u, v; minimize u; v <= 9; sum(exp(X*w/99 - v)) + sum(exp(y - u)) <= 1e3; w == 0", "optimal"),
        ("variable u, v; minimize u; sum(exp(y - v)) + sum_squares(X*w) <= u; u <= 1", "inaccurate"),
    ],
)
def test_other_verdicts_come_from_the_cone_form(rest, status):
    found = cvxc.solve(HEAD + rest, fit_data(0)[0])
    assert found.status == status
    if status == "infeasible":
        assert "huber" in str(found.conflict())


def test_a_level_is_not_taken_on_trust():
    """The answer at another price is stationary, but breaks the level or leaves it slack."""
    data, _ = fit_data(0)
    source = HEAD + "minimize w'*w; sum(huber(r)) <= share*sum(huber(y))"
    program = cvxc.compile(source, data | {"share": 0.9})._compiled.program
    for share, passes in (0.89, False), (0.9, True), (0.91, False):
        point = solved_by(cvxc.compile(source, data | {"share": share}), SEARCH)[0].answer.verdict.point
        assert verify(*at_its_prices(program, Point.of(point.x, point.y)), 1e-6).is_optimal == passes


def test_a_sweep_over_a_bound_starts_from_the_last_multiplier():
    data, _ = fit_data(0, 3000, 20)
    problem = cvxc.compile(HEAD + "minimize norm1(w); fit: sum(huber(r)) <= k*sum(huber(y))", data | {"k": 0.9})
    cold = problem.solve()
    warm = problem.with_data({"k": 0.899}).solve(start=cold)
    assert warm.status == "optimal" and warm.stats["prices"] < cold.stats["prices"]
    points = problem.sweep({"k": [0.9, 0.899]})
    assert [one.objective for one in points.solutions] == pytest.approx([cold.objective, warm.objective], rel=2e-6)


@pytest.mark.parametrize(("constraint", "levels"), [("abs(x[1]) <= 1", 0), ("sum(huber(x - 1)) <= 1", 1)])
def test_only_a_term_of_many_rows_stays_whole_in_a_constraint(constraint, levels):
    problem = cvxc.compile(f"variable x(2000); minimize sum_squares(x); {constraint}")
    assert len(problem._compiled.program.levels) == levels
