"""A fault is planted in each part that is not trusted, and the status or the report must show it."""

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp

import cvxc
from cvxc.atoms.quadratic import Norm2
from cvxc.conic.features import Features, Method
from cvxc.conic.methods.subproblem import NEWTON
from cvxc.conic.plan import Plan, Stage
from cvxc.conic.run import Run
from cvxc.conic.solve import solve
from cvxc.lower import epigraphs
from cvxc.passes.rewrite import rules

RNG = np.random.default_rng(0)
TALL = {"X": RNG.normal(size=(700, 9)), "y": RNG.normal(size=700)}
LASSO = "minimize sum_squares(X*t - y) + 9*norm1(t)"


def test_a_wrong_rewrite_is_caught(monkeypatch):
    def doubled(rule):
        return lambda *given: (found := rule(*given)) and 2 * found

    source = "variable x(2); minimize norm2(x - [3; 4])^2 + sum(x)"
    assert cvxc.solve(source).objective == pytest.approx(6.5)
    for kind, table in rules.RULES.items():
        wrong = [doubled(rule) if rule.__name__ == "square_of_norm" else rule for rule in table]
        monkeypatch.setitem(rules.RULES, kind, wrong)
    solution = cvxc.solve(source)
    assert (solution.status, solution.objective) == ("inaccurate", pytest.approx(6.625))  # at (2.75, 3.75)
    assert "the model itself has another value" in solution.explanation


@pytest.mark.parametrize("factor", [0.5, 1 - 1e-4])
@pytest.mark.parametrize("source", ["minimize norm2(x - 1); sum(x) == 0", "maximize sum(x); norm2(x) <= 1"])
def test_a_wrong_rule_is_caught(monkeypatch, source, factor):
    rule = Norm2.rule
    monkeypatch.setattr(Norm2, "rule", lambda self, build, x: factor * rule(self, build, x))
    solution = cvxc.solve(f"variable x(2); {source}")
    assert solution.status in ("inaccurate", "failed")
    assert "<=" not in source or solution.stats["violation"] > (1 - factor) / 4


@pytest.mark.parametrize("field", ["prices", "coefficients"])
def test_a_wrong_fold_is_caught(monkeypatch, field):
    real = epigraphs._epigraph
    monkeypatch.setattr(
        epigraphs, "_epigraph", lambda *given: (one := real(*given))._replace(**{field: 2 * getattr(one, field)})
    )
    assert cvxc.solve("variable t, x; minimize t + x^2; (x - 1)^2 <= t").status in ("inaccurate", "failed")


def off_by_a_hundredth(features, start, run):
    run.log.did("wrong", "a wrong point")
    yield from (point._replace(x=1.01 * point.x) for point in NEWTON.propose(features, start, run))


def stalling(features, start, run):
    return iter(())


def spending(features, start, run):
    while True:
        run.budget.spend(0.1)
    yield


@pytest.mark.parametrize("propose", [off_by_a_hundredth, stalling, spending])
def test_a_method_that_fails_gives_way_to_the_whole_program(propose):
    program, run = cvxc.compile(LASSO, TALL)._compiled.program, Run()
    plan = Plan(Features(program), (), Features(program), [Stage(Method("faulty", lambda _: 0, propose), 0, budget=1)])
    found = solve(program, run, plan=plan)
    assert found.status == "optimal" and run.log.counts["attempts"] == 1
    assert found.verdict.point.x == pytest.approx(cvxc.solve(LASSO, TALL)["t"])
    assert "a wrong point" not in run.log.methods.values()


def test_sparse_rows_that_stay_as_they_are_are_not_called_compressed():
    data = {"X": sp.random_array((4000, 1500), density=2e-3, rng=0), "y": np.ones(4000)}
    assert cvxc.solve("minimize sum_squares(X*t - y) + t'*t", data).stats["optimiser"] == []


def test_every_call_to_clarabel_has_the_deadline_and_is_counted(monkeypatch):
    real, limits = clarabel.DefaultSolver, []
    monkeypatch.setattr(clarabel, "DefaultSolver", lambda *given: limits.append(given[-1].time_limit) or real(*given))
    source = "variable x(3000); minimize sum_squares(x - sin(1:3000)) + 1e8*sum_squares(diff(x, 2)); norm2(x) <= 0.01"
    solution = cvxc.solve(source, time_limit=30)
    assert len(limits) == solution.stats["cone_programs"] and 0 < max(limits) <= 30


def test_each_solve_in_a_search_for_a_conflict_is_as_strong_as_the_first():
    source = "variable x, y\nsqrt(x) >= y\nx <= -1\n" + "\n".join(f"x + y <= {k}" for k in range(6))
    conflict = cvxc.solve(source).conflict()
    assert conflict.minimal and [one.line for one in conflict.constraints] == [2, 3]
