"""The methods for large semidefinite programs, against closed forms and against each other's spellings."""

import numpy as np
import pytest

import cvxc
from cvxc.conic.plan import ADMM, Plan
from cvxc.conic.run import Run

COMPLETION = "variable w(30, 30); minimize sum_squares(seen.*w - M) + weight*norm_nuc(w)"


def ratings(weight):
    rng = np.random.default_rng(0)
    seen, (left, right) = 1.0 * (rng.random((30, 30)) < 0.3), rng.normal(size=(2, 30, 2))
    return {"seen": seen, "M": seen * (left @ right.T + rng.normal(size=(30, 30)) / 4), "weight": weight}


def by_admm(data, start=None, tolerance=1e-6):
    compiled, run = cvxc.compile(COMPLETION, data)._compiled, Run(tolerance)
    answer = compiled.lowered.solve(run, optimize=True, plan=Plan.forced(compiled.program, ADMM), start=start)
    assert answer.status == "optimal"
    return answer, run.log.counts["ADMM steps"]


def test_admm_takes_fewer_steps_from_a_nearby_answer_or_to_a_looser_tolerance():
    cold, steps = by_admm(ratings(0.5))
    warm, fewer = by_admm(ratings(0.5), by_admm(ratings(0.501))[0].verdict.point)
    assert warm.verdict.objective == pytest.approx(cold.verdict.objective, rel=2e-6) and fewer < 0.7 * steps
    assert by_admm(ratings(0.5), cold.verdict.point)[1] < 0.1 * steps
    assert by_admm(ratings(0.5), tolerance=1e-2)[1] < 0.6 * steps
