"""This module finds the data whose rows are the cases, which folds divide and a bootstrap draws, and their labels."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cvxc.atoms.data.tables import level_codes
from cvxc.base.diagnostics import CvxError, counted, did_you_mean, listing
from cvxc.data.keys import join
from cvxc.data.table import Table, from_python
from cvxc.linalg.arrays import Ints, is_sparse
from cvxc.model import shapes
from cvxc.model.nodes.expression import Constant
from cvxc.model.nodes.gather import part
from cvxc.pipeline.compile import Compiled
from cvxc.results.evaluate import evaluate_data
from cvxc.semantics.scope.parameters import from_table, to_table


def read_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"parameters and outputs are given by name, not as {type(name).__name__}")
    return unicodedata.normalize("NFC", name)


def read_names(names: str | Iterable[str] | None) -> list[str]:
    return list(dict.fromkeys(map(read_name, [names] if isinstance(names, str) else () if names is None else names)))


def require_parameter(compiled: Compiled, name: str, verb: str) -> None:
    symbol = compiled.checked.symbols.get(name)
    if symbol and symbol.kind == "parameter":
        return
    if symbol and isinstance(symbol.value, Constant):
        hint = f"declare it as `parameter {name} = ...`, or name the parameter that it comes from"
        raise CvxError(f"`{name}` is not a parameter, so it cannot be {verb}", help=hint)
    known = sorted(compiled.checked.names.parameters)
    hint = did_you_mean(name, known) or (f"its parameters are {listing(known)}" if known else "")
    raise CvxError(f"the model has no parameter `{name}` to be {verb}", help=hint)


def tables_of(compiled: Compiled, names: Sequence[str], verb: str) -> dict[str, Table]:
    """`verb` is "split" or "resampled"."""
    for name in names:
        require_parameter(compiled, name, verb)
    tables = {name: _table_of(compiled, name, verb) for name in names}
    counts = {name: table.values.shape[0] for name, table in tables.items()}
    if len(set(counts.values())) > 1:
        sizes = listing(f"`{name}` has {counted(count, 'row')}" for name, count in counts.items())
        raise CvxError(f"the {verb} parameters must have the same rows, but {sizes}")
    return tables


def count_rows(tables: Mapping[str, Table]) -> int:
    return int(next(iter(tables.values())).values.shape[0])


def _table_of(compiled: Compiled, name: str, verb: str) -> Table:
    """Take a parameter's value, from the data or from its default, with its rows along the first axis."""
    value, given = compiled.checked.symbols[name].value, compiled.inputs.data.get(name)
    if not isinstance(value, Constant):
        raise CvxError(f"the parameter `{name}` has no data to be {verb}")
    if given is not None and given.values.shape[:1] == (value.family or value.shape.dims)[:1]:
        return given
    if value.family:
        return Table(value.array.reshape(value.family))
    file = value.provenance.file or (
        value.derivation.provenance.file if isinstance(value.derivation, Constant) else None
    )
    return to_table(value, file or None)


def read_labels(compiled: Compiled, tables: Mapping[str, Table], given: Any, role: str) -> Ints:
    """Number each row's level."""
    return level_codes(_labels(compiled, tables, given, role))


def label_columns(compiled: Compiled, tables: Mapping[str, Table], given: Any) -> dict[str, list[int]]:
    """The columns of each table that hold these labels of groups."""
    labels, found = _labels(compiled, tables, given, "groups").array.reshape(-1, 1), {}
    for name, table in tables.items():
        cells = (
            np.empty((len(labels), 0))
            if is_sparse(table.values) or table.values.ndim > 2
            else table.values.reshape(len(labels), -1)
        )
        alike = np.flatnonzero(np.equal(*join(labels[:1], cells[:1].T))) if cells.size else ()
        found[name] = [int(at) for at in alike if np.equal(*join(labels, cells[:, [at]])).all()]
    return {name: columns for name, columns in found.items() if columns}


def _labels(compiled: Compiled, tables: Mapping[str, Table], given: Any, role: str) -> Constant:
    """They are given as values, as an expression's text, or as the name of a column."""
    name, table = next(iter(tables.items()))
    cases = from_table(table, name)
    if not isinstance(given, str):
        labels = from_table(from_python(given, f"the {role}"), role)
    elif given not in compiled.checked.symbols and given in (names := list(table.column_names or ())):
        column = part(cases, None, range(at := names.index(given), at + 1))
        assert isinstance(column, Constant)
        labels = column
    else:
        labels = evaluate_data(compiled.checked, given)
    if not labels.shape.is_vector or labels.size != count_rows(tables):
        hint = f'name a column of it, as in `{name}[:, "group"]`'
        raise CvxError(
            f"`{name}` has {counted(count_rows(tables), 'row')}, but the {role} are {labels.shape}", help=hint
        )
    if not cases.family:
        shapes.meet(cases.shape.rows, shapes.require_vector(labels.shape, role))
    return labels
