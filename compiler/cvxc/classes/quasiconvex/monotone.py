"""These tests show that a constraint only loosens as the level gets worse, which makes a model quasiconvex."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cvxc.linalg.arrays import Floats
from cvxc.model import definite
from cvxc.model.convexity import ANY, NONNEGATIVE, NONPOSITIVE, ZERO, Sign, carry, common, product_sign
from cvxc.model.evaluate import Columns, evaluate, substitute, variables_in
from cvxc.model.model import Constraint
from cvxc.model.nodes.complex import embedded
from cvxc.model.nodes.expression import Bilinear, Constant, Expr, Quotient
from cvxc.model.nodes.gather import matrices_of
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order
from cvxc.passes.attributes import DcpTable

_SAME = 1e-11  # Two affine maps that agree to this share at random points are one map, up to their rounding.
_PROBES = 3  # At one point, any two numbers are multiples of each other.


class Dependence:
    """How the parts of an expression depend on the level."""

    def __init__(self, root: Expr, level: Variable, dcp: DcpTable) -> None:
        self.root, self._level, self._dcp = root, level, dcp
        self._has_level: set[Expr] = {level}
        self._has_others: set[Expr] = set()
        self._nodes = list(post_order([root], lambda node: node.args))
        for node in self._nodes:
            if self._has_level.intersection(node.args):
                self._has_level.add(node)
            if self._has_others.intersection(node.args) or (isinstance(node, Variable) and node is not level):
                self._has_others.add(node)
        self._mixed = [node for node in self._nodes if node in self._has_level and node in self._has_others]
        self._products = [node for node in self._mixed if not node.is_linear]

    @property
    def is_separable(self) -> bool:
        """Whether the level meets other variables only in sums, and as a factor."""
        return all(
            isinstance(node, Bilinear) and not isinstance(node, Quotient) and not self._has_level.issuperset(node.args)
            for node in self._products
        )

    @property
    def multiplied(self) -> list[Expr]:
        return [arg for node in self._products for arg in node.args if arg not in self._has_level]

    def slope(self, root: Expr | None = None) -> Sign:
        """The sign of the derivative in the level. A factor of unknown sign counts as positive."""
        factors, slopes = set(self.multiplied), dict[Expr, Sign]({self._level: NONNEGATIVE})

        def sign_of(x: Expr) -> Sign:
            return self._dcp.sign(x) or (NONNEGATIVE if x in factors else ANY)

        for node in self._nodes:
            if node in self._has_level and node.args:
                moves = zip(node.args, node.monotonicity_given(sign_of), strict=True)
                slope = common(carry(slopes.get(arg, ZERO), way.at(sign_of(arg))) for arg, way in moves)
                slopes[node] = ANY if isinstance(node, Quotient) and not node.is_linear else slope
        return slopes.get(root or self.root, ZERO)

    def matrix_slope(self, assumed: Sequence[Constraint]) -> Sign:
        """The sign of the derivative in the semidefinite order, where the `assumed` constraints hold.

        The matrix is linear in some functions of the level. Each block of each one's coefficient must be a multiple of
        something that those constraints keep semidefinite, plus a semidefinite constant.
        """

        def parts(node: Expr) -> Sequence[Expr]:
            is_function = node not in self._has_others and node.shape.is_scalar and not node.is_linear
            return node.args if node in self._has_level and not is_function else ()

        nodes = [node for node in post_order([self.root], parts) if node in self._has_level]
        functions = [node for node in nodes if not parts(node)]
        if not all(node.is_linear or node in self._products or node in functions for node in nodes):
            return ANY
        variables = variables_in([self.root, *(x for one in assumed for x in one.members)])
        points = _probes(variables)
        known = list(_semidefinite(assumed, [one for one in variables if one is not self._level], points))

        def with_only(function: Expr | None) -> Floats:
            fixed: dict[Expr, Expr] = {
                one: Constant(np.full(one.dims, float(one is function)), one.shape, one.loop) for one in functions
            }
            return _at_points(substitute(self.root, fixed), points)

        return common(
            product_sign(self.slope(one), _definiteness(with_only(one) - with_only(None), known)) for one in functions
        )


def is_kept_semidefinite(matrix: Expr, assumed: Sequence[Constraint]) -> bool:
    variables = variables_in([matrix, *(x for one in assumed for x in one.members)])
    points = _probes(variables)
    known = list(_semidefinite(assumed, variables, points))
    return matrix.is_affine and bool(_definiteness(_at_points(matrix, points), known) & NONNEGATIVE)


def _probes(variables: Sequence[Variable]) -> list[dict[Variable, Floats]]:
    """The origin, and then some random points."""
    columns = Columns(variables)
    probes = np.random.RandomState(0).uniform(1, 2, (_PROBES, columns.count))
    return [columns.point(x) for x in (0 * probes[0], *probes)]


def _at_points(x: Expr, points: Sequence[dict[Variable, Floats]]) -> Floats:
    """The axes are (iteration, point, row, column)."""
    return np.stack([evaluate([x], point)[0] for point in points], axis=1)


def _semidefinite(
    assumed: Sequence[Constraint], variables: Sequence[Variable], points: Sequence[dict[Variable, Floats]]
) -> Iterator[Floats]:
    """The values of affine matrices that are semidefinite. A nonnegative entry is such a matrix."""
    sides = [(one.relation, one.members[0] - one.members[1]) for one in assumed if one.relation in ("<=", ">=", ">>")]
    matrices = [x for one in variables if "psd" in one.attributes for x in matrices_of(one)]
    sides += [(">>", embedded(x) if x.is_complex else x) for x in matrices]
    sides += [(">=", one) for one in variables if one.sign & NONNEGATIVE]
    for relation, x in sides:
        if x.is_affine:
            values = (-1 if relation == "<=" else 1) * _at_points(x, points)
            yield values if relation == ">>" else np.moveaxis(values, 1, -1).reshape(-1, len(points), 1, 1)


def _definiteness(matrices: Floats, known: Sequence[Floats]) -> Sign:
    from scipy.sparse.csgraph import connected_components

    signs = []
    for matrix in np.where(np.abs(matrices) > _SAME * np.abs(matrices).max(initial=0), matrices, 0):
        count, block_of = connected_components(matrix.any(axis=0), directed=False)
        for block in (matrix[:, block_of == at][:, :, block_of == at] for at in range(count)):
            signs.append(NONNEGATIVE * _follows(block, known) | NONPOSITIVE * _follows(-block, known))
    return common(map(Sign, signs))


def _follows(block: Floats, known: Sequence[Floats]) -> bool:
    origin, change = block[0], block[1:] - block[0]
    if (np.abs(change) <= _SAME * np.abs(block).max()).all():
        return _is_semidefinite(origin, origin)
    for values in (one for one in known if one.shape[1:] == block.shape):
        changes = (values[:, 1:] - values[:, :1]).reshape(len(values), change.size)
        weights = changes @ change.ravel() / (changes**2).sum(axis=1)
        errors = np.abs(weights[:, None] * changes - change.ravel()).max(axis=1)
        for at in np.flatnonzero((weights > 0) & (errors <= _SAME * np.abs(block).max())):
            if _is_semidefinite(origin - weights[at] * values[at, 0], origin):
                return True
    return False


def _is_semidefinite(matrix: Floats, scale: Floats) -> bool:
    return definite.is_semidefinite(np.where(np.abs(matrix) > _SAME * np.abs(scale), matrix + matrix.T, 0))
