"""A compile for `with_data` watches what is done with the new data, so that later data can skip the compile.

A live constant is one that is made from that data by folding. Each test of its value is kept as a guard, which later
data must pass in the same way. Any other reading of its value could have shaped the model, and so spoils the watch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from cvxc.data.table import Table
from cvxc.linalg.arrays import Cells, Floats, Sparse
from cvxc.model.nodes.expression import Constant, Expr, extremes_of

R = TypeVar("R", bound=Hashable)


class Guard(NamedTuple):
    constant: Live
    test: Callable[[Floats], Hashable]
    outcome: Hashable


def is_plain(values: Cells | Sparse) -> bool:
    """Only a dense array of finite numbers can be live, so none of those facts needs a guard."""
    return isinstance(values, np.ndarray) and values.dtype == float and bool(np.isfinite(values).all())


class Watch:
    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.tables, self.is_open, self.is_spoilt = tables, True, False
        self._made: list[Live] = []
        self._guards: list[Guard] = []

    def follow(self, constant: Constant, source: str | Expr) -> Constant:
        """The same constant, made live. Its `source` is the name of its data, or the node whose value it is."""
        if not self.is_open or (isinstance(source, str) and source not in self.tables):
            return constant
        if not is_plain(constant.data):
            self.is_spoilt = True
            return constant
        self._made.append(live := Live(constant, source, self))
        return live

    def guard(self, guard: Guard) -> None:
        if self.is_open:
            self._guards.append(guard)

    def close(self) -> tuple[list[Live], list[Guard]]:
        """Hands over the records. Live constants keep their watch, so it must not keep them."""
        records, self._made, self._guards = (self._made, self._guards), [], []
        self.is_open, self.tables = False, {}
        return records


class Live(Constant):
    is_finite, dtype, is_sparse = True, np.dtype(float), False

    def __init__(self, like: Constant, source: str | Expr, watch: Watch) -> None:
        vars(self).update(vars(like))
        self.source, self.watch = source, watch

    @property
    def data(self) -> Floats:  # type: ignore[override]
        self.watch.is_spoilt |= self.watch.is_open
        return self.unwatched

    @property
    def unwatched(self) -> Floats:
        values: Floats = vars(self)["data"]
        return values

    def tested(self, test: Callable[[Floats], R]) -> R:
        self.watch.guard(Guard(self, test, outcome := test(self.unwatched)))
        return outcome

    def ranged(self, test: Callable[[float, float], R]) -> R:
        return self.tested(lambda values: test(*extremes_of(values)))

    def passed_on(self, result: Constant, node: Expr) -> Constant:
        return self.watch.follow(result, node)

    def holding(self, values: Floats) -> Constant:
        """An ordinary constant with this one's name and shape."""
        constant = object.__new__(Constant)
        vars(constant).update(vars(self), data=values, is_finite=True)
        for name in ("source", "watch", "extremes"):
            vars(constant).pop(name, None)
        return constant
