"""These decorators and base classes register the built-in functions that serve only data and outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic
from cvxc.linalg.arrays import Cells, Floats, Ints, Sparse
from cvxc.model import shapes
from cvxc.model.atom import Atom, F, register
from cvxc.model.convexity import ANY, Sign, not_convex
from cvxc.model.nodes.expression import Constant, Expr, constant
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.text import Level, Text
from cvxc.model.shapes import Shape


def on_data(name: str, *samples: str, **traits: Any) -> Callable[[F], F]:
    """For a function of constants outside any loop, which gives a constant, a matrix or a vector.

    A saved fit keeps what `learn` makes of the argument `train`, and later passes that in its place.
    """

    def decorate(function: F) -> F:
        register(name, function, function, samples=samples, on_data=True, **traits)
        return function

    return decorate


def with_shape(matrix: Cells | Sparse, shape: Shape) -> Constant:
    result = constant(matrix.reshape(shape.dims))
    result.shape = shape
    return result


class NotConvex(Atom):
    """A function without a curvature, which may hold variables in outputs and where a rewrite rule looks for it."""

    def dcp_error(self) -> Diagnostic | None:
        return not_convex(f"`{self.called}` is neither convex nor concave; it is for data and outputs only")


class Pointwise(NotConvex):
    """A NumPy function of each entry. `form` prints it."""

    sign = ANY

    def __init__(
        self,
        called: str,
        function: Callable[..., Cells],
        args: Sequence[Expr],
        form: str = "",
        level: Level = Level.ATOMIC,
    ) -> None:
        self.called, self.function, self.keeps_complex = called, function, level > Level.COMPARISON
        self.written = PrintedOnly(form or f"{called}({', '.join('{}' for _ in args)})", level=level)
        super().__init__(*args)

    def result_shape(self, *args: Shape) -> Shape:
        return shapes.broadcast(*args)

    def value(self, *args: Cells) -> Cells:
        return self.function(*args)

    def show(self, *parts: Text) -> Text:
        return self.written.show(*parts)


def pointwise(name: str, *samples: str, selects: bool = False, sign: Sign = ANY, **traits: Any) -> Callable[[F], F]:
    """For a function of arrays that works entry by entry, and so in a loop too."""

    def decorate(function: F) -> F:
        def make(*args: Any) -> Expr:
            node = Pointwise(name, function, args)
            node.selects, node.sign = selects, sign
            return node

        register(name, make, function, samples=samples, selects=selects, **traits)
        return function

    return decorate


def whole_numbers(x: Floats, what: str) -> Ints:
    if (x != np.round(x)).any():
        raise CvxError(f"{what} must be whole numbers, but one is {x[x != np.round(x)].flat[0]:g}")
    return x.astype(np.intp)
