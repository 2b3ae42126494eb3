"""A DCP error blames the smallest part of an expression that breaks the rules, and gives a hint where one helps."""

from __future__ import annotations

from dataclasses import replace

from cvxc.atoms.data.numeric import EntryProduct
from cvxc.atoms.exponential import Exp, Log
from cvxc.atoms.piecewise import LoopExtreme
from cvxc.atoms.quadratic import QuadOverLin, Sqrt, Square, SumSquares
from cvxc.base.diagnostics import Diagnostic, Edit, Span, formulas, placed
from cvxc.model import convexity
from cvxc.model.atom import Atom
from cvxc.model.convexity import (
    AFFINE,
    CONCAVE,
    CONVEX,
    DECREASING,
    INCREASING,
    NEITHER,
    NONNEGATIVE,
    Curvature,
    not_convex,
)
from cvxc.model.model import Constraint, Objective
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Quotient, Sum
from cvxc.model.nodes.text import Level
from cvxc.model.printing.describe import describe
from cvxc.model.walk import post_order
from cvxc.passes.attributes import DcpTable
from cvxc.passes.rewrite.patterns import factors, is_positive
from cvxc.passes.rewrite.rewriter import Rewriter

_LONGEST_QUOTE = 200  # A hint that repeats more characters of the source than this is no longer read.


def _opposite(curvature: Curvature) -> Curvature:
    return convexity.carry(curvature, DECREASING)


def blame(x: Expr, needs: Curvature, place: Objective | Constraint, dcp: DcpTable) -> tuple[Diagnostic, Expr]:
    """The error for an expression that lacks the curvature it needs, and the smallest part at fault."""
    root, wanted = x, needs
    x, needs, span = part_at_fault(x, needs, place.span if isinstance(place, Objective) else place.statement.span, dcp)
    if x.is_linear:
        error = _weight_fault(x, dcp)
    elif dcp.curvature(x):
        error = _direction_fault(x, root, place, needs != wanted, dcp)
    else:
        error = x.dcp_error() or _composition_fault(x, root, place, dcp)
    subject = "the constraint cannot be shown convex"
    if isinstance(place, Objective):
        subject = f"the objective {'is not' if dcp.curvature(root) else 'cannot be shown'} {wanted.word}"
    return replace(error, message=subject, span=error.span or span, fixes=placed(error.fixes, x.span)), x


def part_at_fault(x: Expr, needs: Curvature, span: Span, dcp: DcpTable) -> tuple[Expr, Curvature, Span]:
    """The smallest one, the curvature that it needs, and the nearest place to it."""
    while True:
        span = x.span or span
        inner, needs = _argument_at_fault(x, needs, dcp)
        if inner is None:
            return x, needs, span
        x = inner


def _argument_at_fault(x: Expr, needs: Curvature, dcp: DcpTable) -> tuple[Expr | None, Curvature]:
    """The argument to look into next, and the curvature that it needs; None where x itself is at fault."""
    if isinstance(x, Bilinear) and not x.is_linear:  # It is at fault whatever its factors are.
        return None, needs
    inner = next((arg for arg in x.args if not dcp.curvature(arg)), None)
    if not x.is_linear:
        return inner, needs
    if inner is None:
        return _summand_at_fault(x, needs, dcp)
    return inner, convexity.carry(needs, dcp.monotonicity(x)[x.args.index(inner)]) or needs


def _summand_at_fault(x: Expr, needs: Curvature, dcp: DcpTable) -> tuple[Expr | None, Curvature]:
    """The argument of a linear node that spoils it; None where a constant's sign does."""
    for arg, way in zip(x.args, dcp.monotonicity(x), strict=True):
        if convexity.carry(dcp.curvature(arg), way) & needs != needs:
            has_negative_data = isinstance(x, Bilinear) and way is DECREASING and not _is_literal(x.factor)
            culprit = None if way is NEITHER or has_negative_data else arg
            return culprit, convexity.carry(needs, way) or needs
    return None, needs


def _is_literal(x: Expr) -> bool:
    return not any(node.name for node in post_order([x], lambda node: node.printed))


def _weight_fault(x: Expr, dcp: DcpTable) -> Diagnostic:
    arg = next(arg for arg in x.args if dcp.curvature(arg) is not AFFINE)
    word = dcp.curvature(arg).word
    if not isinstance(x, Bilinear):
        return not_convex(f"this subtracts entries of the {word} `{describe(arg)}` from each other")
    weight = describe(x.factor)
    if dcp.curvature(x):
        return not_convex(f"`{weight}` is negative, so this {word} term becomes {dcp.curvature(x).word}")
    return not_convex(f"`{weight}` has both positive and negative entries, and it multiplies a {word} expression")


def _composition_fault(x: Expr, root: Expr, place: Objective | Constraint, dcp: DcpTable) -> Diagnostic:
    if isinstance(x, Quotient):
        return _quotient_fault(x.args[0], x.args[1], dcp)
    if isinstance(x, Bilinear):
        if all(arg.is_affine for arg in x.args):
            return not_convex("the products of variables here do not add up to a convex or concave quadratic")
        return not_convex("no rule shows this product convex or concave")
    assert isinstance(x, Atom | LoopExtreme)
    moves = [(arg, way.at(dcp.sign(arg))) for arg, way in zip(x.args, dcp.monotonicity(x), strict=True)]
    arg, way = next((arg, way) for arg, way in moves if not convexity.compose(x.curvature, [(dcp[arg], way)]))
    needed = convexity.carry(x.curvature, way) or AFFINE
    direction = {INCREASING: "increasing", DECREASING: "decreasing"}.get(way, "not monotone here")
    note = f"{x.curvature.word} and {direction}, so its argument must be {needed.word}"
    hint, fixes = _hint_to_unwrap(x, arg, place, dcp) if x is root and isinstance(place, Objective) else ("", [])
    if isinstance(place, Constraint):
        hint = _hint_to_invert(x, arg, place, dcp)
    name = None
    if x.span and x.span.text.partition("(")[0] == x.called:  # The name is there in the source, to be underlined.
        name = Span(x.span.source, x.span.start, x.span.start + len(x.called))
        if arg.span and x.span.holds(arg.span):
            return not_convex(note, span=name, others=[(arg.span, dcp.curvature(arg).word)], help=hint, fixes=fixes)
    return not_convex(f"{note}, but `{describe(arg)}` is {dcp.curvature(arg).word}", span=name, help=hint, fixes=fixes)


def _hint_to_unwrap(x: Atom | LoopExtreme, arg: Expr, objective: Objective, dcp: DcpTable) -> tuple[str, list[Edit]]:
    """An increasing function around the whole objective can be left out."""
    if isinstance(x, QuadOverLin) and objective.maximize and x.args[0].shape.is_scalar:
        root = f"{describe(x.args[0], Level.PRODUCT)}/sqrt({describe(x.args[1])})"
        return f"where it is positive, its root `{root}` has the same solution", _objective(objective, root)
    keeps_solution = isinstance(x, Exp) or (isinstance(x, Sqrt | Log) and dcp.sign(arg) & NONNEGATIVE)
    if not keeps_solution or dcp.lacks(arg, objective.needs):
        return "", []
    (fix,) = _objective(objective, _text(arg))
    return f"{x.called} is increasing, so `{fix.text}` has the same solution", [fix]


def _hint_to_invert(x: Atom | LoopExtreme, arg: Expr, constraint: Constraint, dcp: DcpTable) -> str:
    """A constant bound on an increasing function is a bound on its argument."""
    is_bounded = constraint.relation in ("<=", ">=") and x in constraint.members
    if not (is_bounded and isinstance(x, Sqrt | Log | Exp)):
        return ""
    small, large = constraint.smaller_first(constraint.members)
    bound, needs, relation = (large, CONVEX, "<=") if x is small else (small, CONCAVE, ">=")
    if not isinstance(bound, Constant) or dcp.lacks(arg, needs) or not (isinstance(x, Log) or is_positive(bound)):
        return ""
    limit = describe(Square(bound) if isinstance(x, Sqrt) else Exp(bound) if isinstance(x, Log) else Log(bound))
    return f"{x.called} is increasing, so bound its argument instead: `{_text(arg)} {relation} {limit}`"


def _objective(written: Objective, expression: str) -> list[Edit]:
    """The edit that gives the objective another expression."""
    return formulas(f"{'maximize' if written.maximize else 'minimize'} {expression}", span=written.span)


def with_hint_to_take_logs(found: Diagnostic, written: Objective, rewriter: Rewriter) -> Diagnostic:
    """A product, such as a likelihood, is often log-concave."""
    x = written.expression
    if found.fixes or not written.maximize or not (isinstance(x, EntryProduct) or len(factors(x).above) > 1):
        return found
    logarithm: Expr = Log(x)
    if rewriter.dcp.lacks(rewriter.rewrite(logarithm, CONCAVE), CONCAVE):
        factor, above, below = factors(x)
        logarithm = Sum([Log(one) for one in above], [1] * len(above))
        if below or not is_positive(factor) or rewriter.dcp.lacks(rewriter.rewrite(logarithm, CONCAVE), CONCAVE):
            return found
    hint = f"where each factor is positive, its logarithm `{describe(logarithm)}` has the same solution"
    return replace(found, help=hint, fixes=_objective(written, describe(logarithm)))


def _quotient_fault(above: Expr, below: Expr, dcp: DcpTable) -> Diagnostic:
    is_square = isinstance(above, Square | SumSquares) and above.shape.is_scalar and below.shape.is_scalar
    if dcp.sign(below) or not (is_square or isinstance(above, Constant)):
        hint = (
            "a ratio, or the worst of several, can be the whole objective or have a constant bound: convex over "
            "concave to minimize it, concave over convex to maximize it"
        )
        return not_convex("no rule shows this quotient convex or concave", help=hint)
    divisor = describe(below)
    if is_square:
        call = f"quad_over_lin({describe(above.args[0])}, {divisor})"
    else:
        times = "*" if above.shape.is_scalar else ".*"
        call = f"{describe(above, Level.PRODUCT)}{times}inv_pos({divisor})".removeprefix("1*")
    hint = f"write `{call}`, which keeps it positive; or declare the variable `nonneg`"
    return not_convex(f"the sign of `{divisor}` is not known", help=hint, fixes=formulas(call))


def _text(x: Expr) -> str:
    if x.name:
        return x.name
    return x.span.text if x.span and len(x.span.text) < _LONGEST_QUOTE else describe(x)


def _direction_fault(x: Expr, root: Expr, place: Objective | Constraint, is_negated: bool, dcp: DcpTable) -> Diagnostic:
    word = dcp.curvature(x).word
    if is_negated:
        word += f", so with its minus sign it is {_opposite(dcp.curvature(x)).word}"
    if isinstance(place, Objective):
        verb, other = ("maximized", "minimize") if place.maximize else ("minimized", "maximize")
        note = f"this is {word}, but only what is {place.needs.word} can be {verb}"
        if dcp.lacks(root, _opposite(place.needs)):
            return not_convex(note)
        keyword = place.span._replace(end=place.span.start + len(other))  # Every spelling has eight letters.
        return not_convex(note, help=f"did you mean `{other}`?", fixes=[Edit(other, keyword)])
    if place.relation in ("<=", ">="):
        return not_convex(f"this is {word}, but the smaller side must be convex and the larger side concave")
    kinds = {"==": "both sides of `==`", ">>": "both sides of a matrix inequality"}
    kind = kinds.get(place.relation, "the members of a cone")
    return not_convex(f"this is {word}, but {kind} must be affine", help=_hint_to_relax(root, place, dcp))


def _hint_to_relax(side: Expr, constraint: Constraint, dcp: DcpTable) -> str:
    others_are_affine = all(one is side or one.is_affine for one in constraint.members)
    if constraint.relation != "==" or not dcp.curvature(side) or not others_are_affine:
        return ""
    is_left, is_convex = side is constraint.members[0], dcp.curvature(side) is CONVEX
    relaxed = "<=" if is_left == is_convex else ">="
    return f"with `{relaxed}` it is convex, and has the same solution if the objective presses against the bound"
