"""Products that are convex or concave only together, as in x^2 + x*y + y^2, are collected in one quadratic form."""

from __future__ import annotations

from functools import reduce

import numpy as np
import scipy.sparse as sp

from cvxc.atoms.linear import Dot, vec
from cvxc.atoms.quadratic import QuadForm, Square, SumSquares
from cvxc.linalg.affine import Affine
from cvxc.linalg.arrays import Floats, Ints, Sparse, as_dense
from cvxc.model import definite
from cvxc.model.convexity import CONVEX
from cvxc.model.evaluate import Columns, linear_args, substitute, variables_in
from cvxc.model.nodes.complex import real_unknowns_in
from cvxc.model.nodes.expression import Constant, Expr, Product, Times, constant
from cvxc.model.nodes.gather import as_column, blocks, broadcast_to, fill, matrices_of, part, rows_at
from cvxc.model.nodes.loops import lift
from cvxc.model.nodes.variable import Variable
from cvxc.model.walk import post_order
from cvxc.passes.rewrite.patterns import is_number, or_one, same, summands, times

_NOISE = 1e-14  # Terms that cancel leave this share of their size, which would make a semidefinite form indefinite.
_FAR = 100  # With its centre farther out, a form about zero loses four digits of its constant to cancellation.
_MOST_ENTRIES = 1000  # This bounds the work that is done entry by entry in Python, or on a dense matrix.
_MOST_FACTORS = 12  # Factors are compared in pairs, so beyond a handwritten few the Hessian is cheaper.


def collect_products(x: Expr, *, with_constant: bool = False) -> Expr | None:
    """x with its products as one quadratic form, or None if it has none or that is indefinite.

    `with_constant` asks for a single form in (variables, 1), so that x is seen to be a sum of squares.
    """
    leaves = [node for node in post_order([x], linear_args) if not node.is_linear and not node.is_affine]
    products = [node for node in leaves if _is_product(node)]
    if not products or (with_constant and len(products) < len(leaves)):
        return None
    if not with_constant and (result := _by_factors(x)):
        return result
    if x.size == 1 and not x.loop:
        return _by_hessian(x, products, leaves, with_constant)
    if x.loop or with_constant or x.size > _MOST_ENTRIES:
        return None
    forms = []
    for i, j in np.ndindex(x.shape.dims):
        if not (form := _by_hessian(part(x, range(i, i + 1), range(j, j + 1)), products, leaves, with_constant=False)):
            return None
        forms.append(form)
    cols = x.shape.cols.size
    return blocks([forms[at : at + cols] for at in range(0, len(forms), cols)])


def _is_product(node: Expr) -> bool:
    return type(node) in (Times, Product, Dot, Square, SumSquares, QuadForm) and all(arg.is_affine for arg in node.args)


def _by_factors(x: Expr) -> Expr | None:
    """Where the same few factors recur with scalar weights, their small Gram matrix decides, in any shape or loop."""
    distinct, entries, rest = list[Expr](), list[tuple[int, int, float]](), list[Expr]()
    for factor, above, below in summands(x):
        pair = [above[0].args[0]] * 2 if len(above) == 1 and isinstance(above[0], Square) else above
        if below or len(pair) > 2:
            return None
        if not pair:
            rest.append(or_one(factor))
        elif len(pair) == 1:
            if not pair[0].is_affine and _has_products(pair[0]):
                return None
            rest.append(times(factor, pair[0]))
        else:
            has_one_weight = factor is None or factor.size <= 1
            if not has_one_weight or not all(one.is_affine for one in pair) or len(distinct) > _MOST_FACTORS:
                return None
            i, j = (_place_among(distinct, one) for one in pair)
            entries.append((i, j, float(factor.data.item()) if isinstance(factor, Constant) else 1.0))
    if not entries:
        return None
    gram = np.zeros((len(distinct), len(distinct)))
    for i, j, weight in entries:
        gram[i, j] += weight / 2
        gram[j, i] += weight / 2
    curvature = definite.curvature_of(gram)
    if not curvature:
        return None
    rest += _complete_squares(gram, distinct, sign=1.0 if curvature & CONVEX else -1.0)
    result = broadcast_to(reduce(Expr.__add__, rest or [0 * distinct[0]]), x.shape)
    result.span = x.span
    return result


def _place_among(distinct: list[Expr], x: Expr) -> int:
    """Where x stands in the list, to which it is added if it is new."""
    for at, other in enumerate(distinct):
        if same(x, other):
            return at
    distinct.append(x)
    return len(distinct) - 1


def _complete_squares(gram: Floats, distinct: list[Expr], sign: float) -> list[Expr]:
    """Terms that add up to the form, found by completing one square after another."""
    gram, scale = sign * gram, np.abs(gram.diagonal())
    squares = []
    for k in range(len(gram)):
        pivot = gram[k, k]
        if pivot > definite.TOLERANCE * scale[k]:
            row = gram[k] / pivot
            inside = reduce(Expr.__add__, [row[j] * distinct[j] for j in range(k, len(gram)) if row[j]])
            squares.append(sign * pivot * Square(inside))
            gram = gram - pivot * np.outer(row, row)
    return squares


def _has_products(x: Expr) -> bool:
    return any(_is_product(node) and not node.is_linear for node in post_order([x], linear_args))


def _by_hessian(x: Expr, products: list[Expr], leaves: list[Expr], with_constant: bool) -> Expr | None:
    variables = variables_in([x] if with_constant else products)
    if any(variable.loop for variable in variables):
        return None
    columns = Columns(variables)
    rest = substitute(x, {node: lift(fill(0, *node.shape.dims), node.loop) for node in products}, linear_args)
    weights = _weights(x, products, leaves)
    pairs = [_pairs(node, shares, columns) for node, shares in zip(products, weights, strict=True)]
    if with_constant:
        last = sp.csr_array(([1.0], ([0], [columns.count])))
        pairs.append((last, sp.eye_array(1), _homogeneous(columns.maps([rest])[0])))
    unknowns = blocks([[_unknowns(one)] for one in variables]) if len(variables) > 1 else _unknowns(variables[0])
    form = _form(pairs)
    if (centre := _far_centre(form)) is not None:
        move = sp.eye_array(columns.count + 1, format="lil")
        move[:-1, [-1]] = centre[:, None]
        form = _form([(left @ move.tocsr(), coupling, right @ move.tocsr()) for left, coupling, right in pairs])
        unknowns = unknowns - constant(centre)
    if with_constant:
        result: Expr = QuadForm(blocks([[unknowns], [1]]), _constant(form))
    else:
        result = QuadForm(unknowns, _constant(form[:-1, :-1]))
    if not result.curvature:
        return None
    result.span = x.span
    if not with_constant:
        if (slopes := 2 * as_dense(form[[-1], :-1])).any():
            result += constant(slopes) @ unknowns
        if form[-1, -1]:
            result += float(form[-1, -1])
        if not is_number(rest, 0):
            result += rest
        result.span = x.span
    return result


def _form(pairs: list[tuple[Sparse, Sparse, Sparse]]) -> Sparse:
    """The symmetric matrix of Σ (Lz)'·W·(Rz), without what is left of terms that cancel."""
    form: Sparse = sum(left.T @ (coupling @ right) for left, coupling, right in pairs)
    sizes: Sparse = sum(abs(left).T @ (abs(coupling) @ abs(right)) for left, coupling, right in pairs)
    form = (form + form.T) / 2
    is_real = abs(form) > _NOISE * (sizes + sizes.T)
    last = [form.shape[0] - 1]  # A positive constant harms no curvature, so it is never dropped.
    return form.multiply(is_real + sp.csr_array(([form[-1, -1] > 0], (last, last)), shape=form.shape)).tocsr()


def _far_centre(form: Sparse) -> Floats | None:
    """The stationary point, if it is so far out that a form about zero would lose its constant in rounding."""
    if form.shape[0] > _MOST_ENTRIES or not form[[-1], :-1].nnz:
        return None
    if not np.isfinite(form.data).all():  # LAPACK would print a complaint, and might never return.
        return None
    centre = np.linalg.lstsq(form[:-1, :-1].toarray(), -form[:-1, [-1]].toarray()[:, 0])[0]
    return np.array([float(f"{entry:.12g}") for entry in centre]) if np.abs(centre).max() > _FAR else None


def _constant(matrix: Sparse) -> Constant:
    """It is dense if it is small enough to read in a printed reduction, or a third full."""
    entries = matrix.shape[0] ** 2
    return constant(matrix.toarray() if entries <= max(100, 3 * matrix.nnz) else matrix.tocsr())


def _unknowns(variable: Variable) -> Expr:
    """The variable's free entries as a vector, in the order of its columns."""
    members, (count, picks) = matrices_of(variable), variable.unknowns
    numbers = np.arange(count) if picks is None else picks
    if variable.is_complex:  # The lower triangle of a Hermitian matrix holds the negatives of its unknowns.
        imaginary, signs = variable.imaginary_unknowns
        numbers = np.append(numbers, np.where(signs > 0, imaginary, -1))
        members = [part for parts in zip(*map(real_unknowns_in, members), strict=True) for part in parts]
    entries = blocks([[matrix] for matrix in members]) if len(members) > 1 else members[0]
    if entries.shape.is_vector and count == entries.size:
        return as_column(entries)
    numbers = numbers.reshape(entries.shape.dims).ravel("F")
    first = np.unique(numbers, return_index=True)[1][-count:]
    return rows_at(vec(entries), first)


def _weights(x: Expr, products: list[Expr], leaves: list[Expr]) -> list[Floats]:
    """How much each entry of each product counts in the scalar x."""
    stand_ins = {node: Variable("", node.shape, loop=node.loop) for node in leaves}
    linear = substitute(x, dict(stand_ins), linear_args)
    columns = Columns(list(dict.fromkeys([*stand_ins.values(), *variables_in([linear])])))
    row = columns.maps([linear])[0].A.adjoint(np.ones(1))
    return [row[columns.of(stand_ins[node])] for node in products]


def _homogeneous(map: Affine) -> Sparse:
    return sp.hstack([map.A.to_sparse(), sp.csr_array(map.b[:, None])], format="csr")


def _pairs(node: Expr, weights: Floats, columns: Columns) -> tuple[Sparse, Sparse, Sparse]:
    """(L, W, R) such that the weighted sum of the product's entries is (Lz)'·W·(Rz), for z = (variables, 1)."""
    left, right = node.args[0], node.args[-1]
    if isinstance(node, QuadForm):
        left = as_column(left)
        right = node.matrix @ left
    down: Ints = np.arange(left.size).reshape(left.dims)
    across: Ints = np.arange(right.size).reshape(right.dims)
    if isinstance(node, Product):
        used = np.flatnonzero(weights)
        iteration, row, column = np.unravel_index(used, node.dims)
        first_iteration = np.zeros_like(iteration)
        down = down[iteration if left.loop else first_iteration, row]
        across = across[iteration if right.loop else first_iteration, :, column]
        shares = weights[used, None]
    else:
        shares = weights.reshape(node.dims)
    shares, down, across = (one.ravel() for one in np.broadcast_arrays(shares, down, across))
    coupling = sp.csr_array((shares, (down, across)), shape=(left.size, right.size))
    first, second = columns.maps([left, right])
    return _homogeneous(first), coupling, _homogeneous(second)
