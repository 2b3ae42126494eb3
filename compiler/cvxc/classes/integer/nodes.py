"""Each node of a search is a convex program: the model's, with its whole columns fixed or bounded."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxc.classes.integer.structure import Structure
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.functions.cones import NONNEGATIVE
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Point, Transform
from cvxc.conic.run import LimitReached, Log, Run
from cvxc.conic.verify.audit import Written
from cvxc.conic.verify.optimality import Verdict, carried_over
from cvxc.conic.verify.tolerances import ROUNDING
from cvxc.linalg.arrays import EPSILON, Floats, Ints, Mask, submatrix, sums_by_group
from cvxc.linalg.matrix import Matrix


class Fixing(Transform):
    """The program without some columns, which have these values, and without the rows that are then constant."""

    def __init__(self, whole: Program, values: Floats, is_free: Mask, is_kept: Mask, bounds: list[Block]) -> None:
        self.whole, self._values, self._is_free, rows = whole, values, is_free, whole.rows
        residuals, sizes = rows.at(values), np.abs(rows.b) + rows.magnitude(np.abs(values))
        residuals = np.where(np.abs(residuals) <= 4 * EPSILON * sizes, 0, residuals)
        is_live, blocks = rows.magnitude(1.0 * is_free) > 0, []
        offset, self.is_feasible = whole.offset + float((whole.c + whole.gradient(values)) @ values / 2), True
        for block, part in rows.parts:
            function = block.function
            is_live[part] = np.repeat(function.groups(is_live[part]).any(axis=1), function.dimension)
            if len(constant := np.flatnonzero(is_kept[part] & ~is_live[part])):
                r = residuals[part][constant]
                if function.domain and (function.domain.violation(r, sizes[part][constant]) > ROUNDING).any():
                    self.is_feasible = False
                elif not function.is_indicator:
                    offset += float(block.weights[constant][:: function.dimension] @ function.value(r))
            if len(live := np.flatnonzero(is_kept[part] & is_live[part])):
                kept = block.take(live)
                blocks.append(Block(function, kept.A.take_columns(is_free), residuals[part][live], kept.weights))
        self._rows = np.flatnonzero(is_kept & is_live)
        P = None if whole.P is None else submatrix(whole.P, np.flatnonzero(is_free))
        P = P if P is not None and P.diagonal().any() else None
        self.program = Program.of(whole.gradient(values)[is_free], blocks + bounds, P, offset)

    def primal(self, x: Floats, constants: float) -> Floats:
        whole = constants * self._values
        whole[self._is_free] = x
        return whole

    def dual(self, y: Floats, costs: float) -> Floats:
        return sums_by_group(self._rows, y[: len(self._rows)], len(self.whole.rows))


class Relaxation(NamedTuple):
    """`bound` is proved only if the status is `optimal` or `infeasible`, and is -inf otherwise."""

    status: Status
    bound: float
    verdict: Verdict | None = None  # Its point is in the rows and columns of the whole program.
    direction: Floats | None = None


_INFEASIBLE = Relaxation(Status.INFEASIBLE, np.inf)


class Nodes:
    def __init__(
        self, structure: Structure, run: Run, written: Written | None, *, optimize: bool, sign: int = 1
    ) -> None:
        self.structure, self.run, self.optimize, self._written, self._sign = structure, run, optimize, written, sign
        self.best: Verdict | None = None
        self.bound = -np.inf  # No whole point is better than this.

    def is_closed(self, bound: float) -> bool:
        """Whether nothing with this bound can beat the best point by the tolerance."""
        best = self.best
        if best is None:
            return bound == np.inf
        return bound >= best.objective - self.run.tolerance * abs(best.objective) - 2 * (best.rounding + best.shortfall)

    def report(self, bound: float, best: float = np.inf) -> None:
        best = min(best, self.best.objective if self.best else np.inf)
        found = (
            f"best {self._sign * best:.7g}, gap {abs(best - bound) / max(abs(best), EPSILON):.2%}"
            if best < np.inf
            else "no point yet"
        )
        self.run.log.say(f"searching: {found}, bound {self._sign * bound:.7g}")

    def relax(self, bounds: Floats, run: Run | None = None) -> Relaxation:
        """Within these bounds on the whole columns. A switch is at its lower bound, and holds its column if off."""
        structure, run = self.structure, replace(run or self.run, log=Log(), verbose=False)
        program, whole = structure.program, structure.whole
        values, is_free = np.zeros(program.columns), np.ones(program.columns, bool)
        is_fixed = (bounds[0] == bounds[1]) | structure.is_switch
        values[whole[is_fixed]], is_free[whole[is_fixed]] = bounds[0, is_fixed], False
        is_free[structure.switched[bounds[1, structure.switches] == 0]] = False
        is_loose = structure.is_slack & is_free
        is_free &= ~is_loose
        singles = program.rows.singletons[0]
        is_replaced = (singles >= 0) & program.rows.is_constraint & (structure.is_whole & is_free)[singles]
        is_kept = ~is_replaced & ~(is_loose.any() and program.rows.magnitude(1.0 * is_loose) > 0)
        fixing = Fixing(
            program,
            values,
            is_free,
            is_kept,
            _bound_rows(bounds[:, is_free[whole]], (is_free.cumsum() - 1)[whole[is_free[whole]]], int(is_free.sum())),
        )
        if not fixing.is_feasible:
            return _INFEASIBLE
        self.run.log.count("nodes")
        answer = (
            conic.solve(fixing.program, run, optimize=self.optimize) if is_free.any() else _constant(fixing.program)
        )
        if answer.status is Status.STOPPED:
            raise LimitReached
        if answer.status is Status.INFEASIBLE:
            return _INFEASIBLE
        direction = None if answer.direction is None else fixing.primal(answer.direction, 0.0)
        if (verdict := answer.verdict) is None:
            return Relaxation(answer.status, -np.inf, None, direction)
        point = fixing.point(verdict.point)
        point.x[is_loose] = structure.needed(np.array([point.x, point.x]))[is_loose] if is_loose.any() else 0
        bound = verdict.objective - verdict.shortfall - verdict.rounding if answer.status is Status.OPTIMAL else -np.inf
        return Relaxation(answer.status, bound, replace(verdict, point=point), direction)

    def offer(self, values: Floats, run: Run | None = None) -> Relaxation:
        """Fixes the whole columns, and solves the rest. The point counts if it passes the verifier and the audit."""
        found = self.relax(np.array([values, values]), run)
        if (inner := found.verdict) and found.status is Status.OPTIMAL and not self.is_closed(inner.objective):
            verdict = carried_over(self.structure.program, inner, inner.point, self.run.tolerance, self._written)
            self.best = verdict if verdict.is_optimal else self.best
        return found


def _bound_rows(bounds: Floats, columns: Ints, width: int) -> list[Block]:
    signs, b = np.repeat([1.0, -1.0], len(columns)), np.append(-bounds[0], bounds[1])
    if not (is_finite := np.isfinite(b)).any():
        return []
    A = Matrix.selection(np.tile(columns, 2)[is_finite], 0, width, width).scaled(signs[is_finite])
    return [Block.constraint(NONNEGATIVE, A, b[is_finite] + 0.0)]


def _constant(program: Program) -> Answer:
    """Nothing is left to solve for."""
    point, rounding = Point.of(np.empty(0), np.empty(0)), ROUNDING * abs(program.offset)
    verdict = Verdict(
        point, program.offset, 0, 0, 0, 0, rounding, 0, None, is_solution=True, agrees=True, is_optimal=True
    )
    return Answer(Status.OPTIMAL if np.isfinite(program.offset) else Status.INFEASIBLE, verdict)
