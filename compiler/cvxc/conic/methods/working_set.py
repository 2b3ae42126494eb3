"""Working sets: solve with most rows on one side of their kinks and most columns on a bound, and release the wrong."""

from __future__ import annotations

import numpy as np

from cvxc.conic.kkt.restriction import Restriction
from cvxc.conic.methods.column_generation import WorkingColumns
from cvxc.conic.methods.row_generation import WorkingRows
from cvxc.conic.methods.subproblem import Infeasible, Unbounded, origin, solve_subproblem
from cvxc.conic.program import OPEN, Candidate, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import how_many

_ROUNDS = 60
_ROUGH = 1e-4  # the gain at which Newton steps stop, while many rows are still being released
_REFIXING = 25  # rounds in which open rows may be fixed again; after them the set only grows, so it cannot cycle


def by_working_sets(program: Program, run: Run) -> Candidate | None:
    """None if the program has neither many rows nor many columns to spare, or if the sets stall or grow too large."""
    rows = WorkingRows(program, run)
    columns = WorkingColumns(program, run, rows.members)
    if not (sets := [one for one in (columns, rows) if one.members.any()]):
        return None
    states, candidate = np.full(program.rows, OPEN, np.int8), origin(program)
    for one in sets:
        if (started := one.start(states, candidate)) is None:
            return None
        candidate = started
    polish, spent = False, 0.0
    for count in range(_ROUNDS):
        run.step("working sets")
        restriction = Restriction(program, states)
        spent += sets[-1].cost(restriction)
        if spent > (1 if count else 0.5):
            return None
        guess, states = restriction.narrowed(candidate), restriction.states.copy()
        guess = guess._replace(states=np.where(restriction.program.smooth, OPEN, candidate.states[restriction.rows]))
        try:
            solved = solve_subproblem(restriction.program, guess, run, polish=polish, rough=0 if polish else _ROUGH)
        except Unbounded:  # which means nothing while rows are left out
            if not rows.widen(states, candidate):
                return None
            continue
        except Infeasible as claim:  # which means nothing while columns are
            proofs = [restriction.widened_proof(y) for y in claim.certificates]
            if not columns.widen(states, proofs[-1]):
                raise Infeasible(proofs) from None
            continue
        if solved is None or solved.escapes:
            return solved and restriction.widened(solved)
        candidate = restriction.widened(solved)
        released = max(one.release(states, restriction, candidate, refix=count < _REFIXING) for one in sets)
        if not released and (polish or solved.settled):
            if rows in sets:
                kept, total = how_many(rows.members[restriction.rows]), how_many(rows.members)
                run.methods["rows"] = f"a working set of {kept:,} of {total:,} rows"
            if columns in sets:
                run.methods["columns"] = f"a working set of {len(solved.x):,} of {program.columns:,} columns"
            return candidate
        polish = polish or released <= 1 / 4
    return None
