"""A strictly monotone function around the objective is left off for the solve, and put back in the answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvxc.atoms.exponential import Exp, Log, Log1p, Logistic
from cvxc.atoms.likelihoods import LogNormalCdf
from cvxc.atoms.power import fixed_exponent
from cvxc.base.diagnostics import CvxError
from cvxc.conic.answer import Answer, Status
from cvxc.conic.run import Run
from cvxc.model.atom import Atom
from cvxc.model.convexity import NONNEGATIVE, NONPOSITIVE
from cvxc.model.data_functions import Pointwise
from cvxc.model.evaluate import NEAR, evaluate, placed_at, substitute
from cvxc.model.model import Objective
from cvxc.model.nodes.expression import Constant, Expr, Quotient, Sum, Times
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.shapes import SCALAR
from cvxc.passes.rewrite.patterns import is_positive, or_one, sum_of, summands
from cvxc.passes.rewrite.rewriter import Rewriter

_STEP = 1e-6  # A central difference over this share of the value has ten digits.
# The core is solved at most this much more finely than the objective. Beyond that the objective is a difference of
# nearly equal numbers, and is held to their size.
_FINEST = 100
_MOST_LAYERS = 12  # Each layer costs a try of every problem class, and `20*log10(1 + x)` has four.


def cores(written: Objective, real: Objective, rewriter: Rewriter) -> Iterator[tuple[Around, Objective, Objective]]:
    """One function after another is left off. What remains comes as it is written, and in real numbers."""
    whole = real
    for _ in range(_MOST_LAYERS):
        if (x := _with_constants_apart(real.expression)) is not real.expression:
            whole = replace(whole, expression=substitute(whole.expression, {real.expression: x}))
        unknown = [at for at, arg in enumerate(x.args) if not isinstance(arg, Constant)]
        if len(unknown) != 1 or x.args[at := unknown[0]].dims != (1, 1, 1) or not (way := _way(x, at, rewriter)):
            return
        is_alike = x is real.expression and type(written.expression) is type(x)
        inner = written.expression.args[at] if is_alike else x.args[at]
        real = Objective(x.args[at], real.maximize == (way > 0), real.span)
        yield Around(whole, real.expression), (written := replace(real, expression=inner)), real


def _with_constants_apart(x: Expr) -> Expr:
    """A sum of several terms as c + (a + b), or as c − (a + b) if all are subtracted."""
    terms = summands(x) if isinstance(x, Sum) else []
    unknown = [term for term in terms if term.above + term.below]
    sign = -1 if all(is_positive(-or_one(term.factor)) for term in unknown) else 1
    if len(unknown) < 2 or (sign > 0 and len(unknown) == len(terms)):
        return x
    core = sum_of([term._replace(factor=-or_one(term.factor)) for term in unknown] if sign < 0 else unknown)
    constants = [or_one(term.factor) for term in terms if not term.above + term.below]
    return Sum([placed_at(core, x), *constants], [sign, *[1] * len(constants)])


def _way(x: Expr, at: int, rewriter: Rewriter) -> int:
    """1 if x rises strictly with this argument, −1 if it falls strictly, and else 0."""
    inner = x.args[at]
    sign = rewriter.dcp.sign(inner) | rewriter.dcp.sign(rewriter.operand(inner))
    if isinstance(x, Sum):
        return int(x.signs[at])
    if isinstance(x, Times):
        way = is_positive(x.factor) - is_positive(-x.factor)
        return -way * bool(sign) if isinstance(x, Quotient) and at == 1 else way
    if p := fixed_exponent(x):
        if sign & NONNEGATIVE or (isinstance(x, Atom) and any(x.domain)):
            return int(np.sign(p))
        return int(np.sign(p) * (1 if p % 2 else -1)) * bool(sign & NONPOSITIVE)
    is_increasing = isinstance(x, Pointwise) and x.called in ("normcdf", "norminv", "sigmoid", "tanh")
    return int(is_increasing or isinstance(x, Exp | Log | Log1p | Logistic | LogNormalCdf))


@dataclass(frozen=True)
class Around:
    """The user's objective as a function of its `core`, which is `factor` times the objective that is solved."""

    objective: Objective
    core: Expr
    factor: int = 1

    @cached_property
    def _function(self) -> tuple[Expr, Variable]:
        stand_in = Variable("", SCALAR)
        return substitute(self.objective.expression, {self.core: stand_in}), stand_in

    def at(self, value: float) -> float:
        """NaN outside the function's domain."""
        function, stand_in = self._function
        try:
            with np.errstate(all="ignore"):
                return float(
                    evaluate(
                        [function], {stand_in: np.full((1, 1, 1), self.factor * value)}, NEAR * np.isfinite(value)
                    )[0].item()
                )
        except CvxError:
            return np.nan

    def slope(self, value: float) -> float:
        step = _STEP * (abs(value) or 1)
        return float(abs(np.nan_to_num((self.at(value + step) - self.at(value - step)) / (2 * step), nan=1.0)))

    def answer(self, solve: Callable[[Run], Answer], value_of: Callable[[float], float], run: Run) -> Answer:
        """`value_of` gives the solved objective's value from that of the program."""
        answer = solve(run)
        if answer.status is Status.UNBOUNDED:
            if np.isnan(limit := self.at(value_of(-np.inf))):
                raise self._without_value(value_of(-np.inf))
            nears = f"only nears {limit + 0.0:.8g}, as `{describe(self.core)}` runs off"
            cause = f"The optimum is not attained: the objective {nears}."
            return answer if np.isinf(limit) else Answer(Status.INACCURATE, cause=cause)
        if answer.status is not Status.OPTIMAL:
            return answer
        objective, error = self._with_error(answer, value_of)
        if not error <= run.tolerance * abs(objective):
            finer = 2 * error / run.tolerance / abs(objective) if objective and error == error else _FINEST
            again = solve(replace(run, tolerance=run.tolerance / min(finer, _FINEST)))
            if again.status is not Status.OPTIMAL and finer < _FINEST:
                return again
            answer = again if again.status is Status.OPTIMAL else answer
        assert answer.verdict
        if not np.isfinite(self._with_error(answer, value_of)[1]):
            raise self._without_value(value_of(answer.verdict.objective))
        return answer

    def _with_error(self, answer: Answer, value_of: Callable[[float], float]) -> tuple[float, float]:
        """The objective, and how much better it could be. That is NaN if the bound lies outside the domain."""
        verdict = answer.verdict
        assert verdict
        best = verdict.objective - verdict.shortfall - verdict.rounding if answer.bound is None else answer.bound
        objective = self.at(value_of(verdict.objective))
        return objective, abs(self.at(value_of(best)) - objective)

    def _without_value(self, value: float) -> CvxError:
        core = describe(self.core)
        return CvxError(
            "the objective cannot be shown convex or quasiconvex",
            self.objective.expression.span or self.objective.span,
            note=f"the best value of `{core}` is {self.factor * value + 0.0:.3g}, and at or next to that this has none",
            help=f"bound `{core}` away from there, or make it the objective itself",
        )
