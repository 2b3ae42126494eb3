"""A convex model in atoms becomes a numeric program here, and a point of that program becomes values again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.base.memo import Memo
from cvxc.conic import solve as conic
from cvxc.conic.answer import Answer, Status
from cvxc.conic.plan import Plan
from cvxc.conic.program import Program
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.conic.verify.tolerances import ROUNDING
from cvxc.linalg.arrays import EPSILON, Floats
from cvxc.lower.assemble import Layout, assemble
from cvxc.lower.binding import Binding
from cvxc.lower.epigraphs import fold_epigraphs
from cvxc.lower.terms import IN_LEVELS, TERMS
from cvxc.model.evaluate import NEAR, evaluate
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.rows import residuals_of
from cvxc.passes.reduce import FreshNames, reduce

Values = Mapping[Variable, Floats]
_FAR_OUT = 1e9  # This far along a direction, a function of ordinary data has its final slope.
_ERROR = 8 * EPSILON  # Simulated rounding errors are several times the real ones, so that a few samples cover those.


class Lowered:
    """A convex model in atoms, with its program and the layout of that program's rows and columns.

    `audited` is the same model in the user's own expressions, and `way_back` adds the values of its variables to those
    of the model's. A plain program has only cones, made by the textbook's rules. If it `folds` epigraphs, some
    columns hold slacks in place of the model's variables. If it `keeps_levels`, terms stay whole in large constraints.
    """

    def __init__(
        self,
        model: Model,
        audited: Model,
        memo: Memo,
        *,
        plain: bool = False,
        folds: bool = False,
        keeps_levels: bool = False,
        is_taken: Callable[[str], bool] = lambda name: False,
        way_back: Callable[[Values], Values] = lambda values: values,
        before_assembly: Callable[[], object] = lambda: None,
    ) -> None:
        self.model, self.audited = model, audited
        model, self.epigraphs = fold_epigraphs(model, memo.section("fold")) if folds and not plain else (model, [])
        self._plain, self._is_taken, self._way_back, self._records = plain, is_taken, way_back, memo.records
        keeps, in_levels = () if plain else TERMS, IN_LEVELS if keeps_levels and not plain else ()
        self.reduced = reduce(model, keeps, FreshNames(is_taken), memo.section("reduce"), in_levels)
        self._slacks = {one.variable for one in self.epigraphs}
        before_assembly()
        self.program, self.layout = assemble(self.reduced, memo.section("assemble"), self._slacks)

    def binding(self, is_live: Callable[[Expr], bool]) -> Binding:
        return Binding(self.reduced, self._slacks, self._records.sections["assemble"], is_live)

    def with_numbers(self, model: Model, audited: Model, program: Program, layout: Layout) -> Lowered:
        """The same model with other data, whose program a `Binding` has made."""
        twin = object.__new__(Lowered)
        vars(twin).update(vars(self), model=model, audited=audited, program=program, layout=layout)
        for name in ("_unfolded", "_in_cones", "reduced"):
            vars(twin).pop(name, None)
        return twin

    @property
    def as_stated(self) -> Lowered:
        """The same model in cones, with every variable in its own columns, as another tool expects it."""
        return self._unfolded if self.epigraphs else self.without_levels

    @property
    def without_levels(self) -> Lowered:
        """The same model with every constraint in cones."""
        return self._in_cones if self.program.levels else self

    @cached_property
    def _unfolded(self) -> Lowered:
        return self.variant(self.model, self.audited)

    @cached_property
    def _in_cones(self) -> Lowered:
        return self.variant(self.model, self.audited, folds=bool(self.epigraphs))

    def of(self, answer: Answer) -> Lowered:
        """The form in whose rows and columns `solve` gave this answer."""
        return self if answer.keeps_levels else self.without_levels

    def variant(self, model: Model, audited: Model, *, folds: bool = False) -> Lowered:
        """Another model, lowered in the same way. What the two have in common is not reduced or assembled again."""
        memo, is_taken = Memo(self._records), self._is_taken
        return Lowered(model, audited, memo, plain=self._plain, folds=folds, is_taken=is_taken, way_back=self._way_back)

    def point(self, x: Floats) -> Values:
        """The values of all variables, the user's among them, at a point of the program."""
        try:
            return self._point(self.model, x)
        except CvxError:  # Only a point that has failed the check is outside a domain.
            unknown = {one.variable: np.full(one.variable.dims, np.nan) for one in self.epigraphs}
            return self._way_back(self.layout.columns.point(x) | unknown)

    def _point(self, model: Model, x: Floats, rounded: Callable[[Floats], Floats] = lambda value: value) -> Values:
        point, constraints = self.layout.columns.point(x), list(model.constraints()) if self.epigraphs else []
        for one in reversed(self.epigraphs):
            point[one.variable] = one.value(constraints[one.at], point, rounded)
        return self._way_back(point)

    def direction(self, direction: Floats) -> Floats:
        """The same direction, with the slope that each folded variable has far out in place of its slack's."""
        length, direction = _FAR_OUT / np.abs(direction).max(), direction.copy()
        near, far = (self.point(times * length * direction) for times in (1, 2))
        for t in (one.variable for one in self.epigraphs):
            change = (far[t] - near[t]).ravel()  # The others have changed by 1e9, so a change under 1 is no slope.
            direction[self.layout.columns.of(t)] = np.where(np.abs(change) > 1, change / length, 0)
        return direction

    def solve(self, run: Run, *, optimize: bool, start: Point | None = None, plan: Plan | None = None) -> Answer:
        if self.program.levels:
            answer = conic.solve(self.program, run, written=self.audit, start=start, plan=plan) if optimize else None
            if answer and answer.status in (Status.OPTIMAL, Status.STOPPED):
                return replace(answer, keeps_levels=True)
            run.log.gave_up()
            return self.without_levels.solve(run, optimize=optimize, start=start)
        for epigraph in self.epigraphs if run.verbose else ():
            run.log.say(epigraph.summary)
        answer = conic.solve(self.program, run, optimize=optimize, written=self.audit, start=start, plan=plan)
        if answer.direction is None or not (answer.verdict and answer.verdict.is_optimal):
            return answer
        # If only the variables of the rules run off, the model itself has its optimum where it stands.
        own = sum(one.unknowns[0] for one in self.model.variables)
        return answer if answer.direction[:own].any() else replace(answer, status=Status.OPTIMAL, direction=None)

    def audit(self, x: Floats, residuals: Floats, rounding_seed: int | None = None) -> tuple[float, Floats] | None:
        """The objective and residuals of the model as written, by NumPy, independently of every rewrite and rule.

        The rewritten model stands in only where the written one has no value, as 0*log(0) has none.
        """
        found = self._evaluate(self.audited, x, residuals, rounding_seed)
        return found or self._evaluate(self.model, x, residuals, rounding_seed)

    def _evaluate(self, model: Model, x: Floats, residuals: Floats, seed: int | None) -> tuple[float, Floats] | None:
        layout, random = self.layout, None if seed is None else np.random.default_rng(seed)

        def with_error(value: Floats) -> Floats:
            return value * (1 + _ERROR * random.uniform(-1, 1, value.shape)) if random else value

        try:
            point = self._point(model, x, with_error)
            values = evaluate(model.expressions(), point, NEAR, with_error)[::-1]
        except CvxError:
            return None
        objective = layout.sign * float(values.pop().item()) if model.objective else 0.0
        statements = {one.statement for one in model.constraints()}
        places = (placed for placed in layout.placed if placed.constraint.statement in statements)
        residuals = residuals.copy() if statements else residuals
        folded = {one.at: one for one in self.epigraphs}
        for at, (one, placed) in enumerate(zip(model.constraints(), places, strict=True)):
            rows = residuals_of(one, [values.pop() for _ in one.members])
            if epigraph := folded.get(at):  # Its rows hold only the slack, so they know nothing of t's rounding.
                sizes = np.abs(point[epigraph.variable].ravel()[epigraph.entries] * epigraph.coefficients)
                rows = np.where(np.abs(rows - residuals[placed.rows]) <= ROUNDING * sizes, residuals[placed.rows], rows)
            is_row = placed.rows >= 0
            residuals[placed.rows[is_row]] = rows[is_row]
        return (objective, residuals) if np.isfinite(objective) and np.isfinite(residuals).all() else None
