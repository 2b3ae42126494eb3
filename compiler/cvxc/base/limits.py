"""How large a model may be. Each limit is checked before the work or the allocation that it guards."""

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


SOURCE = Limit(10_000_000, "bytes of text")
NESTING = Limit(100, "levels of nesting")
OPERATIONS = Limit(5_000_000, "operations once its functions are inlined")
ITERATIONS = Limit(100_000_000, "turns")
UNROLLED_ITERATIONS = Limit(100_000, "turns that must be compiled one by one")
ENTRIES = Limit(1_000_000_000, "entries")
VARIABLES = Limit(100_000_000, "scalar variables")
SEMIDEFINITE_SIDE = Limit(10_000, "rows in a semidefinite matrix")
