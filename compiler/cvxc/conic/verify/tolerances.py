"""Every tolerance of the verifier is here, with the failure that it prevents. The user's own is `Run.tolerance`."""

from __future__ import annotations

from cvxc.linalg.arrays import EPSILON

# A sum of many terms is off by about this share of their absolute values. Every linear condition is held to it, since
# a change of basis or of origin turns any larger share into an error of any size.
ROUNDING = 30 * EPSILON

# Where curved cones have no interior, as in CBLIB's nql30, no correction reaches rounding without leaving them. Such a
# program is held to this instead, but only if no restatement gains, no whole term is lost in it, and no ray is found.
INTERIOR_POINT = 1e-7

# Rounding errors mostly cancel, so that a result is off by about this share of the bound on them.
LIKELY_ROUNDING = 1e-2

# The members of a certificate or a ray may be this far outside a curved cone, beside their own sizes. Interior points
# come no closer to a cone's edge.
OUTSIDE = 1e-8

# A tolerance is a share of a row's values, but those count only up to this multiple of what the constants ask for.
# Far enough out along the edge of a cone, P ⪰ I would hold to any tolerance with a P that is not even definite.
FAR_OUT = 10

# A point this many times farther out than any constant asks for has run off, and so would one that a bound lets go
# this many times farther than it is.
BEYOND_THE_DATA = 1e3

# A contradiction below the first share of the constants that add up to it may be only the last digits of the data.
# Whole numbers have none, so there it need only exceed the second, which rounding cannot reach in a sound basis.
CONTRADICTION, EXACT_CONTRADICTION = 1e-7, 1e-10

# A direction rests on all the rows that it holds, and its slope on all their rounding. So a slope within this many
# times its own rounding is level, and proves nothing unbounded.
HELD_ROWS = 100

# An objective counts as zero below this share of the tolerance, beside the products that cancel inside its cones. No
# interior point has a gap that is small beside an optimum of exactly zero.
ZERO_ON_CONES = 1e-2

# A point that breaks a constraint by more than this is no answer at all, and is not shown.
USABLE = 1e-3

# The model as written may differ from the program by this many times the allowed gap, since each atom's bound on its
# value is slack by a part of that gap.
AUDIT_GAPS = 10

# Rounding that is this share of a result leaves no answer worth the name.
SWAMPED = 1e-2

# A row may be on its way to an asymptote if its multiplier is worth less than this share of the objective's terms. An
# interior point leaves such rows at 1e-9, and a larger share only makes the search for a direction larger.
NEGLIGIBLE = 1e-6
