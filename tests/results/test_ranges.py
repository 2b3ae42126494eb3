"""Slacks, reduced costs, the ranges of prices, and the amounts of conflicts."""

from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pandas as pd
import pytest
import scipy.optimize

import cvxc

PLAN = "variable x(length(c)) nonneg; maximize c'*x; hours: A*x <= b"


@pytest.mark.parametrize("seed", range(8))
def test_a_linear_program_against_scipy(seed):
    rng = np.random.default_rng(seed)
    A, b, c = rng.uniform(0.1, 2, (4, 5)), rng.uniform(5, 10, 4), rng.uniform(1, 3, 5)
    solution, peer = cvxc.solve(PLAN, {"A": A, "b": b, "c": c}), scipy.optimize.linprog(-c, A, b)
    assert solution.slack("hours") == pytest.approx(peer.slack, abs=1e-8)
    assert solution.dual("x") == pytest.approx(peer.lower.marginals, abs=1e-8)

    def holds(row, side):
        moved = scipy.optimize.linprog(-c, A, np.where(np.arange(4) == row, side, b))
        return moved.success and moved.ineqlin.marginals == pytest.approx(peer.ineqlin.marginals, abs=1e-8)

    for row, (low, high) in enumerate(solution.dual_range("hours")):
        assert holds(row, low + 1e-4) and holds(row, min(high, 1e3) - 1e-4)
        assert not holds(row, low - 1e-4) and (high == np.inf or not holds(row, high + 1e-4))


@pytest.mark.parametrize("limit", ["x >= 3", "3 <= x", "x == 3", "2*x >= 6"])
def test_a_range_is_that_of_the_constant_side(limit):
    solution = cvxc.solve(f"variable x nonneg; minimize x; need: {limit}; x <= 10")
    assert np.ravel(solution.dual_range("need")) == pytest.approx([0, 20 if "6" in limit else 10])


def test_with_variables_on_both_sides_the_range_is_that_of_the_constant_term():
    solution = cvxc.solve("variable x(2) nonneg; maximize 3*x[1] + 2*x[2]; sum(x) <= 4; mix: x[1] <= 2*x[2] + 1")
    assert np.ravel(solution.dual_range("mix")) == pytest.approx([-8, 4])


def test_names_and_loops():
    source = """
        variable x(length(cap)) nonneg
        maximize sum(x)
        each: x[i] <= cap[i] for i in 1:2
        all: x <= 2*cap
        output left = slack(all)
        output holds = dual_range(all)
    """
    solution = cvxc.solve(source, {"cap": pd.Series([1.0, 3.0], ["oak", "elm"])})
    assert solution.to_pandas("left").to_dict() == pytest.approx({"oak": 1, "elm": 3})
    assert solution.to_pandas("holds").loc["elm"].to_dict() == {"low": 3, "high": np.inf}
    assert solution.dual_range("each") == pytest.approx(np.array([[0, 2], [0, 6]]))


def test_the_slack_of_a_curved_constraint_is_in_its_own_units():
    solution = cvxc.solve("variable x(2); minimize sum_squares(x - 3); ball: sum_squares(x) <= 25; x <= 2")
    assert solution.slack("ball") == pytest.approx(17)
    with pytest.raises(cvxc.CvxError, match="linear program"):
        solution.dual_range("ball")


@pytest.mark.parametrize(
    ("source", "amounts"),
    [
        ("variable x(2) nonneg\nx <= [120; 90]\nsum(x) >= 250", {2: "each 20 over", 3: "40 short"}),
        ("variable x\n1000*x >= 3000\nx == 1", {2: "2000 short", 3: "2 off"}),
        ("variable x(2)\nsum_squares(x) <= 2\nsum(x) >= 4", {2: "6 over", 3: "2 short"}),
    ],
)
def test_a_conflict_says_by_how_much(source, amounts):
    for one in cvxc.solve(source).conflict().constraints:
        assert amounts[one.line] in str(one)


def test_a_range_after_another_library_has_set_the_threads_of_highs():
    def in_one_thread():
        other = highspy.Highs()
        other.setOptionValue("threads", 2)
        other.run()
        return cvxc.solve("variable x nonneg; minimize x; need: x >= 3; x <= 10").dual_range("need")

    with ThreadPoolExecutor(1) as pool:
        assert np.ravel(pool.submit(in_one_thread).result()) == pytest.approx([0, 10])
