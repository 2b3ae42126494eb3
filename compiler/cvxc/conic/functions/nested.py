"""Log-sum-exps over nested sets, as of a Cox model's risk sets, share their work as running sums.

The rows lie in chains, and tₖ = log(exp rₖ + exp tₖ₊₁) is the log-sum-exp from row k to the end of its chain. The
function is Σ countsₖ·tₖ. Its gradient is a flow: the counts enter along the chain, and each row takes the share
exp(rₖ − tₖ) of what reaches it, and passes on the rest.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxc.conic.functions.hessian import Factored, Hessian
from cvxc.conic.functions.protocol import Complementarity, ConeForm, RecessionCone
from cvxc.conic.functions.terms import Smooth, is_at_edge
from cvxc.linalg.arrays import EPSILON, TINY, Floats, Ints, Mask, ratio
from cvxc.linalg.chains import from_the_end, recurrence


class LogSums(Smooth):
    """A sum of log-sum-exps over sets of rows. Its cone form is large, so it is made only when it is asked for."""

    slopes, is_asymptotic = (0.0, np.inf), True
    _form: Callable[[], ConeForm]

    @property
    def has_prox(self) -> bool:
        return False

    def cone_form(self) -> ConeForm:
        return self._form()


class NestedSums(LogSums):
    def __init__(self, counts: Floats, continues: Mask, form: Callable[[], ConeForm]) -> None:
        """A row `continues` unless it is the last of its chain."""
        self._counts, self._continues, self._form, self.dimension = counts, continues, form, len(counts)
        self._starts = np.flatnonzero(np.append(True, ~continues[:-1]))

    def value(self, r: Floats) -> Floats:
        return np.array([self._counts @ from_the_end(np.logaddexp, r, self._continues)])

    def leaders(self, count: int) -> Ints:
        return np.repeat(self._starts, np.diff(self._starts, append=count))

    def _later(self, running: Floats) -> Floats:
        return np.where(self._continues, np.roll(running, -1), -np.inf)

    def _log_shares(self, r: Floats) -> tuple[Floats, Floats]:
        """The logarithms of the shares that each row takes and passes on, of the flow that reaches it."""
        lead = r - self._later(from_the_end(np.logaddexp, r, self._continues))
        return -np.logaddexp(0, -lead), -np.logaddexp(0, lead)

    def _balanced(self, y: Floats) -> Floats:
        """Scaled so that each chain takes exactly what enters it."""
        factors = ratio(*(np.add.reduceat(part, self._starts) for part in (self._counts, y)))
        return y * np.repeat(factors, np.diff(self._starts, append=len(y)))

    def derivatives(self, r: Floats) -> tuple[Floats, Hessian]:
        """The curvature is a sum of squares: of each row's change, less the weighted mean of the later rows'."""
        taken, passed = map(np.exp, self._log_shares(r))
        gradient = self._balanced(recurrence(passed, self._counts, forward=True) * taken + TINY)

        def mix(changes: Floats) -> Floats:
            return changes - np.roll(recurrence(passed, taken[:, None] * changes), -1, axis=0)

        def adjoint(u: Floats) -> Floats:
            return u - taken * recurrence(passed, np.roll(u, 1), forward=True)

        return gradient, Factored(gradient, gradient * passed, mix, adjoint, self.dimension)

    def complementarity(self, r: Floats, y: Floats, weights: Floats) -> Complementarity:
        """The gap is the relative entropy of how y divides the flow at each row, from how the gradient does."""
        taken = self._balanced((y / weights).clip(min=TINY))
        passed, y = np.cumsum(self._counts - taken) * self._continues, weights * taken
        if passed.min() < -100 * EPSILON * self._counts.sum():  # More than rounding is taken before it has entered.
            return Complementarity(y, y, np.inf)
        passed, gaps = passed.clip(min=0), np.zeros(len(r))
        for part, logs in zip((taken, passed), self._log_shares(r), strict=True):
            gaps += np.where(part > 0, part * (np.log(part / (taken + passed)) - logs), 0)
        return Complementarity(y, y, float(weights[0] * gaps.clip(min=0).sum()))

    def _leads(self, r: Floats) -> Mask:
        """Which rows are no smaller than any later one of their chain."""
        return r >= self._later(from_the_end(np.maximum, r, self._continues))

    def recession(self, d: Floats) -> Floats:
        leads = self._leads(d)
        return recurrence(1.0 * ~leads, self._counts, forward=True) * leads

    def recession_cone(self, r: Floats, y: Floats, negligible: Floats) -> RecessionCone:
        """A row that takes nothing may fall behind the largest later row, and one that takes all may run ahead."""
        numbers, gradient = np.arange(len(r)), self.derivatives(r)[0]
        largest = from_the_end(np.minimum, np.where(self._leads(r), numbers, len(r)), self._continues)
        leaders = np.where(self._continues, np.roll(largest, -1), numbers)
        lead = r - r[leaders]
        passed, due = (np.abs(np.cumsum(self._counts - part)) for part in (y, gradient))
        falls, rises = is_at_edge(np.abs(y), gradient, lead, negligible), is_at_edge(passed, due, lead, negligible)
        signs = np.where(lead < 0, -1.0 * falls, 1.0 * rises) * self._continues
        return RecessionCone(signs, self.recession(r), signs != 0, leaders)
