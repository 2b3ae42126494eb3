"""Sign, curvature and monotonicity, and the composition rule of disciplined convex programming.

Each is a set of claims that hold at once, so zero is both nonnegative and nonpositive, an affine function is both
convex and concave, and `&` keeps what two things have in common.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntFlag
from typing import NamedTuple, TypeVar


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
    WITH_SIGN = 4  # increasing where the argument is nonnegative, and decreasing where it is nonpositive

    def at(self, sign: Sign) -> Monotonicity:
        return along(sign) if self is WITH_SIGN else self


ANY, NONNEGATIVE, NONPOSITIVE, ZERO = map(Sign, range(4))
UNKNOWN, CONVEX, CONCAVE, AFFINE = map(Curvature, range(4))
NEITHER, INCREASING, DECREASING, FLAT, WITH_SIGN = map(Monotonicity, range(5))
Claims = TypeVar("Claims", Sign, Curvature)
# A sign and a curvature are each two opposite claims, in the same two bits.
_NONE, _FIRST, _SECOND, _BOTH = range(4)
_OPPOSITE = {_NONE: _NONE, _FIRST: _SECOND, _SECOND: _FIRST}


class Facts(NamedTuple):
    curvature: Curvature
    sign: Sign


def along(sign: Sign) -> Monotonicity:
    """How a product moves with one factor, given the sign of the other."""
    return (NEITHER, INCREASING, DECREASING, FLAT)[sign]


def carried(claims: Claims, monotonicity: Monotonicity) -> Claims:
    """What becomes of an argument's curvature, or of its sign, inside a linear function that moves this way."""
    kind = type(claims)
    if claims == _BOTH:
        return claims
    if monotonicity == FLAT:  # zero times anything is zero, but it does not mend what breaks the rules
        return kind(_BOTH if claims or kind is Sign else _NONE)
    if monotonicity == INCREASING:
        return claims
    return kind(_OPPOSITE[claims] if monotonicity == DECREASING else _NONE)


def compose(own: Curvature, arguments: Iterable[tuple[Facts, Monotonicity]]) -> Curvature:
    for facts, monotonicity in arguments:
        if facts.curvature is not AFFINE:
            own &= carried(facts.curvature, monotonicity.at(facts.sign))
    return own


def common(signs: Iterable[Sign]) -> Sign:
    result = _BOTH  # plain integers are much faster than flags
    for sign in signs:
        result &= sign.value
    return Sign(result)


def product_sign(first: Sign, second: Sign) -> Sign:
    return carried(first, along(second))


def sign_of(least: float, greatest: float) -> Sign:
    if least >= 0:
        return ZERO if greatest <= 0 else NONNEGATIVE
    return NONPOSITIVE if greatest <= 0 else ANY
