"""A prepared problem takes new numbers for some names without a compile, if they change no decision of the last one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from cvxc.base.diagnostics import CvxError
from cvxc.classes.convex import ProblemClass
from cvxc.data.table import Table
from cvxc.lower.binding import Binding
from cvxc.lower.lowered import Lowered
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.live import Guard, Live, Watch
from cvxc.model.tape import Tape, renewed, roots_of
from cvxc.pipeline.check import CheckedModel


class Prepared:
    """It holds a compile whose `watch` on the `tables` was not spoilt. The rest is made when it is first needed."""

    def __init__(
        self,
        tables: Mapping[str, Table],
        watch: Watch,
        records: tuple[list[Live], list[Guard]],
        checked: CheckedModel,
        lowered: Lowered,
    ) -> None:
        self._tables, self._watch, self._records, self._checked, self._lowered = (
            tables,
            watch,
            records,
            checked,
            lowered,
        )

    @cached_property
    def _parts(self) -> tuple[Tape, Binding]:
        checked, watch = self._checked, self._watch
        binding = self._lowered.binding(lambda node: isinstance(node, Live) and node.watch is watch)
        models = checked.written, checked.model, checked.problem_class.audited, binding.model
        values = [one.value for one in checked.symbols.values() if isinstance(one.value, Expr)]
        return Tape(watch, *self._records, [*values, *(x for model in models for x in roots_of(model))]), binding

    def with_data(self, changes: Mapping[str, Table]) -> tuple[CheckedModel, Lowered] | None:
        """None if the model must be compiled, which also gives any error its place."""
        if changes.keys() != self._tables.keys() or not all(
            _are_alike(one, changes[at]) for at, one in self._tables.items()
        ):
            return None
        try:
            tape, binding = self._parts
            if (new := tape.play(changes)) is None or (bound := binding.bind(new)) is None:
                return None
        except CvxError:
            return None
        old = self._checked
        written = renewed(old.written, new)

        def model_for(model: Model) -> Model:
            return written if model is old.written else renewed(model, new)

        problem_class = ProblemClass(model_for(old.model), model_for(old.problem_class.audited), [])
        symbols = {
            name: replace(one, value=new[one.value]) if isinstance(one.value, Expr) and one.value in new else one
            for name, one in old.symbols.items()
        }
        outputs, data = {name: symbols[name] for name in old.outputs}, {**old.data, **changes}
        checked = replace(
            old, written=written, symbols=symbols, outputs=outputs, data=data, problem_class=problem_class
        )
        return checked, self._lowered.with_numbers(problem_class.model, problem_class.audited, *bound)


def _are_alike(old: Table, new: Table) -> bool:
    """Whether only their numbers differ."""
    if not isinstance(new.values, np.ndarray) or (old.values.shape, old.values.dtype) != (
        new.values.shape,
        new.values.dtype,
    ):
        return False
    if not all(
        a is b or (a is not None and b is not None and a.identical(b))
        for a, b in zip(old.indexes, new.indexes, strict=True)
    ):
        return False
    return all(getattr(old, name) == getattr(new, name) for name in _DESCRIPTION)


_DESCRIPTION = [one.name for one in fields(Table) if one.name not in ("values", "indexes")]
