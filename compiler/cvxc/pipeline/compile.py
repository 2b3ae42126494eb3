"""Compiling runs the stages in order: parse, check and lower."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, Source, did_you_mean, raise_error, warning
from cvxc.base.memo import Memo, Records
from cvxc.conic.answer import Answer
from cvxc.conic.program import Program
from cvxc.conic.workspace import Workspaces
from cvxc.data.table import Table
from cvxc.lower.assemble import Layout
from cvxc.lower.lowered import Lowered
from cvxc.lower.terms import PRINTED
from cvxc.model.nodes.live import Watch
from cvxc.model.printing.show import show
from cvxc.passes.reduce import FreshNames, reduce
from cvxc.pipeline.check import check
from cvxc.pipeline.inputs import Inputs
from cvxc.pipeline.prepared import Prepared
from cvxc.syntax.parse import parse
from cvxc.syntax.tree import Node


@contextmanager
def guarded() -> Iterator[None]:
    """Numbers that are not finite are looked for where they matter, so NumPy need not warn of them."""
    try:
        with np.errstate(all="ignore"):
            yield
    except CvxError as error:
        error.__context__ = None  # Dask makes pickle follow it, into the parser or the model, which do not pickle.
        raise
    except MemoryError:
        raise CvxError("the model needs more than the limit of this machine's free memory") from None
    except RecursionError:
        raise CvxError("the model nests its indices, loops and functions more deeply than the limit") from None


def parsed(source: Source) -> Records:
    """A compile that starts from these records does not parse, and shares nothing else."""
    memo = Memo()
    with guarded():
        _statements(source, memo)
    return memo.records


def _statements(source: Source, memo: Memo) -> Sequence[Node]:
    return memo.recall(source, lambda: parse(source))


def _working_directory() -> Path | None:
    try:
        return Path.cwd()
    except OSError:  # The folder may have been deleted, which matters only to a model that loads files.
        return None


class Compiled:
    is_bound = False  # Whether its data was written into another compile's program.

    def __init__(self, inputs: Inputs, earlier: Records | None = None, changed: Iterable[str] = ()) -> None:
        """What is done with the `changed` data is watched, so that the next change to it may need no compile."""
        tables, heard = {name: inputs.data[name] for name in changed}, []
        watch = Watch(tables)
        self.inputs, self.seconds, memo = inputs, dict[str, float](), Memo(earlier)
        with guarded():
            with self.stage("parse"):
                self.statements = statements = _statements(inputs.source, memo)
            with self.stage("check"):
                # A loaded file is printed by its path from the working directory.
                section = memo.section("check", {"folder": _working_directory()})
                self.checked = check(statements, inputs.data_for(statements), inputs.load, section, watch)
                problem_class = self.checked.problem_class
                if inputs.relax:
                    problem_class.relax()
                problem_class.prove()  # A proof that could take long is left to the solve, which has a time limit.
            with self.stage("assemble"):
                self.lowered = Lowered(
                    problem_class.model,
                    problem_class.audited,
                    memo.section("lower"),
                    plain=inputs.plain,
                    folds=problem_class.may_restate,
                    keeps_levels=problem_class.may_restate,
                    is_taken=self.checked.is_taken,
                    way_back=problem_class.values,
                    before_assembly=lambda: heard.append(watch.close()),
                )
        self._records, self._prepared, self.workspaces = memo.records, None, Workspaces()
        if tables and not watch.is_spoilt and problem_class.is_convex_as_written:
            self._prepared = Prepared(tables, watch, heard[0], self.checked, self.lowered)

    @property
    def program(self) -> Program:
        return self.lowered.program

    @property
    def layout(self) -> Layout:
        return self.lowered.layout

    def of(self, answer: Answer) -> Compiled:
        """The same problem, in the rows and columns of this answer."""
        lowered = self.lowered.of(answer)
        return self if lowered is self.lowered else self._with(lowered=lowered)

    def with_data(self, changes: Mapping[str, Table]) -> Compiled:
        """The result equals a fresh compile, and shares with this one all that does not depend on the changes."""
        changes = {name: table for name, table in changes.items() if not table.is_same(self.inputs.data.get(name))}
        began = time.perf_counter()
        with guarded():
            bound = self._prepared and self._prepared.with_data(changes)
        if bound:
            inputs, seconds = (
                self.inputs.with_data(changes),
                {"parse": 0.0, "check": 0.0, "assemble": time.perf_counter() - began},
            )
            return self._with(inputs=inputs, checked=bound[0], lowered=bound[1], seconds=seconds, is_bound=True)
        # Earlier records must not answer for these tables, or the watch would miss what is done with them.
        changes = {name: replace(table) for name, table in changes.items()}
        compiled = Compiled(self.inputs.with_data(changes), self._records, changes)
        compiled.workspaces = self.workspaces
        self._prepared = compiled._prepared  # A loop may make all its changes to this one problem.
        return compiled

    def _with(self, **changes: Any) -> Compiled:
        twin = object.__new__(Compiled)  # `copy` would go by way of a pickle, and so compile again.
        vars(twin).update(vars(self), **changes)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.inputs,)  # Trees are too deep to pickle.

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    @property
    def as_compiled(self) -> Compiled:
        """The same problem with its own reduced model. One whose data was bound still has that of the earlier data."""
        return Compiled(self.inputs, self._records) if self.is_bound else self

    def reduction(self) -> str:
        if self.is_bound:
            return self.as_compiled.reduction()
        names = FreshNames(self.checked.is_taken)
        with guarded():
            return show(reduce(self.checked.model, () if self.inputs.plain else PRINTED, names, Memo()), names)

    def unused(self, names: Iterable[str]) -> list[Diagnostic]:
        """A warning for each of these names of data that the model never uses."""
        parameters = self.checked.names.parameters
        return [
            warning(f"the model never uses the data `{name}`", help=did_you_mean(name, parameters))
            for name in names
            if name not in parameters
        ]

    def require_used(self, names: Iterable[str]) -> None:
        for diagnostic in self.unused(names):
            raise_error(diagnostic)
