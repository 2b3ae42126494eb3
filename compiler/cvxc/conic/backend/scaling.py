"""Diagonal scaling of a cone program's rows, columns and objective makes the user's own units not matter."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.backend.clarabel import Result
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.functions.cones import NONNEGATIVE, Exponential, SecondOrder
from cvxc.conic.program import is_real_constant
from cvxc.linalg.arrays import TINY, Floats, Ints, Sparse

# Beside an entry of A, a cost counts little in the fit, since costs differ by design; and a bound that zero already
# meets counts less, since it may be loose. They still decide what A leaves open.
_OBJECTIVE, _MAYBE_LOOSE = 1e-2, 1e-4
_OUTLIER_BITS, _REFITS = 5, 4  # Clarabel's own equilibration mends an entry that stands out by less.
_DIRECT_FIT = 200  # Up to this many unknowns, a dense solve is quicker than conjugate gradients in Python.
_FIT_STEPS, _FIT_BITS = 200, 1e-3  # The exponents are rounded to whole bits, so the fit need not be exact.
_ORDINARY = 300  # With numbers within this factor of one, Clarabel's absolute tolerances are relative enough.
_MOST_BITS = 300  # Three such scales can be multiplied without overflow.


class Scaling(NamedTuple):
    """The new rows are rows·shift·(Ax + b), the point is x/columns, and the cost is times `objective`."""

    rows: Floats
    columns: Floats
    objective: float
    shift: Sparse | None = None

    def apply(self, program: ConeProgram) -> ConeProgram:
        if self.shift is None and self.objective == 1 and (self.rows == 1).all() and (self.columns == 1).all():
            return program
        program = program.mapped(self.shift)
        A = _scaled(program.A, self.rows, self.columns)
        P = _scaled(program.P, self.objective * self.columns, self.columns)
        return replace(program, A=A, b=self.rows * program.b, P=P, q=self.objective * self.columns * program.q)

    def point(self, x: Floats) -> Floats:
        return x * self.columns

    def slacks(self, s: Floats) -> Floats:
        s = s / self.rows
        if self.shift is None:
            return s
        diagonal = self.shift.diagonal()  # The shift's other entries only add a row that is not itself changed.
        slacks: Floats = (s - (self.shift @ s - diagonal * s)) / diagonal
        return slacks

    def duals(self, z: Floats) -> Floats:
        z = z * self.rows / self.objective
        return z if self.shift is None else self.shift.T @ z


def _scaled(matrix: Sparse, rows: Floats, columns: Floats) -> Sparse:
    data = matrix.data * rows[matrix.indices] * np.repeat(columns, np.diff(matrix.indptr))
    return sp.csc_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def unscaled(program: ConeProgram) -> Scaling:
    return Scaling(np.ones(len(program.b)), np.ones(len(program.q)), 1.0)


def is_well_scaled(program: ConeProgram) -> bool:
    """Clarabel's own equilibration is then enough, and is better along a chain of equations, where ours drifts."""
    A, rows = program.A, np.zeros(len(program.b))
    np.maximum.at(rows, A.indices, np.abs(A.data))
    for cone, part in program.parts():
        if isinstance(cone, SecondOrder):  # Its rows share one scale, so one that is all rounding says nothing.
            rows[part] = np.repeat(cone.groups(rows[part]).max(axis=1), cone.dimension)
    starts = A.indptr[:-1][np.diff(A.indptr) > 0]
    columns = np.maximum.reduceat(np.abs(A.data), starts) if len(starts) else np.empty(0)
    tops = [np.abs(part).max(initial=0) for part in (program.b, program.q, program.P.data)]
    sizes = np.concatenate([rows, columns, tops])
    return bool(((sizes == 0) | ((sizes >= 1 / _ORDINARY) & (sizes <= _ORDINARY))).all())


def by_data(program: ConeProgram) -> Scaling:
    """Least squares on the logarithms of A, b and the objective together (Curtis and Reid)."""
    (m, n), A, diagonal = program.A.shape, program.A.tocoo(), program.P.diagonal()
    trust = np.ones(m)
    for cone, rows in program.parts():
        if cone is NONNEGATIVE:
            trust[rows] = np.where(program.b[rows] > 0, _MAYBE_LOOSE, 1)
    in_b, in_q, in_P = map(np.flatnonzero, (is_real_constant(program.b), is_real_constant(program.q), diagonal > 0))
    # Each number joins two nodes: the rows, the columns, then one each for b, q and the root of P's diagonal.
    b, q, root = m + n, m + n + 1, m + n + 2
    first = np.concatenate([A.row, in_b, np.full(len(in_q), q), np.full(len(in_P), root)])
    second = np.concatenate([m + A.col, np.full(len(in_b), b), m + in_q, m + in_P])
    numbers = np.concatenate([A.data, program.b[in_b], program.q[in_q], np.sqrt(diagonal[in_P])])
    weights = np.concatenate([A.data != 0, trust[in_b], np.full(len(in_q) + len(in_P), _OBJECTIVE)])
    bits, freedom = np.log2(np.abs(numbers) + TINY), _freedom(program)
    exponents = _fit(first, second, bits, weights, freedom)
    for _ in range(_REFITS):  # A tiny number does no harm, so it is weighted down, lest it drag the others up.
        scaled = bits + exponents[first] + exponents[second]
        if (scaled[weights == 1] <= _OUTLIER_BITS).all():
            break
        exponents = _fit(first, second, bits, weights * 2.0 ** scaled.clip(-30, 0), freedom)
        if np.abs(bits + exponents[first] + exponents[second] - scaled).max() < 1:
            break
    shift = exponents[b] if len(in_b) or (len(in_q) and len(in_P)) else 0.0
    return _normalised(program, exponents[:m] + shift, exponents[m:b] - shift)


def _freedom(program: ConeProgram) -> Sparse:
    """The nodes' exponents in terms of those that are free. That of P's root is half of q's less b's."""
    pieces = [
        sp.eye_array(rows) if cone.is_polyhedral else sp.kron(sp.eye_array(rows // cone.dimension), cone.freedom())
        for cone, rows in program.cones
    ]
    return sp.block_diag([*pieces, sp.eye_array(len(program.q)), np.array([[1, 0], [0, 1], [-0.5, 0.5]])], format="csr")


def _fit(first: Ints, second: Ints, bits: Floats, weights: Floats, freedom: Sparse) -> Floats:
    """Minimises Σ weight·(bits + e[first] + e[second])², by conjugate gradients. SciPy's would slow every start."""
    nodes = freedom.shape[0]
    links = sp.csr_array((weights, (first, second)), shape=(nodes, nodes))
    degrees = np.bincount(first, weights, nodes) + np.bincount(second, weights, nodes)
    # The exponents can trade a constant, so a slight ridge picks the smallest.
    normal = freedom.T @ (links + links.T + sp.diags_array(degrees * (1 + 1e-9) + 1e-12)) @ freedom
    residual = -freedom.T @ (np.bincount(first, weights * bits, nodes) + np.bincount(second, weights * bits, nodes))
    if len(residual) <= _DIRECT_FIT:
        exact: Floats = freedom @ np.linalg.solve(normal.toarray(), residual)
        return exact
    diagonal, solution = normal.diagonal(), np.zeros(len(residual))
    direction = residual / diagonal
    product = residual @ direction
    for _ in range(_FIT_STEPS):
        if np.abs(residual / diagonal).max() < _FIT_BITS:
            break
        image = normal @ direction
        length = product / (direction @ image)
        solution += length * direction
        residual -= length * image
        product, before = residual @ (residual / diagonal), product
        direction = residual / diagonal + product / before * direction
    fitted: Floats = freedom @ solution
    return fitted


def _normalised(program: ConeProgram, row_bits: Floats, column_bits: Floats, shift: Sparse | None = None) -> Scaling:
    """With each cone's largest number, and the objective's, brought to about one."""
    columns, rows = (
        2.0 ** np.round(column_bits).clip(-_MOST_BITS, _MOST_BITS),
        2.0 ** row_bits.clip(-_MOST_BITS, _MOST_BITS),
    )
    largest = np.abs(program.b)
    np.maximum.at(largest, program.A.indices, np.abs(program.A.data) * np.repeat(columns, np.diff(program.A.indptr)))
    for cone, members in program.parts():
        top = (largest[members] * rows[members]).reshape(-1, cone.dimension).max(axis=1)
        rows[members] /= np.repeat(np.where(top > 0, top, 1), cone.dimension)
        if cone.is_polyhedral:
            rows[members] = 2.0 ** np.round(np.log2(rows[members]))
    cost = max(np.abs(program.q * columns).max(initial=0), (program.P.diagonal() * columns**2).max(initial=0))
    return Scaling(rows, columns, 2.0 ** -np.round(np.log2(cost)) if cost else 1.0, shift)


def by_point(program: ConeProgram, before: Scaling, result: Result) -> Scaling:
    """From an earlier attempt's last iterate, so that each variable and each cone's members are about one there."""
    slack = result.s / before.rows
    shift = _exponential_shift(program, slack, before.shift)
    program = program.mapped(shift)
    if not result.has_point:  # Only the direction of the iterate means anything.
        return by_data(program)._replace(shift=shift)
    sizes = np.abs(result.x)
    # An entry at the solver's noise level says nothing of its size, which is taken near the others'.
    typical = np.median(significant) if len(significant := sizes[sizes > 1e-7 * sizes.max(initial=0)]) else 1.0
    columns = before.point(np.maximum(sizes, 0.1 * min(typical, 1.0)))
    bits = -np.log2(abs(program.A) @ columns + np.abs(program.b) + TINY)
    for cone, rows in program.parts():
        if not cone.is_polyhedral:
            bits[rows] = cone.balancing(bits[rows].reshape(-1, cone.dimension)).ravel()
    return _normalised(program, bits, np.log2(columns), shift)


def _exponential_shift(program: ConeProgram, slack: Floats, before: Sparse | None) -> Sparse | None:
    """(x, y, z) → (x − a·y, y, e⁻ᵃz) keeps the exponential cone, and brings z to the size of y."""
    starts = [np.arange(rows.start, rows.stop, 3) for cone, rows in program.parts() if isinstance(cone, Exponential)]
    if not starts:
        return None
    x, count = np.concatenate(starts), len(slack)
    # Where z has vanished the ratio is noise, so it is clipped; and Clarabel copes with a ratio within e³.
    a = np.log(np.maximum(slack[x + 2], TINY) / np.maximum(slack[x + 1], TINY)).clip(-15, 200)
    a = np.where(np.abs(a) > 3, a, 0)
    diagonal = np.ones(count)
    diagonal[x + 2] = np.exp(-a)
    shift = sp.diags_array(diagonal) + sp.csr_array((-a, (x, x + 1)), shape=(count, count))
    return shift if before is None else shift @ before
