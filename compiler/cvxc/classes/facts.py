"""What the rules know of any expression of a file: its shape, its sign and its curvature."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from cvxc.base.diagnostics import CvxError
from cvxc.model.convexity import AFFINE, ANY, UNKNOWN, Attributes
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.realness import narrowed
from cvxc.passes.real_pairs import RealPairs
from cvxc.passes.rewrite.rules import make_rewriter
from cvxc.semantics.scope.symbols import Analysis

if TYPE_CHECKING:
    from cvxc.classes.geometric.posynomials import Logarithms

_SIGNS = ("any sign", "nonnegative", "nonpositive", "zero")


class Facts:
    def __init__(self, analysis: Analysis) -> None:
        self._variables, self._rewriter = analysis.written.variables, make_rewriter(analysis.bounded_signs)
        self._pairs = RealPairs()

    def attributes(self, x: Expr) -> Attributes:
        """The curvature and sign of x once it is rewritten."""
        if x.is_complex and x.is_affine:
            return Attributes(AFFINE, ANY)
        try:
            if (x := narrowed(x)).is_complex:
                return Attributes(UNKNOWN, ANY)
            x = self._pairs.of_real(x)
        except CvxError:
            return Attributes(UNKNOWN, ANY)
        found = self._rewriter.dcp[self._rewriter.operand(x)]
        return found._replace(sign=found.sign | self._rewriter.dcp.sign(x))

    def words(self, x: Expr) -> tuple[str, str, str]:
        if isinstance(x, Constant):
            return str(x.shape), "complex" if x.is_complex else _SIGNS[x.sign], "constant"
        curvature, sign = self.attributes(x)
        words = [curvature.word if curvature else "no known curvature"]
        with suppress(CvxError):
            if (
                self._logarithms
                and not x.holds_complex
                and (in_logarithms := self._rewriter.dcp.curvature(self._logarithms.of(x)))
            ):
                words = [*(words if curvature else ()), f"log-log {in_logarithms.word}"]
        return str(x.shape), "complex" if narrowed(x).is_complex else _SIGNS[sign], ", ".join(words)

    @cached_property
    def _logarithms(self) -> Logarithms | None:
        if not all("positive" in one.attributes for one in self._variables):
            return None
        from cvxc.classes.geometric.posynomials import Logarithms

        return Logarithms({one: Variable(one.name, one.shape) for one in self._variables})
