"""An attempt lowers a program, scales it, calls Clarabel and maps the result back."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from cvxc.conic.backend import clarabel, scaling
from cvxc.conic.backend.clarabel import TO_THE_END, Claim, Result, Settings
from cvxc.conic.backend.standard_form import ConeProgram, Lowering
from cvxc.conic.functions.protocol import WORKING
from cvxc.conic.program import Program
from cvxc.conic.proposals import Farkas, Point, Ray, denoised
from cvxc.conic.run import Run
from cvxc.conic.workspace import Workspace
from cvxc.linalg.arrays import Floats

_NEARLY_ZERO = 1e-4  # On a non-polyhedral cone, an interior point is off by about the root of its gap.
_SMALL_OPTIMUM, _USEFUL_GAP = 1e-3, 3e-7  # A gap above this share of the optimum would fail the default tolerance.
_WORTH_KEEPING = 20_000  # With more entries, lowering is a small share of the solve.


class Attempt(NamedTuple):
    """The `best` units are the program's own if they are ordinary and else the data's, and `other` is the opposite."""

    units: Literal["best", "other", "point", "none"]
    settings: Settings
    versions: int | None = None  # Polishing offers at most so many versions of its point.


FIRST, AT_THE_POINT = Attempt("best", {}), Attempt("point", TO_THE_END)


class Iterate(NamedTuple):
    """Clarabel's last iterate, which may be read as each kind of proposal, whatever it claims."""

    columns: int
    lowering: Lowering
    units: scaling.Scaling
    result: Result

    def point(self, margin: float = 1.0) -> Point:
        """A row stays working unless its slack and its dual differ by more than this factor."""
        x, s, z = self.units.point(self.result.x)[: self.columns], self.result.s, self.result.z
        states = self.lowering.states(s, z)
        if margin > 1:
            is_clear = self.lowering.states(s * margin, z) == self.lowering.states(s, z * margin)
            states[~is_clear] = WORKING
        return Point(x, self.lowering.multipliers(x, self.units.duals(z)), states)

    def targets(self) -> Floats:
        """The rows' values, with Clarabel's slacks for the constraints, which are strictly inside their cones."""
        return self.lowering.residuals(
            self.units.point(self.result.x)[: self.columns], self.units.slacks(self.result.s)
        )

    def rounded(self) -> Iterate:
        """With zeros for all that is small in the solver's units, which is right on a degenerate face of a cone."""
        x, s, z = (np.where(np.abs(part) > _NEARLY_ZERO, part, 0) for part in self.result[1:])
        return self._replace(result=Result(self.result.claim, x, s, z))

    def farkas(self) -> Farkas:
        return Farkas([self.lowering.multipliers(None, self.units.duals(z)) for z in denoised(self.result.z)])

    def ray(self) -> Ray:
        return Ray([self.units.point(x)[: self.columns] for x in denoised(self.result.x)])


def attempt(program: Program, run: Run, how: Attempt = FIRST, before: Iterate | None = None) -> Iterate | None:
    lowering = before.lowering if before else lowered(program, run.workspace)
    cone_program = lowering.cone_program
    try:
        if how.units == "point" and before:
            units = scaling.by_point(cone_program, before.units, before.result)
        else:
            is_ordinary = how.units in ("best", "other") and scaling.is_well_scaled(cone_program)
            by_data = how.units != "none" and is_ordinary == (how.units == "other")
            units = scaling.by_data(cone_program) if by_data else scaling.unscaled(cone_program)
    except np.linalg.LinAlgError:  # The numbers have overflowed, as those of a Newton step far out may.
        return None
    result = clarabel.call(scaled := units.apply(cone_program), how.settings, run)
    if result and (size := _size_if_too_small(scaled, result)):
        units = units._replace(objective=units.objective * 2.0 ** -round(math.log2(size)))
        result = clarabel.call(units.apply(cone_program), TO_THE_END, run)
    return result and Iterate(program.columns, lowering, units, result)


def _size_if_too_small(program: ConeProgram, result: Result) -> float:
    """Clarabel's gap is absolute below an optimum of one, and on curved cones polishing cannot close what is left."""
    if result.claim is not Claim.SOLVED or all(cone.is_polyhedral for cone, _ in program.cones):
        return 0.0
    x, gap = result.x, abs(result.s @ result.z)
    size = abs(program.q @ x + x @ (program.P @ x) - program.P.diagonal() @ x**2 / 2)  # P is its upper triangle.
    return float(size) if size < _SMALL_OPTIMUM and _USEFUL_GAP * size < gap < size / 100 else 0.0


def lowered(program: Program, workspace: Workspace) -> Lowering:
    if workspace.rows is not program.rows or program.entries > _WORTH_KEEPING:
        return Lowering(program)
    lowering = Lowering(program, workspace.lowered)
    workspace.lowered = lowering.cone_program.A
    return lowering
