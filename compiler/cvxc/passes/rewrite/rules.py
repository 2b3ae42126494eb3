"""This table lists the rewrite rules for each kind of node. Every rule keeps the value and the shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import get_args

from cvxc.atoms.data.numeric import EntryProduct
from cvxc.atoms.exponential import Divergence, Log, Log1p, RelativeEntropy
from cvxc.atoms.linear import Dot, Trace
from cvxc.atoms.piecewise import Largest, Maximum, Pos
from cvxc.atoms.power import LowPower, Power
from cvxc.atoms.quadratic import Reciprocal, Sqrt, Square, SumSquares
from cvxc.base.memo import Memo
from cvxc.model.convexity import Sign
from cvxc.model.nodes.expression import Expr, Product, Quotient, Times
from cvxc.model.nodes.variable import Variable
from cvxc.passes.attributes import DcpTable
from cvxc.passes.rewrite import entropies, matrices, squares
from cvxc.passes.rewrite.congruence import MatrixFunction, in_a_good_basis
from cvxc.passes.rewrite.logarithms import IrreducibleLog, entropy_of_data, logarithm
from cvxc.passes.rewrite.monomials import product_of_powers
from cvxc.passes.rewrite.perspective import perspective, perspective_as_inner_product
from cvxc.passes.rewrite.quotients import quotient
from cvxc.passes.rewrite.rewriter import Rewriter, Rule

# For each kind of node, the first rule that applies is taken.
RULES: dict[type[Expr], list[Rule]] = {
    Square: [squares.square_of_norm, squares.power_of_kink, product_of_powers],
    Power: [squares.power_of_kink, squares.power_of_nonnegative, product_of_powers],
    SumSquares: [squares.squares_of_kinks],
    Pos: [squares.dead_zone],
    Maximum: [squares.dead_zone],
    Largest: [squares.largest_magnitude],
    Times: [squares.entrywise_square, quotient, entropies.entropy, product_of_powers, perspective],
    Quotient: [quotient, product_of_powers],
    Reciprocal: [product_of_powers],
    EntryProduct: [product_of_powers],
    Product: [squares.quadratic_form, entropies.entropy_as_inner_product, perspective_as_inner_product],
    Dot: [
        squares.quadratic_form,
        entropies.entropy_as_inner_product,
        matrices.trace_of_matrix_function,
        perspective_as_inner_product,
    ],
    Trace: [squares.trace_of_gram, matrices.trace_of_matrix_function],
    Sqrt: [squares.root_of_squares, matrices.function_of_determinant, product_of_powers],
    LowPower: [matrices.function_of_determinant, squares.power_of_nonnegative, product_of_powers],
    Log1p: [logarithm],
    Log: [matrices.function_of_determinant, logarithm],
    IrreducibleLog: [matrices.function_of_determinant],
    RelativeEntropy: [entropy_of_data],
    Divergence: [entropy_of_data],
    **{kind: [in_a_good_basis] for kind in get_args(MatrixFunction)},
}


def make_rewriter(bounded_signs: Mapping[Variable, Sign], memo: Memo | None = None) -> Rewriter:
    return Rewriter(RULES, DcpTable(bounded_signs), memo)
