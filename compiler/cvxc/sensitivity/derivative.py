"""`derivative(e, p)` moves the parameter along one direction, and sees that the solution follows it smoothly.

For one number p that is the answer. For an array the direction is random: the adjoint gives the whole gradient, and
must agree with it, since a rewrite or a setting may have used the parameter's values without leaving a record.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.conic.answer import Answer
from cvxc.conic.program import Program
from cvxc.conic.sensitivity.faces import NoDerivative, Ties
from cvxc.conic.sensitivity.linearised import Linearised, are_alike, floored
from cvxc.data.amounts import numbers_in
from cvxc.linalg.arrays import EPSILON, Cells, Floats, Ints, is_sparse, ratio
from cvxc.model.nodes.expression import Constant, Expr, densify
from cvxc.pipeline.compile import Compiled
from cvxc.semantics.scope.parameters import to_table
from cvxc.sensitivity.adjoint import gradient
from cvxc.sensitivity.reverse import NoRule

# The value of e, for a model's data and a point and multipliers of its program.
ValueAt = Callable[[Compiled, Floats, Floats], Cells]
_Sides = list[tuple[float, Cells]]  # These are two steps, each with the value there.

_STEP = 1e-5  # A central difference over this share has ten digits, and all of them where the dependence is linear.
_LOST = 1e-8  # A step that changes no number by this share is too short, as when a tiny p is added to something.
_KINK, _BEND = 1e-2, 1e-8  # A smooth function's second difference is below these shares of its first, and of itself.
_APART = 1e-3  # A motion that is slower than another by this factor would lose three digits in a shared step.
_SAME = 1e-4  # Two routes to one derivative agree to this, even from a point on curved cones.
_MOST_BY_ENTRY = 100  # Without the adjoint, each entry costs two compiles and a linear solve.
_MIXTURES = 8  # These miss a given way to hold one tie and free another once in ten, and the ways are seldom few.
_CHANGES = "the solution sits where the active set changes, so it moves differently as the parameter rises or falls"


class Sensitivity:
    """The linearised conditions of one optimum, which all its derivatives share."""

    def __init__(self, compiled: Compiled, answer: Answer) -> None:
        assert answer.verdict
        self.compiled, self.answer, self.point = compiled, answer, answer.verdict.point

    @cached_property
    def systems(self) -> list[Linearised]:
        """The first leaves every tie free, and so has all the flat directions."""
        free = Linearised(self.compiled.program, self.point, Ties(0))
        return [free, Linearised(self.compiled.program, self.point, Ties(1))] if free.has_ties else [free]

    @cached_property
    def mixtures(self) -> list[Linearised]:
        """Where several ties move, an expression may respond only if some are held and the others free."""
        return [Linearised(self.compiled.program, self.point, Ties(0.5, seed)) for seed in range(_MIXTURES)]

    @cached_property
    def flat(self) -> tuple[Floats, Floats]:
        held = self.systems[-1].flat_direction()
        return (self.systems[0].flat_direction()[0], held[1]) if len(self.systems) > 1 else held

    def derivative(self, e: Expr, value_at: ValueAt, parameter: Constant, entries: Ints) -> Cells:
        """With a row for each of these `entries` of the parameter, and a column for each entry of e."""
        along = _Along(self, value_at, parameter, entries)
        along.require_unique()
        if len(entries) > 1:
            with suppress(NoRule):
                return self._by_adjoint(e, along, parameter).ravel()[entries, None]
        if len(entries) > _MOST_BY_ENTRY:
            raise NoDerivative(
                f"at most {_MOST_BY_ENTRY} entries of a parameter can be taken through a dual, a slack, a complex "
                "number, a setting, a rewritten formula or a function of data such as `standardize`"
            )
        return np.array([along.entry(at).ravel() for at in entries.tolist()]).reshape(len(entries), e.size)

    def _by_adjoint(self, e: Expr, along: _Along, parameter: Constant) -> Floats:
        if e.is_complex:
            raise NoRule
        direction, expected = along.random_direction()
        found = gradient(self.compiled.as_compiled.of(self.answer), self.systems[0], e, parameter)
        terms = found * direction
        if not abs(terms.sum() - expected) <= _SAME * np.sqrt((terms**2).sum()) + along.noise / _STEP:
            raise NoRule
        return found


class _Along:
    """Derivatives of one expression along directions in one parameter."""

    def __init__(self, solved: Sensitivity, value_at: ValueAt, parameter: Constant, entries: Ints) -> None:
        self._solved, self._value_at, self._parameter = solved, value_at, parameter
        self._x, self._y, self._cells = solved.point.x, solved.point.y, densify(parameter.data)
        self._is_chosen = np.zeros(parameter.dims, bool)  # The other cells stay as they are, since they may be text.
        self._is_chosen.flat[entries] = True
        self._p: Floats = self._cells
        if self._cells.dtype != float:
            self._p = np.zeros(parameter.dims)
            self._p[self._is_chosen] = numbers_in(self._cells[self._is_chosen])
        self._value = value_at(solved.compiled, self._x, self._y)
        self._size = float(np.abs(self._value).max(initial=0))
        self.noise = 100 * EPSILON * self._size

    def require_unique(self) -> None:
        dx, dy = self._solved.flat
        if dx.any() or dy.any():
            moved = self._value_at(self._solved.compiled, self._x + _SAME * dx, self._y + _SAME * dy)
            if np.abs(moved - self._value).max(initial=0) > _BEND * self._size:
                raise NoDerivative("the solution is not unique, and the expression differs among the optimal points")

    def entry(self, at: int) -> Cells:
        """An entry of a matrix that must be symmetric moves together with its mirror image, each by half."""
        unit = np.zeros(self._p.shape)
        unit.flat[at] = size = abs(self._p.flat[at]) or 1.0
        try:
            return self._along(lambda step: self._p + step * unit) / size
        except _Refused:
            if not _is_symmetric(self._p):
                raise
            return self._along(lambda step: self._p + step * (unit + unit.swapaxes(1, 2)) / 2) / size

    def random_direction(self) -> tuple[Floats, float]:
        """It scales the entries, which keeps signs and definiteness. Zeros move too, if the model allows."""
        p, random = self._p, np.random.default_rng(0)
        rates, shifts = random.uniform(-1, 1, (2, *p.shape))
        if _is_symmetric(p):
            rates, shifts = rates[:, :1] + rates[:, :1].swapaxes(1, 2), shifts + shifts.swapaxes(1, 2)
        elif not self._is_chosen.all():
            rates, shifts = rates * self._is_chosen, shifts * self._is_chosen
        shifts *= (p == 0) * (np.abs(p).mean() or 1.0) * (not self._parameter.is_sparse)
        if shifts.any():
            with suppress(_Refused):
                return p * rates + shifts, self._along(lambda step: p * np.exp(step * rates) + step * shifts).item()
        return p * rates, self._along(lambda step: p * np.exp(step * rates)).item()

    def _along(self, path: Callable[[float], Floats]) -> Cells:
        step, (down, up) = _STEP, self._moved(path, _STEP)
        if 0 < (share := _largest_change(down[1].program, up[1].program)) < _LOST:
            with suppress(_Refused):
                (down, up), step = self._moved(path, _STEP**2 / share), _STEP**2 / share

        def ends(moved: Sequence[tuple[int, Compiled]], step: float) -> _Sides:
            return [(at * step, self._value_at(one, self._x, self._y)) for at, one in moved]

        direct = self._smooth_slope(ends((down, up), step), lambda: ends(self._moved(path, step * _KINK), step * _KINK))
        motions = [self._motion(system, down, up, step) for system in self._solved.systems]
        if not all(
            np.allclose(a, b, _SAME, _BEND * np.abs(a).max(initial=0))
            for a, b in zip(motions[0], motions[-1], strict=True)
        ):
            motions += [self._motion(system, down, up, step) for system in self._solved.mixtures]
        found = np.array([direct + self._through_solution(*motion) for motion in motions])
        if np.abs(found - found[0]).max(initial=0) > _SAME * np.abs(found).max(initial=0) + self.noise / _STEP:
            raise NoDerivative(_CHANGES)
        return np.asarray(found[0])

    def _moved(self, path: Callable[[float], Floats], step: float) -> list[tuple[int, Compiled]]:
        """The model at two steps: one each way, or both upwards from a bound such as `nonneg`."""
        try:
            return [(at, self._compiled_at(path(at * step))) for at in (-1, 1)]
        except _Refused:
            return [(at, self._compiled_at(path(at * step))) for at in (2, 1)]

    def _compiled_at(self, values: Floats) -> Compiled:
        parameter, solved = self._parameter, self._solved
        assert parameter.name
        table = to_table(parameter)
        values = values if self._cells.dtype == float else np.where(self._is_chosen, values, self._cells)
        cells = (
            type(table.values)(values[0])
            if is_sparse(table.values)
            else values.reshape(parameter.family or table.values.shape)
        )
        try:
            moved = solved.compiled.with_data({parameter.name: replace(table, values=cells)}).of(solved.answer)
        except CvxError as error:
            raise _Refused(f"the model is refused when the parameter moves: {diagnostic_of(error).message}") from None
        if not are_alike(solved.compiled.program, moved.program):
            raise _Refused("the model takes another form when the parameter moves, as with a weight of zero or a power")
        return moved

    @staticmethod
    def _motion(
        system: Linearised, down: tuple[int, Compiled], up: tuple[int, Compiled], step: float
    ) -> tuple[Floats, Floats]:
        """The derivatives of the program's point and multipliers."""
        changes = [(at * step, system.change_to(one.program)) for at, one in (down, up)]
        force, miss, dy = (_slope(0, *((at, change[part]) for at, change in changes)) for part in range(3))
        if (found := system.solve(force, miss)) is None:
            raise NoDerivative(_CHANGES)
        return found[0], found[1] + dy

    def _through_solution(self, dx: Floats, dy: Floats) -> Cells:
        """If the point and the multipliers move at very different speeds, each needs a step of its own."""
        slow, fast = sorted(np.max(np.abs(a) / floored(b), initial=0) for a, b in ((dx, self._x), (dy, self._y)))
        if not fast:
            return np.zeros(self._value.shape)
        if 0 < slow < _APART * fast:
            return self._through_solution(dx, 0 * dy) + self._through_solution(0 * dx, dy)

        def sides(step: float) -> _Sides:
            points = ((at, self._x + at * dx, self._y + at * dy) for at in (-step / fast, step / fast))
            return [(at, self._value_at(self._solved.compiled, x, y)) for at, x, y in points]

        return self._smooth_slope(sides(_STEP), lambda: sides(_STEP * _KINK))

    def _smooth_slope(self, sides: _Sides, nearer: Callable[[], _Sides]) -> Cells:
        """Where the slope is zero any bend looks like a kink, but only a smooth one shrinks with the step."""
        if (bend := _bend(self._value, *sides)) and not _bend(self._value, *nearer()) < bend / 2:
            raise NoDerivative("the expression has a kink or a jump there")
        return _slope(self._value, *sides)


class _Refused(NoDerivative):
    """The parameter cannot move in this way."""


def _slope(middle: Cells | float, first: tuple[float, Cells], second: tuple[float, Cells]) -> Cells:
    """The slope at zero of the parabola through the middle and two values at these steps."""
    (a, at_a), (b, at_b) = first, second
    left, right = (at_a - middle) / a, (at_b - middle) / b
    slopes: Cells = (b * left - a * right) / (b - a) + 0.0
    return slopes


def _bend(middle: Cells, first: tuple[float, Cells], second: tuple[float, Cells]) -> float:
    """How much the slopes to two values differ, or zero if that is too little for a kink."""
    left, right = ((value - middle) / step for step, value in (first, second))
    bend, slope, size = (float(np.abs(one).max(initial=0)) for one in (left - right, left + right, middle))
    return 0.0 if bend <= _KINK * slope + _BEND * size / abs(second[0]) else bend


def _is_symmetric(p: Floats) -> bool:
    return p.shape[1] == p.shape[2] > 1 and np.array_equal(p, p.swapaxes(1, 2))


def _largest_change(first: Program, second: Program) -> float:
    """The largest relative change of a constant, a weight or a row's sum. A zero that stays does not count."""

    def numbers(program: Program) -> Floats:
        ones = np.ones(program.columns)
        rows = program.rows
        return np.concatenate(
            [program.c, program.gradient(ones), rows.b, rows @ ones, rows.each(lambda block: block.weights)]
        )

    a, b = numbers(first), numbers(second)
    return float(ratio(np.abs(a - b), np.abs(a) + np.abs(b)).max(initial=0))
