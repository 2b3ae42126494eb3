"""The convex class of problems. Every other class is a subclass, which overrides only what it does differently."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from cvxc.atoms.counts import Nonzero
from cvxc.classes.around import Around
from cvxc.classes.uniqueness import with_uniqueness
from cvxc.conic.answer import Answer, Status
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.lower.lowered import Lowered, Values
from cvxc.model.model import Model
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.walk import post_order
from cvxc.passes.dcp import Violation, by_statements, certify_constraint, certify_objective, in_units_of
from cvxc.passes.rewrite.rewriter import Rewriter


@dataclass(eq=False)
class ProblemClass:
    """A model as the rules of one class read it."""

    model: Model  # The convex model in atoms, less the statements that break the rules.
    audited: Model  # The same constraints in the same units, but from the user's own expressions.
    violations: list[Violation]  # The first violation in each statement that breaks the rules.
    around: Around | None = field(default=None, kw_only=True)  # This was left off the objective.

    has_standard_errors: ClassVar[bool] = True
    is_in_logarithms: ClassVar[bool] = False
    is_one_program: ClassVar[bool] = True  # Its answer is the optimum of the lowered program, with those multipliers.
    # Epigraphs are folded and levels are kept, unless a class reads or sets the program's rows and columns itself.
    may_restate: ClassVar[bool] = True
    may_be_likelihood: ClassVar[bool] = True  # Whether a sum of logistic terms in the program can be the user's own.

    def name(self, by_cones: str) -> str:
        """A convex program is named after its cones, as a "linear" or a "semidefinite" one is."""
        return by_cones

    @property
    def needs_proof(self) -> bool:
        """Whether the rules assumed something that only a solve can show."""
        return False

    def relax(self) -> None:
        """From here on, whole numbers may be any numbers."""

    def prove(self, run: Run | None = None) -> None:
        """Raises if such an assumption is false. Without a `run`, which keeps a deadline, only quick work is done."""

    def solve(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        """`lowered` is made from `model`, and the answer is in its rows and columns."""
        answer = lowered.solve(run, optimize=optimize, start=start)
        return with_uniqueness(lowered.of(answer), answer) if answer.status is Status.OPTIMAL else answer

    def answer(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        """`solve`, for the objective as the user wrote it."""
        solve = partial(self.solve, lowered, optimize=optimize, start=start)
        if not self.around:
            return solve(run)
        return self.around.answer(solve, lambda value: self.objective(lowered.layout.sign * value), run)

    def reported(self, value: float) -> float:
        """The user's objective, where the convex model's has this value."""
        return self.around.at(self.objective(value)) if self.around else self.objective(value)

    def price_factor(self, value: float) -> float:
        """What turns the program's multipliers into the user's duals, at this value of the convex model's objective."""
        return self.around.slope(self.objective(value)) if self.around else 1.0

    def values(self, point: Values) -> Values:
        """The values of the convex model's variables, together with those of the user's."""
        return point

    def objective(self, value: float) -> float:
        """The same without what is `around` it."""
        return value

    def stand_in(self, variable: Variable) -> Variable:
        """The variable of the convex model whose columns stand for this one of the user's."""
        return variable

    def require_standard_form(self) -> None:
        """Raises unless the problem is one cone program."""

    @property
    def is_convex_as_written(self) -> bool:
        """Whether it is of no other class, and has no monotone function around its objective."""
        return type(self) is ProblemClass and not self.around

    def remarks_on_standard_form(self) -> Iterator[str]:
        """What a reader of the cone program must know to get the user's values from it."""
        if self.around:
            yield f"The model's objective is a monotone function of this one, `{describe(self.around.core)}`."


def as_convex(real: Model, written: Model, rewriter: Rewriter) -> ProblemClass:
    """`real` is the `written` model in real numbers. The audit reads the latter."""
    model, violations = by_statements(
        real, lambda one: certify_objective(one, rewriter), lambda one: certify_constraint(one, rewriter)
    )
    return ProblemClass(model, written if violations else in_units_of(model, written), violations)


def is_discrete(model: Model) -> bool:
    curved = post_order(model.expressions(), lambda node: () if node.is_affine else node.args)
    return any(one.is_whole for one in model.variables) or any(isinstance(node, Nonzero) for node in curved)
