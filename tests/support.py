"""Shorthands that the tests share."""

from pathlib import Path

import numpy as np
import pytest

import cvxc
from cvxc.base.memo import Memo
from cvxc.conic.plan import Plan
from cvxc.conic.run import Run
from cvxc.model.evaluate import evaluate
from cvxc.passes.rewrite.rules import make_rewriter
from cvxc.pipeline.check import check
from cvxc.pipeline.inputs import Inputs, read_data, text_source
from cvxc.results.solve_result import SolveResult
from cvxc.syntax.parse import parse

PROBLEMS = Path(__file__).resolve().parent.parent / "problems"


def checked(source, data=None):
    inputs = Inputs(text_source(source), read_data(data))
    with np.errstate(all="ignore"):
        return check(parse(inputs.source), inputs.data, inputs.load, Memo())


def rewriter_of(analysis):
    return make_rewriter(analysis.bounded_signs)


def value(expression, data=None):
    """A constant expression, with both its axes."""
    return checked(f"output result = {expression}", data).symbols["result"].value.array


def value_at(expression, variables, point):
    """An expression of the checked model, where the variables have the values that `point` gives by name."""
    with np.errstate(all="ignore"):
        return evaluate([expression], {one: np.reshape(point[one.name], one.dims) for one in variables})[0]


def refusal(source, data=None):
    with pytest.raises(cvxc.CvxError) as caught:
        cvxc.compile(source, data)
    return caught.value


def optimum(source, data=None, **options):
    solution = cvxc.solve(source, data, **options)
    assert solution.status == "optimal", f"{solution.explanation}\n{source}"
    return solution.objective


def assert_optimum(source, data, expected, *, every_way=False):
    """By default, and from the printed plain reduction; `every_way` adds the plain solve and the default reduction."""
    expected = pytest.approx(expected, rel=1e-5, abs=1e-5)
    default, plain = cvxc.compile(source, data), cvxc.compile(source, data, plain=True)
    for problem in (default, plain) if every_way else (default,):
        solution = problem.solve()
        assert (solution.status, solution.objective) == ("optimal", expected), f"plain={problem is plain}\n{source}"
    for text in sorted({problem.reduction() for problem in ((default, plain) if every_way else (plain,))}):
        assert optimum(text, data) == expected, text


def assert_same_program(source, data=None):
    """The printed plain reduction compiles to the same cone program, up to the order of its rows and columns."""

    def summary(form):
        A = abs(form.A)
        return [np.sort(part) for part in (A.sum(axis=0), A.sum(axis=1), form.q, form.b, [form.offset, form.sign])]

    problem = cvxc.compile(source, data, plain=True)
    text = problem.reduction()
    again = cvxc.compile(text, data, plain=True)
    for first, second in zip(summary(problem.standard_form()), summary(again.standard_form()), strict=True):
        np.testing.assert_allclose(first, second, 1e-9, 1e-9, err_msg=text)


def solved_by(problem, method, start=None):
    """The solution by a plan of this one method, which must not give up, and what the log says was done."""
    compiled, run = problem._compiled, Run()
    plan = Plan.forced(compiled.program, method)
    assert plan.stages, f"{method.name} does not apply"
    with np.errstate(all="ignore"):
        answer = compiled.lowered.solve(run, optimize=True, plan=plan, start=start)
    assert "gave up" not in run.log.methods and run.log.methods
    return SolveResult(compiled, answer, run.log.counts), " ".join(run.log.methods.values())


def finite_difference(source, data, expression, direction, step):
    """The slope of an expression between two tight solves, as the data moves along a direction."""
    problem = cvxc.compile(source, data)
    moved = ({name: data[name] + h * np.asarray(way) for name, way in direction.items()} for h in (step, -step))
    up, down = (problem.with_data(one).solve(tolerance=1e-11).evaluate(expression) for one in moved)
    return (up - down) / (2 * step)
