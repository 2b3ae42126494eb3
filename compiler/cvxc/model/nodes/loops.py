"""These linear nodes lead into a loop's batch axis and out of it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Cells, Floats
from cvxc.model.nodes.expression import Bilinear, Expr, densify, fold_constants
from cvxc.model.nodes.gather import Rearrangement
from cvxc.model.nodes.iterations import Loop
from cvxc.model.nodes.text import Level, Text
from cvxc.model.shapes import Axis, Shape


class Lift(Rearrangement):
    """A value from outside a loop, at each of its iterations."""

    def __init__(self, x: Expr, loop: Loop) -> None:
        self.iterations = loop.iterations_of(x.loop)
        super().__init__([x], x.shape, loop)

    def key(self) -> tuple[object, ...]:
        return (self.iterations,)

    def value(self, x: Cells) -> Cells:
        return x if len(x) == 1 else x[self.iterations]

    def show(self, x: Text) -> Text:
        return x


def lift(x: Expr, loop: Loop | None) -> Expr:
    return x if loop is None or x.loop is loop else fold_constants(Lift(x, loop))


def clauses(loops: Sequence[Loop], headers: Sequence[Text]) -> str:
    words: list[str] = []
    for loop, header in zip(loops, headers, strict=True):
        if loop.counter is None:
            words.append(f" if {header}")
        else:
            joint = " for" if not words or words[-1].startswith(" if") else ","
            words.append(f"{joint} {loop.counter[0]} in {header}")
    return "".join(words)


class OverLoop(Expr):
    """Combines the iterations of `inner` that lie in one iteration of the enclosing loop."""

    called: str

    def __init__(self, args: Sequence[Expr], shape: Shape, inner: Loop, outer: Loop | None) -> None:
        super().__init__(args, shape)
        self.inner, self.loop, self.groups = inner, outer, inner.iterations_of(outer)

    def key(self) -> tuple[object, ...]:
        return self.called, self.groups

    @property
    def printed(self) -> Sequence[Expr]:
        return *self.args, *(loop.header for loop in self.inner.chain(self.loop))

    def show(self, *parts: Text) -> Text:
        body, *headers = parts
        return Text(f"{self.called}({body}{clauses(self.inner.chain(self.loop), headers)})")


class LoopSum(OverLoop):
    called, is_linear = "sum", True

    def value(self, body: Floats) -> Floats:
        if self.loop is None:
            total: Floats = body.sum(axis=0, keepdims=True)
            return total
        iterations = np.arange(self.inner.count + 1)
        adder = sp.csc_array((np.ones(len(body)), self.groups, iterations), shape=(self.loop.count, len(body)))
        sums: Floats = adder @ body.reshape(len(body), self.shape.size)
        return sums.reshape(self.dims)

    def affine(self, body: Affine) -> Affine:
        each = self.shape.size
        return body.summed((self.groups[:, None] * each + np.arange(each)).ravel(), self.size)


class Combination(Bilinear, OverLoop):
    """sum(w*C for …) with scalar w and constant C, whose map is the constants side by side."""

    called = "sum"

    def key(self) -> tuple[object, ...]:
        return (self.groups,)

    def value(self, weights: Floats, matrices: Floats) -> Floats:
        return np.tensordot(weights.ravel(), matrices, 1)[None]

    def affine(self, weights: Affine) -> Affine:
        return weights.premultiplied(densify(self.factor.data).reshape(self.inner.count, self.size).T)

    def show(self, *parts: Text) -> Text:
        weights, matrices, *headers = parts
        return super().show(Text(f"{weights.at(Level.PRODUCT)}*{matrices.at(Level.SIGNED)}"), *headers)


class Listing(OverLoop, Rearrangement):
    """The items one above the other; or scalar items in rows of `across`."""

    def __init__(self, body: Expr, inner: Loop, outer: Loop | None, across: int | None = None) -> None:
        items = inner.count // (outer.count if outer else 1)
        shape = Shape.of(items // across, across) if across else Shape(Axis(items * body.dims[1]), body.shape.cols)
        self.across = across
        super().__init__([body], shape, inner, outer)

    def key(self) -> tuple[object, ...]:
        return (self.groups,)

    def value(self, body: Cells) -> Cells:
        return body.reshape(self.dims)

    def show(self, *parts: Text) -> Text:
        """One list over two indices would read as a matrix, so a vector has a list for each index."""
        (text, *headers), loops = parts, self.inner.chain(self.loop)
        starts = [0] if self.across else [at for at, loop in enumerate(loops) if loop.counter]
        for start, stop in reversed(list(pairwise([*starts, len(loops)]))):
            text = Text(f"[{text}{clauses(loops[start:stop], headers[start:stop])}]")
        return text
