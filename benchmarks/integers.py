"""Whole numbers and counts, beside CVXPY with HiGHS or SCIP. The peer gets a big M that is known to be valid."""

from __future__ import annotations

from collections.abc import Callable

import cvxpy as cp
import numpy as np
from repeats import Sides, planted
from workloads import RANDOM

import cvxc


def best_subset() -> Sides:
    data = planted(100, 20, 5)
    X, y = data["X"], data["y"]

    def peer() -> float:
        w, on = cp.Variable(20), cp.Variable(20, boolean=True)
        problem = cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y)), [cp.abs(w) <= 3 * on, on.sum() <= 5])
        return problem.solve(solver="SCIP")

    return lambda: cvxc.solve("minimize sum_squares(X*w - y); nnz(w) <= 5", data).objective, peer


def facility_location() -> Sides:
    rng = RANDOM(0)
    cost = 100 * np.linalg.norm(rng.random((20, 1, 2)) - rng.random((60, 2)), axis=2)
    fixed = rng.uniform(100, 200, 20)
    source = """variable on(20) binary, share(20, 60) nonneg; minimize fixed'*on + sum(cost.*share)
                sum(share, dim=1) == 1; share <= on*ones(1, 60); sum(share, dim=2) <= 12*on"""

    def peer() -> float:
        on, share = cp.Variable(20, boolean=True), cp.Variable((20, 60), nonneg=True)
        rules = [share.sum(axis=0) == 1, share <= on[:, None], share.sum(axis=1) <= 12 * on]
        problem = cp.Problem(cp.Minimize(fixed @ on + cp.multiply(cost, share).sum()), rules)
        return problem.solve(solver="HIGHS", mip_rel_gap=1e-6)

    return lambda: cvxc.solve(source, {"cost": cost, "fixed": fixed}).objective, peer


def battery() -> Sides:
    """Each day starts at the level that the plan of the day before has reached."""
    hours = np.arange(365 * 24)
    prices = 50 + 20 * np.sin(hours * np.pi / 12) + 8 * RANDOM(0).normal(size=len(hours))
    windows = [prices[first : first + 48] for first in hours[:-24:24]]
    source = """variable take(48) nonneg, give(48) nonneg, level(48) nonneg; maximize price'*(give - take)
                level == [start; level[1:47]] + 0.9*take - give/0.9; take <= 1; give <= 1; level <= 4"""

    def ours() -> float:
        problem, start, total = cvxc.compile(source, {"price": windows[0], "start": 0}), 0.0, 0.0
        for price in windows:
            solution = problem.with_data({"price": price, "start": start}).solve()
            start, total = solution["level"][23], total + solution.objective
        return total

    def peer() -> float:
        take, give, level = (cp.Variable(48, nonneg=True) for _ in range(3))
        price, start, total = cp.Parameter(48), cp.Parameter(1, value=[0.0]), 0.0
        rules = [level == cp.hstack([start, level[:47]]) + 0.9 * take - give / 0.9, take <= 1, give <= 1, level <= 4]
        problem = cp.Problem(cp.Maximize(price @ (give - take)), rules)
        for price.value in windows:
            total += problem.solve(solver="HIGHS")
            start.value = level.value[23:24]
        return total

    return ours, peer


INTEGERS: dict[str, tuple[Callable[[], Sides], str]] = {  # the two sides, and the peer
    "best 5 of 20 features": (best_subset, "CVXPY, SCIP"),
    "20 facilities and 60 customers": (facility_location, "CVXPY, HiGHS"),
    "a battery's 364 linear programs": (battery, "CVXPY, HiGHS"),
}
