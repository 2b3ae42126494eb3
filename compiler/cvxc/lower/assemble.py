"""From a reduced model to the numeric program, and the layout that maps its numbers back to names."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.quadratic import QuadForm, Square
from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, Source, Span
from cvxc.base.memo import Memo
from cvxc.conic.functions.cones import NONNEGATIVE, ZERO, Cone
from cvxc.conic.functions.protocol import ConeForm
from cvxc.conic.functions.terms import SQUARED
from cvxc.conic.program import Block, Level, Program
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse, is_sparse, scale_both_sides
from cvxc.linalg.factorisations import semidefinite_factor
from cvxc.linalg.kronecker import repeated_product
from cvxc.linalg.matrix import SMALL, Matrix, embedded, stack
from cvxc.lower.terms import arranged, blocks_of
from cvxc.model.atom import Reducible
from cvxc.model.convexity import CONVEX
from cvxc.model.evaluate import Columns, linear_args
from cvxc.model.model import Constraint, Model, Objective, Statement, Step, constraint
from cvxc.model.nodes.complex import embedding, real_unknowns_in
from cvxc.model.nodes.expression import Constant, Expr, as_expr
from cvxc.model.nodes.gather import matrices_of
from cvxc.model.nodes.variable import Variable
from cvxc.model.rows import Rows, rows_of
from cvxc.model.shapes import SCALAR, Shape
from cvxc.model.terms import DifferentiableAggregate
from cvxc.model.walk import fold
from cvxc.passes.reduce import FreshNames, reduce

FAR = 1e4  # The square of a centre this far out takes half the digits of a constant.
_MOST_FACTORED = 1000  # The eigenvalues of a larger matrix take over a second.
_BOUNDS = {"nonneg": {">=": 0}, "positive": {">=": 0}, "nonpos": {"<=": 0}, "binary": {">=": 0, "<=": 1}}
_BOUNDS |= {"psd": {">>": 0}, "nsd": {"<<": 0}}
_ACTIVE = 1e-6  # An interior point leaves smaller multipliers, beside the largest, on constraints that are slack.


class Placed(NamedTuple):
    """Where a constraint's rows went in the program; -1 for an infinite bound, which is no row."""

    step: Step
    constraint: Constraint
    cone: Cone
    rows: Ints


@dataclass(frozen=True)
class Layout:
    columns: Columns
    placed: list[Placed]
    terms: list[tuple[Span, slice]]
    kept: list[tuple[Reducible, Floats, slice]]  # Each atom that stays whole has its weights and its rows.
    sign: int  # The sign is -1 if the model maximises.

    def active_lines(self, multipliers: Floats) -> set[int]:
        """The lines of the user's inequalities, and of the attributes, that have a price."""
        sizes = np.abs(multipliers)
        return {
            placed.step.span.line
            for placed in self.placed
            if placed.cone is not ZERO and placed.step.restricts and not placed.step.rule
            if (sizes[placed.rows[placed.rows >= 0]] > _ACTIVE * sizes.max(initial=0)).any()
        }


@lru_cache(maxsize=64)
def cone_form(
    kind: Callable[..., Expr], settings: tuple[tuple[str, Any], ...], entries: int, is_concave: bool
) -> ConeForm:
    """An atom's rule is run on one group of entries, so that the rule is the only statement of its cone form."""
    group, nowhere = Variable("r", Shape.of(entries)), Span(Source(""), 0, 0)
    model = Model([group], Objective(kind(group, **dict(settings)), is_concave, nowhere), [])
    program, _ = assemble(reduce(model, (Square,), FreshNames(lambda name: False), Memo()), Memo())
    curvatures = np.zeros(program.columns)
    for _, block, _ in program.rows.smooth_terms():  # A rule squares only its own variables.
        columns, values = block.A.singletons
        np.add.at(curvatures, columns, 2 * block.weights * values**2)
    constraints = [(cone, block.A.explicit(), block.b) for cone, block, _ in program.rows.domains()]
    return ConeForm(program.c, curvatures[entries:], constraints, program.offset)


def assemble(
    model: Model, memo: Memo, slacks: Container[Variable] = (), last: Sequence[Variable] = ()
) -> tuple[Program, Layout]:
    """The columns of the `slacks` hold something else, to which their declared signs do not apply.

    The `last` variables are not among the model's own, and have the last columns.
    """
    signed = [one for one in model.variables if one not in slacks]
    steps = [*(step for one in signed for step in memo.recall(one, partial(_attributes, one))), *model.steps]
    pairs = [(step, one) for step in steps for one in step.constraints]
    sums = {
        one: memo.recall(one.statement, lambda: Variable("", SCALAR))
        for _, one in pairs
        if not all(x.is_affine for x in one.members)
    }
    variables = [*model.variables, *sums.values(), *last]
    columns = Columns(variables)
    limits.VARIABLES.check(columns.count, subject="the reduced model")
    sign = -1 if model.objective and model.objective.maximize else 1
    written = model.objective.expression if model.objective else as_expr(0)
    cost, offset, kept = _sum_of_terms(written, sign, variables, memo, "objective")
    in_levels = {one: _level(one, variables, memo) for one in sums}
    atoms = [atom for _, _, terms in [(cost, offset, kept), *in_levels.values()] for atom, _ in terms]
    maps = _Maps(columns, atoms, [one for _, one in pairs if one not in sums], memo)
    blocks, terms, P, start = list[Block](), list[tuple[Span, slice]](), None, 0
    places: list[tuple[Reducible, Floats, slice]] = []

    def place(atom: Reducible, weights: Floats, made: list[Block]) -> slice:
        nonlocal start
        blocks.extend(made)
        places.append((atom, weights, rows := slice(start, start := start + sum(len(block.b) for block in made))))
        return rows

    for atom, weights in kept:
        if not isinstance(atom, QuadForm):
            made = blocks_of(atom, np.abs(weights), maps.inside(atom), cone_form)
        elif len(weights) == 1 and (roots := maps.roots(atom)):
            made = [Block(SQUARED, *root, np.full(len(root.b), abs(weights[0]))) for root in roots if weights[0]]
        else:
            quadratic, linear, constant = maps.quadratic(atom, weights)
            made, P, cost, offset = [], quadratic if P is None else P + quadratic, cost + linear, offset + constant
        assert model.objective
        terms += [(atom.span or model.objective.span, place(atom, weights, made))]
    rows, spans = {}, {}
    for one, (slope, constant, own) in in_levels.items():
        first = start
        for atom, weights in own:
            place(atom, weights, blocks_of(atom, np.abs(weights), maps.inside(atom), cone_form))
        spans[one] = slice(first, start)
        slope[columns.of(sums[one])] = 1
        row = Matrix((1, columns.count), -slope[None, slope != 0], np.flatnonzero(slope))
        rows[one] = Rows(NONNEGATIVE, Affine(row, np.full(1, -constant)))
    placed = _constraints(pairs, [rows.get(one) or maps.rows(one) for _, one in pairs], maps, blocks, start)
    levels = tuple(Level(int(at[0]), columns.starts[sums[one]], spans[one]) for _, one, _, at in placed if one in sums)
    constants: list[Floats | float] = [cost, offset, *(block.b for block in blocks)]
    if not all(np.isfinite(part).all() for part in constants):
        raise CvxError("the model's numbers grow too large to store when they are multiplied out")
    return replace(Program.of(cost, blocks, P, offset), levels=levels), Layout(columns, placed, terms, places, sign)


class _Maps:
    """The maps of terms and constraints. Those that are not recalled are made in one walk, which shares its work."""

    def __init__(self, columns: Columns, atoms: list[Reducible], constraints: list[Constraint], memo: Memo) -> None:
        self._memo = columns.section_of(memo, "rows")
        roots: dict[Hashable, Sequence[Expr]] = {atom: atom.args[:1] for atom in atoms}
        roots |= {_key(one): one.members for one in constraints}
        missing = {key: members for key, members in roots.items() if key not in self._memo}
        made = iter(columns.maps([x for members in missing.values() for x in members], self._memo))
        self._new = {key: [next(made) for _ in members] for key, members in missing.items()}

    def inside(self, atom: Reducible) -> Affine:
        """The map of a term's argument, group by group."""

        def make() -> Affine:
            found = arranged(atom, *self._new.pop(atom))
            A = found.A.compacted()
            return Affine((isinstance(atom, DifferentiableAggregate) and repeated_product(A, atom.count)) or A, found.b)

        return self._memo.recall(atom, make)

    def roots(self, atom: QuadForm) -> list[Affine]:
        inside = self.inside(atom)
        return self._memo.recall((atom, "root"), lambda: _roots(atom, inside))

    def quadratic(self, atom: QuadForm, weights: Floats) -> tuple[Floats | Sparse, Floats, float]:
        return self._memo.recall((atom, weights.tobytes()), lambda: _quadratic(atom, weights, self.inside(atom)))

    def rows(self, one: Constraint) -> Rows:
        def make() -> Rows:
            cone, (A, b) = rows_of(one, self._new.pop(_key(one)))
            return Rows(cone, Affine(A.compacted() if A.entries > SMALL else A, b))  # Only one form of it is kept.

        return self._memo.recall(_key(one), make)

    def stacked(self, parts: tuple[Matrix, ...]) -> Matrix:
        return self._memo.recall(parts, lambda: stack(parts).compacted())


def _key(one: Constraint) -> Hashable:
    """Each pass makes a constraint anew if it changes a member, so it is known by its parts."""
    return one.statement, one.relation, one.members


_SumOfTerms = tuple[Floats, float, list[tuple[Reducible, Floats]]]


def _level(one: Constraint, variables: list[Variable], memo: Memo) -> _SumOfTerms:
    low, high = one.smaller_first(one.members)
    return _sum_of_terms(memo.recall(_key(one), lambda: low - high), 1, variables, memo, one.statement.span)


def _sum_of_terms(written: Expr, sign: int, variables: list[Variable], memo: Memo, name: Hashable) -> _SumOfTerms:
    """The linear part, and each kept atom with its entries' weights, which show as the costs of a stand-in variable."""
    stand_ins: dict[Reducible, Variable] = {}

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if node.is_linear:
            return memo.recall((node, *args), lambda: node.with_args(args)) if args else node
        assert isinstance(node, Reducible)
        return stand_ins.setdefault(node, memo.recall(node, lambda: Variable("", node.shape, loop=node.loop)))

    (linear,) = fold([written], linear_args, visit)
    columns = Columns([*variables, *stand_ins.values()])
    ((row, offset),) = columns.maps([linear], columns.section_of(memo, name))
    cost, own = row.adjoint(np.full(1, float(sign))), columns.count - sum(one.size for one in stand_ins.values())
    return cost[:own], sign * float(offset[0]), [(atom, cost[columns.of(one)]) for atom, one in stand_ins.items()]


def _attributes(variable: Variable) -> list[Step]:
    steps = []
    for attribute in variable.attributes:
        for relation, bound in _BOUNDS.get(attribute, {}).items():
            assert variable.span
            members = matrices_of(variable) if relation in (">>", "<<") else [variable]
            members = [embedding(*real_unknowns_in(x)) if x.is_complex else x for x in members]
            made = [constraint(relation, [x, as_expr(bound)], Statement(variable.span), x.loop) for x in members]
            steps.append(Step(variable.span, "", made, restricts=variable.sizes is not None or variable.is_local))
    return steps


def _roots(atom: QuadForm, inside: Affine) -> list[Affine]:
    """The form of a few long sums, as of a portfolio's factors, is the squares of a few rows and no dense matrix.

    So is a form whose matrix is written with factors, and one about a far centre, which multiplied out would lose its
    constant.
    """
    rows, columns = len(inside.b), len(inside.A.used_columns)
    is_far = rows <= _MOST_FACTORED and (np.abs(inside.b) > FAR * inside.A.magnitude(np.ones(inside.A.shape[1]))).any()
    factors = atom.factors
    if not factors and (is_far or (columns**2 > SMALL and 2 * rows <= columns)):
        factors = [semidefinite_factor(atom.matrix.array if atom.curvature & CONVEX else -atom.matrix.array)]
    roots = [] if atom.loop else [inside.premultiplied(factor) for factor in factors]
    return [Affine(A.compacted(), b) for A, b in roots if len(b)]


def _quadratic(atom: QuadForm, weights: Floats, inside: Affine) -> tuple[Floats | Sparse, Floats, float]:
    """Σ w·(Ax + b)'M(Ax + b) as ½x'Px + c'x + offset."""
    middle, A, width = atom.matrix.matrix, inside.A, inside.A.shape[1]
    if len(weights) > 1:
        middle, weights = sp.kron(sp.diags_array(weights), sp.csr_array(middle), "csr"), np.ones(1)
    weight, pulled = 2 * weights[0], middle @ inside.b if inside.b.any() else inside.b
    columns, values = A.singletons
    if len(columns) and columns[0] >= 0 and (np.diff(columns) > 0).all():
        inner = scale_both_sides(middle, weight * values, values)
    elif is_sparse(middle) and A.sparse is not None:
        inner, columns = weight * (A.to_sparse().T @ middle @ A.to_sparse()), np.arange(width)
    else:
        columns, dense = A.used_columns, A.to_dense(A.used_columns)
        inner = weight * dense.T @ (middle @ dense)
        inner = (inner + inner.T) / 2
    return embedded(inner, columns, width), weight * A.adjoint(pulled), weight * float(inside.b @ pulled) / 2


class _Piece(NamedTuple):
    """The rows of constraint number `at` that lie in one kind of cone."""

    at: int
    cone: Cone
    chosen: Mask | slice
    map: Affine


def _constraints(
    pairs: list[tuple[Step, Constraint]], rows: list[Rows], maps: _Maps, blocks: list[Block], start: int
) -> list[Placed]:
    """Appends the blocks. Small constraints in one kind of cone share a block; large ones are never copied."""
    placed = [Placed(*pair, cone, np.full(len(map.b), -1)) for pair, (cone, map) in zip(pairs, rows, strict=True)]
    groups: dict[object, list[_Piece]] = {}
    for piece in _pieces([one for _, one in pairs], rows):
        groups.setdefault(len(groups) if piece.map.A.entries > SMALL else piece.cone, []).append(piece)
    for pieces in groups.values():
        for at, _, chosen, map in pieces:
            placed[at].rows[chosen] = np.arange(start, start := start + len(map.b))
        A = maps.stacked(tuple(piece.map.A for piece in pieces))
        blocks.append(Block.constraint(pieces[0].cone, A, np.concatenate([piece.map.b for piece in pieces])))
    return placed


def _pieces(constraints: list[Constraint], rows: list[Rows]) -> Iterator[_Piece]:
    """An infinite bound is no row. Where the two sides of a bound meet it is one equality, since a solver needs room
    between inequalities.
    """
    for at, (one, (cone, map)) in enumerate(zip(constraints, rows, strict=True)):
        kept = (map.b != np.inf) | (cone is not NONNEGATIVE)
        for other in (at - 1, at + 1) if cone is NONNEGATIVE else ():
            if 0 <= other < len(rows) and _are_halves(one, constraints[other]):
                meet = map.b == -rows[other].map.b
                kept &= ~meet
                if one.dual_sign > 0 and meet.any():
                    yield _Piece(at, ZERO, meet, map.take(np.flatnonzero(meet)))
        if kept.all() and len(kept):
            yield _Piece(at, cone, slice(None), map)
        elif kept.any():
            yield _Piece(at, cone, kept, map.take(np.flatnonzero(kept)))


def _are_halves(one: Constraint, other: Constraint) -> bool:
    """Whether the two constraints are the halves of one two-sided bound between constants."""
    unknown = [x for x in (*one.members, *other.members) if not isinstance(x, Constant)]
    is_bound = one.dual_sign != other.dual_sign and len(unknown) == 2 and unknown[0] is unknown[1]
    return is_bound and one.statement is other.statement and one.dims == other.dims
