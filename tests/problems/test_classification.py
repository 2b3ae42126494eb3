"""The classification problems, against scikit-learn and SciPy."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize
from shipped import PROBLEMS, dataset, randn, solve, split, with_ones
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import cvxc


def hard_margin(X, y):
    """For separable classes, a large enough C gives the hard margin."""
    return SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, y)


def test_logistic_likelihood():
    X, species = dataset("iris")
    X, y = X[species != 0], species[species != 0] == 2
    fit = LogisticRegression(C=1e15, solver="newton-cholesky", tol=1e-12).fit(X, y)
    solution = solve("logistic_likelihood")
    assert solution.objective == approx(-log_loss(y, fit.predict_proba(X), normalize=False))
    assert solution["theta"] == approx(fit.coef_[0], rel=1e-4)
    assert solution["accuracy"] == approx(fit.score(X, y))
    new = [[6.0, 2.8, 4.5, 1.4], [6.2, 2.8, 4.9, 1.7]]
    assert solution["probability"] == approx(fit.predict_proba(new)[:, 1], abs=1e-5)


def test_logistic_loss():
    X, y, X_test, y_test = split("breast_cancer", 450, 450)
    fit = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    solution = solve("logistic_loss")
    assert solution["theta"] == approx(fit.coef_[0], abs=1e-5)
    assert solution["probability"] == approx(fit.predict_proba(X_test)[:, 1], abs=1e-5)
    assert solution["test_accuracy"] == approx(fit.score(X_test, y_test))


def test_hard_margin_svm():
    X, species = dataset("iris")
    fit = hard_margin(X, species == 0)
    solution = solve("svm_hard_margin")
    assert solution["w"] == approx(fit.coef_[0], abs=1e-4)
    assert solution["b"] == approx(fit.intercept_[0], abs=1e-4)
    assert solution["width"] == approx(2 / np.linalg.norm(fit.coef_), rel=1e-4)
    assert solution["support_vectors"] == approx(np.sort(fit.support_) + 1)
    assert solution["prediction"] == approx([1, -1])


def test_hull_distance_is_the_width_of_the_widest_slab():
    X, species = dataset("iris")
    w = hard_margin(X, species == 0).coef_[0]
    solution = solve("hull_distance")
    assert solution.objective == approx(2 / np.linalg.norm(w), rel=1e-4)
    gap = X[species == 0].T @ solution["u"] - X[species != 0].T @ solution["v"]
    assert gap == approx(2 * w / (w @ w), abs=1e-4)


@pytest.mark.parametrize("chosen", [1, 2])
def test_hard_margin_svm_is_infeasible_when_the_hulls_meet(chosen):
    X, species = dataset("iris")
    signed = np.where(species == chosen, 1, -1)[:, None] * with_ones(X)
    common_point = optimize.linprog(np.zeros(len(X)), A_eq=with_ones(signed).T, b_eq=[0, 0, 0, 0, 0, 2])
    assert common_point.success
    assert solve("hull_distance", {"species": chosen}).objective == approx(0, abs=1e-6)
    assert cvxc.solve(PROBLEMS / "svm_hard_margin.cvx", {"species": chosen}).status == "infeasible"


@pytest.mark.parametrize("name", ["svm_soft_margin", "svm_socp"])
def test_soft_margin_svm(name):
    X, benign, X_test, benign_test = split("breast_cancer", 450, 450)
    fit = SVC(kernel="linear", C=0.1, tol=1e-9).fit(X, 2 * benign - 1)
    w = fit.coef_[0]
    solution = solve(name)
    assert solution.objective == approx(np.abs(fit.dual_coef_).sum() - w @ w / 2)
    assert solution["w"] == approx(w, abs=1e-4)
    assert solution["b"] == approx(fit.intercept_[0], abs=1e-4)
    assert solution["prediction"] == approx(fit.predict(X_test))
    assert solution["test_accuracy"] == approx(fit.score(X_test, 2 * benign_test - 1))


def test_rings_are_separable_after_the_lift():
    angle = 2 * np.pi * np.arange(1, 41) / 40
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    X = np.vstack([circle, 3 * circle]) + 0.2 * randn(80, 2, 0)
    outer = np.arange(80) >= 40
    fit = hard_margin(np.column_stack([X, (X**2).sum(axis=1)]), outer)
    solution = solve("svm_rings")
    assert solution["w"] == approx(fit.coef_[0], abs=1e-4)
    assert np.array_equal(np.linalg.norm(X - solution["centre"], axis=1) > solution["radius"], outer)
    assert solution["prediction"] == approx([-1, 1])
