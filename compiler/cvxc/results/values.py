"""A `NamedArray` is the value of a variable, an output or a dual, with the names along its axes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.base.extras import require_extra
from cvxc.data.cells import side_by_side
from cvxc.data.table import narrow_type
from cvxc.linalg.arrays import Cells, Floats, Ints, as_dense
from cvxc.model.cells import as_numbers, with_gaps, without_repeated_names
from cvxc.model.nodes.expression import Constant
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Axis, named_axis


class NamedArray(NamedTuple):
    """There is one `Axis` for each axis of its values."""

    values: Cells
    axes: tuple[Axis, ...]
    is_table: bool = False

    @staticmethod
    def of_variable(variable: Variable, entries: Floats | Ints) -> NamedArray:
        axes = (variable.shape.rows, variable.shape.cols)[: len(variable.sizes or ())]
        if variable.family:
            axes = tuple(map(Axis, variable.family))
        return NamedArray(entries.reshape([axis.size for axis in axes]), axes)

    @staticmethod
    def of_output(value: Constant) -> NamedArray:
        shape = without_repeated_names(value)
        axes = (
            (shape.rows, shape.cols)
            if value.provenance.is_table or shape.cols.size != 1
            else ()
            if shape.is_scalar
            else (shape.rows,)
        )
        cells = as_dense(with_gaps(value).matrix)
        cells = cells if value.provenance.is_table else as_numbers(cells)
        return NamedArray(cells.reshape([axis.size for axis in axes]), axes, value.provenance.is_table)

    def for_python(self, name: str) -> Any:
        if self.is_table and (numbers := as_numbers(self.values)).dtype != object:
            return np.array(numbers)
        if self.is_table:
            raise CvxError(
                f"the table `{name}` holds text, so it is no array of numbers", help=f'use `to_pandas("{name}")`'
            )
        if self.axes:
            return np.array(self.values)
        cell = self.values.item()
        return str(cell) if self.values.dtype == object else cell if isinstance(cell, complex) else float(cell)

    def to_pandas(self, name: str) -> Any:
        with require_extra("frames", "`to_pandas`"):
            import pandas as pd
        values, labels = (
            np.array(self.values),
            [axis.index if axis.index is not None and axis.titles is None else axis.labels() for axis in self.axes],
        )
        if values.ndim < 2:
            return pd.Series(values.reshape(-1), labels[0] if labels else None, name=name).infer_objects()
        if values.ndim == 3:
            index = pd.MultiIndex.from_product(map(range, values.shape[:2]), names=["matrix", "row"])
            return pd.DataFrame(values.reshape(len(index), values.shape[2]), index)
        return pd.DataFrame(values, *labels).infer_objects()


def in_real_parts(results: Mapping[str, NamedArray]) -> dict[str, NamedArray]:
    """For a picture or a statistic, each complex result becomes two, and so does each complex column of a table."""
    parts = {}
    for name, one in results.items():
        if one.is_table and any(isinstance(cell, complex) for cell in one.values[:1].flat):
            columns = dict(zip(one.axes[1].labels() or (), one.values.T, strict=True))
            split = in_real_parts({key: NamedArray(narrow_type(cells), ()) for key, cells in columns.items()})
            values = side_by_side([column.values for column in split.values()])
            parts[name] = NamedArray(values, (one.axes[0], named_axis(list(split))), is_table=True)
        elif np.iscomplexobj(one.values):
            parts[f"real({name})"] = one._replace(values=one.values.real)
            parts[f"imag({name})"] = one._replace(values=one.values.imag)
        else:
            parts[name] = one
    return parts
