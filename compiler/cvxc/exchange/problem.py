"""Each reader gives this record, which is the general form of the Conic Benchmark Format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.linalg.arrays import Cells, Floats, Ints, Sparse


class Cone(NamedTuple):
    kind: str  # A cone's name in the format, such as `L+` or `EXP*`, or `PSD`.
    size: int  # A semidefinite cone has the square of its side, with its matrix by columns.
    weights: tuple[float, ...] = ()  # A power cone's weights, which sum to one.


@dataclass(frozen=True)
class ConicProblem:
    """With z = (x, vec X₁, vec X₂, …) and semidefinite Xₖ, optimise c'z + offset with Az + b in the cones."""

    maximize: bool
    scalars: int
    sides: Sequence[int]
    c: Floats
    offset: float
    A: Sparse
    b: Floats
    cones: Sequence[Cone]
    integers: Sequence[int] = ()  # These entries of x, counted from 0, are whole.


class Entries:
    """The entries of the matrix [A, b; c', offset], in which -1 stands for the last row or column."""

    def __init__(self) -> None:
        self._pieces: list[Sequence[Cells]] = [[np.empty(0)] * 3]

    def add(self, rows: Ints | int, columns: Ints | int, values: Floats) -> None:
        self._pieces.append(np.broadcast_arrays(rows, columns, values))

    def problem(self, maximize: bool, scalars: int, sides: Sequence[int], cones: Sequence[Cone]) -> ConicProblem:
        m, n = sum(cone.size for cone in cones), scalars + sum(side**2 for side in sides)
        rows, columns, values = map(np.concatenate, zip(*self._pieces, strict=True))
        whole = sp.csr_array((values, (rows.astype(int) % (m + 1), columns.astype(int) % (n + 1))), (m + 1, n + 1))
        whole.eliminate_zeros()
        last, b = whole[[m]].toarray()[0], whole[:m, [n]].toarray()[:, 0]
        return ConicProblem(maximize, scalars, sides, last[:n], float(last[n]), whole[:m, :n], b, cones)


def mirrored(starts: Ints, sides: Ints, i: Ints, j: Ints) -> tuple[Ints, Ints]:
    """Entries of symmetric matrices, and their mirror images: the position of each, and which entry it copies."""
    off_diagonal = np.flatnonzero(i != j)
    positions = np.append(starts + j * sides + i, (starts + i * sides + j)[off_diagonal])
    return positions, np.append(np.arange(len(i)), off_diagonal)
