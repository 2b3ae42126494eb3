"""Each structure goes to the method that suits it, and a small or shapeless program goes to Clarabel once."""

import numpy as np
import pytest
from click.testing import CliRunner

import cvxc
from cvxc.cli.commands import cli
from cvxc.conic.features import Features
from cvxc.conic.methods.simplex import SIMPLEX
from cvxc.conic.plan import ADMM, DUAL_NEWTON, INTERIOR_POINT, NEWTON, PROXIMAL_GRADIENT, WORKING_SETS, Plan


@pytest.mark.parametrize(
    ("objective", "shape", "method"),
    [
        ("sum_squares(r)", (2000, 10), NEWTON),
        ("norm2(r)", (2000, 10), INTERIOR_POINT),
        ("sum(logistic(r))", (2000, 10), NEWTON),
        ("norm1(r)", (2000, 10), WORKING_SETS),
        ("sum_squares(r) + 50*norm1(t)", (100, 3000), WORKING_SETS),
        ("sum(logistic(r)) + t'*t", (200, 3000), PROXIMAL_GRADIENT),
        ("-sum(entr(t)); r == 0", (5, 300), DUAL_NEWTON),
        ("norm_nuc(reshape(t, 40, 40)) + sum_squares(r)", (5, 1600), ADMM),
        ("norm1(r)", (30, 10), SIMPLEX),
        ("norm_inf(r) + norm2(t)", (30, 10), None),
    ],
)
def test_the_first_stage(objective, shape, method):
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=shape), "y": rng.normal(size=shape[0])}
    program = cvxc.compile(f"variable t(cols(X)); r = X*t - y; minimize {objective}", data)._compiled.program
    plan = Plan.cheapest(Features(program))
    assert next((stage.method for stage in plan.stages), None) is method
    assert [stage.seconds for stage in plan.stages] == sorted(stage.seconds for stage in plan.stages)
    assert all(stage.budget < plan.whole.cone_seconds for stage in plan.stages if stage.method is not SIMPLEX)


FIT = "variable w(5), t; minimize t; sum(huber(randn(2000, 5, 0)*w - 1)) <= t"


def test_the_plan_prints_when_verbose(capsys):
    cvxc.solve(FIT, verbose=True)
    assert "Newton's method, in about" in capsys.readouterr().out


def test_check_explains_the_plan():
    said = CliRunner().invoke(cli, ["check", "-e", FIT, "--explain"]).output
    assert "folded the epigraph of `t`" in said and "Newton's method, in about" in said


@pytest.mark.parametrize(
    "source",
    [
        "variable f(6); maximize sum(log(f)); abs(randn(9, 6, 0))*f <= 1",
        "variable x(60); minimize sum_squares(x) + sum_squares(diff(x)); cumsum(x) >= sin(1:60)",
    ],
)
def test_a_quick_program_is_one_call_to_clarabel(source):
    assert cvxc.solve(source).stats["cone_programs"] == 1


@pytest.mark.parametrize("fit", ["minimize norm1(r)", "variable t(rows(X)); minimize sum(t); -t <= r <= t"])
@pytest.mark.parametrize(("rows", "pivots"), [(50, True), (400, False)])
def test_a_tall_fit_is_not_left_to_the_simplex_method(fit, rows, pivots):
    problem = cvxc.compile(f"X = randn({rows}, 5, 0); variable w(5); r = X*w - 1; {fit}")
    assert (SIMPLEX.seconds(Features(problem._compiled.program)) is not None) == pivots
