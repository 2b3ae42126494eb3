"""The convex class of problems. Every other class is a subclass, which overrides only what it does differently."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cvxc.conic.answer import Answer, Status
from cvxc.conic.presolve.flat import flat_directions
from cvxc.conic.program import Block
from cvxc.conic.proposals import Point
from cvxc.conic.run import Run
from cvxc.lower.lowered import Lowered, Values
from cvxc.model.model import Model
from cvxc.model.nodes.variable import Variable
from cvxc.passes.dcp import Violation, by_statements, certify_constraint, certify_objective, in_units_of
from cvxc.passes.rewrite.rewriter import Rewriter

_FEWEST_ROWS = 5  # A term with fewer rows is a formula and no fit.
INVOLVED = 1e-4  # Other columns have no larger share in a flat direction, through rounding.


@dataclass(eq=False)
class ProblemClass:
    """A model as the rules of one class read it."""

    model: Model  # The convex model in atoms, less the statements that break the rules.
    audited: Model  # The same constraints in the same units, but from the user's own expressions.
    violations: list[Violation]  # The first violation in each statement that breaks the rules.

    has_standard_errors: ClassVar[bool] = True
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

    def prove(self, run: Run | None = None) -> None:
        """Raises if such an assumption is false. Without a `run`, which keeps a deadline, only quick work is done."""

    def solve(self, lowered: Lowered, run: Run, *, optimize: bool, start: Point | None) -> Answer:
        """`lowered` is made from `model`, and the answer is in its rows and columns."""
        answer = lowered.solve(run, optimize=optimize, start=start)
        return _shortest(lowered.of(answer), answer) if answer.status is Status.OPTIMAL else answer

    def values(self, point: Values) -> Values:
        """The values of the convex model's variables, together with those of the user's."""
        return point

    def objective(self, value: float) -> float:
        """The user's objective, where the convex model's has this value."""
        return value

    def stand_in(self, variable: Variable) -> Variable:
        """The variable of the convex model whose columns stand for this one of the user's."""
        return variable

    def require_standard_form(self) -> None:
        """Raises unless the problem is one cone program."""

    def remarks_on_standard_form(self) -> Iterator[str]:
        """What a reader of the cone program must know to get the user's values from it."""
        yield from ()


def as_convex(written: Model, rewriter: Rewriter) -> ProblemClass:
    model, violations = by_statements(
        written, lambda one: certify_objective(one, rewriter), lambda one: certify_constraint(one, rewriter)
    )
    return ProblemClass(model, written if violations else in_units_of(model, written), violations)


def _shortest(lowered: Lowered, answer: Answer) -> Answer:
    """A fit is not unique if its unknowns can move along a line on which nothing changes. The shortest one is given.

    A quadratic is left alone: a singular kernel has many coefficients for one function, which is no mistake.
    """
    program, columns = lowered.program, lowered.layout.columns
    if program.P is not None or not any(map(_is_data, program.rows.blocks)) or not (flat := flat_directions(program)):
        return answer
    (basis, units), is_own = flat, np.zeros(program.columns, bool)
    for variable in lowered.model.variables:
        is_own[columns.of(variable)] = not variable.is_local
    is_flat = is_own & (np.linalg.norm(basis, axis=1) > INVOLVED)
    if not is_flat.any() or not answer.verdict or answer.cancellation:  # Where digits cancel, a move would lose some.
        return replace(answer, flat=is_flat)
    x = answer.verdict.point.x
    step = basis @ np.linalg.lstsq(basis[is_flat], (units * x)[is_flat], INVOLVED)[0] / units
    point = answer.verdict.point._replace(x=np.where(np.abs(x - step) > INVOLVED**3 * np.abs(x), x - step, 0.0))
    return replace(answer, verdict=replace(answer.verdict, point=point), flat=is_flat)


def _is_data(block: Block) -> bool:
    is_loss = not block.function.is_indicator or block.function.dimension == len(block.b)
    is_full = len(block.A.dense_columns) > 0 or block.A.entries > 3 * len(block.b)
    return is_loss and is_full and len(block.b) >= _FEWEST_ROWS
