"""The sign and curvature of every expression follow from the composition rule of disciplined convex programming.

See Grant, Boyd and Ye, "Disciplined convex programming" (2006). The results are kept in a side table and never on the
nodes, so asking for them changes nothing, and another analysis of the same nodes can have a table of its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from cvxc.model.convexity import AFFINE, Attributes, Curvature, Monotonicity, Sign, compose
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order


class DcpTable:
    """Fills itself on demand. `bounded_signs` holds the signs that constant bounds give to variables."""

    def __init__(self, bounded_signs: Mapping[Variable, Sign]) -> None:
        self._known: dict[Expr, Attributes] = {
            variable: Attributes(AFFINE, variable.sign | sign) for variable, sign in bounded_signs.items()
        }

    def __getitem__(self, x: Expr) -> Attributes:
        known = self._known
        if x not in known:
            for node in post_order([x], lambda node: node.args, known):
                curvature = AFFINE
                if not node.is_affine:
                    moves = zip([known[arg] for arg in node.args], self.monotonicity(node), strict=True)
                    curvature = compose(node.curvature, moves)
                known[node] = Attributes(curvature, node.sign_given(self.sign))
        return known[x]

    def sign(self, x: Expr) -> Sign:
        return self[x].sign

    def curvature(self, x: Expr) -> Curvature:
        return AFFINE if x.is_affine else self[x].curvature

    def monotonicity(self, x: Expr) -> Sequence[Monotonicity]:
        return x.monotonicity_given(self.sign)

    def lacks(self, x: Expr, needs: Curvature) -> bool:
        return self.curvature(x) & needs != needs
