"""A file that declares no variable has one inferred, with the size of the first constant matrix that multiplies it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from cvxc.atoms.linear import cols, rows
from cvxc.base.memo import Memo
from cvxc.model.cells import as_matrix
from cvxc.model.nodes.expression import Constant, Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Shape
from cvxc.model.walk import post_order
from cvxc.semantics.scope.unavailable import Reason, Value, reason_of
from cvxc.syntax import tree
from cvxc.syntax.tree import Node


class Sized(Exception):
    """The size is found, so this statement and those that waited start again.

    A pass of its own would need the matrix, and so would compute all derived data twice.
    """

    def __init__(self, variable: Variable) -> None:
        self.variable = variable


def look_for_size(name: str, node: Node, operands: Sequence[Value], memo: Memo) -> None:
    """Raises `Sized` if the operation is a product of a constant matrix and the variable of this name."""
    if not tree.is_operation(node, "*", "@"):
        return
    for at, (unknown, other) in enumerate((operands, operands[::-1])):
        matrix = as_matrix(other) if isinstance(other, Expr) else other
        if reason_of(unknown) is not Reason.UNSIZED or not isinstance(matrix, Constant) or matrix.shape.is_scalar:
            continue
        # Where only operators stand between the name and the product, with no matrix, they all have one length.
        for use in post_order([node.children[at]], _operands):
            if isinstance(use, tree.Name) and use.name == name:
                raise Sized(memo.recall((Sized, use, other), partial(_variable, use, matrix, bool(at))))


def _variable(use: tree.Name, matrix: Constant, is_on_right: bool) -> Variable:
    variable = Variable(use.name, Shape(matrix.shape.cols if is_on_right else matrix.shape.rows))
    variable.sizes, variable.span = [(cols if is_on_right else rows)(matrix)], use.span
    return variable


def _operands(node: Node) -> Sequence[Node]:
    return node.children if isinstance(node, tree.Operation | tree.Sum) else ()
