"""KKT refinement removes the linear residuals of a proposal, by the least change in it, down to rounding.

An interior point meets its equations to nine digits, and the verifier wants them all. One KKT solve gives the rest.
Active rows are equalities in it. Every other row has a proximal weight, which is the size of its multiplier over the
size of its value. So both move by a like share of themselves, and stay inside their cones.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxc.conic.features import QUICK, mixed_entries
from cvxc.conic.functions.cones import ZERO
from cvxc.conic.functions.hessian import Factored, Hessian
from cvxc.conic.functions.protocol import ABOVE, ACTIVE, BELOW, WORKING
from cvxc.conic.functions.terms import SQUARED, Quadratic
from cvxc.conic.kkt.augmented import augmented_system
from cvxc.conic.kkt.restriction import Restriction, on_bounds
from cvxc.conic.kkt.system import Corrected, solve_kkt
from cvxc.conic.program import Block, Program, Rows
from cvxc.conic.proposals import Farkas, Feasibility, Point, Proposal, Ray, without_noise
from cvxc.conic.run import Run
from cvxc.conic.verify.residuals import complementarity, row_rounding, row_sizes
from cvxc.conic.verify.tolerances import ROUNDING
from cvxc.linalg.arrays import Floats, Mask, how_many, ratio
from cvxc.linalg.matrix import Matrix

# A round may push a few nearly degenerate rows over their kinks, and the next one holds those. Entropic transport with
# marginals down to 1e-22 needs the most.
_ROUNDS = 12
_FEW = 20  # While more rows than this are wrong, a round must halve their number, or the guess was too poor.
_SHRINKING = 1e-3  # A variable that would leave its domain goes to this share of its distance from the edge.
# A wrong active set makes the system inconsistent, and its solution grows by the regularisation's inverse.
_DIVERGED = 1e3
_CANCELLED = 1e-6  # An entry of which a correction leaves less than this share was nothing but error.
_ROUGH = 1e-5  # Clarabel's certificates and rays are this good when they are real, so a worse one is not worth a solve.


def refined(program: Program, proposal: Proposal, run: Run) -> Iterator[Proposal]:
    """The proposal, and then better versions of it, which are worked out only if they are asked for."""
    yield proposal
    if isinstance(proposal, Point):
        yield from refine_point(program, proposal, run)
    elif isinstance(proposal, Farkas):
        yield from (Farkas([y]) for rough in proposal.versions for y in _refine_farkas(program, rough, run))
    else:
        yield from (Ray([d]) for rough in proposal.versions for d in refine_ray(program, rough, run))


def finish(program: Program, proposal: Proposal, run: Run) -> Iterator[Proposal]:
    """The result of an exact method: with zeros for its noise, as it is, and then refined."""
    if isinstance(proposal, Point) and (cleaned := without_noise(program, proposal, in_multipliers=False)):
        yield cleaned
    yield from refined(program, proposal, run)
    if isinstance(proposal, Ray) and proposal.reached:
        yield from finish(program, proposal.reached, run)


def refine_point(program: Program, point: Point, run: Run, targets: Floats | None = None) -> Iterator[Point]:
    """`targets` are values inside the cones, near the rows' own, to which the proximal terms pull."""
    rows, (x, y, states, _), (low, high) = program.rows, point, program.rows.slopes
    residuals = rows.at(x)
    y = np.where(rows.is_smooth, complementarity(rows, residuals, y).y, y) if rows.is_smooth.any() else y
    targets, before = residuals if targets is None else targets, np.inf
    for _ in range(_ROUNDS):
        targets = np.where(states == ACTIVE, 0, np.where(targets == 0, 0, rows.interior(targets)))
        edges = np.where(rows.is_polyhedral, np.where(targets > 0, high, low), 0)
        is_broken = rows.is_polyhedral & (states != BELOW) & (states != ABOVE) & np.isinf(edges)
        targets[is_broken] = edges[is_broken] = 0
        y = np.where(states == BELOW, low, np.where(states == ABOVE, np.where(rows.is_conic, 0, high), y))
        values, multipliers = rows.scales(targets), rows.scales(y - edges, dual=True)
        is_fixed = ~rows.is_smooth & (states != BELOW) & (states != ABOVE) & (values == 0)
        proximal = np.where(~is_fixed & ~rows.is_smooth & (states == WORKING), ratio(multipliers, values), 0)
        curved = iter(rows.derivatives(targets)[1])
        metrics = [
            _as_metric(next(curved), block) if block.function.is_smooth else Hessian(proximal[part])
            for block, part in rows.parts
        ]
        if (found := corrected(program, Point.of(x, y), residuals - targets, is_fixed, metrics, run)) is None:
            return
        if any(
            np.abs(new).max(initial=0) > _DIVERGED * np.abs(old).max(initial=0) > 0
            for new, old in ((found.x, x), (found.y, y))
        ):
            return
        x, y = on_bounds(rows, _inside_domains(rows, found.x, targets), is_fixed), found.y
        states = np.where(is_fixed & rows.is_polyhedral, ACTIVE, states).astype(np.int8)
        yield Point(x, y, states, point.converged)
        targets = residuals = rows.at(x)
        sizes = row_sizes(rows, x)
        noise = row_rounding(rows, sizes) + ROUNDING * rows.norms * _smallest_unit(rows, x) * ~rows.has_constant
        wrong = rows.violations(residuals, noise / ROUNDING) * ~rows.is_conic
        has_crossed = np.where(states == WORKING, np.isinf(np.where(residuals > 0, high, low)), states * residuals < 0)
        released = np.where(y > high, ABOVE, np.where(y < low, BELOW, states))
        moved = np.where(has_crossed & (np.abs(residuals) > noise), ACTIVE, released)
        states = np.where(rows.is_polyhedral, moved, np.where(_has_lost_its_price(rows, y), ABOVE, states)).astype(
            np.int8
        )
        if (left := how_many(wrong > ROUNDING) + how_many(rows.is_polyhedral & (y != y.clip(low, high)))) >= before:
            return
        before = max(left / 2, min(left, _FEW))


def _has_lost_its_price(rows: Rows, y: Floats) -> Mask:
    """The cones whose heads have no multiplier left. They are slack, as is a norm under a bound that it is far from."""
    is_slack = np.zeros(len(y), bool)
    for cone, block, part in rows.domains():
        if block.function.is_indicator and not cone.is_polyhedral:
            is_slack[part] = np.repeat(
                (cone.groups(y[part])[:, cone.never_negative()] >= 0).all(axis=1), cone.dimension
            )
    return is_slack


def _as_metric(hessian: Hessian, block: Block) -> Hessian:
    """Any metric restores the equations. The Hessian itself leaves the least gap, but may fill a large matrix in."""
    fills_in = isinstance(hessian, Factored) and mixed_entries(block) > 2 * max(block.A.entries, QUICK**2)
    return Hessian(hessian.diagonal) if fills_in else hessian


def _smallest_unit(rows: Rows, x: Floats) -> float:
    """The least that a constant asks of a variable. What rounding leaves of that is noise, which moves no row."""
    if rows.is_conic.any():
        return 0.0
    return float(ratio(np.abs(rows.b), rows.norms)[rows.has_constant].min(initial=np.abs(x).max(initial=0)))


def _inside_domains(rows: Rows, x: Floats, before: Floats) -> Floats:
    for function, block, part in rows.smooth_terms():
        if function.positive_domain:
            (columns, values), least = block.A.singletons, _SHRINKING * before[part]
            leaving = np.flatnonzero((columns >= 0) & (block.A @ x + block.b <= 0))
            x[columns[leaving]] = (least - block.b)[leaving] / values[leaving]
    return x


def _refine_farkas(program: Program, y: Floats, run: Run) -> Iterator[Floats]:
    feasibility = Feasibility(program)
    constraints, nothing = feasibility.program, np.zeros(len(feasibility.kept))
    rows = constraints.rows
    y, scales, *_ = complementarity(rows, nothing, y[feasibility.kept])
    if not rows.b @ y > 0 or (np.abs(rows.adjoint(y)) > _ROUGH * rows.adjoint_magnitude(scales)).any():
        return
    y, scales = y / scales.max(), scales / scales.max()
    metrics = [Hessian(scales[part] ** 2) for _, part in rows.parts]
    start = Point.of(np.zeros(program.columns), y)
    if found := corrected(constraints, start, nothing, nothing != 0, metrics, run):
        yield feasibility.dual(found.y, 0.0)


def refine_ray(program: Program, direction: Floats, run: Run, level: Floats | None = None) -> Iterator[Floats]:
    """The rows that barely change along it are made not to change at all, and so are P's and the `level` cost."""
    count = program.columns
    held = [Matrix.of(one) for one in (program.P, None if level is None else level[None, :]) if one is not None]
    entries = Block(SQUARED, Matrix.selection(np.arange(count), 0, count, count), np.zeros(count), np.ones(count))
    rows = Rows(
        [*program.rows.blocks, *(Block.constraint(ZERO, A, np.zeros(A.shape[0])) for A in held), entries], count
    )
    changes, lengths = rows @ direction, np.abs(direction)
    is_entry, is_steep = np.arange(len(rows)) >= len(rows) - count, np.isinf(np.where(changes > 0, *rows.slopes[::-1]))
    is_steep &= rows.each(lambda block: block.function.dimension == 1, bool)  # A matrix need only stay in its cone.
    # The second sizes are for rows that hold only noise, and for a ray on a curved cone, which has fewer digits.
    for sizes in (rows.magnitude(lengths), 10 * rows.norms * lengths.max(initial=0)):
        is_fixed = np.abs(changes) <= _ROUGH * sizes
        bends = (rows.is_smooth & is_steep & ~is_entry & ~is_fixed).any()
        if not direction.any() or bends or rows.violations(changes, sizes).max() > _ROUGH:
            continue
        proximal = ratio(1.0 * (~is_fixed & (rows.is_conic | is_entry)), rows.scales(changes)) ** 2
        metrics, start = [Hessian(proximal[part]) for _, part in rows.parts], Point.of(direction, np.zeros(len(rows)))
        if found := corrected(Program(np.zeros(count), rows), start, changes * is_fixed, is_fixed, metrics, run):
            yield found.x


def corrected(
    program: Program, point: Point, misses: Floats, is_fixed: Mask, metrics: Sequence[Hessian], run: Run
) -> Point | None:
    """The point after a step that restores stationarity and takes away the `misses`: wholly in the fixed rows."""
    rows, count = program.rows, program.columns

    def forces(changes: Floats) -> Floats:
        return np.concatenate([np.empty(0), *(H @ changes[at] for H, (_, at) in zip(metrics, rows.parts, strict=True))])

    if all(H.dimension == 1 for H in metrics) and (
        found := _by_one_system(program, point, misses, is_fixed, metrics, run)
    ):
        return found
    pulls = forces(misses)
    equalities, squares = [], []
    for H, (block, part) in zip(metrics, rows.parts, strict=True):
        if len(fixed := np.flatnonzero(is_fixed[part])):
            equalities.append(Block.constraint(ZERO, block.take(fixed).A, misses[part][fixed]))
        if H.dimension > 1:
            squares.append(Block(Quadratic(H), block.A, np.zeros(len(block.b)), np.ones(len(block.b))))
        elif H.curvatures.any():  # A few rows of no weight cost less than a copy of the others.
            A, weights = (block.A, H.curvatures) if 2 * how_many(H.curvatures) > len(block.b) else H.squares(block.A)
            squares.append(Block(SQUARED, A, np.zeros(len(weights)), weights / 2))
    model = Program.of(program.gradient(point.x) + rows.adjoint(point.y + pulls), equalities + squares, program.P)
    restriction = Restriction(model, np.where(model.rows.is_equality, ACTIVE, WORKING))
    start = restriction.presolve(Point.of(np.zeros(count), np.zeros(len(model.rows))))
    sizes = Point.of(point.x, np.concatenate([point.y[is_fixed], np.zeros(len(model.rows) - is_fixed.sum())]))
    columns = np.abs(program.c) + rows.adjoint_magnitude(np.abs(point.y))
    about = Corrected(restriction.presolve(sizes), columns[restriction.free], not rows.is_conic.any())
    if (step := solve_kkt(restriction.program, start, run, about)) is None:
        return None
    step = restriction.point(step)
    dy = pulls + forces(rows @ step.x)
    dy[is_fixed] = step.y[model.rows.is_equality]
    return Point.of(_plus(point.x, step.x), _plus(point.y, dy))


def _by_one_system(
    program: Program, point: Point, misses: Floats, is_fixed: Mask, metrics: Sequence[Hessian], run: Run
) -> Point | None:
    """The same correction, far quicker, unless the program is large or the equations are nearly singular."""
    if (system := augmented_system(program, run)) is None:
        return None
    curvatures, count = np.concatenate([np.empty(0), *(H.curvatures for H in metrics)]), program.columns
    run.step("linear systems")
    system.prepare(program.P, curvatures)
    if not system.factor(np.where(is_fixed, 0, 1 / curvatures)):
        return None
    gradient = replace(program, c=program.gradient(point.x) + program.rows.adjoint(point.y), centre=None).gradient
    first = system.step(gradient, misses, np.zeros(count + len(misses)))
    step = system.converge(gradient, misses, first, first, np.concatenate([point.x, point.y]))
    if step is None:
        return None
    for block, part in program.rows.parts:  # These must hold exactly, since noise in a ray's zeros leaves the set.
        if is_fixed[part].any():
            columns, values = block.A.singletons
            is_bound = is_fixed[part] & (columns >= 0)
            step[columns[is_bound]] = -misses[part][is_bound] / values[is_bound]
    return Point.of(_plus(point.x, step[:count]), _plus(point.y, step[count:]))


def _plus(vector: Floats, step: Floats) -> Floats:
    total = vector + step
    return np.where(np.abs(total) > _CANCELLED * np.abs(step), total, 0.0)
