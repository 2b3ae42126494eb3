"""Blame, hints and warnings. Nothing here changes the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from cvxc.atoms.data.numeric import Determinant, Inverse
from cvxc.atoms.exponential import Exp, Log, Logistic
from cvxc.atoms.linear import Total
from cvxc.atoms.piecewise import Hinge, LoopExtreme, Maximum, Pos
from cvxc.atoms.quadratic import Sqrt, Square, SumSquares
from cvxc.atoms.spectral import LogDeterminant, TraceOfInverse
from cvxc.base.diagnostics import CvxError, Span, diagnostic_of, listing
from cvxc.linalg.arrays import is_sparse
from cvxc.model import convexity
from cvxc.model.atom import Atom
from cvxc.model.convexity import AFFINE, CONVEX, DECREASING, INCREASING, NEITHER, NONNEGATIVE, Curvature
from cvxc.model.model import Constraint, Objective
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Product, Quotient, Sum, Times
from cvxc.model.nodes.text import Level
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import Axis
from cvxc.model.walk import post_order

_LONGEST_QUOTE = 200  # characters of the source that a hint repeats
_MOST_COMPARED = 4  # terms of a sum whose column names are compared in pairs


def _opposite(curvature: Curvature) -> Curvature:
    return convexity.carried(curvature, DECREASING)


def blame(x: Expr, needs: Curvature, place: Objective | Constraint) -> tuple[CvxError, Expr]:
    """The error for an expression that lacks the curvature it needs, and the smallest part at fault."""
    root, wanted = x, needs
    span = place.span if isinstance(place, Objective) else place.statement.span
    while True:
        span = x.span or span
        inner, needs = _argument_at_fault(x, needs)
        if inner is None:
            break
        x = inner
    if x.is_linear:
        error = _weight_fault(x)
    elif x.facts.curvature:
        error = _direction_fault(x, root, place, is_negated=needs != wanted)
    else:
        error = x.objection() or _composition_fault(x, root, place)
    subject = f"the objective is not {wanted.word}" if isinstance(place, Objective) else "the constraint is not convex"
    return CvxError(
        subject,
        diagnostic_of(error).span or span,
        note=diagnostic_of(error).note,
        others=diagnostic_of(error).others,
        help=diagnostic_of(error).help,
    ), x


def _argument_at_fault(x: Expr, needs: Curvature) -> tuple[Expr | None, Curvature]:
    """The argument to look into next, and the curvature that it needs; None where x itself is at fault."""
    if isinstance(x, Bilinear) and not x.is_linear:  # at fault whatever its factors are
        return None, needs
    inner = next((arg for arg in x.args if not arg.facts.curvature), None)
    if not x.is_linear:
        return inner, needs
    if inner is None:
        return _summand_at_fault(x, needs)
    return inner, convexity.carried(needs, x.monotonicity[x.args.index(inner)]) or needs


def _summand_at_fault(x: Expr, needs: Curvature) -> tuple[Expr | None, Curvature]:
    """The argument of a linear node that spoils it; None where a constant's sign does."""
    for arg, way in zip(x.args, x.monotonicity, strict=True):
        if convexity.carried(arg.facts.curvature, way) & needs != needs:
            has_negative_data = isinstance(x, Bilinear) and way is DECREASING and not _is_literal(x.factor)
            culprit = None if way is NEITHER or has_negative_data else arg
            return culprit, convexity.carried(needs, way) or needs
    return None, needs


def _is_literal(x: Expr) -> bool:
    return not any(node.name for node in post_order([x], lambda node: node.printed))


def _weight_fault(x: Expr) -> CvxError:
    arg = next(arg for arg in x.args if arg.facts.curvature is not AFFINE)
    word = arg.facts.curvature.word
    if not isinstance(x, Bilinear):
        return CvxError("", note=f"this subtracts entries of the {word} `{describe(arg)}` from each other")
    weight = describe(x.factor)
    if x.facts.curvature:
        return CvxError("", note=f"`{weight}` is negative, so this {word} term becomes {x.facts.curvature.word}")
    return CvxError(
        "", note=f"`{weight}` has both positive and negative entries, and it multiplies a {word} expression"
    )


def _composition_fault(x: Expr, root: Expr, place: Objective | Constraint) -> CvxError:
    if isinstance(x, Quotient):
        return _quotient_fault(*x.args)
    if isinstance(x, Bilinear):
        if all(arg.is_affine for arg in x.args):
            return CvxError("", note="the products of variables here do not add up to a convex or concave quadratic")
        return CvxError("", note="a product of two expressions with variables is not convex by any rule")
    assert isinstance(x, Atom | LoopExtreme)
    moves = [(arg, way.at(arg.facts.sign)) for arg, way in zip(x.args, x.monotonicity, strict=True)]
    arg, way = next((arg, way) for arg, way in moves if not convexity.compose(x.curvature, [(arg.facts, way)]))
    needed = convexity.carried(x.curvature, way) or AFFINE
    direction = {INCREASING: "increasing", DECREASING: "decreasing"}.get(way, "not monotone here")
    note = f"{x.curvature.word} and {direction}, so its argument must be {needed.word}"
    hint = _hint_to_unwrap(x, arg, place) if x is root and isinstance(place, Objective) else ""
    name = None
    if x.span and x.span.text.startswith(f"{x.called}("):
        name = x.span._replace(end=x.span.start + len(x.called))
        if arg.span and x.span.holds(arg.span):
            return CvxError("", name, note=note, others=[(arg.span, arg.facts.curvature.word)], help=hint)
    return CvxError("", name, note=f"{note}, but `{describe(arg)}` is {arg.facts.curvature.word}", help=hint)


def _hint_to_unwrap(x: Atom | LoopExtreme, arg: Expr, objective: Objective) -> str:
    """An increasing function around the whole objective can be left out."""
    keeps_solution = isinstance(x, Exp) or (isinstance(x, Sqrt | Log) and arg.facts.sign & NONNEGATIVE)
    if not keeps_solution or arg.lacks(objective.needs):
        return ""
    verb = "maximize" if objective.maximize else "minimize"
    return f"{x.called} is increasing, so `{verb} {_text(arg)}` has the same solution"


def _quotient_fault(above: Expr, below: Expr) -> CvxError:
    is_square = isinstance(above, Square | SumSquares) and above.shape.is_scalar and below.shape.is_scalar
    if below.facts.sign or not (is_square or isinstance(above, Constant)):
        return CvxError("", note="a quotient of two expressions with variables is not convex by any rule")
    divisor = describe(below)
    if is_square:
        spelling = f"quad_over_lin({describe(above.args[0])}, {divisor})"
    else:
        times = "*" if above.shape.is_scalar else ".*"
        spelling = f"{describe(above, Level.PRODUCT)}{times}inv_pos({divisor})"
    hint = f"write `{spelling.removeprefix('1*')}`, which keeps it positive; or declare the variable `nonneg`"
    return CvxError("", note=f"the sign of `{divisor}` is not known", help=hint)


def _text(x: Expr) -> str:
    if x.name:
        return x.name
    return x.span.text if x.span and len(x.span.text) < _LONGEST_QUOTE else describe(x)


def _direction_fault(x: Expr, root: Expr, place: Objective | Constraint, is_negated: bool) -> CvxError:
    word = x.facts.curvature.word
    if is_negated:
        word += f", so with its minus sign it is {_opposite(x.facts.curvature).word}"
    if isinstance(place, Objective):
        verb, other = ("maximized", "minimize") if place.maximize else ("minimized", "maximize")
        hint = "" if root.lacks(_opposite(place.needs)) else f"did you mean `{other}`?"
        return CvxError("", note=f"this is {word}, but only what is {place.needs.word} can be {verb}", help=hint)
    if place.relation in ("<=", ">="):
        return CvxError("", note=f"this is {word}, but the smaller side must be convex and the larger side concave")
    kinds = {"==": "both sides of `==`", ">>": "both sides of a matrix inequality"}
    kind = kinds.get(place.relation, "the members of a cone")
    return CvxError("", note=f"this is {word}, but {kind} must be affine", help=_hint_to_relax(root, place))


def _hint_to_relax(side: Expr, constraint: Constraint) -> str:
    others_are_affine = all(one is side or one.is_affine for one in constraint.members)
    if constraint.relation != "==" or not side.facts.curvature or not others_are_affine:
        return ""
    is_left, is_convex = side is constraint.members[0], side.facts.curvature is CONVEX
    relaxed = "<=" if is_left == is_convex else ">="
    return f"with `{relaxed}` it is convex, and has the same solution if the objective presses against the bound"


def warnings(model: Sequence[Expr], outputs: Sequence[Expr]) -> Iterator[tuple[str, Span | None]]:
    """For the expressions as they were written."""
    in_model = set()
    for node in post_order(model, _parts):
        in_model.add(node)
        yield from ((text, node.span) for text in (*_in_model(node), *_anywhere(node)))
    for node in post_order(outputs, _parts, in_model):
        yield from ((text, node.span) for text in _anywhere(node))
        if isinstance(node, Logistic) and node.span and node.span.text.lstrip("(").startswith("logistic"):
            yield (
                "`logistic` is log(1 + exp(x)); for a probability write `sigmoid`, or `softplus` to keep this",
                node.span,
            )


def _parts(node: Expr) -> Sequence[Expr]:
    return node.printed if isinstance(node, Constant) else node.args


def _in_model(node: Expr) -> Iterator[str]:
    if isinstance(node, Total) and isinstance(inner := node.args[0], Sum) and inner.shape.size > 1:
        for term in inner.args:
            if term.shape.is_scalar and not term.is_affine:
                count = inner.shape.size
                yield f"`{describe(term)}` is inside the `{node.called}`, so it is added to each of {count} entries"
    if isinstance(node, LogDeterminant | TraceOfInverse | Determinant | Inverse):
        matrix = node.args[0]
        if matrix.shape.is_scalar and not isinstance(matrix, Constant):
            yield f"the argument of `{node.called}` is 1×1; was an outer product such as `x*x'` meant?"
    if isinstance(node, Hinge | Logistic | Pos | Maximum | Exp):
        for part in post_order(node.args, lambda part: part.args if isinstance(part, Sum) else ()):
            if type(part) is Times and part.is_affine and _is_zero_or_one(part.factor):
                name = describe(part.factor, Level.PRODUCT).removeprefix("-")
                yield f"the labels `{name}` are only 0 and 1, but a margin needs -1 and 1; write `2*{name} - 1`"


def _is_zero_or_one(labels: Constant) -> bool:
    """Or the negative of that."""
    return not is_sparse(labels.data) and labels.extremes in ((0, 1), (-1, 0)) and not (labels.data % 1).any()


def _anywhere(node: Expr) -> Iterator[str]:
    if isinstance(node, Product):
        yield from _partly_shared(node.args[0].shape.cols, node.args[1].shape.rows)
    if isinstance(node, Sum | Times) and not node.shape.is_vector:
        for first, second in combinations(node.args[:_MOST_COMPARED], 2):
            yield from _partly_shared(first.shape.cols, second.shape.cols)
        for arg in node.args:
            if (
                isinstance(arg, Constant)
                and arg.provenance.may_be_row
                and node.dims[1] == node.dims[2] == arg.shape.size
            ):
                yield (
                    f"`{arg.name}` is a column here, so its entry i meets row i of a square matrix; "
                    f"write `{arg.name}'` for columns, or declare it"
                )


def _partly_shared(first: Axis, second: Axis) -> Iterator[str]:
    if first.names is None or second.names is None or first.size != second.size:
        return
    ours, theirs = set(first.names) - {""}, set(second.names) - {""}
    both_named = (first.names != "") & (second.names != "")
    if ours & theirs and (both_named & (first.names != second.names)).any():
        yield f"columns are matched by position, but their names differ in part: {listing(sorted(ours ^ theirs))}"
