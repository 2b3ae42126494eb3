"""Compiling runs the stages in order: parse, check, reduce and assemble."""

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
from cvxc.data.table import Table
from cvxc.linalg.arrays import Array
from cvxc.lower.assemble import assemble
from cvxc.lower.terms import PRINTED, TERMS
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.nodes.variable import Variable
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
    except OSError:  # It may have been deleted, which matters only to a model that loads files.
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
                self.unproven = False  # A proof that could take long is left to the solve, which has a time limit.
                if self.checked.certified.unproven:
                    from cvxc.classes.quasiconvex.denominators import require_positive

                    self.unproven = not require_positive(self.checked.certified)
            with self.stage("assemble"):
                self._assemble(memo)
        self._records = memo.records

    def _assemble(self, memo: Memo) -> None:
        reduced = self._reduce(TERMS, self._names(), memo.section("reduce"))
        self.program, self.layout = assemble(reduced, memo.section("assemble"))

    def with_models(self, model: Model, audited: Model) -> Compiled:
        """Another member of a quasiconvex model's family."""
        twin = object.__new__(Compiled)
        vars(twin).update(vars(self))
        twin.checked = replace(self.checked, certified=replace(self.checked.certified, model=model, audited=audited))
        twin._assemble(Memo(self._records))
        return twin

    def point(self, x: Array) -> dict[Variable, Array]:
        """The values of all variables, the user's among them, at a point of the program."""
        values = self.layout.columns.point(x)
        with np.errstate(over="ignore"):
            return values | {one: np.exp(values[log]) for one, log in self.checked.certified.logarithms.items()}

    def with_data(self, changes: Mapping[str, Table]) -> Compiled:
        """It equals a fresh compile, and shares with this one all that does not depend on the changes."""
        return Compiled(self.inputs.with_data(changes), self._records)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.inputs,)  # Trees are too deep to pickle.

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    def _names(self) -> FreshNames:
        return FreshNames(self.checked.is_taken)

    def _reduce(self, keeps: tuple[type[Expr], ...], names: FreshNames, memo: Memo) -> Model:
        return reduce(self.checked.model, () if self.inputs.plain else keeps, names, memo)

    def reduction(self) -> str:
        names = self._names()
        with guarded():
            return show(self._reduce(PRINTED, names, Memo()), names)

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
