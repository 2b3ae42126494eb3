"""Fedorov's exchange finds an exact design: it moves one trial at a time to the candidate where that gains most.

The candidates are the rows of a matrix Q with orthonormal columns, and M = Q'·diag(counts)·Q. A `weighing` L asks for
the least tr(L·M⁻¹·L'), and None for the greatest det M.
"""

from __future__ import annotations

import numpy as np

from cvxc.linalg.arrays import Floats, Ints

_WORK = 1e9  # The searches together take about so many multiplications, which is a second or two.
_FEWEST_STARTS, _MOST_STARTS = 3, 200  # Small designs have many local optima, and large ones few that matter.
_LEAST_GAIN = 1e-9  # A smaller share of the criterion may be rounding, by which exchanges could cycle.
_SINGULAR = 1e-8  # An exchange that leaves a smaller share of det M has lost a parameter.


def best_counts(Q: Floats, trials: int, weighing: Floats | None, seed: int) -> Floats:
    random, (rows, columns) = np.random.RandomState(seed), Q.shape
    starts = np.clip(_WORK / (10 * trials * min(trials, rows) * rows * columns), _FEWEST_STARTS, _MOST_STARTS)
    searches = [_exchange(Q, _start(Q, trials, random), weighing) for _ in range(int(starts))]
    least = min(loss for loss, _ in searches)
    # Equal designs differ by rounding, which must not choose among them.
    return next(counts for loss, counts in searches if loss <= least + _LEAST_GAIN)


def _start(Q: Floats, trials: int, random: np.random.RandomState) -> Floats:
    """Each of the first trials is drawn by its squared distance from the span of those before, so M is invertible."""
    rest, chosen = Q.copy(), []
    for _ in range(Q.shape[1]):
        distances = np.einsum("ij,ij->i", rest, rest)
        chosen.append(at := random.choice(len(Q), p=distances / distances.sum()))
        rest -= np.outer(rest @ rest[at], rest[at] / distances[at])
    counts = np.bincount(chosen, minlength=len(Q)) + random.multinomial(
        trials - len(chosen), np.full(len(Q), 1 / len(Q))
    )
    return counts.astype(float)


def _exchange(Q: Floats, counts: Floats, weighing: Floats | None) -> tuple[float, Floats]:
    """Return the logarithm of the loss at a local optimum, and its counts."""
    before = np.inf, counts
    while True:
        support = np.flatnonzero(counts)
        M = Q[support].T @ (counts[support, None] * Q[support])
        inverse = np.linalg.inv(M)
        loss = -np.linalg.slogdet(M)[1] if weighing is None else np.log(np.trace(weighing @ inverse @ weighing.T))
        if not loss < before[0]:
            return before
        before, gains = (float(loss), counts), _gains(Q, support, Q @ inverse, weighing, np.exp(loss))
        source, target = np.unravel_index(gains.argmax(), gains.shape)
        if gains[source, target] < _LEAST_GAIN:
            return before
        counts = counts.copy()
        counts[support[source]] -= 1
        counts[target] += 1


def _gains(Q: Floats, support: Ints, solved: Floats, weighing: Floats | None, loss: float) -> Floats:
    """The share of the criterion that is gained by a move from each point of the support to each candidate."""
    variances, between = np.einsum("ij,ij->i", solved, Q), solved[support] @ Q.T
    leaving, entering = 1 - variances[support, None], 1 + variances
    ratios: Floats = leaving * entering + between**2  # Each is the new det M over the old.
    if weighing is None:
        return ratios - 1
    weighed = solved @ weighing.T
    squares = np.einsum("ij,ij->i", weighed, weighed)
    saved = leaving * squares + 2 * between * (weighed[support] @ weighed.T) - entering * squares[support, None]
    return np.where(ratios > _SINGULAR, saved / ratios.clip(min=_SINGULAR) / loss, -np.inf)
