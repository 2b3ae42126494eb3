"""`Bootstrap` is the public face of a `BootstrapResult`."""

from __future__ import annotations

from typing import Any

from cvxc.base.diagnostics import counted
from cvxc.linalg.arrays import Floats
from cvxc.sweep.bootstrap import BootstrapResult, check_level


class Bootstrap:
    """This is what `Problem.bootstrap` found."""

    def __init__(self, result: BootstrapResult) -> None:
        self._result = result

    @property
    def failed(self) -> int:
        """So many draws had no optimum, or lacked a coefficient, and are left out."""
        return self._result.failed

    @property
    def warnings(self) -> list[str]:
        """These were also issued as Python warnings."""
        return list(self._result.warnings)

    def table(self, level: float = 0.95) -> Any:
        """Return a pandas frame with each entry's estimate, standard error and percentile interval."""
        return self._result.table(check_level(level)).to_pandas("table")

    def draws(self, name: str) -> Floats:
        """Return a variable or an output, with the draws along its first axis."""
        return self._result.draws_of(name)

    def __repr__(self) -> str:
        return f"<cvxc.Bootstrap: {counted(self._result.count, 'draw')}, {self.failed:,} failed>"
