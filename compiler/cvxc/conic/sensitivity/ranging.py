"""In a linear program, prices hold for as long as some point meets the rows that they price."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from cvxc.base.diagnostics import CvxError
from cvxc.conic.backend.highs import add_rows, new_highs
from cvxc.conic.background import in_thread
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.conic.sensitivity.linearised import column_forces
from cvxc.linalg.arrays import Floats, Ints

_UNPRICED = 1e-9  # A multiplier whose force on every column is below this share of that column's forces is rounding.


def shifts_at_same_prices(program: Program, point: Point, chosen: Ints) -> Floats:
    """For each chosen row, the least and greatest change in its constant at which the multipliers stay optimal.

    Unlike the ranging of one basis, this is right at a degenerate vertex too.
    """
    rows, highs = program.rows, new_highs(presolve="off")
    shares = rows.largest_in_rows(1 / column_forces(program, point, np.abs(program.c)))
    is_at = [np.isfinite(edge) & (np.abs(point.y - edge) * shares <= _UNPRICED) for edge in rows.slopes]
    low, high = np.where(is_at[0], -np.inf, -rows.b), np.where(is_at[1], np.inf, -rows.b)
    A = sp.vstack([block.A.explicit().to_sparse() for block in rows.blocks], format="csr")
    highs.addVars(program.columns, np.full(program.columns, -np.inf), np.full(program.columns, np.inf))
    add_rows(highs, A, rows.b)
    highs.changeRowsBounds(len(low), np.arange(len(low), dtype=np.int32), low, high)
    shifts = np.tile([-np.inf, np.inf], (len(chosen), 1))
    for at, row in enumerate(chosen.tolist()):
        columns, values = (part[A.indptr[row] : A.indptr[row + 1]] for part in (A.indices, A.data))
        highs.changeRowBounds(row, -np.inf, np.inf)
        for end, way in [(0, -1.0), (1, 1.0)][: 1 if is_at[1][row] else 2]:
            highs.changeColsCost(len(columns), columns.astype(np.int32), way * values)
            in_thread(highs.run, Run())
            if (status := highs.getModelStatus().name) == "kOptimal":
                shifts[at, end] = -(way * highs.getObjectiveValue() + rows.b[row])
            elif "Unbounded" not in status:
                raise CvxError("the range of a price cannot be found, since the program is too ill-conditioned")
        highs.changeColsCost(len(columns), columns.astype(np.int32), 0 * values)
        highs.changeRowBounds(row, low[row], high[row])
    return shifts
