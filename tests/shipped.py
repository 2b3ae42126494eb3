"""The shipped problems and their data, for tests that compare them with independent answers."""

import warnings
from pathlib import Path

import numpy as np

import cvxc

PROBLEMS = Path(__file__).parents[1] / "problems"


def solve(name, data=None):
    """Solve a shipped problem, which must end optimal and without warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        solution = cvxc.solve(PROBLEMS / f"{name}.cvx", data)
    assert solution.status == "optimal", solution.explanation
    assert solution.warnings == []
    return solution


def dataset(name, target=-1):
    """The features and the target of a data file, read without cvxc."""
    table = np.loadtxt(PROBLEMS / "data" / f"{name}.csv", delimiter=",", skiprows=1)
    return np.delete(table, target, axis=1), table[:, target]


def standardize(X, train=None):
    train = X if train is None else train
    return (X - train.mean(axis=0)) / train.std(axis=0)


def split(name, train_end, test_start):
    """X, y, X_test, y_test: the first and the last rows, standardised as the first."""
    X, y = dataset(name)
    X = standardize(X, X[:train_end])
    return X[:train_end], y[:train_end], X[test_start:], y[test_start:]


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def randn(rows, cols, seed):
    return np.random.RandomState(seed).randn(rows, cols)


def rmse(prediction, y):
    return np.sqrt(np.mean((prediction - y) ** 2))
