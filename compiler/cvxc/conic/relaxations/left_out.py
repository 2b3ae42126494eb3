"""Constraints that the origin meets with room to spare are left out, and then tested. Those that break come back.

Most bounds on a size or a total are of that kind, and many are only safeguards that never bind.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from cvxc.conic.features import Features, Method, Planner
from cvxc.conic.functions.protocol import ABOVE, WORKING
from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point, Proposal
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Mask

_RISK = 2  # A solve without the constraints may be in vain, so its time counts double.
_ROOM = 1e-6  # The origin must stay inside a cone when its constants move inwards by this share.


def leaving_out(plan: Planner) -> Method:
    return Method("a solve without the constraints that may be slack", partial(_seconds, plan), partial(_propose, plan))


def _with_room(program: Program) -> Mask:
    """The rows of the cones that hold the origin strictly inside."""
    has_room = np.zeros(len(program.rows), bool)
    for cone, block, part in program.rows.domains():
        if block.function.is_indicator and block.b.any() and not program.rows.is_equality[part.start]:
            sizes = np.repeat(cone.groups(np.abs(block.b)).max(axis=1), cone.dimension)
            inwards = block.b - _ROOM * sizes * np.resize(cone.axes(), len(sizes))
            has_room[part] = (sizes > 0) & (cone.violation(inwards, sizes) == 0)
    return has_room


def _without(program: Program, rows: Mask) -> Restriction:
    return Restriction(program, np.where(rows, ABOVE, WORKING).astype(np.int8))


def is_underdetermined(program: Program) -> bool:
    """Such a program, as a wide fit without its bound is, has no single answer, or none at all."""
    return program.P is None and len(program.rows) < program.columns


def _seconds(plan: Planner, features: Features) -> float | None:
    if not (rows := _with_room(features.program)).any():
        return None
    rest = _without(features.program, rows).program
    return None if is_underdetermined(rest) else _RISK * plan(features.of(rest)).seconds


def _propose(plan: Planner, features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program, left = features.program, _with_room(features.program)
    broken = left & (start.y != 0) if start else np.zeros(len(left), bool)
    while (left := left & ~_like(program, broken)).any():
        relaxation = _without(program, left)
        solver = plan(features.of(relaxation.program))
        run.budget.spend(solver.seconds)
        for point in map(relaxation.point, solver.points(start and relaxation.presolve(start), run)):
            residuals = program.rows.at(point.x)
            if (broken := left & (program.rows.violations(residuals, np.abs(residuals)) > 0)).any():
                start = point
                break
            run.log.did("left out", "left out the constraints that proved slack")
            yield point
        else:
            return


def _like(program: Program, broken: Mask) -> Mask:
    """The broken rows and their likes: the other bounds of a block, or else all its rows that are no bounds."""
    rows, is_bound = program.rows, program.rows.singletons[0] >= 0
    alike = np.zeros(len(rows), bool)
    for _, part in rows.parts:
        alike[part] = np.isin(is_bound[part], is_bound[part][broken[part]])
    return alike
