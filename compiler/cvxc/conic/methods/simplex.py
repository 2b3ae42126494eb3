"""HiGHS's simplex method ends a linear program at a vertex, where whole data gives whole flows and plain prices."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxc.conic.backend.attempts import lowered
from cvxc.conic.backend.highs import LinearForm, new_highs
from cvxc.conic.backend.standard_form import Lowering
from cvxc.conic.background import in_thread
from cvxc.conic.features import Features, Method
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.presolve.slacks import fold_slacks
from cvxc.conic.program import Program
from cvxc.conic.proposals import Farkas, Point, Proposal
from cvxc.conic.refinement import finish, refined
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Floats, how_many

_SMALL = 20_000  # With so few entries any program is quick.
_NOT_WORTH_PRESOLVE = 2000  # With fewer entries, presolve takes longer than the pivots that it saves.
_DENSE = 20  # With more entries for each row and column, pivots are dear, and the optimum is mostly one vertex anyway.
# Each kink takes a pivot, where working sets and interior points take few steps. In a tall fit they win much sooner.
_MANY_KINKS, _MANY_IF_TALL = 1000, 100
_TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}  # These are the least it takes.
_NEAR, _MET = 1e-12, 1e-9  # The factors of a basis leave about the first share as rounding, and seldom the second.


def _seconds(features: Features) -> float | None:
    program, rows = features.program, features.program.rows
    if program.P is not None or not rows.is_polyhedral.all() or not (program.has_objective and len(rows)):
        return None
    is_dense = program.entries > max(_SMALL, _DENSE * (len(rows) + program.columns))
    return None if is_dense or _has_many_kinks(program) else features.cone_seconds / 4


def _has_many_kinks(program: Program) -> bool:
    """They may be spelt as slacks."""
    folded = fold_slacks(program) if len(program.rows) > 2 * _MANY_IF_TALL else None
    form = folded.program if folded else program
    is_tall = how_many(~form.rows.is_constraint) > max(_MANY_IF_TALL, 2 * form.columns)
    return is_tall or how_many(~program.rows.is_constraint) > _MANY_KINKS


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    """The last basis is used only with a start, since among tied vertices the answer would depend on it."""
    program, lowering = features.program, lowered(features.program, run.workspace)
    run.check()
    form, highs = LinearForm(lowering.cone_program), new_highs(time_limit=max(run.time_left, 0.0), **_TIGHT)
    if program.entries < _NOT_WORTH_PRESOLVE:
        highs.setOptionValue("presolve", "off")
    form.give_to(highs)
    if start and (basis := run.workspace.basis) is not None:
        highs.setBasis(basis)
    in_thread(highs.run, run)
    run.log.count("pivots", max(0, highs.getInfo().simplex_iteration_count))
    run.log.did("simplex", "the simplex method, in HiGHS")
    if (status := highs.getModelStatus().name) == "kOptimal":
        run.workspace.basis = highs.getBasis()
        yield _point(lowering, form, *form.vertex(highs, refine=False))
        yield from finish(program, _point(lowering, form, *form.vertex(highs, refine=True)), run)
    elif status == "kInfeasible" and program.entries > _SMALL:  # A small program gets a sparser proof from Clarabel.
        _, has_ray, ray = in_thread(highs.getDualRay, run)
        yield from refined(program, Farkas([lowering.multipliers(None, form.duals(ray, 0.0))] * has_ray), run)
    run.check()


def _point(lowering: Lowering, form: LinearForm, x: Floats, duals: Floats) -> Point:
    program, x = lowering.program, x[: lowering.program.columns]
    x = np.where(np.abs(x - x.round()) <= _NEAR * np.abs(x), x.round(), x) + 0.0
    residuals, sizes = program.rows.at(x), np.abs(program.rows.b) + program.rows.magnitude(np.abs(x))
    states = states_at(program, np.where(np.abs(residuals) <= _MET * sizes, 0, residuals))
    return Point(x, lowering.multipliers(x, form.duals(duals, 1.0)), states)


SIMPLEX = Method("the simplex method", _seconds, _propose)
