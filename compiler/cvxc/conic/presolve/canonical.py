"""The canonical form of a program undoes the spellings that change no answer, so that they change no method either.

An affine fact survives assembly however it was written: in a loop, by slices, or in a file of matrices. So these steps
work on the program's terms and constraints, before any term has become cones. `lower/epigraphs.py` has the one step
that needs the model itself.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxc.base.diagnostics import counted
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.presolve.compress import compress_a_norm
from cvxc.conic.presolve.slacks import fold_slacks
from cvxc.conic.presolve.substitute import substitute
from cvxc.conic.program import Block, Level, Program
from cvxc.conic.proposals import Point, Reduction
from cvxc.linalg.arrays import Floats, Ints, Mask, Numbers, how_many, submatrix
from cvxc.linalg.matrix import SMALL

_MOST_STEPS = 8  # Each step reads the whole program, so a model with many tall norms must not pay for each.
_MOST_SWEEPS = 20  # A part that still grows after so many sweeps is a long chain, and most likely the whole program.


def canonical_steps(program: Program) -> Iterator[Reduction]:
    """Each step starts from the program that the one before has left."""
    for _ in range(_MOST_STEPS):
        rules = (fix_dominated, substitute, drop_implied_cones, fold_slacks, compress_a_norm)
        if (step := next(filter(None, (rule(program) for rule in rules)), None)) is None:
            return
        yield step
        program = step.program


def _restricted(program: Program, states: Ints, summary: str) -> Restriction:
    restriction = Restriction(program, states.astype(np.int8))
    restriction.summary = summary
    return restriction


def fix_dominated(program: Program) -> Restriction | None:
    """A column that gains all the way to a bound of its own is fixed there: the t of ‖w‖ ≤ t ≤ c, or an idle slack."""
    rows, possible = program.rows, np.ones(program.columns, bool)
    for block in rows.blocks:
        if block.function is ZERO or not block.function.is_indicator:
            possible[block.A.used_columns] = False
    if not (possible := possible & (program.P is None or program.P.diagonal() == 0)).any():
        return None
    columns, values = rows.singletons
    is_bound = (columns >= 0) & possible[columns]
    if not is_bound.any():
        return None
    others = 1.0 * (rows.is_constraint & ~rows.is_equality & ~is_bound)
    axes = np.zeros(len(rows))  # A row may move for ever along an axis of its cone.
    for cone, _, part in rows.domains():
        axes[part] = np.resize(cone.axes(), part.stop - part.start)
    pull = rows.adjoint(others * axes) - program.c
    # The cost and all the coefficients pull one way.
    possible &= np.abs(pull) >= (1 - 1e-12) * (rows.adjoint_magnitude(others) + np.abs(program.c))
    stops = is_bound & possible[columns] & (values * pull[columns] < 0)
    stops &= np.bincount(columns[stops], minlength=program.columns)[columns] == 1
    summary = f"fixed {counted(how_many(stops), 'variable')} at a bound that the model presses against"
    return _restricted(program, np.where(stops, ACTIVE, WORKING), summary) if stops.any() else None


def drop_implied_cones(program: Program) -> Restriction | None:
    """A cone says nothing if a term has the same domain, as `log_det` has that of a `psd` variable."""
    curved = [(cone, block) for cone, block, _ in program.rows.domains() if not cone.is_polyhedral]
    terms = [(cone, block) for cone, block in curved if not block.function.is_indicator]

    def is_implied(block: Block) -> bool:
        return any(
            block.function == cone and np.array_equal(block.b, term.b) and block.A.equals(term.A)
            for cone, term in terms
        )

    if not terms or not (implied := program.rows.each(is_implied, bool)).any():
        return None
    return _restricted(program, np.where(implied, ABOVE, WORKING), "dropped a cone that a term's domain implies")


class Part(Reduction):
    """Some columns and rows of a program. The others are zero in every vector that comes back."""

    def __init__(self, whole: Program, columns: Mask, rows: Mask) -> None:
        pieces = ((block, np.flatnonzero(rows[part])) for block, part in whole.rows.parts)
        blocks = [block.take(chosen) for block, chosen in pieces if len(chosen)]
        P = (
            None
            if whole.P is None or not whole.P.diagonal()[columns].any()
            else submatrix(whole.P, np.flatnonzero(columns))
        )
        if not columns.all():
            blocks = [replace(one, A=one.A.take_columns(columns)) for one in blocks]

        def renumbered(level: Level) -> Level:
            row, start, stop = (how_many(rows[:at]) for at in (level.row, level.terms.start, level.terms.stop))
            return Level(row, how_many(columns[: level.column]), slice(start, stop))

        levels = tuple(renumbered(one) for one in whole.levels if rows[one.row])
        super().__init__(whole, replace(Program.of(whole.c[columns], blocks, P), levels=levels))
        self._columns, self._rows = columns, rows
        self.summary = f"solved for {counted(how_many(~columns), 'independent variable')} apart from the rest"

    def presolve(self, point: Point) -> Point:
        return Point(point.x[self._columns], point.y[self._rows], point.states[self._rows])

    def primal(self, x: Floats, constants: float) -> Floats:
        return _spread(x, self._columns)

    def dual(self, y: Floats, costs: float) -> Floats:
        return _spread(y, self._rows)

    def point(self, point: Point) -> Point:
        """The points of two parts that share nothing add up to one of the whole."""
        return super().point(point)._replace(states=_spread(point.states, self._rows))


def _spread(values: Numbers, places: Mask) -> Numbers:
    whole = np.zeros(len(places), values.dtype)
    whole[places] = values
    return whole


def independent_parts(program: Program) -> tuple[Part, Part] | None:
    """The part around the largest block, and all the rest. Only a block of small constraints is ever cut in two."""
    blocks = program.rows.blocks
    if not blocks:
        return None
    columns = np.zeros(program.columns, bool)
    columns[max(blocks, key=lambda block: block.A.entries).A.used_columns] = True

    def reached(block: Block) -> Mask:
        """The block's rows that the part holds, whose columns then join it."""
        if block.function.is_indicator and block.function.is_polyhedral and block.A.entries <= SMALL:
            chosen: Mask = block.A.magnitude(1.0 * columns) > 0
            columns[block.A.adjoint_magnitude(1.0 * chosen) > 0] = True
            return chosen
        columns[block.A.used_columns] = is_reached = columns[block.A.used_columns].any()
        return np.full(len(block.b), is_reached)

    for _ in range(_MOST_SWEEPS):
        if (before := how_many(columns)) in (0, program.columns):
            return None
        if program.P is not None and (columns & (curved := program.P.diagonal() != 0)).any():
            columns |= curved
        rows = program.rows.each(reached, bool)
        if how_many(columns) == before:
            return Part(program, columns, rows), Part(program, ~columns, ~rows)
    return None
