"""A diagnosis goes on after an error, and so has one for each statement at fault."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from cvxc.base.diagnostics import CvxError, Diagnostic, diagnostic_of, locate
from cvxc.base.memo import Memo
from cvxc.data.table import Table
from cvxc.lower.lowered import Lowered
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.terms import WithoutConeForm
from cvxc.model.walk import post_order
from cvxc.passes.dcp import single_statements
from cvxc.pipeline.check import run_passes
from cvxc.pipeline.compile import guarded
from cvxc.pipeline.inputs import Inputs
from cvxc.semantics.scope.names import resolve_names
from cvxc.semantics.scope.symbols import Analysis, Loader
from cvxc.syntax.recovery import parse_all
from cvxc.syntax.tree import Node


def diagnose(statements: Sequence[Node], data: Mapping[str, Table], load: Loader, memo: Memo | None = None) -> Analysis:
    """The analysis of what has no error, with all diagnostics."""
    errors, memo = list[Diagnostic](), memo or Memo()
    names = resolve_names(statements, data, errors.append)
    analysis, problem_class = run_passes(statements, names, data, load, errors.append, memo, most=None)
    errors += _errors_in_assembly(problem_class.model, analysis, memo)
    return replace(analysis, diagnostics=in_order([*errors, *analysis.diagnostics]))


def all_errors(inputs: Inputs, first: CvxError) -> list[Diagnostic]:
    """`first` is the error that stopped a compile, which may be one that only a whole compile finds."""
    found, stopped_by = list[Diagnostic](), diagnostic_of(first)
    try:
        with guarded():
            statements = parse_all(inputs.source, found.append)
            is_syntax = bool(found)
            found += diagnose(statements, inputs.data_for(statements), inputs.load).diagnostics
    except CvxError:
        return [stopped_by]
    errors = [one for one in found if one.severity == "error"]
    is_among = is_syntax or any(place_of(one)[0] == place_of(stopped_by)[0] for one in errors)
    return in_order(errors if is_among else [*errors, stopped_by])


def place_of(diagnostic: Diagnostic) -> tuple[int, int]:
    return (diagnostic.span.line, diagnostic.span.column) if diagnostic.span else (0, 0)


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted({(one.message, place_of(one)): one for one in diagnostics}.values(), key=place_of)


def _errors_in_assembly(model: Model, analysis: Analysis, memo: Memo) -> Iterator[Diagnostic]:
    """Only its affine map shows that a matrix is not symmetric, so each statement that needs one is assembled alone."""

    def error_in(part: Model) -> CvxError | None:
        has_matrix_inequality = any(one.relation == ">>" for one in part.constraints())
        if not (has_matrix_inequality or any(map(_may_fail, post_order(part.expressions(), lambda x: x.args)))):
            return None
        try:
            Lowered(part, part, Memo(), is_taken=analysis.is_taken)
        except CvxError as error:
            return error
        return None

    for span, part in single_statements(model):
        if error := memo.recall((span, *part.expressions()), partial(error_in, part)):
            yield diagnostic_of(locate(error, span))


def _may_fail(x: Expr) -> bool:
    takes_square = not x.is_linear and any(one.shape.rows.size == one.shape.cols.size > 1 for one in x.args)
    return takes_square or isinstance(x, WithoutConeForm)
