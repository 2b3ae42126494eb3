"""Newton's method for the smooth terms. Each step is a quadratic program that keeps all other terms and constraints."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.arrays import EPSILON, TINY, Array
from cvxc.conic.compress import QuadraticModel
from cvxc.conic.program import OPEN, Candidate, Program
from cvxc.conic.run import Run

StepSolver = Callable[[Program, Candidate], Candidate | None]
_CONVERGED = 1e-10  # the share of each multiplier by which the model may miss it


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
    model, rest = QuadraticModel(program), np.flatnonzero(~program.smooth)
    widths = program.by_row(lambda block: getattr(block.function, "width", 0.0))
    x, y, states = start.x, start.y, start.states
    residuals = program.residuals(x)
    # Outside a domain, the model is taken at a point inside it, which meets the true residuals after a full step.
    about = np.where(program.has_domain & (residuals <= 0), np.abs(residuals) + (residuals == 0), residuals)
    is_feasible = not model.is_exact and (about == residuals).all() and _is_feasible(program, x, residuals)
    slopes, curvatures = program.derivatives(about)
    damping, value = damping * bool(widths.any()), program.objective(x, residuals) if is_feasible else np.inf
    for count in range(steps):
        run.step("compressions" if model.is_exact else "Newton steps")
        if damping:
            curvatures = np.maximum(
                curvatures, damping * np.abs(slopes) / (np.abs(about) + widths + TINY) * (widths > 0)
            )
        pulled = slopes if is_feasible or model.is_exact else slopes + curvatures * (residuals - about)
        quadratic = model.at(x, pulled, curvatures)
        extra = quadratic.rows - len(rest)
        step = solve(
            quadratic,
            Candidate(x, np.append(y[rest], np.zeros(extra)), np.append(states[rest], np.full(extra, OPEN, np.int8))),
        )
        if step is None:
            return None
        direction = step.x - x
        change = program.apply(direction)
        y, states = pulled + curvatures * change, states.copy()
        y[rest], states[rest] = step.y[: len(rest)], step.states[: len(rest)]
        proposal = step._replace(y=y, states=states)
        if model.is_exact:  # a second step refines the first, which is worth its cost unless the system is large
            if count or not model.compressed or program.columns > 500 or not step.settled or OPEN in states[rest]:
                return proposal
            x, residuals = step.x, program.residuals(step.x)
            slopes = program.derivatives(residuals)[0]
            continue
        before = value
        length, value = _search(
            program, x, direction, about, residuals + change - about, value if is_feasible else np.inf
        )
        if not length:
            return proposal if not damping else None
        x = step.x if length == 1 else x + length * direction
        about, residuals = about + length * (residuals + change - about), residuals + length * change
        is_feasible |= length == 1
        slopes, curvatures = program.derivatives(about)
        if length == 1:
            missed = (
                np.abs(y - slopes)
                - _CONVERGED * np.abs(slopes)
                - 10 * EPSILON * curvatures * (np.abs(about) + np.abs(program.b))
            )
            gain = (before - value) / max(abs(value), TINY)
            if (missed[program.smooth] <= 0).all() or (rough and gain < rough) or (OPEN in states[rest] and gain < 1e-10):
                return proposal
        damping = (
            (0.0 if damping < 1e-3 and curvatures.any() else damping / 10)
            if length == 1
            else damping
            if length > 0.2
            else max(10 * damping, 1e-3) * bool(widths.any())
        )
    return proposal._replace(x=x, settled=False, escapes=(x, direction))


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
