"""The optimiser: a few small programs in place of one large one. It only proposes; `verify` judges the whole."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from cvxc.conic.methods.polish import without_noise
from cvxc.conic.methods.subproblem import Infeasible, Unbounded, origin, solve_subproblem, suits_newton
from cvxc.conic.methods.working_set import by_working_sets
from cvxc.conic.presolve.compress import compressed_cone
from cvxc.conic.presolve.eliminate import eliminated
from cvxc.conic.program import OPEN, Candidate, Program
from cvxc.conic.run import Run

_MOST_TRANSFORMS = 8


def optimised(program: Program, run: Run) -> Iterator[Candidate]:
    """Nothing, if the program has no structure to use or a method stalls."""
    with suppress(Unbounded):
        if found := _solve(program, run, 0):
            yield from without_noise(program, found, 1e-12)


def _solve(program: Program, run: Run, depth: int) -> Candidate | None:
    if depth < _MOST_TRANSFORMS and (transformed := eliminated(program) or compressed_cone(program)):
        run.methods[f"transform {depth}"] = transformed.what
        try:
            found = _solve(transformed.program, run, depth + 1)
        except Infeasible as claim:
            nowhere = np.zeros(transformed.program.columns)
            raise Infeasible([transformed.back(nowhere, y, 0.0)[1] for y in claim.certificates]) from None
        return found and Candidate(*transformed.back(found.x, found.y, 1.0), np.full(program.rows, OPEN))
    if found := by_working_sets(program, run):
        return found
    is_linear_system = program.P is not None and program.equalities.all()
    if depth or is_linear_system or suits_newton(program):
        return solve_subproblem(program, origin(program), run)
    return None
