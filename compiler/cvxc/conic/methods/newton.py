"""Newton's method for the smooth terms. Each step is a quadratic program that keeps all other terms and constraints."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.conic.presolve.compress import QuadraticModel
from cvxc.conic.program import OPEN, Block, Candidate, Program, Smooth
from cvxc.conic.run import Run
from cvxc.conic.verify.certificates import never_levels_off
from cvxc.linalg.arrays import EPSILON, TINY, Array

StepSolver = Callable[[Program, Candidate], Candidate | None]
_CONVERGED = 1e-10  # the share of each multiplier by which the model may miss it
_GOLDEN = 0.6180339887498949
_PATIENCE = 20  # steps between looks for a direction in which the objective falls for ever
_LEAST_DAMPING = 1e-3
_REFINED_COLUMNS = 500


def newton(
    program: Program,
    start: Candidate,
    solve: StepSolver,
    run: Run,
    *,
    steps: int,
    damping: float = 0.0,
    rough: float = 0.0,
) -> Candidate | None:
    """`damping` adds curvature where a penalty is flat, until full steps succeed. With `rough`, it stops once a step
    gains less than that share of the objective.
    """
    if not program.smooth.any():
        return solve(program, start)
    stepper = _Stepper(program, solve)
    if stepper.model.is_exact:
        return stepper.of_squares(start, run)
    return stepper.iterate(start, run, steps, damping, rough)


class _Stepper:
    def __init__(self, program: Program, solve: StepSolver) -> None:
        self.program, self.solve, self.model = program, solve, QuadraticModel(program)
        self.rest = np.flatnonzero(~program.smooth)

    def step(self, at: Candidate, slopes: Array, curvatures: Array) -> tuple[Candidate, Array] | None:
        """The model's solution, with the multipliers that it predicts, and the change in the rows."""
        quadratic, rest = self.model.at(at.x, slopes, curvatures), self.rest
        y, states = np.zeros(quadratic.rows), np.full(quadratic.rows, OPEN, np.int8)
        y[: len(rest)], states[: len(rest)] = at.y[rest], at.states[rest]
        if (found := self.solve(quadratic, Candidate(at.x, y, states))) is None:
            return None
        change = self.program.apply(found.x - at.x)
        y, states = slopes + curvatures * change, at.states.copy()
        y[rest], states[rest] = found.y[: len(rest)], found.states[: len(rest)]
        return found._replace(y=y, states=states), change

    def is_by_cone_solver(self, candidate: Candidate) -> bool:
        return OPEN in candidate.states[self.rest]

    def of_squares(self, at: Candidate, run: Run) -> Candidate | None:
        """One step is exact. A second wins back the digits that a Gram matrix loses, unless the system is large."""
        for _ in range(2):
            run.step("compressions")
            if (found := self.step(at, *self.program.derivatives(self.program.residuals(at.x)))) is None:
                return None
            at, is_small = found[0], self.program.columns <= _REFINED_COLUMNS
            if not (self.model.compressed and is_small and at.settled) or self.is_by_cone_solver(at):
                break
        return at

    def iterate(self, at: Candidate, run: Run, steps: int, damping: float, rough: float) -> Candidate | None:
        program, direction = self.program, at.x
        widths = program.by_row(lambda block: block.function.width if isinstance(block.function, Smooth) else 0)
        can_damp, damping = bool(widths.any()), damping * bool(widths.any())
        residuals, sample = program.residuals(at.x), program.by_row(_sample_weights)
        # Outside a domain the model is taken `about` a point inside it, which meets the residuals after a full step.
        about = np.where(program.has_domain & (residuals <= 0), np.abs(residuals) + (residuals == 0), residuals)
        is_feasible = (about == residuals).all() and _is_feasible(program, at.x, residuals)
        value = program.objective(at.x, residuals) if is_feasible else np.inf
        slopes, curvatures = program.derivatives(about)
        for count in range(1, steps + 1):
            if count % _PATIENCE == 0 and never_levels_off(program, at.x):
                break
            run.step("Newton steps")
            if damping:
                lacking = (damping * _secants(program, about, slopes, widths) - curvatures).clip(min=0)
                curvatures = curvatures + sample * lacking
            found = self.step(at, slopes if is_feasible else slopes + curvatures * (residuals - about), curvatures)
            if found is None:
                if damping >= 1 or not can_damp:
                    return None
                damping = 1.0
                continue
            (proposal, change), before = found, value
            direction, closing = proposal.x - at.x, residuals + change - about
            length, value = _search(program, at.x, direction, about, closing, before if is_feasible else np.inf)
            if not length:
                return None if damping else proposal
            at = proposal if length == 1 else proposal._replace(x=at.x + length * direction)
            about, residuals = about + length * closing, residuals + length * change
            slopes, curvatures = program.derivatives(about)
            gain = (before - value) / max(abs(value), TINY) if is_feasible else np.inf
            if length == 1 and self.has_converged(at, gain, about, slopes, curvatures):
                return at
            if rough and gain < rough * length:
                return at._replace(settled=False)
            is_feasible |= length == 1
            if length == 1:
                damping = damping / 30 if damping >= 30 * _LEAST_DAMPING or not curvatures.any() else 0.0
            elif length < 0.2 and can_damp:
                damping = max(10 * damping, _LEAST_DAMPING)
        return at._replace(settled=False, escapes=(at.x, direction))

    def has_converged(self, at: Candidate, gain: float, residuals: Array, slopes: Array, curvatures: Array) -> bool:
        if gain < 1e-10 and self.is_by_cone_solver(at):
            return True
        rounding = 10 * EPSILON * curvatures * (np.abs(residuals) + np.abs(self.program.b))
        return bool((np.abs(at.y - slopes) <= _CONVERGED * np.abs(slopes) + rounding)[self.program.smooth].all())


def _secants(program: Program, residuals: Array, slopes: Array, widths: Array) -> Array:
    """The curvatures of reweighted least squares, whose parabolas lie above penalties that flatten out."""
    steepness = np.where(program.keeps_falling, np.abs(slopes), (program.slopes[1] - program.slopes[0]) / 2)
    return np.where(widths > 0, steepness / (np.abs(residuals) + widths), 0)


def _sample_weights(block: Block) -> Array | float:
    """Damping need not be exact, so in a very tall block without rare features a sample of rows stands for all."""
    rows, wanted = len(block.b), max(2000, 50 * len(block.A.columns))
    if rows < 2 * wanted or block.A.sparse is not None or not block.A.dense[:: rows // 100].all():
        return 1.0
    return (np.arange(rows) * _GOLDEN % 1 < wanted / rows) * (rows / wanted)  # spread evenly, but with no period


def _is_feasible(program: Program, x: Array, residuals: Array) -> bool:
    cones = list(program.cones())
    sizes = np.abs(program.b) + (program.magnitude(np.abs(x)) if cones and x.any() else 0)
    return all(
        cone.violation(residuals[rows].reshape(-1, cone.width), sizes[rows].reshape(-1, cone.width)).max() < 1e-9
        for cone, rows in cones
    )


def _search(
    program: Program, x: Array, direction: Array, residuals: Array, change: Array, value: float
) -> tuple[float, float]:
    """A step length that stays inside the domains and does not raise the objective, and the objective there."""
    falling = program.has_domain & (residuals + change <= 0)
    length = 0.9 * float((residuals[falling] / -change[falling]).min()) if falling.any() else 1.0
    for _ in range(40):
        reached = program.objective(x + length * direction, residuals + length * change)
        if np.isfinite(reached) and reached <= value + 1e-14 * abs(value):
            return length, reached
        length /= 2
    return 0.0, value
