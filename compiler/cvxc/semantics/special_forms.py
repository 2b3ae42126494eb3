"""Special forms look like functions, but need the solution, as `dual` and `summary` do, or the model's folder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from cvxc.atoms import BUILTINS
from cvxc.atoms.data.tables import level_codes
from cvxc.base.diagnostics import CvxError, Diagnostic, did_you_mean, respelling
from cvxc.data import files
from cvxc.data.options import LoadOptions
from cvxc.linalg.arrays import Ints
from cvxc.model.cells import real_or_complex
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import scalar
from cvxc.model.nodes.variable import Variable
from cvxc.model.realness import narrowed
from cvxc.semantics.operations import calls
from cvxc.semantics.operations.averages import is_average
from cvxc.semantics.operations.settings import Varies
from cvxc.semantics.scope import parameters
from cvxc.semantics.scope.context import Context, Differentiation, Inference, Point, Scope
from cvxc.semantics.scope.names import OF_LABELS
from cvxc.semantics.scope.unavailable import Blocked, Reason
from cvxc.syntax import tree


def _of_label(context: Context, node: tree.Call, scope: Scope) -> Constant:
    if len(node.children) != 1 or not isinstance(label := node.children[0], tree.Name):
        raise CvxError(f"`{node.name}` takes the label of a constraint, as in `{node.name}(budget)`")
    known = context.names.labels | {
        name for name, one in context.values.items() if node.name == "dual" and isinstance(one, Variable)
    }
    if label.name not in known:
        hint, fixes = did_you_mean(label.name, known), respelling(label.name, known, label.span)
        raise CvxError(f"no constraint has the label `{label.name}`", label.span, help=hint, fixes=fixes)
    return _solution(context, f"a {node.name.replace('_', ' ')} is known only at the solution").of_label(
        node.name, label.name
    )


def _solution(context: Context, need: str) -> Point:
    if context.point is None:
        raise Blocked(Reason.NEEDS_POINT, Diagnostic(f"{need}, so only outputs can use it"))
    return context.point


def _derivative(context: Context, node: tree.Call, scope: Scope) -> Constant:
    if len(node.children) != 2 or any(node.keywords):
        raise CvxError("`derivative` takes an expression and a parameter, as in `derivative(x, price)`")
    if scope.loop:
        raise Varies(scope.loop)
    if scope.local.keys() - {name for name, _ in scope.indices}:
        raise CvxError(
            "`derivative` cannot stand in a function of your own", help="call your function inside it instead"
        )
    written, chosen = node.children
    name = chosen.children[0] if isinstance(chosen, tree.Index) else chosen
    if not isinstance(name, tree.Name) or name.name not in context.names.parameters or name.name in scope.local:
        hint = "a definition becomes one if `parameter` stands before it"
        raise CvxError("`derivative` needs a parameter here, or some of its entries", chosen.span, help=hint)
    parameter = real_or_complex(context.constant(chosen, scope, "a parameter", may_be_complex=True))
    assert isinstance(parameter, Constant)
    if parameter.is_complex:
        hint = "give its real and imaginary parts as two parameters"
        raise CvxError(f"`derivative` needs a real parameter, but `{name.name}` is complex", chosen.span, help=hint)

    def again(other: Context) -> Expr:
        return narrowed(real_or_complex(other.expression(written, scope)))

    if not (e := again(context)).shape.is_scalar and not parameter.shape.is_scalar:
        hint = f"pick one entry of either, as in `derivative({written.span.brief}, {name.name}[1])`, and loop over them"
        raise CvxError(
            f"one argument of `derivative` must be a scalar, but they are {e.shape} and {parameter.shape}", help=hint
        )
    subject = f"`{written.span.brief}` has no derivative in `{chosen.span.brief}`"
    request = Differentiation(e, name.name, parameter, again, subject)
    return _solution(context, "`derivative` needs the solution").derivative(request)


def _arguments(context: Context, node: tree.Call, scope: Scope) -> list[calls.Argument]:
    written = zip(node.keywords, node.children, strict=True)
    return [
        calls.Argument(keyword, narrowed(context.expression(child, scope)), child.span) for keyword, child in written
    ]


def _inference(context: Context, node: tree.Call, scope: Scope) -> Constant:
    function, name = BUILTINS[node.name], node.name
    estimates, by_name, given = calls.bind(function, _arguments(context, node, scope))
    level = calls.read_settings(function, given, context.value_of).get("level")
    cluster = next((one for one in by_name if one.keyword == "cluster"), None)
    if len(kinds := [one for one in by_name if one is not cluster]) != 1:
        raise CvxError(
            f"`{name}` needs exactly one of `log_likelihood=`, `residual=` and `loss=`, to know what the fit means",
            help="give the log-likelihood that is maximised, the residuals that are squared, or each row's loss",
        )
    ((kind, evidence, span),) = kinds
    if isinstance(evidence, Constant) and evidence.provenance.is_digest:  # A saved fit has only the covariance.
        return _inferred(context, name, Inference([one.value for one in estimates], "", evidence, None, level))
    for one in (*estimates, *kinds):
        if one.value.loop:
            raise Varies(one.value.loop)
        if isinstance(one.value, Constant):
            raise CvxError(f"`{name}` needs an expression in the variables here, but this is data", one.span)
        if one.value.is_complex:
            hint = "give its two parts: `real(...)` and `imag(...)`, or for residuals `[real(r); imag(r)]`"
            raise CvxError(f"`{name}` needs real numbers, but this is complex", one.span, help=hint)
    if kind != "log_likelihood" and evidence.shape.is_scalar:
        raise CvxError(f"`{kind}` needs an entry for each row, but this is one number", span, help="leave out the sum")
    if kind == "loss" and not evidence.shape.is_vector:
        raise CvxError(f"`loss` needs one entry for each row, not {evidence.shape}", span, help="write `sum(A, dim=2)`")
    if kind == "log_likelihood" and is_average(evidence):
        hint = "give the sum itself; if the factor belongs to the likelihood, give it as a formula, such as `2*5^2`"
        raise CvxError(
            "this log-likelihood is a mean over its rows, which would give standard errors that are too large",
            span,
            help=hint,
        )
    if cluster and kind == "residual":
        raise CvxError(
            "`cluster` goes with `loss` or `log_likelihood`",
            cluster.span,
            help="give each row's loss, such as `loss=r.^2`",
        )
    clusters = _clusters(context, cluster, evidence.size if kind == "loss" else None) if cluster else None
    return _inferred(context, name, Inference([one.value for one in estimates], kind or "", evidence, clusters, level))


def _inferred(context: Context, function: str, request: Inference) -> Constant:
    return _solution(context, f"`{function}` needs the solution").infer(request)


def _clusters(context: Context, cluster: calls.Argument, rows: int | None) -> Ints:
    labels = context.value_of(cluster.value, "`cluster` must be a constant")
    if not labels.shape.is_vector or rows not in (None, labels.size):
        raise CvxError(
            f"`cluster` needs a label for each {f'of the {rows} rows' if rows else 'row'}, but is {labels.shape}",
            cluster.span,
        )
    if not (codes := level_codes(labels)).any():
        raise CvxError("`cluster` needs at least two clusters", cluster.span)
    return codes


def _load(context: Context, node: tree.Call, scope: Scope) -> Constant:
    function = BUILTINS["load"]
    settings = calls.read_settings(
        function, calls.bind(function, _arguments(context, node, scope))[2], context.value_of
    )
    folder, path = node.span.source.folder, settings.pop("path")
    header = None if settings["header"] is None else bool(settings["header"])
    options = LoadOptions(**settings)._replace(header=header, sep=_separator(settings["sep"]))
    table = context.load(folder, path, options)
    context.warn_of(table, node.span)
    result = parameters.from_table(table)
    shown = path if Path(folder).resolve() == Path.cwd() else files.locate(folder, path).resolve().as_posix()
    given = "".join(f", {name}={_written(value)}" for name, value in settings.items() if value is not None)
    result.derivation = PrintedOnly(f"load({scalar(shown)}{given})")
    return result


def _separator(written: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "\\s+": " ", "": " "}.get(written, written) if written is not None else None
    if separator and (len(separator) > 1 or separator == '"' or separator.isalnum()):
        raise CvxError(f'`sep` of `load` must be one mark, such as ";", " " or "tab", not {scalar(separator)}')
    return separator


def _written(value: Any) -> str:
    return f"[{'; '.join(map(scalar, value))}]" if isinstance(value, tuple) else scalar(value)


SPECIAL_FORMS = {"derivative": _derivative, "load": _load, "summary": _inference, "covariance": _inference}
SPECIAL_FORMS |= dict.fromkeys(OF_LABELS, _of_label)
