"""Disciplined convex programming composes signs, curvatures and monotonicities by these rules.

Each is a set of flags that hold at once, so zero is both nonnegative and nonpositive, an affine function is both
convex and concave, and `&` keeps what two things have in common.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntFlag
from typing import NamedTuple, TypeVar

from cvxc.base.diagnostics import Diagnostic, Edit, Span


class Sign(IntFlag):
    ANY = 0
    NONNEGATIVE = 1
    NONPOSITIVE = 2
    ZERO = 3


class Curvature(IntFlag):
    UNKNOWN = 0
    CONVEX = 1
    CONCAVE = 2
    AFFINE = 3

    @property
    def word(self) -> str:
        return ("neither convex nor concave", "convex", "concave", "affine")[self]


class Monotonicity(IntFlag):
    NEITHER = 0
    INCREASING = 1
    DECREASING = 2
    FLAT = 3
    WITH_SIGN = 4  # The atom increases where the argument is nonnegative, and decreases where it is nonpositive.

    def at(self, sign: Sign) -> Monotonicity:
        return along(sign) if self is WITH_SIGN else self


ANY, NONNEGATIVE, NONPOSITIVE, ZERO = map(Sign, range(4))
UNKNOWN, CONVEX, CONCAVE, AFFINE = map(Curvature, range(4))
NEITHER, INCREASING, DECREASING, FLAT, WITH_SIGN = map(Monotonicity, range(5))
Flags = TypeVar("Flags", Sign, Curvature)
# A sign and a curvature are each two opposite flags, in the same two bits.
_NONE, _FIRST, _SECOND, _BOTH = range(4)
_OPPOSITE = {_NONE: _NONE, _FIRST: _SECOND, _SECOND: _FIRST}


class Attributes(NamedTuple):
    """The DCP attributes of a whole expression."""

    curvature: Curvature
    sign: Sign


def along(sign: Sign) -> Monotonicity:
    """How a product moves with one factor, given the sign of the other."""
    return (NEITHER, INCREASING, DECREASING, FLAT)[sign]


def carry(flags: Flags, monotonicity: Monotonicity) -> Flags:
    """What becomes of an argument's curvature, or of its sign, inside a linear function that moves this way."""
    kind = type(flags)
    if flags == _BOTH:
        return flags
    if monotonicity == FLAT:  # Zero times anything is zero, but it does not mend what breaks the rules.
        return kind(_BOTH if flags or kind is Sign else _NONE)
    if monotonicity == INCREASING:
        return flags
    return kind(_OPPOSITE[flags] if monotonicity == DECREASING else _NONE)


def compose(own: Curvature, arguments: Iterable[tuple[Attributes, Monotonicity]]) -> Curvature:
    for argument, monotonicity in arguments:
        if argument.curvature is not AFFINE:
            own &= carry(argument.curvature, monotonicity.at(argument.sign))
    return own


def common(signs: Iterable[Sign]) -> Sign:
    result = _BOTH  # Plain integers are much faster than flags.
    for sign in signs:
        result &= sign.value
    return Sign(result)


def product_sign(first: Sign, second: Sign) -> Sign:
    return carry(first, along(second))


def sign_of(least: float, greatest: float) -> Sign:
    if least >= 0:
        return ZERO if greatest <= 0 else NONNEGATIVE
    return NONPOSITIVE if greatest <= 0 else ANY


def not_convex(
    note: str,
    help: str = "",
    span: Span | None = None,
    others: Sequence[tuple[Span, str]] = (),
    fixes: Sequence[Edit] = (),
) -> Diagnostic:
    """A DCP error. The DCP pass rewords its message for the objective or constraint in which it finds it."""
    return Diagnostic("the expression is not convex", span, note, others, help, fixes=fixes)
