"""Two folds over the graph turn expressions into their values, and into their affine maps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, locate
from cvxc.base.memo import Memo
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Cells, Floats, Ints, Sparse
from cvxc.linalg.matrix import Matrix
from cvxc.model.atom import Atom
from cvxc.model.nodes.complex import VariablePart
from cvxc.model.nodes.expression import Constant, Expr, densify, fold_constants
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import fold, post_order

NEAR = 1e-6  # A solver's point may be outside a domain by its default tolerance, and then moves onto it.


def evaluate(
    roots: Sequence[Expr],
    point: Mapping[Variable, Floats],
    tolerance: float = 0.0,
    rounded: Callable[[Floats], Floats] = lambda value: value,
) -> list[Cells]:
    """Values by NumPy alone, so they check the reductions. An argument within `tolerance` of a domain moves onto it."""

    def visit(node: Expr, values: list[Cells | Sparse]) -> Cells | Sparse:
        if isinstance(node, Constant | Variable):
            return node.data if isinstance(node, Constant) else point[node]
        for at, needed in enumerate(node.domain if isinstance(node, Atom) else ()):
            if needed and not node.is_complex:
                values[at] = onto_domain(densify(values[at]), tolerance)
        try:
            return rounded(node.evaluate(values))
        except CvxError as error:
            raise locate(error, node.span) from None

    return [densify(value) for value in fold(roots, lambda node: node.args, visit)]


def onto_domain(x: Floats, tolerance: float) -> Floats:
    return np.where((x < 0) & (x >= -tolerance * np.abs(x).max(initial=1)), 0.0, x)


def linear_args(node: Expr) -> Sequence[Expr]:
    """For a walk through sums and multiples that stops at affine parts and at atoms."""
    return node.args if node.is_linear and not node.is_affine else ()


def substitute(
    x: Expr, replacements: Mapping[Expr, Expr], parts: Callable[[Expr], Sequence[Expr]] = lambda node: node.args
) -> Expr:
    """x with some nodes replaced by others of their shape. What becomes constant is folded."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        return fold_constants(node.with_args(args)) if args else replacements.get(node, node)

    return fold([x], lambda node: () if node in replacements else parts(node), visit)[0]


def placed_at(result: Expr, node: Expr) -> Expr:
    """The result, whose new nodes now point to the place in the source of the node that they stand for."""
    for new in post_order([result], lambda one: () if one.span else one.args):
        new.span = new.span or node.span
    return result


def variables_in(roots: Sequence[Expr]) -> list[Variable]:
    return [node for node in post_order(roots, lambda node: node.args) if isinstance(node, Variable)]


class Columns:
    """The variables' places in one vector of unknowns."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.starts: dict[Variable, int] = {}
        self.count = 0
        for variable in variables:
            self.starts[variable] = self.count
            self.count += variable.unknowns[0]

    def of(self, variable: Variable) -> slice:
        return slice(self.starts[variable], self.starts[variable] + variable.unknowns[0])

    def entries(self, variable: Variable, x: Floats) -> Floats:
        own, (_, picks) = x[self.of(variable)], variable.unknowns
        entries = own if picks is None else np.append(own, 0.0)[picks]
        if variable.is_complex:
            picks, signs = variable.imaginary_unknowns
            entries = entries + 1j * (signs * np.append(own, 0.0)[picks] + 0.0)
        return entries.reshape(variable.dims)

    def point(self, x: Floats) -> dict[Variable, Floats]:
        return {variable: self.entries(variable, x) for variable in self.starts}

    def selection(self, variable: Variable, picks: Ints) -> Affine:
        matrix = Matrix.selection(picks, self.starts[variable], variable.unknowns[0], self.count)
        return Affine(matrix, np.zeros(len(picks)))

    def section_of(self, memo: Memo, name: Hashable) -> Memo:
        """An earlier map holds only if its width is the same and its variables are where they were."""
        return memo.section(name, {"count": self.count, **self.starts})

    def maps(self, roots: Sequence[Expr], memo: Memo | None = None) -> list[Affine]:
        """The affine maps of expressions that hold only linear nodes. `memo` comes from `section_of`."""
        known = memo or Memo()

        def visit(node: Expr, parts: list[Affine]) -> Affine:
            limits.ENTRIES.check(node.size, node.span)
            if isinstance(node, Constant):
                return Affine(Matrix((node.size, self.count)), densify(node.data).ravel())
            if isinstance(node, VariablePart) and node.is_imaginary:
                picks, signs = node.variable.imaginary_unknowns
                return self.selection(node.variable, picks).scaled(signs)
            if isinstance(variable := node.variable if isinstance(node, VariablePart) else node, Variable):
                count, numbers = variable.unknowns
                return self.selection(variable, np.arange(count) if numbers is None else numbers)
            # A total is one row that may have taken a pass over the data. Other maps can be as large as the data.
            if node.size == 1 and not node.selects and any(operand.size > 1 for operand in node.operands):
                return known.recall(node, lambda: node.affine(*parts))
            return node.affine(*parts)

        return fold(roots, lambda node: () if node in known else node.operands, visit)
