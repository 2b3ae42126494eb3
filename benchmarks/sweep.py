"""A 30-point, 5-fold lasso path on 20,000 x 50, beside 180 single solves and scikit-learn's LassoCV.

Run it on an idle machine: OPENBLAS_NUM_THREADS=1 python benchmarks/sweep.py
"""

import time
from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

import cvxc

ROWS, COLUMNS, POINTS, FOLDS, REPEATS = 20_000, 50, 30, 5, 3
MODEL = """
parameter X(m, n), y(m), X_test, y_test
parameter lambda nonneg = 0.01
variable theta(n), b
minimize sum_squares(X*theta + b - y)/(2*m) + lambda*norm1(theta)
output test_mse = mean((X_test*theta + b - y_test).^2)
"""


def main() -> None:
    random = np.random.RandomState(0)
    X = random.randn(ROWS, COLUMNS)
    y = X[:, :10] @ random.randn(10) + random.randn(ROWS)
    lambdas, problem = np.logspace(0, -3, POINTS), cvxc.compile(MODEL, {"X": X, "y": y})
    lasso = LassoCV(alphas=lambdas, cv=KFold(FOLDS, shuffle=True, random_state=0), tol=1e-10)
    scores = []

    def sweep() -> None:
        found = problem.sweep({"lambda": lambdas}, split=["X", "y"], folds=FOLDS, lowest="test_mse")
        found.best["theta"]
        scores.append(found.scores)

    def singles() -> None:
        for value in np.tile(lambdas, FOLDS + 1):
            problem.with_data({"lambda": value}).solve()["theta"]

    runs: dict[str, Callable[[], object]] = {
        f"cvxc sweep, {POINTS} points x {FOLDS} folds": sweep,
        f"{POINTS * (FOLDS + 1)} single solves": singles,
        "scikit-learn LassoCV": lambda: lasso.fit(X, y),
    }
    seconds = dict.fromkeys(runs, np.inf)
    for _ in range(REPEATS):  # in turn, so that a busy moment does not fall on one of them alone
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    for name, best in seconds.items():
        print(f"{name:34}{best:7.2f} s")
    print(f"largest difference from LassoCV's errors: {np.abs(scores[-1] - lasso.mse_path_).max():.1e}")


if __name__ == "__main__":
    main()
