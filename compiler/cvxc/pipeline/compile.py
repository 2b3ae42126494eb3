"""Compiling runs the stages in order: parse, check, reduce and assemble."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from cvxc.base.diagnostics import CvxError, Diagnostic, did_you_mean, raise_error, warning
from cvxc.model.model import Model
from cvxc.model.nodes.expression import Expr
from cvxc.model.printing.show import show
from cvxc.passes.reduce import FreshNames, reduce
from cvxc.pipeline.assemble import assemble
from cvxc.pipeline.check import check
from cvxc.pipeline.inputs import Inputs
from cvxc.pipeline.terms import QUADRATICS, TERMS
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


class Compiled:
    def __init__(self, inputs: Inputs, statements: Sequence[Node] | None = None) -> None:
        self.inputs, self.seconds = inputs, dict[str, float]()
        with guarded():
            with self.stage("parse"):
                self.statements = parse(inputs.source) if statements is None else statements
            with self.stage("check"):
                self.checked = check(self.statements, inputs.data_for(self.statements), inputs.load)
            with self.stage("assemble"):
                self.program, self.layout = assemble(self._reduce(TERMS, self._names()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.inputs,)  # Trees are too deep to pickle.

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    def _names(self) -> FreshNames:
        return FreshNames(self.checked.is_taken)

    def _reduce(self, keeps: tuple[type[Expr], ...], names: FreshNames) -> Model:
        return reduce(self.checked.model, () if self.inputs.plain else keeps, names)

    def reduction(self) -> str:
        names = self._names()
        with guarded():
            return show(self._reduce(QUADRATICS, names), names)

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
