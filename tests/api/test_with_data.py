"""`with_data` gives what a fresh compile gives, and shares with the earlier problem what did not change."""

import gc
import tomllib
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import PROBLEMS

import cvxc
from cvxc.data.table import Table
from cvxc.linalg.arrays import as_dense
from cvxc.lower.binding import Binding
from cvxc.model.nodes.expression import Constant
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.inputs import Inputs, read_data, read_source
from cvxc.results.evaluate import at_solution, evaluate_outputs, value_at
from cvxc.semantics.scope.context import Point

CHANGES = 6  # Each model gets this many in a row, so that reuse of what was itself reused is tried too.
X, y = np.random.RandomState(0).randn(12, 3), np.random.RandomState(1).randn(12)
# In these, data decides more than the numbers of the program.
DELICATE = {
    "sign of a bound": ("variable x(3); x >= low; minimize sum(x.^3) + a*norm1(x)", {"low": 1, "a": 2}),
    "sign under a rule": ("variable x(3); x >= low; minimize square(max(x) + a)", {"low": 1, "a": 2}),
    "named power": ("variable w(3); r = (X*w)^p; minimize sum(r) + a*norm2(w)", {"X": X, "p": 1, "a": 1}),
    "unrolled": ("variable x(2); minimize sum(square(c[i]*abs(x[i])) for i in 1:2); x >= a", {"c": [1, -1], "a": 1}),
    "mixed loop": ("variable x(2); c[i]*x[i]^p[i] <= a for i in 1:2", {"c": [1, -1], "p": [2, 0.5], "a": 1}),
    "columns move": ("variable u(k), w(2), v(6 - k); minimize norm1(u) + norm1(v) + norm1(w - 1)", {"k": 2}),
    "rules change": ("variable x(3); norm(x, p) <= 1; norm(x - 1, q) <= 3; maximize sum(x)", {"p": 1, "q": 2}),
    "inferred": ("minimize norm2(X*w - y) + a*norm1(w); output r = sum(w)*a", {"X": X, "y": y, "a": 1}),
    "bounds meet": ("variable x(3); low <= x <= high; minimize c'*x", {"low": [0, 1, 1], "high": 1, "c": [1, 2, 3]}),
    "function": ("function f(x) = a*x^2\nfunction g(x) = f(x) + b\nvariable x; minimize g(x - 1)", {"a": 1, "b": 2}),
    "size given": ("parameter c(n), a = 1; variable x(n); minimize a*norm2(x - c) + n", {"c": [1, 2]}),
    "waits for data": ("parameter t(k), a = 1; variable x; minimize (x - a)^2; output o = k*x*t", {}),
    "warning": ("variable w(3); minimize sum(hinge(s.*(X*w))) + a*w'*w", {"X": X, "s": 1.0 * (y > 0), "a": 1}),
    "assertion": ("variable x; a >= b; minimize (x - a)^2", {"a": 2, "b": 1}),
    "long sum": ("variable x(60); minimize norm1(x - mean(x) - a) + b*norm2(x - mean(x))", {"a": 1, "b": 1}),
}


def models():
    for path in sorted(PROBLEMS.glob("*.cvx")):
        yield pytest.param(path, {}, id=path.stem)
    for path in sorted((Path(__file__).parents[1] / "cases").glob("*.toml")):
        for case in tomllib.loads(path.read_text("utf-8"))["case"]:
            files = {name: PROBLEMS / "data" / file for name, file in case.get("files", {}).items()}
            if (data := case.get("data", {}) | files) or "parameter" in case["source"]:
                yield pytest.param(case["source"], data, id=f"{path.stem}-{case['name']}")
    for name, model in DELICATE.items():
        yield from (pytest.param(*model, id=f"{name}-{seed}") for seed in range(5))


def perturbed(value, random):
    """A parameter's value with other numbers, signs, zeros or sizes. One that has no data gets some."""
    if not isinstance(value, Constant):
        return Table(random.normal(size=2))
    values = value.array.reshape(value.family) if value.family else value.array
    table = Table(values) if value.family else Table(values, value.shape.rows.labels(), value.shape.cols.labels())
    kind = random.integers(7)
    if kind == 0 and len(values) > 1:
        return replace(table, values=values[:-1], row_names=table.row_names and table.row_names[:-1])
    if values.dtype != float:
        return table
    with np.errstate(all="ignore"):
        some_zero = np.where(random.random(values.shape) < 0.5, 0, values)
        return replace(table, values=[values, -values, some_zero, values + 1, values - 1, 2 * values, values / 2][kind])


def attempt(compile, *args):
    try:
        return compile(*args)
    except cvxc.CvxError as error:
        return str(error)


def observed(compiled):
    """The program, where the model lies in it, what a user is told, and the outputs at a point."""
    if isinstance(compiled, str):
        return compiled
    program, layout, checked = compiled.program, compiled.layout, compiled.checked
    x = np.random.RandomState(0).uniform(1, 2, program.columns)

    def unsolved(*arguments):
        raise cvxc.CvxError("nothing is solved")

    point = Point(partial(value_at, checked, compiled.lowered.point(x)), unsolved, unsolved, unsolved)
    outputs = evaluate_outputs(at_solution(checked, point, {}))
    return {
        "objective": [program.c, program.offset, None if program.P is None else program.P @ x, layout.sign],
        "blocks": [[type(one.function).__name__, one.A @ x, one.b, one.weights] for one in program.rows.blocks],
        "value": [one.function.value(np.ones(len(one.b))) for _, one, _ in program.rows.smooth_terms()],
        "columns": [[one.name, layout.columns.starts[one], one.shape.rows.labels()] for one in checked.model.variables],
        "rows": [
            [one.step.span.start, one.constraint.statement.label, repr(one.cone), one.rows] for one in layout.placed
        ],
        "symbols": [[one.name, one.kind, sorted(one.depends_on)] for one in checked.symbols.values()],
        "warnings": [checked.warnings, [one.summary for one in outputs.diagnostics]],
        "outputs": {name: repr(as_dense(one.data).tolist()) for name, one in outputs.values.items()},
        "reduction": attempt(compiled.reduction),
    }


@pytest.mark.parametrize(("source", "data"), list(models()))
def test_it_equals_a_fresh_compile(source, data, request):
    random = np.random.default_rng(zlib.crc32(request.node.name.encode()))
    first = attempt(lambda: Compiled(Inputs(read_source(source), read_data(data), plain=random.random() < 0.2)))
    if isinstance(first, str) or not first.checked.names.parameters:
        return
    latest, before = first, observed(first)
    for _ in range(CHANGES * request.config.getoption("--fuzz")):
        names = random.choice(sorted(latest.checked.names.parameters), random.integers(1, 3)).tolist()
        changes = {name: perturbed(latest.checked.symbols[name].value, random) for name in names}
        again = attempt(latest.with_data, changes)
        np.testing.assert_equal(observed(again), observed(attempt(Compiled, latest.inputs.with_data(changes))))
        latest = latest if isinstance(again, str) else again
    np.testing.assert_equal(observed(first), before)


@pytest.mark.parametrize(("source", "data"), list(models()))
def test_new_numbers_for_the_same_names_equal_a_fresh_compile(source, data, request):
    """From the second change on, they are written into the assembled program, whose sums may round otherwise."""
    random = np.random.default_rng(zlib.crc32(request.node.name.encode()))
    first = attempt(lambda: Compiled(Inputs(read_source(source), read_data(data))))
    if isinstance(first, str) or not first.checked.names.parameters:
        return
    for _ in range(request.config.getoption("--fuzz")):
        names, latest = random.choice(sorted(first.checked.names.parameters), random.integers(1, 3)).tolist(), first
        for _ in range(CHANGES):
            changes = {name: perturbed(first.checked.symbols[name].value, random) for name in names}
            again = attempt((first if random.random() < 0.5 else latest).with_data, changes)
            assert_close(observed(again), observed(attempt(Compiled, first.inputs.with_data(changes))))
            latest = latest if isinstance(again, str) else again


def assert_close(found, expected):
    if isinstance(expected, dict | list):
        assert type(found) is type(expected) and len(found) == len(expected)
        for at in expected if isinstance(expected, dict) else range(len(expected)):
            assert_close(found[at], expected[at])
    elif isinstance(expected, float | np.ndarray):
        np.testing.assert_allclose(found, expected, 1e-11, 1e-11 * np.abs(expected).max(initial=0))
    else:
        assert found == expected


PREPARED = {
    "state": "x[1] == a[1]; minimize sum_squares(x - a) + b*norm1(x)",
    "functions": "minimize sum_squares(x - log(a))/b + exp(-b)*sum(x); x >= -sqrt(a)",
    "product": "minimize b*(a'*x) + norm2(x); x[i] >= -a[i]*b for i in 1:3",
    "matrix": "minimize sum(huber(a.*x - b)); x <= 9",
    "declared": "parameter a(3) positive, b nonneg; c = a/b; minimize quad_form(x - c, eye(3) + 1); x <= 1",
    "level": "minimize x'*x; sum(exp(ones(400, 3)*x/9 - b)) <= 100*a[1]",
}


@pytest.mark.parametrize("name", PREPARED)
def test_a_closed_loop_compiles_once_and_answers_as_fresh_solves_do(name):
    source, random = f"variable x(3); {PREPARED[name]}; output o = b*sum(x.*a)", np.random.default_rng(0)
    problem, solution = cvxc.compile(source, {"a": np.ones(3), "b": 1}), None
    for step in range(5):
        data = {"a": random.uniform(1.1, 3, 3), "b": random.uniform(0.1, 0.9)}
        solution, fresh = problem.with_data(data).solve(start=solution), cvxc.solve(source, data)
        assert (solution.stats["seconds"]["check"] == 0) == (step > 0)
        assert solution.status == "optimal" and solution["x"] == pytest.approx(fresh["x"], abs=1e-5)
        assert (solution.objective, solution["o"]) == pytest.approx((fresh.objective, fresh["o"]), rel=1e-5, abs=1e-5)


def test_the_audit_catches_a_stale_number(monkeypatch):
    problem = cvxc.compile("variable x; minimize (x - 3)^2; x <= a", {"a": 0})
    stale = [problem.with_data({"a": a})._compiled for a in (1, 2)][-1]
    monkeypatch.setattr(Binding, "bind", lambda self, new: (stale.program, stale.layout))
    assert problem.with_data({"a": 1.5}).solve().status != "optimal"


CONTROL = """variable x(2, 9), u(8); minimize sum_squares(x) + u'*u; x[:, 1] == x0; -1 <= u <= 1
x[:, t+1] == [1, 1; 0, 1]*x[:, t] + [0; 1]*u[t] for t in 1:8"""


def test_threads_that_share_a_problem_stay_independent():
    problem, states = cvxc.compile(CONTROL, {"x0": [1, 1]}), np.random.default_rng(0).normal(size=(60, 2)) * 3
    start, expected = problem.solve(), [cvxc.solve(CONTROL, {"x0": x0}).objective for x0 in states]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda x0: problem.with_data({"x0": x0}).solve(start=start).objective, states)
    assert list(found) == pytest.approx(expected, rel=1e-9)


def test_a_closed_loop_gathers_no_memory():
    problem, solution, kept = cvxc.compile(CONTROL, {"x0": [1, 1]}), None, []
    gc.disable()
    tracemalloc.start()
    try:
        for step in range(200):
            problem = problem.with_data({"x0": [3 * np.sin(step / 9), 1]})
            solution = problem.solve(start=solution)
            kept.append(tracemalloc.get_traced_memory()[0] if step % 100 == 99 else None)
    finally:
        tracemalloc.stop()
        gc.enable()
    assert (
        kept[-1] - kept[99] < 100 * 500
    )  # A step makes some hundred kilobytes, and Python's free lists keep a little.


@pytest.mark.parametrize(
    "source",
    [
        "variable w(cols(X)), b; minimize sum_squares(X*w + b - y)/rows(X) + a*norm1(w); sum(w) <= c",
        "minimize sum_squares(standardize(X)*w - y) + a*w'*w + c",
        "parameter X(m, n), y(m); variable w(n); minimize sum(logistic(-y.*(X[:, 1:n]*w))) + a*norm2(w - c)",
        "variable w(cols(X)); r = X*w - y; minimize norm2(r) + a*norm1(w) + c",
        "variable w(cols(X)); minimize a*sum(exp(X*w) - y.*(X*w)) + c*norm1(w)",
        "variable w(cols(X)); minimize a*norm1(w - c); X[i, :]*w <= y[i] for i in 1:rows(X)",
    ],
)
def test_a_changed_number_does_not_copy_the_data(source):
    tall = np.random.RandomState(0).randn(2000, 100)
    problem = cvxc.compile(source, {"X": tall, "y": tall[:, 0], "a": 1, "c": 1})
    largest = max((block.A for block in problem._compiled.program.rows.blocks), key=lambda A: A.entries)
    for change in ({"a": 2}, {"c": 2}, {"a": 3}):
        tracemalloc.start()
        problem = problem.with_data(change)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < tall.nbytes / 4
        assert any(block.A is largest for block in problem._compiled.program.rows.blocks)


def test_a_line_of_problems_keeps_no_earlier_data():
    problem, kept = cvxc.compile("minimize sum_squares(standardize(X)*w - 1) + a*norm1(w)", {"X": X, "a": 1}), []
    tall = np.random.RandomState(0).randn(5000, 10)
    gc.disable()
    tracemalloc.start()
    try:
        for step in range(8):
            problem = problem.with_data({"X": tall + step}).with_data({"a": step})
            kept.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept[-1] - kept[1] < tall.nbytes


def test_a_loaded_file_is_printed_from_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(PROBLEMS)
    problem = cvxc.compile("lasso.cvx")
    monkeypatch.chdir(tmp_path)
    assert f'load("{PROBLEMS.as_posix()}/data/' in problem.with_data({"lambda": 2}).reduction()
