"""Some complex expressions are always real, as w'*R*w is for a Hermitian R, or always Hermitian.

Such an expression is a rational function of the variables and of real parts such as norms. So if its imaginary part
vanishes at a random point, it vanishes everywhere. What counts as zero is found by simulating rounding errors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from cvxc.base.diagnostics import CvxError, formulas
from cvxc.linalg.arrays import Cells, Floats, Sparse, is_sparse
from cvxc.model import definite
from cvxc.model.evaluate import Columns
from cvxc.model.nodes.complex import Part
from cvxc.model.nodes.expression import Constant, Expr, densify, fold_constants
from cvxc.model.nodes.printed_only import PrintedOnly
from cvxc.model.nodes.variable import Variable
from cvxc.model.printing.describe import describe
from cvxc.model.walk import fold

_ERROR = 1e-8  # Simulated errors of this share are far above the real ones, and still act linearly.
_TRIALS = 4  # Of a million entries, hardly one is moved less than a fiftieth of its usual amount by all of these.
_ROUNDING = 1e-13  # A true zero comes out as some roundings of its terms, which is below this share of them.
_PLAINLY_COMPLEX = 1e-6  # No rounding is this large beside the largest entry, unless the whole value has cancelled.


def narrowed(x: Expr) -> Expr:
    """x as a real expression, if it is always real."""
    return fold_constants(Part(x)) if x.is_complex and _is_real(x, is_likely=False) else x


def as_real(x: Expr) -> Expr:
    if not x.is_complex:
        return x
    if _is_real(x, is_likely=True):
        return fold_constants(Part(x))
    text = describe(x)
    raise CvxError(
        f"`{text}` is complex, but only a real number can stand here",
        help=f"write `real({text})` for its real part, or `abs({text})` for its modulus",
        fixes=formulas("real({whole})", "abs({whole})"),
    )


def require_hermitian(x: Expr) -> None:
    """Mirrored entries may differ as much as those of a real symmetric matrix may."""
    value = _sample(x)
    sizes = _sizes(x, value, np.abs)
    differ = np.abs(value - value.conj().swapaxes(1, 2)) > definite.ROUNDING * (sizes + sizes.swapaxes(1, 2))
    if differ.any():
        _, i, j = (int(at) + 1 for at in np.unravel_index(differ.argmax(), differ.shape))
        cause = f"entry [{i}, {i}] is not real" if i == j else f"entries [{i}, {j}] and [{j}, {i}] are not conjugates"
        hint = "declare the variable `hermitian`, or write `(M + M')/2` for the Hermitian part"
        raise CvxError(f"this matrix must be Hermitian, but its {cause}", help=hint)


def _is_real(x: Expr, *, is_likely: bool) -> bool:
    try:
        value = _sample(x)
        if not is_likely and np.abs(value.imag).max(initial=0) > _PLAINLY_COMPLEX * np.abs(value).max(initial=0):
            return False
        return not (np.abs(value.imag) > _ROUNDING * _sizes(x, value, np.imag)).any()
    except CvxError:
        return False


def _sizes(x: Expr, value: Cells, part: Callable[[Cells], Floats]) -> Floats:
    """The size of the terms that make up this part of each entry."""
    changes = [part(_sample(x, np.random.default_rng(seed)) - value) for seed in range(_TRIALS)]
    sizes: Floats = np.abs(changes).max(axis=0) / _ERROR
    return sizes


def _sample(root: Expr, errors: np.random.Generator | None = None) -> Cells:
    """The value at one fixed random point, with random errors in every step if those are asked for."""
    point = np.random.default_rng(0)

    def steps(node: Expr) -> Sequence[Expr]:
        if not isinstance(node, Constant):
            return node.args if node.is_complex or node.is_linear or node.is_rational else ()
        made_by = node.derivation if isinstance(root, Constant) and node.is_complex else None
        return (
            ()
            if not made_by or not made_by.is_complex or isinstance(made_by, PrintedOnly) or _is_hermitian(node)
            else (made_by,)
        )

    def visit(node: Expr, values: list[Cells | Sparse]) -> Cells | Sparse:
        if isinstance(node, Constant):
            return values[0] if values else _with_errors(_data(node), errors, by_modulus=True)
        if isinstance(node, Variable):
            columns = Columns([node])
            value = columns.entries(node, point.uniform(1, 2, columns.count))
        else:
            value = node.evaluate(values) if values else point.uniform(1, 2, node.dims)
        return _with_errors(value, errors, by_modulus=False)

    return densify(fold([root], steps, visit)[0])


def _is_hermitian(x: Constant) -> bool:
    """As a computed inverse is, but for rounding."""
    if not x.is_complex or x.is_sparse or not 1 < x.shape.rows.size == x.shape.cols.size:
        return False
    return not definite.asymmetric_entries(x.data).any()


def _data(x: Constant) -> Cells | Sparse:
    return (x.data + x.data.conj().swapaxes(1, 2)) / 2 if _is_hermitian(x) else x.unwatched


def _with_errors(value: Cells | Sparse, errors: np.random.Generator | None, *, by_modulus: bool) -> Cells | Sparse:
    """Arithmetic rounds each part by itself. Data that was computed, as exp(1i*pi) is, has errors by its modulus."""
    if errors is None or value.dtype.kind not in "fc":
        return value
    if is_sparse(value):
        value = value.copy()
        value.data = _with_errors(value.data, errors, by_modulus=by_modulus)
        return value
    first, second = _ERROR * errors.standard_normal((2, *value.shape))
    if value.dtype.kind == "f":
        return value * (1 + first)
    if by_modulus:
        return value + np.abs(value) * (first + 1j * second * (value.imag != 0))
    return value + first * value.real + 1j * second * value.imag
