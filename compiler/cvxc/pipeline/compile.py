"""Compiling runs the stages in order: parse, check and lower."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, Source, did_you_mean, raise_error, warning
from cvxc.base.memo import Memo, Records
from cvxc.conic.answer import Answer
from cvxc.conic.program import Program
from cvxc.data.table import Table
from cvxc.lower.assemble import Layout
from cvxc.lower.lowered import Lowered
from cvxc.lower.terms import PRINTED
from cvxc.model.printing.show import show
from cvxc.passes.reduce import FreshNames, reduce
from cvxc.pipeline.check import check
from cvxc.pipeline.inputs import Inputs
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
    def __init__(self, inputs: Inputs, earlier: Records | None = None) -> None:
        self.inputs, self.seconds, memo = inputs, dict[str, float](), Memo(earlier)
        with guarded():
            with self.stage("parse"):
                self.statements = statements = _statements(inputs.source, memo)
            with self.stage("check"):
                # A loaded file is printed by its path from the working directory.
                section = memo.section("check", {"folder": _working_directory()})
                self.checked = check(statements, inputs.data_for(statements), inputs.load, section)
                problem_class = self.checked.problem_class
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
                )
        self._records = memo.records

    @property
    def program(self) -> Program:
        return self.lowered.program

    @property
    def layout(self) -> Layout:
        return self.lowered.layout

    def of(self, answer: Answer) -> Compiled:
        """The same problem, in the rows and columns of this answer."""
        if (lowered := self.lowered.of(answer)) is self.lowered:
            return self
        twin = object.__new__(Compiled)  # `copy` would go by way of a pickle, and so compile again.
        vars(twin).update(vars(self), lowered=lowered)
        return twin

    def with_data(self, changes: Mapping[str, Table]) -> Compiled:
        """The result equals a fresh compile, and shares with this one all that does not depend on the changes."""
        return Compiled(self.inputs.with_data(changes), self._records)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.inputs,)  # Trees are too deep to pickle.

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    def reduction(self) -> str:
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
