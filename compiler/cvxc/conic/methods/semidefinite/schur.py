"""A primal-dual interior-point method on the Schur complement, as in CSDP and SDPA, with Mehrotra's corrector.

Clarabel factors a matrix with a row for each member of a cone. The complement has one for each variable of a matrix
inequality, or for each constraint on a matrix variable, so it suits a large cone with up to a few thousand of those.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.sparse as sp

from cvxc.base.memory import available
from cvxc.conic.backend.memory import decomposed_bytes
from cvxc.conic.backend.standard_form import Lowering
from cvxc.conic.features import Features, Method
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.methods.semidefinite.admm import LONGEST_RUN
from cvxc.conic.methods.semidefinite.complement import MatrixCone, Scalars, split_columns
from cvxc.conic.methods.semidefinite.face import Face
from cvxc.conic.methods.semidefinite.inequality import EQUALITY, SCALAR, Form, Inequality
from cvxc.conic.methods.semidefinite.newton_system import NewtonSystem, Piece, each
from cvxc.conic.proposals import Farkas, Point, Proposal, Ray, denoised
from cvxc.conic.refinement import refine_point, refined
from cvxc.conic.run import Run
from cvxc.conic.verify.tolerances import FAR_OUT
from cvxc.linalg.arrays import EPSILON, Floats, how_many, ratio

_USUAL_STEPS, _MOST_STEPS = 17, 100  # Max-cut takes 14 steps, and a truss 25.
_BYTES_OF_COMPLEMENT, _BYTES_OF_CONE = 40, 250  # These are for each entry, with all the copies that are alive at once.
_SMALL = 1000  # With up to so many variables and linear rows, a second opinion after Clarabel's is surely affordable.
_NEAR_ZERO = 1e-4  # An objective under this share of what the data suggest is no measure for the gap.
_SECONDS_A_BYTE = 1e-7  # Clarabel's time goes by the memory of its cliques, as on SDPLIB's control5 and mcp250-1.
_NEARLY, _PATIENCE = 1e-3, 5  # Below this error, so many steps without a gain mean that rounding has taken over.
_RUN_OFF = 1e-10  # A certificate or a ray with a residual of this share is near enough for refinement.
_AMPLY = 0.03  # While the linear systems are easy, a point is offered only at this share of the tolerance.
# To restore A'z = c can cost the gap some thousand times the residual, so that is kept to this share of the error.
_RESIDUAL = 1e-6
_EASY, _MOST_ROUNDS = 4, 60  # These count conjugate gradients. The last step of a control problem may need all.
# The first S and Z are these multiples of the constants and the costs. A larger S leaves x far out in its flat
# directions, where a system's H₂ norm then misses the tolerance.
_FIRST_S, _FIRST_Z = 0.3, 10


def _seconds(features: Features) -> float | None:
    cones = [block for block in features.program.rows.blocks if not block.function.is_polyhedral]
    is_semidefinite = cones and all(isinstance(block.function, Semidefinite) for block in cones)
    if not is_semidefinite or features.program.P is not None or features.has_many_cones:
        return None
    least = _USUAL_STEPS * (2e-3 + 6e-4 * sum(len(block.b) // block.function.dimension for block in cones))
    if features.cone_seconds < 2 * least:  # A closer estimate would cost more than it could gain.
        return least if features.program.columns + how_many(features.program.rows.is_polyhedral) <= _SMALL else None
    form = Form(program := Lowering(features.program).cone_program)
    problem = form.inequality
    size, sides = len(problem.c) + how_many(problem.sides == EQUALITY), [cone.side for cone, _ in problem.matrices]
    gathering = sum(split_columns(cone.side, problem.A[rows])[2] for cone, rows in problem.matrices)
    of_complement = _USUAL_STEPS * (1e-8 * size**2 + 1e-11 * size**3 + gathering)
    seconds = least + of_complement + _USUAL_STEPS * sum(2e-7 * side**2 + 4e-10 * side**3 for side in sides)
    seconds += _USUAL_STEPS * 1e-7 * problem.A.nnz  # Dense data, as of a design, is read many times in each step.
    fits = _BYTES_OF_COMPLEMENT * size**2 + _BYTES_OF_CONE * sum(side**2 for side in sides) < available()
    # A sparse inequality in many variables is left to Clarabel, if that can split it into small cliques.
    is_chordal = 2 * of_complement > seconds and _SECONDS_A_BYTE * decomposed_bytes(program) < of_complement
    return seconds if fits and not is_chordal and (seconds <= LONGEST_RUN or features.has_deadline) else None


def _propose(features: Features, start: Point | None, run: Run) -> Iterator[Proposal]:
    program, lowering = features.program, Lowering(features.program)
    form = Form(lowering.cone_program)
    problem, path = form.inequality, _Path(form.inequality)
    run.log.did("schur", "interior-point steps on the Schur complement")

    def point(x: Floats, z: Floats) -> Point:
        x, z = form.back(x, z)
        # With these states, refinement gives a slack cone a multiplier of zero, where the iterate has one of noise.
        s = np.abs(lowering.cone_program.A @ x + lowering.cone_program.b)
        states = lowering.states(ratio(s, s.max()), ratio(z, np.abs(z).max()))
        return Point(x[: program.columns], lowering.multipliers(x[: program.columns], z), states)

    for x, z in path.iterates(run):
        # A slack may miss its cone by the tolerance, which keeps a variable near that would else run off. A multiplier
        # is charged for that in the gap.
        most = abs(problem.c @ x) / (path.identity @ z) / 2 if form.is_dual else FAR_OUT * np.abs(problem.b).max()
        slacks = problem.A @ x + problem.b
        for face in path.faces:
            x = x + face.step(slacks[face.rows], run.tolerance / 2, float(most))
        yield point(x, path.balanced(z))
        # Where no multiplier is definite, the Newton system's metric takes a small one out of its cone.
        yield from islice(refine_point(program, point(x, z), run), 1)
    if path.error < _NEARLY:
        return
    x, z = form.back(path.x, path.z, 0.0)
    yield from refined(program, Farkas(denoised(lowering.multipliers(None, z))), run)
    yield from refined(program, Ray(denoised(x[: program.columns])), run)


SCHUR_COMPLEMENT = Method(
    "an interior-point method on the Schur complement", _seconds, _propose, outlasts_clarabel=True
)


class _Path:
    """The iterate, with its slacks s. Neither s = Ax + b nor A'z = c need hold before the end."""

    def __init__(self, problem: Inequality) -> None:
        self.faces = [Face(problem, cone, rows) for cone, rows in problem.matrices]
        is_kept = sum((face.direction for face in self.faces), np.zeros(len(problem.c))) == 0
        self.problem = problem = replace(problem, A=problem.A @ sp.diags_array(1.0 * is_kept))
        A, scalars = problem.A, np.flatnonzero(problem.sides == SCALAR)
        # A cone says nothing if a variable without a cost can raise all its eigenvalues.
        binding = (face for face in self.faces if face.null.shape[1] < face.cone.side)
        self.cones: list[Piece] = [MatrixCone(face.cone, A[face.rows], face.rows, face.null) for face in binding]
        self.cones += [Scalars(A[scalars], scalars)] if len(scalars) else []
        self.costs, self.constants = problem.dual_norm(problem.c) or 1.0, float(np.linalg.norm(problem.b)) or 1.0
        self.identity = each(problem, self.cones, lambda cone: cone.identity)
        in_cones = each(problem, self.cones, lambda cone: np.ones_like(cone.identity))
        self.is_binding = (in_cones > 0) | (problem.sides == EQUALITY)
        self.degree = self.identity @ (self.identity / problem.counts)
        norms = np.sqrt((A * A) @ problem.units**2)
        asked = ratio(np.abs(problem.b), norms)[(problem.sides == EQUALITY) & (norms > 0)].max(initial=self.constants)
        self.x: Floats = np.zeros(len(problem.c))
        self.s, self.z = _FIRST_S * asked * self.identity / problem.counts, _FIRST_Z * self.costs * self.identity
        self.error, self.last_length, self.is_easy = np.inf, 0.0, True
        self.last_easy: NewtonSystem | None = None

    def iterates(self, run: Run) -> Iterator[tuple[Floats, Floats]]:
        """The points that may pass, and then the best of the others."""
        best, least, idle = None, np.inf, 0
        with suppress(np.linalg.LinAlgError):
            self._move(self.x, self.s, self.z)
            for _ in range(_MOST_STEPS):
                run.step("Schur complements")
                self._step()
                idle += 1
                if self.error < least:
                    best, least, idle = (self.x, self.z), self.error, 0
                if best and least <= run.tolerance * (_AMPLY if self.is_easy else 1):
                    yield best
                    best = None
                if (least < _NEARLY and idle >= _PATIENCE) or least < EPSILON / _RESIDUAL or self._has_run_off():
                    break
        if best and least < _NEARLY:
            yield best

    def balanced(self, z: Floats) -> Floats:
        """A'z = c is restored by the last Newton system that was still accurate, whose metric suits z's cone."""
        if self.last_easy is None:
            return z
        unmet = self.problem.A.T @ z - self.problem.c
        return z + self.last_easy.direction(0 * z, 0 * z, unmet, EPSILON * self.costs, _EASY).z

    def _has_run_off(self) -> bool:
        """Whether z is nearly a certificate of infeasibility, or x nearly a ray."""
        c, b = self.problem.c, self.problem.b
        is_certificate = self.problem.dual_norm(self.dual + c) * self.constants < -_RUN_OFF * (b @ self.z)
        is_ray = np.linalg.norm(self.primal - b) * self.costs < -_RUN_OFF * (c @ self.x)
        return bool(is_certificate or is_ray or not np.isfinite(self.error))

    def _move(self, x: Floats, s: Floats, z: Floats) -> None:
        self.cones = [copy(cone) for cone in self.cones]  # An earlier Newton system keeps its own.
        for cone in self.cones:
            cone.move_to(s[cone.rows], z[cone.rows])
        (c, A, b), self.x, self.s, self.z = (self.problem.c, self.problem.A, self.problem.b), x, s, z
        self.primal, self.dual = (A @ x + b - s) * self.is_binding, A.T @ z - c
        # Once the slacks are right but for rounding, each step is spared a product.
        self.primal *= np.linalg.norm(self.primal) > 10 * EPSILON * np.linalg.norm(s)
        gap = s @ z + abs(self.dual @ x) + abs(self.primal @ z)
        size = max(abs(c @ x), abs(b @ z), _NEAR_ZERO * self.costs * self.constants / self.degree)
        residuals = np.linalg.norm(self.primal) / self.constants, self.problem.dual_norm(self.dual) / self.costs
        self.error = float(max(gap / size, *residuals))

    def _step(self) -> None:
        x, s, z, newton = self.x, self.s, self.z, NewtonSystem(self.problem, self.cones)
        enough = _RESIDUAL * min(self.error, 1) * self.costs
        affine = -z * (self.problem.sides != EQUALITY) - (newton.product(self.primal) if self.primal.any() else 0)
        _, ds, dz, _ = newton.direction(self.primal, affine, self.dual, enough, 1 if self.is_easy else _MOST_ROUNDS)
        primal, dual = self._lengths(ds, dz, 1)
        # This is Mehrotra's rule, with more centring after a short predictor, as Toh, Todd and Tütüncü propose.
        left = np.clip((s + primal * ds) @ (z + dual * dz) / (s @ z), 0, 1)
        mu = left ** max(1, 3 * min(primal, dual) ** 2) * (s @ z) / self.degree
        corrector = each(self.problem, self.cones, lambda k: mu * k.inverse - k.product(ds[k.rows], dz[k.rows]))
        dx, ds, dz, rounds = newton.direction(self.primal, affine + corrector, self.dual, enough, _MOST_ROUNDS)
        self.is_easy = rounds <= _EASY
        if self.is_easy:
            self.last_easy = newton
        else:
            dz = self.balanced(z + dz) - z
        primal, dual = self._lengths(ds, dz, 0.9 + 0.09 * self.last_length)  # After a short step, stay further inside.
        for share in (1, 0.8, 0.5, 0.1):  # The Lanczos method may have missed the least eigenvalue.
            with suppress(np.linalg.LinAlgError):
                self.last_length = share * min(primal, dual)
                return self._move(x + share * primal * dx, s + share * primal * ds, z + share * dual * dz)
        raise np.linalg.LinAlgError("no step stays inside the cones")

    def _lengths(self, ds: Floats, dz: Floats, share: float) -> Floats:
        rooms = np.reshape([cone.rooms(ds[cone.rows], dz[cone.rows]) for cone in self.cones], (-1, 2))
        lengths: Floats = (share * rooms).min(axis=0, initial=1)
        return lengths
