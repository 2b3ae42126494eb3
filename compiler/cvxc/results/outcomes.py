"""A binomial likelihood y·z − m·log(1 + eᶻ) takes any y without complaint, though only 0 ≤ y ≤ m has a meaning."""

from __future__ import annotations

import numpy as np

from cvxc.atoms.exponential import Logistic
from cvxc.base.diagnostics import counted
from cvxc.model.addends import addends
from cvxc.model.model import Objective
from cvxc.model.nodes.expression import Expr
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.patterns import same

_ROUNDING = 1e-9


def outcome_warnings(objective: Objective | None) -> list[str]:
    """The objective is the one after rewriting, in which each spelling of the logarithm is a `logistic`."""
    if objective is None:
        return []
    curved = post_order([objective.expression], lambda node: () if node.is_affine else node.args)
    losses = [node for node in curved if isinstance(node, Logistic) and node.size > 1]
    if len(losses) != 1:
        return []
    (loss,) = losses
    (z,) = loss.args

    def is_score(node: Expr) -> bool:
        return node.dims == z.dims and same(node, z)

    trials, successes = np.zeros((2, *z.dims))
    for node, weights in addends(objective.expression, is_score):
        trials += weights if node is loss else 0
        successes -= weights if is_score(node) else 0
    outcomes = np.divide(successes, trials, out=np.zeros(z.dims), where=trials != 0)
    odd = outcomes[np.abs(outcomes - 0.5) > 0.5 + _ROUNDING]
    if not len(odd):
        return []
    cure = "for -1 and 1, write `(y + 1)/2`" if (odd == -1).all() else "recode them, or give the number of trials"
    found = f"in {counted(len(odd), 'row')}, such as {odd[0]:g}"
    return [f"line {objective.span.line}: this binomial likelihood has outcomes outside 0 to 1 {found}; {cure}"]
