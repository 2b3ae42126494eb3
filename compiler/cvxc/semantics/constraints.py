"""Objectives and constraints are lowered here. A constraint without variables is an assertion about the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cvxc.atoms.counts import Nonzero
from cvxc.atoms.piecewise import Maximum
from cvxc.base.diagnostics import CvxError, Edit, did_you_mean, formulas, listing, locate, respelling
from cvxc.model.atom import Setting
from cvxc.model.cells import numeric, real_or_complex
from cvxc.model.convexity import NONNEGATIVE, NONPOSITIVE
from cvxc.model.model import CONES, Constraint, Objective, Statement, constraint
from cvxc.model.nodes.complex import embedded, parts_of
from cvxc.model.nodes.expression import Constant, Expr, Sum, as_expr, densify, fold_constants
from cvxc.model.nodes.gather import fill
from cvxc.model.nodes.variable import Variable
from cvxc.model.realness import narrowed, require_hermitian
from cvxc.model.rows import constants, rows_of
from cvxc.semantics.loops import run_loop
from cvxc.semantics.operations.lints import as_written, compares_with_identity, is_symmetric, refuse_broadcast
from cvxc.semantics.operations.settings import setting_value
from cvxc.semantics.scope.context import Context, Scope
from cvxc.semantics.scope.unavailable import Blocked, Reason, failure
from cvxc.syntax import errors, tree
from cvxc.syntax.tree import Node

_ROUNDING = 1e-9  # Data may break a constraint by this share of its size, which covers the rounding of long sums.
_INPUT_SHARE = 1e-4  # A side such as mean(x) is near zero but rounds like x, so 1e-13 of its inputs is forgiven too.
_WEIGHTS_OFF = 1e-5  # The weights of a power cone may be typed to six digits, as in 0.333333.
_ENTRYWISE = ("<=", ">=", "==")


def lower_objective(context: Context, statement: tree.Objective, scope: Scope) -> Objective:
    written = statement.children[0]
    try:
        x = numeric(context.expression(written, scope))
    except CvxError as error:
        raise locate(error, written.span) from None
    if not x.shape.is_scalar:
        hint = f"add up its entries: `sum({written.span.brief})`"
        fixes = formulas("sum({whole})", span=written.span)
        raise CvxError(f"the objective must be a scalar, but this is {x.shape}", written.span, help=hint, fixes=fixes)
    return Objective(x, statement.maximize, statement.span)


def lower_constraint(context: Context, statement: tree.Constraint, scope: Scope) -> list[Constraint]:
    body = statement.children[0]
    relation = body.children[0] if isinstance(body, tree.Loop) and body.is_bare else body

    def once(inner: Scope) -> list[Constraint]:
        source = Statement(statement.span, statement.label, inner.indices)
        try:
            if isinstance(relation, tree.Membership):
                return [_membership(context, relation, inner, source)]
            if tree.is_operation(relation, "or"):
                return [_choice(context, relation, inner, source)]
            return _comparisons(context, relation, inner, source)
        except CvxError as error:
            raise locate(error, relation.span) from None

    if isinstance(body, tree.Loop) and body.is_bare:
        made = [one for _, each in run_loop(context, body, scope, once) for one in each]
    else:
        made = once(scope)
    for one in made:
        if _is_on_data(one):
            _check_data(one)
        elif one.relation in _ENTRYWISE and not one.statement.indices:
            _note_sign(context, one, in_function=bool(scope.local))
    return [one for one in made if one.shape.size and not _is_on_data(one)]


def _members(
    context: Context, nodes: Sequence[Node], scope: Scope, numbers: Callable[[Expr], Expr] = numeric
) -> list[Expr]:
    members, unsized = [], None
    for node in nodes:
        if isinstance(node, tree.Comparison) or tree.is_operation(node, "and", "or", "not"):
            raise CvxError("the sides of a constraint are arithmetic, not comparisons", node.span)
        try:
            members.append(numbers(context.expression(node, scope)))
        except CvxError as error:
            if (cause := failure(error)).reason is not Reason.UNSIZED:
                raise locate(error, node.span) from None
            unsized = cause  # A later side may still give the inferred variable its size.
    if unsized:
        raise Blocked(unsized.reason, unsized.diagnostic)
    return members


def _comparisons(context: Context, node: Node, scope: Scope, source: Statement) -> list[Constraint]:
    if not isinstance(node, tree.Comparison):
        raise _no_constraint(node)
    symbols = node.operators
    for symbol, left, right in zip(symbols, node.children, node.children[1:], strict=False):
        if symbol in ("<", ">", "!="):
            raise _strict(node, symbol, left, right, _symmetric_side(context, (left, right), scope))
    is_two_sided = len(symbols) == 2 and symbols[0] == symbols[1] and "==" not in symbols
    if len(symbols) > 1 and not is_two_sided:
        raise CvxError("a chain of comparisons is a bound such as `0 <= x <= 1`", help="write the others one by one")
    is_ordered = symbols[0] in ("<=", ">=")
    sides = _members(context, node.children, scope, partial(numeric, infinite=True) if is_ordered else real_or_complex)
    made = []
    for at, symbol in enumerate(symbols):
        pair = sides[at], sides[at + 1]
        made += _in_real_numbers(constraint(symbol, pair, source, scope.loop))
        refuse_broadcast(pair, context.inferred, is_sum=True)
        _refuse_impossible_bound(symbol, pair)
        if symbol in ("<=", ">=") and compares_with_identity(*pair):
            text = f"`{symbol}` compares these symmetric matrices entry by entry; a matrix inequality has `<<` or `>>`"
            context.warn(text, node.span)
    if is_two_sided:
        lower = 0 if symbols[0] in ("<=", "<<") else 1
        made[lower] = replace(made[lower], dual_sign=-1)
    return made


def _in_real_numbers(one: Constraint) -> list[Constraint]:
    """A complex equality is one for each part, and a complex matrix inequality is one between the embeddings."""
    if not any(x.is_complex for x in one.members):
        return [one]
    if one.relation == ">>":
        require_hermitian(one.members[0] - one.members[1])
        members = [x if isinstance(x, Constant) and x.equals(0) else embedded(x) for x in one.members]
        return [replace(constraint(">>", members, one.statement, one.loop), embeds=one.shape)]
    members = list(map(narrowed, one.members))
    real, imaginary = zip(*(parts_of(x) if x.is_complex else (x, fill(0, *x.shape.dims)) for x in members), strict=True)
    is_real = not any(x.is_complex for x in members)
    both = [one.with_members(real), replace(constraint("==", imaginary, one.statement, one.loop), is_imaginary=True)]
    return both[: 1 if is_real else 2]


def _choice(context: Context, node: Node, scope: Scope, source: Statement) -> Constraint:
    """Of the alternatives, all but one may be broken, so `or` is a count of violations."""
    broken = []
    for alternative in _joined(node, "or"):
        parts = [one for part in _joined(alternative, "and") for one in _comparisons(context, part, scope, source)]
        if not all(one.relation in _ENTRYWISE and all(x.is_affine for x in one.members) for one in parts):
            hint = "bound a convex function by a variable of its own, and choose on that variable"
            raise CvxError(
                "`or` chooses between affine comparisons with `<=`, `>=` or `==`", alternative.span, help=hint
            )
        excesses = []
        for one in parts:
            low, high = map(numeric, one.smaller_first(one.members))
            excesses += [low - high, high - low] if one.relation == "==" else [low - high]
        if len(parts) == 1 and parts[0].relation == "==":
            left, right = parts[0].members
            violation = left if isinstance(right, Constant) and right.equals(0) and right.size == 1 else left - right
        else:
            violation = Maximum.of(*excesses, 0)
        broken.append(Nonzero.of(violation))
    count = fold_constants(Sum(broken, [1] * len(broken)))
    return constraint("<=", [count, as_expr(len(broken) - 1)], source, scope.loop)


def _joined(node: Node, word: str) -> list[Node]:
    return [one for child in node.children for one in _joined(child, word)] if tree.is_operation(node, word) else [node]


def _membership(context: Context, node: tree.Membership, scope: Scope, source: Statement) -> Constraint:
    *written, cone = node.children
    assert isinstance(cone, tree.Name | tree.Call)
    if cone.name not in CONES:
        hint = did_you_mean(cone.name, CONES) or f"the cones are {listing(CONES)}"
        raise CvxError(
            f"there is no cone `{cone.name}`", cone.span, help=hint, fixes=respelling(cone.name, CONES, cone.span)
        )
    if len(written) not in CONES[cone.name]:
        raise CvxError(f"`{cone.name}` has {listing(map(str, CONES[cone.name]), 'or')} members, not {len(written)}")
    is_power = cone.name == "power_cone"
    if len(cone.children) != (1 if is_power else 0):
        takes = "one argument: an exponent, or a vector of weights" if is_power else "no argument"
        raise CvxError(f"`{cone.name}` takes {takes}", cone.span)
    exponents = _exponents(context, cone, len(written), scope) if is_power else ()
    return constraint(cone.name, _members(context, written, scope), source, scope.loop, exponents)


def _exponents(context: Context, cone: Node, members: int, scope: Scope) -> Sequence[float]:
    given = context.constant(cone.children[0], scope, "the argument of `power_cone`")
    if members == 3:
        share = setting_value(given, Setting(above=0, below=1), "the exponent of `power_cone`")
        return share, 1 - share
    weights = setting_value(given, Setting(kind="vector", above=0), "the weights of `power_cone`")
    if abs(weights.sum() - 1) > _WEIGHTS_OFF:
        raise CvxError(f"the weights of `power_cone` sum to {weights.sum():g}, not to 1", cone.span)
    return [float(weight) for weight in weights / weights.sum()]


def _is_on_data(one: Constraint) -> bool:
    return all(isinstance(member, Constant) for member in one.members)


def _refuse_impossible_bound(symbol: str, sides: tuple[Expr, Expr]) -> None:
    impossibles = (np.inf, -np.inf) if symbol == "<=" else (-np.inf, np.inf)
    for side, impossible in zip(sides, impossibles, strict=True):
        if isinstance(side, Constant) and not side.is_finite and impossible in side.extremes:
            raise CvxError(f"no number can meet a bound of {impossible} on this side")


def _no_constraint(node: Node) -> CvxError:
    if tree.is_operation(node, "and", "or"):
        hint = "write each constraint on its own line"
        return CvxError("`and` joins constraints only inside one alternative of an `or`", help=hint)
    hint = "compare it with `<=`, `>=` or `==`, or put `minimize`, `maximize` or `output name =` before it"
    fixes = []
    if isinstance(node, tree.Call) and node.name in ("min", "max"):
        hint = f"for an objective, write `{node.name}imize`"
        fixes = [Edit(f"{node.name}imize", node.span.find(node.name))]
    return CvxError("an expression by itself is not a statement", help=hint, fixes=fixes)


def _symmetric_side(context: Context, nodes: Sequence[Node], scope: Scope) -> int:
    """The side of the symmetric matrices that are compared, or 0 if they are something else."""
    try:
        members = _members(context, nodes, scope)
    except CvxError:
        return 0
    matrices = [x for x in members if not x.shape.is_scalar]
    return matrices[0].shape.rows.size if matrices and all(map(is_symmetric, matrices)) else 0


def _strict(chain: tree.Comparison, symbol: str, left: Node, right: Node, side: int) -> CvxError:
    if symbol == "!=":
        return CvxError("`!=` is not a constraint, because the points that meet it are not a convex set")
    hint = f"write `{left.span.brief} {symbol}= {right.span.brief}`"
    closed = (one + "=" * (one in ("<", ">")) for one in chain.operators)
    fixes = formulas("{0}" + "".join(f" {one} {{{at}}}" for at, one in enumerate(closed, 1)))
    if isinstance(left, tree.Name) and (arrow := errors.arrow_hint(left.span)):
        hint = f"{arrow}, and an equality with `==`"
        fixes = []
    elif side:
        (small, large), eye = (right, left) if symbol == ">" else (left, right), f"eye({side})"
        if tree.is_zero(small) or tree.is_zero(large):
            definite = f"{large.span.brief} >> {eye}" if tree.is_zero(small) else f"{small.span.brief} << -{eye}"
            hint = f"for a definite matrix write `{definite}`, with a smaller margin unless its scale is free"
            matrix = "{1}" if tree.is_zero(left) else "{0}"
            fixes = formulas(f"{matrix} >> {eye}" if tree.is_zero(small) else f"{matrix} << -{eye}")
        else:
            hint = f"for a matrix inequality write `{left.span.brief} {symbol * 2} {right.span.brief}`"
            fixes = formulas(f"{{0}} {symbol * 2} {{1}}")
        hint += f"; `{symbol}=` would compare entry by entry"
        fixes = fixes if len(chain.operators) == 1 else []  # The other links of a chain would be lost.
    elif tree.is_zero(right):
        margin = "1" if symbol == ">" else "-1"
        hint += f"; if zero would satisfy that, ask for a margin, as in `{left.span.brief} {symbol}= {margin}`"
    return CvxError(
        f"`{symbol}` is not a constraint, because an optimum may lie on the boundary", help=hint, fixes=fixes
    )


def _note_sign(context: Context, one: Constraint, in_function: bool) -> None:
    """A constant bound on a whole variable tells its sign. A function speaks only for its own: it may go unused."""
    for at, member in enumerate(one.members):
        bound = one.members[1 - at]
        if not (isinstance(member, Variable) and isinstance(bound, Constant)):
            continue
        if member.is_local != in_function or one.loop is not member.loop:
            continue
        sign = bound.sign
        if one.relation != "==":
            is_floor = one.relation == (">=" if at == 0 else "<=")
            sign &= NONNEGATIVE if is_floor else NONPOSITIVE
        context.note_sign(member, sign)


def _check_data(one: Constraint) -> None:
    members = [member for member in one.members if isinstance(member, Constant)]
    values = [densify(member.data) for member in members]
    cone, (_, rows) = rows_of(one, constants(values))
    inputs = [arg for member in members for arg in as_written(member).args if isinstance(arg, Constant)]
    numbers = [arg.entries for arg in inputs if arg.dtype.kind in "fc" and arg.is_finite]
    noise = _INPUT_SHARE * max((np.abs(entries).max(initial=0) for entries in numbers), default=0)
    if one.relation in _ENTRYWISE:
        sizes = np.broadcast_to(np.abs(values[0]) + np.abs(values[1]) + noise, one.dims)
    else:
        sizes = np.full(len(rows), max(np.abs(value).max(initial=noise) for value in values))
    bounded = np.where(np.isfinite(rows), rows, 0).reshape(-1, cone.dimension)
    broken = cone.distance(bounded, sizes.reshape(bounded.shape)) > _ROUNDING
    broken |= (rows == -np.inf).reshape(bounded.shape).any(axis=1)
    if broken.any():
        at = int(broken.argmax())
        found = ""
        if one.relation in _ENTRYWISE:
            left, right = (np.broadcast_to(value, one.dims).flat[at] for value in values)
            found = f", where the left side is {left:.10g} and the right side is {right:.10g}"
        place = one.place(at * (one.size // len(broken)))
        where = f" at {place}" if place else ""
        raise CvxError(f"the data breaks this constraint{where}{found}", one.statement.span)
