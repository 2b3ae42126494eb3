"""The small programs that the optimiser makes, each solved by the cheapest means that works."""

from __future__ import annotations

import numpy as np

from cvxc.conic.backend.attempts import ATTEMPTS, Attempt, direct
from cvxc.conic.kkt.restriction import states_at
from cvxc.conic.methods.active_set import pivot
from cvxc.conic.methods.newton import newton
from cvxc.conic.methods.polish import polished
from cvxc.conic.presolve.compress import is_compressible
from cvxc.conic.program import Candidate, Program
from cvxc.conic.run import Run
from cvxc.conic.verify.optimality import verify
from cvxc.linalg.arrays import Array, how_many, is_sparse

_SMALL = 300  # columns and rows of a system that is quick to factor
_NEWTON_STEPS, _TINY_NEWTON_STEPS = 80, 800  # down a steep or a very flat function, each step gains only a factor
_PIVOTS = 12
_SECOND_TRIES = (Attempt("none", {"static_regularization_constant": 1e-7}), ATTEMPTS[1])
_ROUGH = Attempt(
    "data", {"iterative_refinement_enable": False, **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-4)}
)


class Infeasible(Exception):
    """The solver's claim, with multipliers that may prove it."""

    def __init__(self, certificates: list[Array]) -> None:
        self.certificates = certificates


class Unbounded(Exception):
    """The solver's claim about a program that may only be a model of the user's, so it proves nothing."""


def origin(program: Program) -> Candidate:
    return Candidate(np.zeros(program.columns), np.zeros(program.rows), states_at(program, program.b))


def suits_newton(program: Program) -> bool:
    """Whether its smooth terms become a quadratic that is much easier than they are."""
    terms = [block for _, block, _ in program.smooth_terms()]
    if any(block.is_curved_cone for block in program.blocks):  # then each step costs a cone program
        return any(
            len(block.b) >= max(200, 4 * len(block.A.used_columns)) and is_compressible(block.A) for block in terms
        )
    coupling = how_many(program.kinked & (program.bounds[0] < 0))
    if program.columns + coupling <= _SMALL or not (program.kinked & ~program.equalities).any():
        return bool(terms)
    return any(is_compressible(block.A) and len(block.b) > coupling for block in terms)


def solve_subproblem(
    program: Program, start: Candidate, run: Run, *, polish: bool = True, rough: float = 0.0
) -> Candidate | None:
    """`rough` lets Newton's method stop early. Without `polish`, a cone program is solved only roughly."""

    def step(model: Program, guess: Candidate) -> Candidate | None:
        if _suits_pivoting(model):
            found = pivot(model, guess, run, _PIVOTS if run.counts["stalled pivots"] < 2 else 3)
            if found and found.settled:
                return found
            run.counts["stalled pivots"] += 1
        try:
            return _by_clarabel(model, run, polish)
        except Unbounded:
            if model is program or not any(function.width for function, _, _ in program.smooth_terms()):
                raise
            return None  # a flat model says nothing of the function, so Newton's method damps it

    if not suits_newton(program):
        return _by_clarabel(program, run, polish) if program.smooth.any() else step(program, start)
    try:
        found = newton(
            program,
            start,
            step,
            run,
            steps=_NEWTON_STEPS if program.entries > _SMALL else _TINY_NEWTON_STEPS,
            damping=1.0,
            rough=rough,
        )
    except Infeasible as claim:  # the model's first rows are the program's rows that are not smooth
        rest = np.flatnonzero(~program.smooth)
        raise Infeasible([np.bincount(rest, y[: len(rest)], program.rows) for y in claim.certificates]) from None
    if run.counts["Newton steps"]:
        run.methods["newton"] = "Newton steps for the smooth terms"
    if tall := [len(block.b) for _, block, _ in program.smooth_terms() if len(block.b) > 2 * len(block.A.used_columns)]:
        run.methods.setdefault("compress", f"compressed {sum(tall):,} rows of smooth terms to a quadratic")
    return found


def _suits_pivoting(program: Program) -> bool:
    """From a poor guess, pivoting needs curvature, and linear systems that are far cheaper than a cone program."""
    if not (program.kinked | program.smooth).all():
        return False
    choices = program.kinked & ~program.equalities
    coupling = how_many(choices & (program.bounds[0] < 0))
    is_curved = bool(program.smooth.any() or (program.P is not None and program.P.diagonal().all()))
    is_dense = program.columns <= 500 or (program.P is not None and not is_sparse(program.P))
    most_coupling = program.columns // 2 if is_dense else 0
    return not choices.any() or not program.columns or (is_curved and coupling <= most_coupling)


def _by_clarabel(program: Program, run: Run, polish: bool) -> Candidate | None:
    outcome, best = None, None
    polish = polish or not any(program.curved_cones())  # which costs little without them
    for attempt in (ATTEMPTS[0] if polish else _ROUGH, *_SECOND_TRIES):
        if (outcome := direct(program, run, attempt, outcome)) is None:
            return None
        if outcome.claims_infeasible:
            raise Infeasible(list(outcome.certificates()))
        if outcome.claims_unbounded:
            raise Unbounded
        best = outcome.candidate()
        if "Solved" not in outcome.result.status:
            continue
        if not polish:
            return best._replace(settled=False)
        for candidate in polished(program, best, run):
            if verify(program, candidate, run.tolerance).is_optimal:
                return candidate._replace(settled=True)
    return best
