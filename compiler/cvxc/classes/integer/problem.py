"""A model with whole numbers or counts is convex but for those, and a search over convex programs solves it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.classes.convex import ProblemClass
from cvxc.classes.integer import outer_approximation
from cvxc.classes.integer.branch_and_bound import Tree
from cvxc.classes.integer.nodes import Nodes
from cvxc.classes.integer.structure import Structure
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.functions.semidefinite import Semidefinite
from cvxc.conic.proposals import Point
from cvxc.conic.run import LimitReached, Log, Run
from cvxc.conic.verify.audit import Written
from cvxc.linalg.arrays import Ints, how_many
from cvxc.lower.lowered import Lowered
from cvxc.model.nodes.variable import Variable

_FEW_POINTS = 1000  # So few whole points are searched in a second at worst, and then the proof is our own.
_FEW_UNDER_CURVES = 20  # With so few whole columns, cuts take longer to describe a curved term than the tree takes.
_LEAKY = 1e6  # A big M beyond this leaks through HiGHS's tolerance for a whole number.
TREE, CUTS = "branch and bound on the convex model", "a search by HiGHS, with cuts for what is not linear"


@dataclass(eq=False)
class IntegerProblem(ProblemClass):
    is_relaxed: bool = False

    has_standard_errors = is_one_program = may_restate = False

    def relax(self) -> None:
        self.is_relaxed = True

    def name(self, by_cones: str) -> str:
        return by_cones if self.is_relaxed else f"mixed-integer {by_cones}"

    def require_standard_form(self) -> None:
        if not self.is_relaxed:
            hint = "`cvxc export` keeps them, and `relax=True` leaves them out"
            raise CvxError("a cone program has no whole numbers or counts", help=hint)

    def solve(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        structure = structure_of(lowered)
        if self.is_relaxed:
            return _relaxed(lowered, structure, run, optimize=optimize)
        method = method_for(structure) if optimize else TREE
        return search(structure, run, method, lowered.audit, optimize=optimize, sign=lowered.layout.sign, start=start)


def structure_of(lowered: Lowered) -> Structure:
    columns = lowered.layout.columns

    def of(variables: list[Variable]) -> Ints:
        return np.concatenate([np.empty(0, np.intp), *(np.r_[columns.of(one)] for one in variables)])

    whole = of([one for one in columns.starts if one.is_whole])
    switches = {one: one.switches for one in columns.starts if one.switches}
    return Structure(lowered.program, whole, np.searchsorted(whole, of([*switches])), of([*switches.values()]))


def method_for(structure: Structure) -> str:
    program, rows, bounds = structure.program, structure.program.rows, structure.bounds
    if bounds is None or not structure.is_bounded.all() or not outer_approximation.applies(program):
        return TREE
    ranges = np.ptp(bounds[:, structure.whole], axis=0)
    if np.log1p(ranges).sum() <= np.log(_FEW_POINTS):
        return TREE
    if len(ranges) <= _FEW_UNDER_CURVES and rows.largest_in_columns(np.ones(len(rows)))[structure.whole].max() > _LEAKY:
        return TREE
    if program.P is None and rows.is_polyhedral.all():
        return CUTS
    has_matrices = any(isinstance(block.function, Semidefinite) for block in rows.blocks)
    is_a_count = structure.is_only_counted.all() and how_many(np.diff(structure.among_whole.A.indptr) > 1) <= 1
    return TREE if has_matrices or is_a_count or len(ranges) <= _FEW_UNDER_CURVES else CUTS


def search(
    structure: Structure,
    run: Run,
    method: str,
    written: Written | None = None,
    *,
    optimize: bool = True,
    sign: int = 1,
    start: Point | None = None,
) -> Answer:
    """Branch and bound has the last word wherever the cuts leave a gap."""
    nodes, limit, is_interrupted = Nodes(structure, run, written, optimize=optimize, sign=sign), False, False
    tree, bounds = Tree(nodes), structure.bounds
    run.log.did(method, method)
    try:
        if start and len(start.x) == structure.program.columns:
            nodes.offer(start.x[structure.whole].round())
        if method == CUTS:
            outer_approximation.OuterApproximation(nodes).run()
        if bounds is not None and not nodes.is_closed(nodes.bound):
            run.log.did(TREE, TREE)
            tree.run(bounds[:, structure.whole])
    except (LimitReached, KeyboardInterrupt) as stop:
        limit, is_interrupted = True, isinstance(stop, KeyboardInterrupt)
    if tree.ray is not None:
        return Answer(Status.UNBOUNDED, direction=tree.ray)
    if nodes.best is None and (bounds is None or nodes.bound == np.inf):
        relaxed = conic.solve(structure.program, replace(run, log=Log(), verbose=False), optimize=optimize)
        cause = "No whole numbers meet all the constraints." * (relaxed.certificate is None)
        return Answer(Status.INFEASIBLE, certificate=relaxed.certificate, cause=cause)
    bound = min(nodes.bound, nodes.best.objective) if nodes.best else nodes.bound
    if nodes.is_closed(nodes.bound):
        return Answer(Status.OPTIMAL, nodes.best, bound=bound)
    status = Status.STOPPED if limit else Status.INACCURATE if nodes.best else Status.FAILED
    cause = (
        "The search was stopped" if limit else "Some convex programs of the search had no verified optimum, so it ended"
    )
    ending = (
        "a proof that this point is the best." if nodes.best else "a point with whole numbers. There may still be one."
    )
    return Answer(status, nodes.best, cause=f"{cause} without {ending}", bound=bound, is_interrupted=is_interrupted)


def _relaxed(lowered: Lowered, structure: Structure, run: Run, *, optimize: bool) -> Answer:
    """A count relaxes to Σ|x|/M where x has bounds, and to nothing otherwise. The audit cannot check that."""
    if not len(structure.switches):
        return lowered.solve(run, optimize=optimize)
    answer, rows = conic.solve(structure.linked(), run, optimize=optimize), len(lowered.program.rows)
    if answer.certificate is not None:
        return replace(answer, certificate=None)
    verdict = answer.verdict
    return replace(
        answer, verdict=verdict and replace(verdict, point=Point.of(verdict.point.x, verdict.point.y[:rows]))
    )
