"""This module writes a cone program in version 3 of the Conic Benchmark Format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from cvxc.base.diagnostics import shorten
from cvxc.conic.backend.standard_form import ConeProgram
from cvxc.conic.functions import cones
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.linalg.arrays import Floats, Ints

_NAMES = {"zero": "L=", "nonnegative": "L+", "soc": "Q", "exp": "EXP"}
_LONGEST_COMMENT = 500  # The format allows 509 characters in a line, all of them ASCII.


def cbf_lines(program: ConeProgram, sign: int, comments: Iterable[str], integers: Ints) -> Iterator[str]:
    """The program has a linear objective, and the file's is `sign` times that."""
    assert not program.P.nnz
    for comment in comments:
        yield "# " + shorten(comment.encode("unicode_escape").decode(), _LONGEST_COMMENT)
    layout, count = _Layout(program), len(program.q)
    weights = [str(number) for one in layout.weights for number in (len(one), *one)]
    sections: dict[str, Sequence[object]] = {
        "VER": [3],
        "POWCONES": [f"{len(layout.weights)} {len(weights) - len(layout.weights)}", *weights] * bool(weights),
        "OBJSENSE": ["MIN" if sign > 0 else "MAX"],
        "VAR": [f"{count} 1", f"F {count}"],
        "INT": [len(integers), *integers] * bool(len(integers)),
        "PSDCON": [len(layout.sides), *layout.sides] * bool(layout.sides),
        "CON": [f"{len(layout.rows)} {len(layout.cones)}", *layout.cones] * bool(layout.cones),
        "OBJBCOORD": [sign * float(program.offset)] * bool(program.offset),
    }
    for keyword, lines in sections.items():
        yield from ("", keyword, *map(str, lines)) if lines else ()
    A, (which, i, j) = program.A.tocsr(), layout.places
    scalar, matrix = A[layout.rows].tocoo(), A[layout.matrix_rows].tocoo()
    b, D, at = layout.factors * program.b[layout.rows], program.b[layout.matrix_rows], matrix.row
    yield from _coefficients("OBJACOORD", [np.arange(count)], sign * program.q)
    yield from _coefficients("ACOORD", [scalar.row, scalar.col], layout.factors[scalar.row] * scalar.data)
    yield from _coefficients("BCOORD", [np.arange(len(b))], b)
    yield from _coefficients("HCOORD", [which[at], matrix.col, i[at], j[at]], matrix.data)
    yield from _coefficients("DCOORD", [which, i, j], D)


def _coefficients(keyword: str, indices: Sequence[Ints], values: Floats) -> Iterable[str]:
    if not len(kept := np.flatnonzero(values)):
        return ()
    columns = (map(str, part[kept].tolist()) for part in (*indices, values))
    return chain(("", keyword, str(len(kept))), map(" ".join, zip(*columns, strict=True)))


class _Layout:
    """Which rows of the program are the file's scalar constraints, and which its matrices' entries."""

    def __init__(self, program: ConeProgram) -> None:
        self.cones: list[str] = []
        self.sides: list[int] = []
        self.weights: dict[tuple[float, ...], int] = {}
        scalar, matrix, places = [np.empty(0, int)], [np.empty(0, int)], [np.empty((3, 0), int)]
        factors = np.ones(len(program.b))
        for cone, part in program.parts():
            if part.start == part.stop:
                continue
            rows = np.arange(part.start, part.stop).reshape((1, -1) if cone.is_polyhedral else (-1, cone.dimension))
            if isinstance(cone, Semidefinite):
                which = np.repeat(len(self.sides) + np.arange(len(rows)), cone.dimension)
                places.append(np.vstack([which, np.tile(cone.entries[1::-1], len(rows))]))  # The lower triangle.
                matrix.append(rows.ravel())
                self.sides += [cone.side] * len(rows)
                continue
            if isinstance(cone, cones.Rotated):  # The format's cone is ‖x‖² ≤ 2uv.
                factors[rows[:, 0]] = 0.5
            scalar.append((rows[:, ::-1] if isinstance(cone, cones.Exponential) else rows).ravel())
            self.cones += [f"{self._name(cone)} {rows.shape[1]}"] * len(rows)
        self.rows, self.matrix_rows, self.places = np.concatenate(scalar), np.concatenate(matrix), np.hstack(places)
        self.factors = factors[self.rows]

    def _name(self, cone: cones.Cone) -> str:
        if isinstance(cone, cones.Rotated):
            return "QR"
        if isinstance(cone, cones.Power):
            return f"@{self.weights.setdefault(cone.exponents, len(self.weights))}:POW"
        return _NAMES[cone.kind]
