"""cvxc: a small text language for convex optimisation, and its compiler."""

from cvxc.errors import CvxError
from cvxc.problem import Problem, compile, solve
from cvxc.solution import Solution

__all__ = ["CvxError", "Problem", "Solution", "compile", "solve"]
