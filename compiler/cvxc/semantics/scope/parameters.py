"""Data becomes a constant here, and is checked against the sizes and attributes that its parameter declares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cvxc.base import limits
from cvxc.base.diagnostics import CvxError, did_you_mean, listing, respelling
from cvxc.data.amounts import Amount
from cvxc.data.keys import key_names
from cvxc.data.table import Table
from cvxc.linalg.arrays import Cells, Floats, Sparse, as_dense, is_sparse
from cvxc.model import definite, shapes
from cvxc.model.cells import as_matrix, numeric, real_or_complex, with_gaps, without_repeated_names
from cvxc.model.nodes.expression import Constant, densify
from cvxc.model.nodes.gather import transpose
from cvxc.model.nodes.provenance import Provenance
from cvxc.model.nodes.variable import ATTRIBUTES, COMPLEX, SIGNS, SYMMETRIC, WHOLE
from cvxc.model.shapes import Axis, Records, Shape
from cvxc.syntax import tree

_SYNONYMS = {"nonnegative": "nonneg", "pos": "positive", "semidefinite": "psd"}
_SYNONYMS |= {"int": "integer", "bool": "binary", "boolean": "binary", "bin": "binary"}
_SIGN_TESTS: dict[str, Callable[[float, float], bool]] = {
    "nonneg": lambda least, _: least >= 0,
    "positive": lambda least, _: least > 0,
    "nonpos": lambda _, greatest: greatest <= 0,
}


def from_table(table: Table, name: str | None = None) -> Constant:
    values, family = table.values, None
    limits.ENTRIES.check(values.size, subject=table.file or "the data")
    if values.ndim == 3:
        family, values = values.shape, values.reshape(values.shape[0] * values.shape[1], values.shape[2])
    elif values.ndim < 2:
        values = values.reshape(-1, 1)
    parts = zip(values.shape, (table.row_names, table.column_names), table.indexes, table.first_indices, strict=True)
    rows, cols = (
        Axis(size, None if names is None else np.array(names, object), index, first_index=first)
        for size, names, index, first in parts
    )
    if table.column_names is not None and not is_sparse(values) and rows.size:
        rows = replace(rows, records=Records(values, list(table.column_names)))
    if _is_only_counted(rows) and cols.size > 1 and values.dtype == object and _are_codes(values[:, 0]):
        rows = replace(rows, names=key_names(values[:, :1]), is_implied=True)
    result = Constant(values if is_sparse(values) else values[None], Shape(rows, cols))
    result.name, result.family = name, family
    result.provenance = Provenance(
        table.file or "", may_be_row=table.values.ndim == 1, is_digest=table.saved_as == "digest"
    )
    return result


def _are_codes(column: Cells) -> bool:
    """Labels, or whole numbers among labels, with no gap and no repeat. The first few cells mostly tell."""
    kinds = set(map(type, column)) if len(set(column[:99])) == len(column[:99]) else {float}
    if kinds == {float} or Amount in kinds or len(set(column)) < len(column):
        return False
    return kinds == {str} or all(isinstance(cell, str) or cell % 1 == 0 for cell in column)


def _is_only_counted(rows: Axis) -> bool:
    """A frame that was sorted or filtered still has the numbers of its rows."""
    return rows.names is None or (rows.index is not None and rows.index.dtype.kind in "iu" and rows.index.name is None)


def to_table(value: Constant, file: str | None = None) -> Table:
    rows, cols = without_repeated_names(value).rows, value.shape.cols
    return Table(with_gaps(value).matrix, rows.labels(), cols.labels(), file, indexes=(rows.index, cols.index))


def attribute_names(written: Sequence[tree.Name]) -> list[str]:
    for one in written:
        if one.name not in ATTRIBUTES:
            # With the underscore it is a near miss of the attribute, which is then offered.
            misspelt = f"{_SYNONYMS[one.name]}_" if one.name in _SYNONYMS else one.name
            hint = did_you_mean(misspelt, ATTRIBUTES)
            fallback = (
                f"the attributes are {listing(ATTRIBUTES, most=len(ATTRIBUTES))}; separate several names with commas"
            )
            fixes = respelling(misspelt, ATTRIBUTES, one.span)
            raise CvxError(f"there is no attribute `{one.name}`", one.span, help=hint or fallback, fixes=fixes)
    ordered = next((one for one in written if one.name in (*SIGNS, *WHOLE)), None)
    if ordered and any(one.name in COMPLEX for one in written):
        hint = "constrain `real(...)` and `imag(...)`, or build it from two real variables, as in `a + 1i*b`"
        raise CvxError(f"a complex number cannot be `{ordered.name}`", ordered.span, help=hint)
    return list(dict.fromkeys(one.name for one in written))


def orient(value: Constant, name: str, count: int) -> tuple[Constant, list[Axis]]:
    """The data in the form that `count` declared sizes ask for, and the axes that they stand for."""
    if (count == 3) != bool(value.family):
        found = f"a family of {value.family[0]} matrices" if value.family else value.shape
        sizes = "sizes" if count > 1 else "size"
        raise CvxError(f"`{name}` is declared with {count} {sizes}, but its data is {found}")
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
    is_sign = attribute in (*SIGNS, *WHOLE)
    number = numeric(value, infinite=True) if is_sign else real_or_complex(value)
    assert isinstance(number, Constant)
    if attribute == "complex" or (
        attribute in SIGNS and not number.is_sparse and number.ranged(_SIGN_TESTS[attribute])
    ):
        return value
    if not is_sign and not value.family:
        shapes.require_square(number.shape, attribute)
    matrices = list(number.matrix.reshape(value.family)) if value.family else [number.matrix]
    if attribute not in SYMMETRIC:
        for at, matrix in enumerate(matrices):
            if offender := _first_offender(matrix, attribute):
                i, j = offender
                entry = f"[{at + 1}][{i + 1}, {j + 1}]" if value.family else number.shape.entry(i, j)
                raise CvxError(f"`{name}` is declared `{attribute}`, but `{name}{entry}` is {matrix[i, j]:g}")
        return value
    matrices = [_symmetric_part(matrix, name, attribute) for matrix in matrices]
    warning = "" if attribute in ("symmetric", "hermitian") else _clip_rounding(matrices, name, attribute)
    result = Constant(matrices[0] if is_sparse(matrices[0]) else np.concatenate(matrices)[None], number.shape)
    result.family, is_semidefinite = value.family, attribute == "psd" and not value.family
    result.provenance = Provenance(value.provenance.file, is_semidefinite=is_semidefinite, warning=warning)
    return result


def _first_offender(matrix: Floats | Sparse, attribute: str) -> tuple[int, int] | None:
    """The first entry that has the wrong sign, or that should be zero."""
    if attribute == "nonneg":
        rows, cols = (matrix < 0).nonzero()
    elif attribute == "positive":
        rows, cols = (as_dense(matrix) <= 0).nonzero()
    elif attribute in WHOLE:
        dense = as_dense(matrix)
        rows, cols = (dense != (dense.clip(0, 1) if attribute == "binary" else dense).round()).nonzero()
    elif attribute == "nonpos":
        rows, cols = (matrix > 0).nonzero()
    else:
        rows, cols = matrix.nonzero()
        outside = {"diagonal": rows != cols, "lower_triangular": rows < cols, "upper_triangular": rows > cols}
        rows, cols = rows[outside[attribute]], cols[outside[attribute]]
    return (rows[0], cols[0]) if len(rows) else None


def _symmetric_part(matrix: Floats | Sparse, name: str, attribute: str) -> Floats | Sparse:
    forgiven = definite.FORGIVEN if attribute in ("psd", "nsd") else 0
    is_mirrored = attribute == "symmetric" and np.iscomplexobj(matrix)
    mirrored = matrix.T if is_mirrored else matrix.conj().T
    if abs(matrix - mirrored).max() > forgiven * abs(matrix).max():  # Only then is the full test needed.
        dense = densify(matrix) if is_sparse(matrix) else matrix
        for part in (dense.real, dense.imag) if is_mirrored else (dense,):
            definite.symmetrise(part, f"parameter {name} {attribute}")
    return (matrix + mirrored) / 2


def _clip_rounding(matrices: list[Floats | Sparse], name: str, attribute: str) -> str:
    """Replaces each matrix that is semidefinite only up to rounding, and gives a warning if there is one."""
    warning, sign = "", -1 if attribute == "nsd" else 1
    for at, matrix in enumerate(matrices):
        if definite.is_semidefinite(sign * matrix):
            continue
        least, greatest = definite.eigenvalue_range(sign * matrix)
        if least < -definite.FORGIVEN * greatest:
            raise CvxError(f"`{name}` is declared `{attribute}`, but it has the eigenvalue {sign * least:.3g}")
        matrices[at] = sign * definite.clipped(sign * matrix)
        warning = f"`{name}` has the eigenvalue {sign * least:.3g}, which was taken for rounding and clipped to zero"
    return warning
