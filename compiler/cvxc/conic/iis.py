"""A deletion filter finds an irreducible infeasible subsystem: a minimal set of contradictory constraints."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxc.conic.answer import Status
from cvxc.conic.functions.cones import NONNEGATIVE, ZERO
from cvxc.conic.program import Block, Program
from cvxc.conic.proposals import Feasibility
from cvxc.conic.run import Run
from cvxc.conic.solve import solve
from cvxc.linalg.arrays import Floats, Ints, Mask, Sparse
from cvxc.linalg.matrix import Matrix

ALWAYS = -1  # The rows of this group are never left out.


class Subsystem(NamedTuple):
    groups: list[int]
    minimal: bool


def irreducible_subsystem(program: Program, certificate: Floats, groups: Ints, run: Run) -> Subsystem:
    """`groups` numbers the rows that stand or fall together. What is returned is proved infeasible, always.

    Runs of groups are left out in turn, with ever shorter runs. Each new proof also drops the groups it does not use.
    """
    feasibility = Feasibility(program)
    whole, groups = feasibility.program, groups[feasibility.kept]
    undecided, needed, minimal = _support(groups, certificate[feasibility.kept]), list[int](), True
    entries = sp.vstack([block.A.explicit().to_sparse() for block in whole.rows.blocks]).T
    signs = [(entries > 0).astype(float), (entries < 0).astype(float)]
    length = max(1, len(undecided) // 2)
    while undecided:
        length = min(length, len(undecided))
        kept = _binding(whole, signs, np.isin(groups, [ALWAYS, *needed, *undecided[length:]]))
        answer = solve(_only(whole, kept), run, optimize=False)
        if answer.certificate is not None:
            used = set(_support(groups[kept], answer.certificate))
            undecided, length = [group for group in undecided[length:] if group in used], 2 * length
        elif answer.status is Status.STOPPED:
            return Subsystem(sorted([*needed, *undecided]), False)
        elif length > 1:
            length //= 2
        else:
            needed.append(undecided.pop(0))
            minimal &= answer.status is Status.OPTIMAL
    return Subsystem(sorted(needed), minimal)


def least_loosening(program: Program, kept: Mask, loosened: Mask, run: Run) -> float | None:
    """The least amount by which the `loosened` linear rows must all give way, for the `kept` ones to be feasible."""
    feasibility = Feasibility(program)
    part, amounts = (
        _only(feasibility.program, kept[feasibility.kept]),
        1.0 * loosened[feasibility.kept][kept[feasibility.kept]],
    )
    blocks = []
    for block, rows in part.rows.parts:
        A, gives = block.A.explicit().to_sparse(), amounts[rows]
        if block.function is ZERO and gives.any():
            blocks += [
                Block.constraint(
                    NONNEGATIVE, Matrix.of(sp.hstack([way * A, gives[:, None]], format="csr")), way * block.b
                ).take(np.flatnonzero(gives))
                for way in (1, -1)
            ]
            blocks += [
                Block.constraint(ZERO, block.A.explicit().widened(part.columns + 1), block.b).take(
                    np.flatnonzero(gives == 0)
                )
            ]
        else:
            blocks.append(replace(block, A=Matrix.of(sp.hstack([A, gives[:, None]], format="csr"))))
    answer = solve(Program.of(np.eye(1, part.columns + 1, part.columns)[0], [one for one in blocks if len(one.b)]), run)
    return answer.verdict.objective if answer.status is Status.OPTIMAL and answer.verdict else None


def _binding(program: Program, signs: list[Sparse], kept: Mask) -> Mask:
    """Without the inequalities that some column can always meet, since nothing else holds it back.

    `signs` marks the positive entries of each column, and the negative ones.
    """
    is_inequality = program.rows.is_polyhedral & ~program.rows.is_equality
    for _ in range(3):  # Each pass may free more columns, and whatever is left costs only a solve.
        rising, falling = (part @ (kept & is_inequality) for part in signs)
        one_way = (rising == 0) | (falling == 0)
        is_free = one_way & (program.rows.adjoint_magnitude((kept & ~is_inequality).astype(float)) == 0)
        kept = kept & (program.rows.magnitude(is_free.astype(float)) == 0)
    return kept


def _only(program: Program, kept: Mask) -> Program:
    """These rows, and the columns that they use."""
    used = program.rows.adjoint_magnitude(kept.astype(float)) > 0
    blocks = [block.take(np.flatnonzero(kept[rows])) for block, rows in program.rows.parts if kept[rows].any()]
    return Program.of(program.c[used], [replace(block, A=block.A.take_columns(used)) for block in blocks])


def _support(groups: Ints, certificate: Floats) -> list[int]:
    return [int(group) for group in np.unique(groups[certificate != 0]) if group != ALWAYS]
