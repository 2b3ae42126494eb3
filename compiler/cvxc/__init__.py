"""cvxc: a small text language for convex optimisation, and its compiler."""

from cvxc.api.problem import Problem, compile, solve
from cvxc.api.solution import Solution
from cvxc.base.diagnostics import CvxError

__all__ = ["CvxError", "Problem", "Solution", "compile", "solve"]
