"""A count of nonzero entries stands wherever a convex function may. Its rule gives each entry a binary switch."""

from __future__ import annotations

import numpy as np

from cvxc.atoms.linear import Total
from cvxc.linalg.arrays import Floats
from cvxc.model.atom import Builder, Entrywise, builtin, dim_setting
from cvxc.model.convexity import CONVEX, NONNEGATIVE, WITH_SIGN
from cvxc.model.nodes.expression import Constant, Expr, fold_constants
from cvxc.model.nodes.gather import Rearrangement
from cvxc.model.nodes.text import Level, Text
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order

_ROUNDING = 1e-9  # A sum that a solve has held at zero comes back within this of it, beside 1 or the largest entry.


class Nonzero(Entrywise):
    """1 where an entry is not zero."""

    called, curvature, sign, monotonicity = "nnz", CONVEX, NONNEGATIVE, (WITH_SIGN,)
    of_moduli = True

    def value(self, x: Floats) -> Floats:
        parts = post_order(self.args, lambda node: node.args)
        is_exact = all(isinstance(one, Constant | Variable | Rearrangement) for one in parts)
        return 1.0 * (np.abs(x) > (0 if is_exact else _ROUNDING * np.abs(x).max(initial=1)))

    def show(self, x: Text) -> Text:
        return Text(f"{x.at(Level.RANGE)} != 0", Level.COMPARISON)

    def rule(self, build: Builder, x: Expr) -> Expr:
        """Each entry has a binary switch, and is zero unless that is on. The switches are counted."""
        if not isinstance(x, Variable) or x.structure:
            build.equal(copy := build.variable("s", x.shape), x)
            x = copy
        switch = build.variable("on", x.shape, "binary")
        switch.switches = x
        return switch


class Count(Total):
    """The sum of a `Nonzero`, which prints as the call."""

    @property
    def printed(self) -> tuple[Expr, ...]:
        return self.args[0].args if isinstance(self.args[0], Nonzero) else self.args

    def show(self, *parts: Text) -> Text:
        text = super().show(*parts).text
        return Text(text.replace("sum", "nnz", 1) if isinstance(self.args[0], Nonzero) else text)


@builtin("nnz", "nnz([1; 0; -2])", "nnz([1, 0, 3; 0, 0, -7], dim=2)", takes_complex=True, latex=r"\lVert #1 \rVert_{0}")
def nnz(x: Expr, dim: int | None = dim_setting()) -> Expr:
    """The number of nonzero entries. In a model, x is affine, or convex and nonnegative, and the solve is a search."""
    return Count(fold_constants(Nonzero(x)), dim=dim)
