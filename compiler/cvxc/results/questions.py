"""The functions of outputs that need more of a solve than its point are answered here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from cvxc.base.diagnostics import CvxError, diagnostic_of
from cvxc.conic.answer import Answer, Status
from cvxc.data.table import Table
from cvxc.linalg.arrays import Cells, Floats, Ints
from cvxc.model.cells import Retyped
from cvxc.model.nodes.expression import Constant, densify
from cvxc.model.nodes.gather import Index
from cvxc.pipeline.compile import Compiled
from cvxc.pipeline.solve import Options, solve_compiled
from cvxc.results.duals import dual_of, dual_range_of, slack_of
from cvxc.results.evaluate import at_solution, value_at
from cvxc.semantics.scope.context import Context, Differentiation, Inference, Point

if TYPE_CHECKING:
    from cvxc.sensitivity.derivative import Sensitivity


def priced_point(compiled: Compiled, answer: Answer) -> tuple[Floats, Floats]:
    """The program's point, and its multipliers as prices of the user's objective."""
    assert answer.verdict
    x, y, *_ = answer.verdict.point
    factor = compiled.checked.problem_class.price_factor(answer.verdict.objective * compiled.layout.sign)
    return x, y if factor == 1 else factor * y


class Questions:
    """A context holds this, and so it must hold no context, or only a full collection would free the data."""

    def __init__(self, compiled: Compiled, answer: Answer) -> None:
        self._compiled, self._answer = compiled, answer
        self._x, self._y = priced_point(compiled, answer)
        self._point = compiled.lowered.point(self._x)

    def context(self, data: Mapping[str, Table]) -> Context:
        checked = self._compiled.checked
        point = Point(
            partial(value_at, checked, self._point), self.of_label, self._infer, partial(self._derivative, data)
        )
        return at_solution(checked, point, data)

    def of_label(self, function: str, label: str) -> Constant:
        if function == "dual":
            return dual_of(self._compiled, self._x, self._y, label).as_constant()
        if function == "slack":
            return slack_of(self._compiled, self._x, label).as_constant()
        self._require_optimum("`dual_range` needs")
        return dual_range_of(self._compiled, *priced_point(self._compiled, self._whole), label)

    def _require_optimum(self, subject: str) -> None:
        if self._answer.status is not Status.OPTIMAL:
            raise CvxError(f"{subject} an optimum, but the status is {self._answer.status}")

    def _infer(self, request: Inference) -> Constant:
        from cvxc.inference import summary

        self._require_optimum("standard errors need")
        if not self._compiled.checked.problem_class.has_standard_errors:
            raise CvxError(
                "standard errors need a continuous model that is convex as written; `cvxc bootstrap` takes any"
            )
        return summary.infer(self._compiled, self._point, self._y, request)

    @cached_property
    def _whole(self) -> Answer:
        """A sweep keeps few multipliers, so its point is solved for again."""
        if not (self._answer.is_abridged and self._answer.verdict):
            return self._answer
        again = solve_compiled(self._compiled, Options(), start=self._answer.verdict.point).unless_interrupted().answer
        if again.status is not Status.OPTIMAL or self._compiled.of(again) is not self._compiled:
            raise CvxError("a sweep keeps too little of this solve", help="solve the model with this point's data")
        return again

    @cached_property
    def _sensitivity(self) -> Sensitivity:
        from cvxc.sensitivity.derivative import Sensitivity

        return Sensitivity(self._compiled, self._whole)

    def _derivative(self, data: Mapping[str, Table], request: Differentiation) -> Constant:
        from cvxc.conic.sensitivity.faces import NoDerivative

        (e, name, chosen, again, refusal), checked = request, self._compiled.checked
        self._require_optimum("`derivative` needs")
        if not checked.problem_class.is_one_program:
            hint = "`cvxc sweep` solves it at several values"
            raise CvxError("`derivative` needs a convex or geometric program without whole numbers", help=hint)
        if name not in checked.symbols or name in data:
            raise CvxError(f"`derivative` needs a parameter of the solved model, and `{name}` came later")

        def value(compiled: Compiled, x: Floats, y: Floats) -> Cells:
            verdict, program = self._whole.verdict, compiled.program
            assert verdict
            objective = (
                program.objective(x, program.rows.at(x)) + program.offset if checked.problem_class.around else 0.0
            )
            moved = replace(verdict, point=verdict.point._replace(x=x, y=y), objective=objective)
            context = Questions(compiled, Answer(Status.INACCURATE, moved)).context(data)
            try:
                return densify(context.value_of(again(context), "").data) * 1.0
            except CvxError as error:
                cause = diagnostic_of(error).message
                raise NoDerivative(
                    "it holds standard errors, ranges or derivatives"
                    if "an optimum" in cause
                    else f"next to the solution, {cause}"
                ) from None

        try:
            slopes = self._sensitivity.derivative(e, value, *_entries_of(name, chosen))
        except NoDerivative as cause:
            raise CvxError(f"{refusal} here: {cause}") from None
        shape = e.shape if chosen.shape.is_scalar else chosen.shape
        return Constant(slopes.reshape(1, *shape.dims), shape)


def _entries_of(name: str, chosen: Constant) -> tuple[Constant, Ints]:
    """The named parameter, and the places in it from which a constant was selected."""
    entries: Ints = np.arange(chosen.size)
    while chosen.name != name:
        step = chosen.derivation
        assert isinstance(step, Index | Retyped) and isinstance(step.args[0], Constant)
        entries, chosen = step.picks()[entries] - 1 if isinstance(step, Index) else entries, step.args[0]
    return chosen, entries
