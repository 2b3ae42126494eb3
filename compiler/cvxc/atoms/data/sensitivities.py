"""These functions ask how the solution is held in place, and how it moves. `semantics/special_forms.py` lowers them."""

from __future__ import annotations

from cvxc.model.atom import builtin
from cvxc.model.nodes.expression import Expr


@builtin("dual", "dual(budget)")
def dual(label: Expr) -> None:
    """In an output, the dual of the constraint with this label; of a variable, the reduced costs of its attribute."""


@builtin("slack", "slack(budget)")
def slack(label: Expr) -> None:
    """In an output, how much room the constraint with this label has left."""


@builtin("dual_range", "dual_range(budget)")
def dual_range(label: Expr) -> None:
    """In an output of a linear program, the lowest and highest right side at which each dual of a constraint holds."""


@builtin("derivative", "derivative(theta, lambda)")
def derivative(e: Expr, p: Expr) -> None:
    """In an output, how fast the expression e at the solution changes with the parameter p. One of them is a scalar."""
