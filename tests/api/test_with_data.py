"""`with_data` gives what a fresh compile gives, and shares with the earlier problem what did not change."""

import gc
import tomllib
import tracemalloc
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import PROBLEMS

import cvxc
from cvxc.data.table import Table
from cvxc.linalg.arrays import as_dense
from cvxc.model.nodes.expression import Constant
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.inputs import Inputs, read_data, read_source
from cvxc.results.evaluate import at_solution, evaluate_outputs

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

    def no_dual(label):
        raise cvxc.CvxError("there are no duals")

    outputs = evaluate_outputs(at_solution(checked, compiled.lowered.point(x), no_dual, no_dual, {}))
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
