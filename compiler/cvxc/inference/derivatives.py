"""The exact derivatives of an expression at a point: its Jacobian in forward mode, and its Hessian in reverse mode.

A `basis` has a direction in the unknowns for each column, and derivatives are taken along those.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cvxc.base import limits
from cvxc.inference.smooth_forms import Curvature, expand, in_smooth_forms
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats
from cvxc.linalg.matrix import Matrix
from cvxc.model.evaluate import NEAR, Columns, evaluate
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
from cvxc.model.realness import as_real
from cvxc.model.walk import fold, post_order
from cvxc.passes.real_pairs import RealPairs


def _below(node: Expr) -> Sequence[Expr]:
    return () if node.is_affine else node.operands if node.is_linear else node.args


class Derivatives:
    def __init__(self, root: Expr, columns: Columns, point: Mapping[Variable, Floats]) -> None:
        root = RealPairs().of_real(as_real(root))
        self._root, self._count, self._point = in_smooth_forms(root, point), columns.count, point
        self._order = list(post_order([self._root], _below))
        curved, leaves = (
            [one for one in self._order if not one.is_linear],
            [one for one in self._order if one.is_affine],
        )
        values = iter(evaluate([arg for node in curved for arg in node.args], point, NEAR))
        self._expansions = {node: expand(node, [next(values) for _ in node.args]) for node in curved}
        self._maps = {leaf: map.A.explicit() for leaf, map in zip(leaves, columns.maps(leaves), strict=True)}

    def value(self) -> Floats:
        return evaluate([self._root], self._point, NEAR)[0].ravel()

    def jacobian(self, basis: Floats | None = None) -> Matrix:
        return self._jacobians([self._root], basis)[0]

    def gradient(self) -> Floats:
        """The gradient of the sum of the entries. `hessian` differentiates the same sum."""
        weights = self._weights()
        return sum((A.adjoint(weights[leaf]) for leaf, A in self._maps.items()), np.zeros(self._count))

    def hessian(self, basis: Floats | None = None) -> list[Curvature]:
        weights = self._weights()
        jacobians = iter(self._jacobians([arg for node in self._expansions for arg in node.args], basis))
        return [
            part
            for node, expansion in self._expansions.items()
            for part in expansion.curvature([next(jacobians) for _ in node.args], weights[node])
        ]

    def _jacobians(self, roots: Sequence[Expr], basis: Floats | None) -> list[Matrix]:
        def visit(node: Expr, parts: list[Matrix]) -> Matrix:
            if not node.is_affine:
                return self._chained(node, parts)
            A = self._maps[node]
            if basis is None:
                return A
            limits.ENTRIES.check(A.shape[0] * basis.shape[1], subject="the Jacobian")
            if A.sparse is not None:
                return Matrix.of(A.to_sparse() @ basis)
            return Matrix.of(A.to_dense(A.used_columns) @ basis[A.used_columns])

        return fold(roots, _below, visit)

    def _chained(self, node: Expr, parts: Sequence[Matrix]) -> Matrix:
        if node.is_linear:
            return node.affine(*(Affine(A, np.zeros(A.shape[0])) for A in parts)).A.explicit()
        return self._expansions[node].jacobian(parts)

    def _weights(self) -> dict[Expr, Floats]:
        """How the sum of the root's entries changes with each entry of each node."""
        weights: dict[Expr, Floats] = {self._root: np.ones(self._root.size)}
        for node in reversed(self._order):
            if below := _below(node):
                ends = np.cumsum([0, *(arg.size for arg in below)]).tolist()
                units = [
                    Matrix.selection(np.arange(arg.size), start, arg.size, ends[-1])
                    for arg, start in zip(below, ends, strict=False)
                ]
                pulled = np.split(self._chained(node, units).adjoint(weights[node]), ends[1:-1])
                for arg, part in zip(below, pulled, strict=True):
                    weights[arg] = weights[arg] + part if arg in weights else part
        return weights
