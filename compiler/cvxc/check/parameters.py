"""Data as constants, and the check of a parameter against its declaration."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxc import limits
from cvxc.arrays import is_sparse
from cvxc.data.tables import Table
from cvxc.errors import CvxError, did_you_mean, listing
from cvxc.model import definite, shapes
from cvxc.model.arrange import transpose
from cvxc.model.cells import as_matrix, numeric
from cvxc.model.expression import ATTRIBUTES, SYMMETRIC, Constant, stacked
from cvxc.model.shapes import Axis, Shape
from cvxc.syntax import tree

FORGIVEN = 1e-4  # `psd` clips negative eigenvalues up to this share of the largest


def from_table(table: Table) -> Constant:
    values, family = table.values, None
    limits.ENTRIES.check(values.size, subject=table.file or "the data")
    if values.ndim == 3:
        family, values = values.shape, values.reshape(values.shape[0] * values.shape[1], values.shape[2])
    elif values.ndim < 2:
        values = values.reshape(-1, 1)
    names = table.row_names, table.column_names
    axes = [
        Axis(size) if along is None else shapes.named(along) for size, along in zip(values.shape, names, strict=True)
    ]
    result = Constant(values if is_sparse(values) else values[None], Shape(*axes))
    result.file, result.family, result.may_be_row = table.file or "", family, table.values.ndim == 1
    return result


def attribute_names(written: Sequence[tree.Name]) -> list[str]:
    for one in written:
        if one.name in ("integer", "binary", "boolean"):
            offer = "relax it to a bound such as `0 <= x <= 1`, and round in an output"
            raise CvxError(
                f"`{one.name}` is not an attribute, because whole numbers are not a convex set", one.span, help=offer
            )
        if one.name not in ATTRIBUTES:
            others = {"nonnegative": "nonneg", "positive": "nonneg", "pos": "nonneg", "semidefinite": "psd"}
            offer = did_you_mean(others.get(one.name, "") + "_" if one.name in others else one.name, ATTRIBUTES)
            fallback = f"the attributes are {listing(ATTRIBUTES)}; separate several names with commas"
            raise CvxError(f"there is no attribute `{one.name}`", one.span, help=offer or fallback)
    return list(dict.fromkeys(one.name for one in written))


def oriented(value: Constant, name: str, count: int) -> tuple[Constant, list[Axis]]:
    """The data in the form that `count` declared sizes ask for, and the axes that they stand for."""
    if (count == 3) != bool(value.family):
        found = f"a family of {value.family[0]} matrices" if value.family else value.shape
        raise CvxError(f"`{name}` is declared with {count} size{'s' * (count > 1)}, but its data is {found}")
    if value.family:
        return value, [Axis(size) for size in value.family]
    matrix = as_matrix(value)
    if count == 1 and not matrix.shape.is_vector:
        raise CvxError(f"`{name}` is declared as a vector, but its data is {matrix.shape}")
    matrix = transpose(matrix) if count == 1 and matrix.shape.is_row else matrix
    assert isinstance(matrix, Constant)
    return matrix, [matrix.shape.rows, matrix.shape.cols][:count]


def with_attribute(value: Constant, name: str, attribute: str) -> Constant:
    """The data, after a check that it has the attribute. For `psd` and `nsd`, rounding is mended."""
    number = numeric(value, infinite=attribute in ("nonneg", "nonpos"))
    assert isinstance(number, Constant)
    claim = f"`{name}` is declared `{attribute}`, but"
    if attribute not in ("nonneg", "nonpos") and not value.family:
        shapes.require_square(number.shape, attribute)
    matrices = [number.matrix] if not value.family else list(number.matrix.reshape(value.family))
    for at, matrix in enumerate(matrices):
        if attribute in SYMMETRIC:
            if abs(matrix - matrix.T).max() > (FORGIVEN if attribute != "symmetric" else 0) * abs(matrix).max():
                definite.symmetrised(stacked(matrix) if is_sparse(matrix) else matrix, f"parameter {name} {attribute}")
            matrices[at] = (matrix + matrix.T) / 2
            continue
        rows, cols = (
            matrix < 0 if attribute == "nonneg" else matrix > 0 if attribute == "nonpos" else matrix
        ).nonzero()
        bad = {"diagonal": rows != cols, "lower_triangular": rows < cols, "upper_triangular": rows > cols}.get(
            attribute, rows >= 0
        )
        if bad.any():
            i, j = rows[bad][0], cols[bad][0]
            entry = f"{name}[{at + 1}][{i + 1}, {j + 1}]" if value.family else f"{name}{number.shape.entry(i, j)}"
            raise CvxError(f"{claim} `{entry}` is {matrix[i, j]:g}")
    if attribute not in SYMMETRIC:
        return value
    warning, sign = "", -1 if attribute == "nsd" else 1
    for at, matrix in enumerate(matrices if attribute != "symmetric" else ()):
        if not definite.is_semidefinite(sign * matrix):
            least, greatest = definite.eigenvalue_range(sign * matrix)
            if least < -FORGIVEN * greatest:
                raise CvxError(f"{claim} it has the eigenvalue {sign * least:.3g}")
            matrices[at] = sign * definite.clipped_power(sign * matrix, 1)
            warning = (
                f"`{name}` has the eigenvalue {sign * least:.3g}, which was taken for rounding and clipped to zero"
            )
    result = Constant(matrices[0] if is_sparse(matrices[0]) else np.concatenate(matrices)[None], number.shape)
    result.file, result.family, result.warning = value.file, value.family, warning
    result.semidefinite = attribute == "psd" and not value.family
    return result
