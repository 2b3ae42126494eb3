"""A value that cannot be had passes through expressions like a NaN, and carries the diagnostic that says why.

That is an error only if it reaches the objective or a constraint. Definitions and outputs wait for the solution.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from cvxc.base.diagnostics import CvxError, Diagnostic, diagnostic_of
from cvxc.model.nodes.expression import Expr


class Reason(Enum):
    NEEDS_POINT = auto()  # It needs the values of the variables.
    NO_DATA = auto()  # It needs a declared parameter that has no data.
    UNSIZED = auto()  # It needs the undeclared variable, whose size is not known yet.
    FAILED = auto()  # It needs a statement that had an error.


@dataclass(frozen=True, eq=False)
class Unavailable:
    reason: Reason
    diagnostic: Diagnostic


Value = Expr | Unavailable


class Blocked(CvxError):
    """Raised where work cannot go on without an unavailable value."""

    def __init__(self, reason: Reason, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message, diagnostic.span, help=diagnostic.help, fixes=diagnostic.fixes)
        self._reason = reason

    def as_value(self) -> Unavailable:
        return Unavailable(self._reason, diagnostic_of(self))


def require(value: Value) -> Expr:
    if isinstance(value, Unavailable):
        raise Blocked(value.reason, value.diagnostic)
    return value


def reason_of(value: Value | None) -> Reason | None:
    return value.reason if isinstance(value, Unavailable) else None


def failure(error: CvxError) -> Unavailable:
    """What stands for a value whose computation raised this error."""
    return error.as_value() if isinstance(error, Blocked) else Unavailable(Reason.FAILED, diagnostic_of(error))
