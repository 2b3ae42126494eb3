"""Equalities that follow from the others but for the last digits of their data, as rounded totals do, are left out.

Taken exactly, such a row is a contradiction, or else a constraint made of rounding errors, with a huge multiplier.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from cvxc.conic.program import Program
from cvxc.conic.proposals import Transform
from cvxc.conic.verify.residuals import least_unit
from cvxc.conic.verify.tolerances import CONTRADICTION, ROUNDING
from cvxc.linalg.arrays import Floats, Mask, finite, how_many, is_whole, sums_by_group
from cvxc.linalg.factorisations import pivot_rows

_MOST_ROWS = 2000  # The eigenvalues of a Gram matrix of this side take about a second.
_DEPENDENT = 1e-13  # A combination of unit rows that is zero to seven digits has about this square.
_OPPOSED = 1e4  # A dependence in the eighth digit gives multipliers of 1e8, and ordinary ones stay far below this.


class Independent(Transform):
    def __init__(self, whole: Program, b: Floats, is_kept: Mask) -> None:
        parts = ((replace(block, b=b[rows]), np.flatnonzero(is_kept[rows])) for block, rows in whole.rows.parts)
        super().__init__(whole, whole.with_blocks([block.take(rows) for block, rows in parts if len(rows)]))
        self._kept = np.flatnonzero(is_kept)

    def dual(self, y: Floats, costs: float) -> Floats:
        return sums_by_group(self._kept, y, len(self.whole.rows))


def has_opposed_equalities(program: Program, x: Floats, y: Floats) -> bool:
    """Whether the equalities' multipliers dwarf all that they balance."""
    rows = program.rows
    if how_many(rows.is_equality) < 2:
        return False
    forces = np.abs(y) * rows.norms
    return bool(
        forces[rows.is_equality].sum()
        > _OPPOSED * (forces[~rows.is_equality].sum() + np.abs(program.gradient(x)).sum())
    )


def without_dependent_rows(program: Program) -> Independent | None:
    """The constants are first moved by the least share of themselves that makes them agree."""
    rows = program.rows
    chosen = np.flatnonzero(rows.is_equality & (rows.norms > 0))
    if not 1 < len(chosen) <= _MOST_ROWS:
        return None
    E = sp.vstack([block.A.explicit().to_sparse() for block, part in rows.parts if rows.is_equality[part].any()], "csr")
    entries = E.data
    E = sp.diags_array(1 / rows.norms[chosen]) @ E[np.flatnonzero(rows.norms[rows.is_equality])]
    values, vectors = np.linalg.eigh(finite((E @ E.T).toarray()))
    if not (null := vectors[:, values < _DEPENDENT * values[-1]] / rows.norms[chosen, None]).size:
        return None
    # A row without a constant has no digits to be wrong in, so it moves far less.
    scales = np.where(rows.has_constant, np.abs(rows.b), least_unit(program) * rows.norms / _OPPOSED)[chosen]
    combinations = np.linalg.qr(scales[:, None] * null)[0]
    shares = combinations @ (rows.b[chosen] / scales @ combinations)
    if np.abs(shares).max() > (ROUNDING if is_whole(np.append(rows.b[chosen], entries)) else CONTRADICTION):
        return None
    b, is_kept = rows.b.copy(), np.ones(len(rows), bool)
    b[chosen] -= shares * scales
    is_kept[chosen[pivot_rows(np.linalg.qr(null * rows.norms[chosen, None])[0])]] = False
    return Independent(program, b, is_kept)


def reconciled(program: Program, certificate: Floats) -> Transform:
    """The constants in a slight contradiction give way: inequalities by their last digits, or else all just enough."""
    rows, sides = program.rows, np.sign(certificate) * np.abs(program.rows.b)
    if (sides * rows.is_inequality).any():
        b = rows.b - CONTRADICTION * sides * rows.is_inequality
    else:
        b = rows.b - sides * (certificate @ rows.b) / (certificate @ sides)
    return Transform(program, program.with_blocks([replace(one, b=b[part]) for one, part in rows.parts]))
