"""These limits bound a model's size. Each is checked before the work or the allocation that it guards."""

from __future__ import annotations

from typing import NamedTuple

from cvxc.base.diagnostics import CvxError, Span


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, amount: float, span: Span | None = None, subject: str = "this") -> None:
        if amount > self.most:
            shown = f"{int(amount):,}" if amount < 1e15 else f"{min(amount, 1e300):.1e}"
            raise CvxError(f"{subject} has {shown} {self.what}, over the limit of {self.most:,}", span)


# Each limit is far beyond any model that can be solved, and turns a hang or a crash into an error with a line.
SOURCE = Limit(10_000_000, "bytes of text")  # Longer text is data pasted in, and would take minutes to parse.
NESTING = Limit(100, "levels of nesting")  # Each level takes several of the 1,000 frames that Python allows.
OPERATIONS = Limit(5_000_000, "operations once its functions are inlined")  # Nested calls can double at each level.
LEVEL_SETS = Limit(
    20_000, "bounds on ratios once its definitions are written out"
)  # These can double at each level too.
ITERATIONS = Limit(100_000_000, "turns")  # Each index of a loop is an array of this length, which is 0.8 GB.
UNROLLED_ITERATIONS = Limit(100_000, "turns that must be compiled one by one")  # These run at the speed of Python.
UNPACKED = Limit(1_000_000_000, "bytes")  # A megabyte can unpack to this much, and a few more would fill the disk.
ENTRIES = Limit(1_000_000_000, "entries")  # One dense array of this size is 8 GB.
VARIABLES = Limit(100_000_000, "scalar variables")  # A solver keeps dozens of vectors of this length.
SEMIDEFINITE_SIDE = Limit(10_000, "rows in a semidefinite matrix")  # Its square is the limit on variables.
