"""`dual` and `load` are special forms: they look like functions, but need the solution or the model's folder."""

from __future__ import annotations

from pathlib import Path

from cvxc.atoms import BUILTINS
from cvxc.base.diagnostics import CvxError, Diagnostic, did_you_mean
from cvxc.model.nodes.expression import Constant
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import scalar
from cvxc.semantics.operations import calls
from cvxc.semantics.scope import parameters
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.unavailable import Blocked, Reason
from cvxc.syntax import tree


def _dual(context: Context, node: tree.Call, scope: Scope) -> Constant:
    if len(node.children) != 1 or not isinstance(label := node.children[0], tree.Name):
        raise CvxError("`dual` takes the label of a constraint, as in `dual(budget)`")
    if label.name not in context.names.labels:
        hint = did_you_mean(label.name, context.names.labels)
        raise CvxError(f"no constraint has the label `{label.name}`", label.span, help=hint)
    if context.point is None:
        raise Blocked(
            Reason.NEEDS_POINT, Diagnostic("a dual is known only at the solution, so only outputs can use it")
        )
    return context.point.dual(label.name)


def _load(context: Context, node: tree.Call, scope: Scope) -> Constant:
    written = zip(node.keywords, node.children, strict=True)
    arguments = [calls.Argument(keyword, context.expression(child, scope), child.span) for keyword, child in written]
    settings = calls.settings_of(BUILTINS["load"], arguments, context.value_of)
    path, header, sheet = node.span.source.folder / settings["path"], settings["header"], settings["sheet"]
    table = parameters.from_table(context.load(path, None if header is None else bool(header), sheet))
    options = "".join(
        f", {name}={scalar(settings[name])}" for name in ("header", "sheet") if settings[name] is not None
    )
    from_here = node.span.source.folder.resolve() == Path.cwd()
    shown = settings["path"] if from_here else path.resolve().as_posix()
    table.derivation = PrintedOnly(f"load({scalar(shown)}{options})")
    return table


SPECIAL_FORMS = {"dual": _dual, "load": _load}
