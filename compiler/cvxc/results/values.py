"""A `NamedArray` is the value of a variable, an output or a dual, with the names along its axes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.base.extras import require_extra
from cvxc.linalg.arrays import Cells, Floats, Ints, as_dense
from cvxc.model.cells import as_numbers, with_gaps, without_repeated_names
from cvxc.model.nodes.expression import Constant
from cvxc.model.nodes.variable import Variable
from cvxc.model.shapes import Axis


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
        return str(self.values.item()) if self.values.dtype == object else float(self.values)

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
