"""A constant's provenance lets messages and printed models name it, and spares it some tests."""

from __future__ import annotations

from dataclasses import dataclass

from cvxc.model.shapes import Axis


@dataclass(frozen=True)
class Provenance:
    """Where a constant came from, and what is known of it on that account."""

    file: str | None = None  # Data was read from this file, which is "" if it came from Python.
    declaration: str | None = None  # This statement brings a parameter into a printed model.
    function: str | None = None  # This data function made it.
    counts: Axis | None = None  # The constant is the size of this axis, so a variable of this size gets its names.
    is_semidefinite: bool = False  # A matrix that is so by construction or by declaration needs no test.
    may_be_row: bool = False  # Undeclared data with one axis may be a row.
    is_table: bool = False  # The function `table` made it.
    is_digest: bool = False  # A digest stands for training rows, and holds only what a function learnt from them.
    clock: str = ""  # `days` counted times that had an "offset", were in "utc", or were "local" and had no zone.
    degrees_of_freedom: float = 0  # The tests that go with this covariance have so many.
    warning: str = ""  # The function that made it gave this warning.
