"""Where only whole numbers make a model infeasible, no certificate exists, so a conflict is found by deletion."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvxc.classes.integer.problem import method_for, search
from cvxc.classes.integer.structure import Structure
from cvxc.conic.answer import Status
from cvxc.conic.proposals import Feasibility
from cvxc.conic.run import Log, Run
from cvxc.linalg.arrays import Ints, Mask

_LONGEST = 3.0  # Without some bounds a search may never end, so each gets these seconds, and its rows then stay.


def needed_groups(
    structure: Structure, groups: Ints, columns: Sequence[slice], run: Run
) -> tuple[Ints, list[int], bool]:
    """The groups of rows that are needed, the runs of `columns` that must be whole, and whether that is proved."""
    feasibility, doubts = Feasibility(structure.program), []
    program, groups = feasibility.program, groups[feasibility.kept]

    def is_infeasible(kept: Ints, is_whole: Mask) -> bool:
        rows = np.isin(groups, kept) | (groups < 0)
        blocks = [block.take(np.flatnonzero(rows[part])) for block, part in program.rows.parts if rows[part].any()]
        whole = structure.whole[is_whole[structure.whole]]
        part = Structure(
            program.with_blocks(blocks),
            whole,
            np.searchsorted(whole, structure.whole[structure.switches]),
            structure.switched,
        )
        status = search(
            part, replace(run, log=Log(), deadline=min(run.deadline, time.monotonic() + _LONGEST)), method_for(part)
        ).status
        doubts.append(status not in (Status.OPTIMAL, Status.INFEASIBLE))
        return status is Status.INFEASIBLE

    kept, is_whole, needed = np.unique(groups[groups >= 0]), structure.is_whole.copy(), []
    pending = [kept]
    while pending and run.time_left > 0:  # Halving finds a few needed groups among many in few searches.
        if is_infeasible(fewer := np.setdiff1d(kept, tried := pending.pop()), is_whole):
            kept = fewer
        elif len(tried) > 1:
            pending += np.array_split(tried, 2)
    for at, part in enumerate(columns):
        is_whole[part] = False
        if run.time_left <= 0 or not is_infeasible(kept, is_whole):
            is_whole[part] = True
            needed.append(at)
    return kept, needed, not any(doubts) and run.time_left > 0
