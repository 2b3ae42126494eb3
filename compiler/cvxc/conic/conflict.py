"""A minimal set of constraints that cannot hold together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxc.arrays import Array
from cvxc.conic.program import Program
from cvxc.conic.run import Run
from cvxc.conic.solve import Status, constraint_rows, feasibility, solve

ALWAYS = -1  # the group of rows that are never left out


class Conflict(NamedTuple):
    groups: list[int]
    minimal: bool


def conflict(program: Program, certificate: Array, groups: Array, run: Run) -> Conflict:
    """`groups` numbers the rows that stand or fall together. What is returned is proved infeasible, always.

    Runs of groups are left out in turn, with ever shorter runs. Each new proof also drops the groups it does not use.
    """
    rows = constraint_rows(program)
    whole, groups = feasibility(program), groups[rows]
    undecided, needed, minimal = _support(groups, certificate[rows]), list[int](), True
    length = max(1, len(undecided) // 2)
    while undecided:
        length = min(length, len(undecided))
        kept = np.isin(groups, [ALWAYS, *needed, *undecided[length:]])
        blocks = [block.take(np.flatnonzero(kept[members])) for block, members in whole.parts if kept[members].any()]
        answer = solve(Program(whole.c, tuple(blocks)), run, optimize=False)
        if answer.status is Status.INFEASIBLE:
            used = set(_support(groups[kept], answer.certificate))
            undecided, length = [group for group in undecided[length:] if group in used], 2 * length
        elif answer.status is Status.STOPPED:
            return Conflict(sorted([*needed, *undecided]), False)
        elif length > 1:
            length //= 2
        else:
            needed.append(undecided.pop(0))
            minimal &= answer.status is Status.OPTIMAL
    return Conflict(sorted(needed), minimal)


def _support(groups: Array, certificate: Array) -> list[int]:
    return [int(group) for group in np.unique(groups[certificate != 0]) if group != ALWAYS]
