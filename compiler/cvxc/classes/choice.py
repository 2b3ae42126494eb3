"""A model is read by the first set of rules that accepts it. If none does, the nearest one names the fault."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from cvxc.base.diagnostics import CvxError, Span, listing
from cvxc.classes.around import Around, cores
from cvxc.classes.convex import ProblemClass, as_convex, is_discrete
from cvxc.classes.geometric.problem import Geometric
from cvxc.classes.geometric.rules import as_geometric
from cvxc.classes.quasiconvex.rules import as_quasiconvex
from cvxc.model.evaluate import Columns, evaluate
from cvxc.model.model import Model
from cvxc.passes.dcp import single_statements
from cvxc.passes.rewrite.rewriter import Rewriter


def beyond_convex(
    real: Model, written: Model, convex: ProblemClass, rewriter: Rewriter, is_taken: Callable[[str], bool]
) -> ProblemClass:
    """`convex` has the violations of the model as it is written, and `real` is that model in real numbers."""
    could_be_positive = all(
        one.structure <= {"symmetric"} and not one.is_local and not {"nonpos", "complex"} & set(one.attributes)
        for one in written.variables
    )
    undeclared = [one for one in written.variables if "positive" not in one.attributes]
    is_whole = is_discrete(written)

    def readings(real: Model, written: Model, convex: ProblemClass) -> Iterator[ProblemClass]:
        if is_whole:  # The other classes' restatements would not keep whole numbers whole.
            from cvxc.classes.integer.problem import IntegerProblem

            yield IntegerProblem(convex.model, convex.audited, convex.violations)
            return
        yield convex
        if could_be_positive and not undeclared:
            yield as_geometric(real, is_taken)
        yield as_quasiconvex(real, written, rewriter, is_taken)

    of_whole: list[ProblemClass] = []
    with_differences: ProblemClass | None = None  # It holds only where those are positive, so any other is better.
    for around, inner, inner_written in _with_cores(real, written, rewriter):
        for found in readings(inner, inner_written, as_convex(inner, inner_written, rewriter) if around else convex):
            of_whole += [] if around else [found]
            if not found.violations:
                found = _inside(found, around) if around else found
                if not (isinstance(found, Geometric) and found.has_differences):
                    return found
                with_differences = with_differences or found
    if with_differences or is_whole:
        return with_differences or of_whole[0]
    geometric, quasiconvex = of_whole[1] if len(of_whole) == 3 else None, of_whole[-1]
    nearest = min((quasiconvex, convex), key=lambda one: len(one.violations))
    if geometric:
        return geometric if len(geometric.violations) < len(nearest.violations) else _with_cause(nearest, geometric)
    # This search is only for a hint, so it ends at the first statement that is not geometric.
    if could_be_positive and not any(as_geometric(part, is_taken).violations for _, part in single_statements(real)):
        names = listing(f"`{one.name}`" for one in undeclared)
        hint = f"if {names} {'are' if len(undeclared) > 1 else 'is'} declared `positive`, this is a geometric program"
        return _with_help(nearest, dict.fromkeys((one.statement for one in nearest.violations), hint))
    return nearest


def _with_cores(real: Model, written: Model, rewriter: Rewriter) -> Iterator[tuple[Around | None, Model, Model]]:
    """The two models, and then the same with more and more of the objective's monotone functions left off."""
    yield None, real, written
    if not (written.objective and real.objective):
        return
    for around, for_audit, inner in cores(written.objective, real.objective, rewriter):
        if not _asks_nothing(replace(real, objective=inner), around, rewriter):
            yield around, replace(real, objective=inner), replace(written, objective=for_audit)


def _asks_nothing(model: Model, around: Around, rewriter: Rewriter) -> bool:
    """Without constraints an affine core runs off, and another may be at its least or out of bounds at the origin.

    Such a model is a slip, which is better served by the error that names the function than by a solve.
    """
    assert model.objective
    if any(True for _ in model.constraints()):
        return False
    core, columns = model.objective.expression, Columns(model.variables)
    if core.is_affine or model.objective.maximize:
        return core.is_affine
    try:
        value = float(evaluate([core], columns.point(np.zeros(columns.count)))[0].item())
    except CvxError:
        return False
    return (value == 0 and rewriter.is_nonnegative(core)) or (value < 0 and np.isnan(around.at(value)))


def _inside(found: ProblemClass, around: Around) -> ProblemClass:
    """The class, which now knows what was left off the objective. It may have left off more by itself."""
    remark = "The objective is a monotone function of the one here, which therefore has the same solution."
    around = replace(found.around, objective=around.objective) if found.around else around
    return replace(found, around=around, model=replace(found.model, remark=f"{remark} {found.model.remark}".strip()))


def _with_cause(nearest: ProblemClass, geometric: ProblemClass) -> ProblemClass:
    causes = {one.statement: one.diagnostic for one in geometric.violations}
    first = geometric.violations[0].diagnostic
    hints = {}
    for one in nearest.violations:
        cause = causes.get(one.statement, first)
        assert cause.span
        hints[one.statement] = f"it is no geometric program either: at line {cause.span.line}, {cause.note}"
    return _with_help(nearest, hints)


def _with_help(found: ProblemClass, hints: Mapping[Span, str]) -> ProblemClass:
    """A hint that the rules of convexity gave stays in front."""

    def joined(first: str, second: str) -> str:
        return f"{first} Otherwise, {second}" if first.endswith("?") else "; ".join(filter(None, (first, second)))

    violations = [
        one._replace(diagnostic=replace(one.diagnostic, help=joined(one.diagnostic.help, hints[one.statement])))
        for one in found.violations
    ]
    return replace(found, violations=violations)
