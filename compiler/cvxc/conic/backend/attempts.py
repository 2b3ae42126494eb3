"""One attempt on a whole program: lower it, scale it, call Clarabel, and map the result back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from cvxc.conic.backend import clarabel as solver
from cvxc.conic.backend import scaling as scale
from cvxc.conic.backend.standard_form import Lowering
from cvxc.conic.cones import Cone, Polyhedral, Zero
from cvxc.conic.program import HELD, HIGH, LOW, OPEN, Candidate, Kinked, Program
from cvxc.conic.run import Run
from cvxc.linalg.arrays import Array

_NOISE_LEVELS = (1e-3, 1e-5, 1e-8, 1e-11, 0)  # below which a certificate's scaled entries may be only noise
_SMALL = 1e-4
_VANISHED = 1e-5  # a cone's slack beside its multiplier, or the reverse


class Attempt(NamedTuple):
    units: Literal["data", "point", "matrix", "none"] = "data"
    settings: Mapping[str, Any] = {}


_WHOLE = {"chordal_decomposition_enable": False}
_TIGHT = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-13)
ATTEMPTS = (
    Attempt("data"),
    Attempt("point", _TIGHT),
    Attempt("point", {**_WHOLE, **_TIGHT, "static_regularization_constant": 1e-12}),
    Attempt("none", _TIGHT),
    Attempt("data", {**_WHOLE, **_TIGHT, "static_regularization_constant": 1e-12}),
    Attempt("point", {**_WHOLE, **_TIGHT, "static_regularization_constant": 1e-7}),
    Attempt("none", {**_WHOLE, **_TIGHT, "static_regularization_constant": 1e-12}),
    Attempt("point", {**_WHOLE, **_TIGHT, "equilibrate_enable": False, "max_step_fraction": 0.9}),
)


class Outcome:
    """What Clarabel proposes. Nothing here is checked."""

    def __init__(self, program: Program, lowering: Lowering, scaling: scale.Scaling, result: solver.Result) -> None:
        self._program, self.lowering, self.scaling, self.result = program, lowering, scaling, result
        self.claims_infeasible = "PrimalInfeasible" in result.status
        self.claims_unbounded = "DualInfeasible" in result.status
        self.has_point = not (self.claims_infeasible or self.claims_unbounded)

    def candidate(self) -> Candidate:
        x = self.scaling.point(self.result.x)[: self._program.columns]
        return Candidate(x, self.lowering.multipliers(x, self.scaling.duals(self.result.z)), self._states())

    def rounded(self) -> Candidate:
        """With zeros for all that is small in the solver's units, which is right where the whole optimum is zero."""
        x, z = (np.where(np.abs(part) > _SMALL, part, 0) for part in (self.result.x, self.result.z))
        x = self.scaling.point(x)[: self._program.columns]
        return Candidate(x, self.lowering.multipliers(x, self.scaling.duals(z)))

    def certificates(self) -> Iterator[Array]:
        """Multipliers that may prove infeasibility."""
        return (self.lowering.multipliers(None, self.scaling.duals(z)) for z in _denoised(self.result.z))

    def rays(self) -> Iterator[Array]:
        return (self.scaling.point(x)[: self._program.columns] for x in _denoised(self.result.x))

    def _states(self) -> Array:
        """By comparing slacks with multipliers, which only makes sense in the solver's units."""
        s, z, states = self.result.s, self.result.z, np.full(self._program.rows, OPEN, np.int8)
        for (block, rows), uses in zip(self._program.parts, self.lowering.uses, strict=True):
            function = block.function
            if isinstance(function, Zero):
                states[rows] = HELD
            elif isinstance(function, Polyhedral):
                states[rows] = np.where(s[uses[0][0]] < z[uses[0][0]], HELD, HIGH)
            elif isinstance(function, Kinked):
                right, left = (s[run] < z[run] for run, _ in uses)
                states[rows] = np.where(right & left, HELD, np.where(s[uses[0][0]] < s[uses[1][0]], HIGH, LOW))
            elif isinstance(function, Cone):
                slack, dual = (np.abs(part[uses[0][0]]).reshape(-1, function.width).max(axis=1) for part in (s, z))
                each = np.where(slack < _VANISHED * dual, HELD, np.where(dual < _VANISHED * slack, HIGH, OPEN))
                states[rows] = np.repeat(each, function.width)
        return states


def _denoised(vector: Array) -> Iterator[Array]:
    largest = np.abs(vector).max(initial=0)
    return (np.where(np.abs(vector) > level * largest, vector, 0) for level in _NOISE_LEVELS)


def direct(program: Program, run: Run, attempt: Attempt = Attempt(), before: Outcome | None = None) -> Outcome | None:  # noqa: B008
    lowering = before.lowering if before else Lowering(program)
    cone_program = lowering.cone_program
    if attempt.units == "point" and before:
        scaling = scale.by_point(cone_program, before.scaling, before.result)
    else:
        scaling = {"none": scale.unscaled, "matrix": scale.by_matrix}.get(attempt.units, scale.by_data)(cone_program)
    result = solver.call(scaling.apply(cone_program), attempt.settings, run)
    if result is None or not all(np.isfinite(part).all() for part in result[1:]):
        return None
    return Outcome(program, lowering, scaling, result)
